//! Every kernel: its name in a profile, its files in `shaders/`, and the arrays that it searches.

use super::Kernel;

macro_rules! kernels {
    ($($item:ident $name:literal = $($file:literal)+ $(, searches $($array:ident)+)?;)*) => {
        $(pub(in crate::gpu) static $item: Kernel = Kernel {
            name: $name,
            source: concat!(
                $(include_str!(concat!("../../../shaders/", $file, ".wgsl")),)+
                include_str!("../../../shaders/shared/entry.wgsl"),
            ),
            searched_arrays: &[$($(stringify!($array)),+)?],
        };)*

        #[cfg(test)]
        pub(super) static ALL: &[&Kernel] = &[$(&$item),*];
    };
}

kernels! {
    FILL "fill" = "runtime/fill";
    COUNT_SUBMISSION "count_submission" = "shared/status" "runtime/count_submission";
    PROBE_SUBGROUPS "probe_subgroups" = "runtime/probe_subgroups";

    SCAN_STREAM "scan_stream" = "shared/thread_group" "shared/segmented_scan" "scan/tile"
        "scan/look_back" "scan/apply";
    SCAN_REDUCE "scan_reduce" = "shared/thread_group" "shared/segmented_scan" "scan/tile"
        "scan/reduce";
    SCAN_APPLY "scan_apply" = "shared/thread_group" "shared/segmented_scan" "scan/tile"
        "scan/scanned_totals" "scan/apply";

    MARK_SEGMENTS "mark_segments" = "segsum/mark";
    DESCRIBE_TILES "describe_tiles" = "segsum/record" "segsum/describe", searches offsets;
    SEGSUM_ARRAY "segsum_array" = "shared/thread_group" "shared/segmented_scan" "shared/output"
        "segsum/record" "segsum/output" "segsum/terms_array" "segsum/tile";
    SEGSUM_MAGNITUDES "segsum_magnitudes" = "shared/thread_group" "shared/segmented_scan"
        "shared/output" "shared/scalar" "segsum/record" "segsum/output" "segsum/terms_magnitudes"
        "segsum/tile";
    SEGSUM_PERMUTED "segsum_permuted" = "shared/thread_group" "shared/segmented_scan"
        "shared/output" "segsum/record" "segsum/output" "segsum/terms_permuted" "segsum/tile";
    SEGSUM_PRODUCTS "segsum_products" = "shared/thread_group" "shared/segmented_scan"
        "shared/output" "segsum/record" "segsum/output" "segsum/terms_products" "segsum/tile";
    SEGSUM_FINISH "segsum_finish" = "shared/thread_group" "shared/segmented_scan" "shared/output"
        "segsum/record" "segsum/output" "segsum/finish";

    SEGMERGE_CHECK "segmerge_check" = "shared/status" "segmerge/runs" "segmerge/check",
        searches run_offsets;
    SEGMERGE_SMALL "segmerge_small" = "segmerge/runs" "segmerge/small",
        searches run_offsets segment_offsets shared_keys;
    SEGMERGE_ROUND "segmerge_round" = "segmerge/runs" "segmerge/round",
        searches run_offsets segment_offsets;

    TILE_ROWS "tile_rows" = "matrix/tile_rows", searches offsets;
    UNTILE "untile" = "matrix/untile";
    APPEND_PANEL "append_panel" = "matrix/append";
    GATHER "gather" = "segsum/terms_permuted" "matrix/gather";

    SPMV_SLICED "spmv_sliced" = "shared/thread_group" "shared/segmented_scan" "shared/output"
        "spmv/sliced";
    SPMM "spmm" = "shared/output" "spmm/spmm";

    TRANSPOSE_COUNT "transpose_count" = "shared/thread_group" "transpose/count";
    TRANSPOSE_HISTOGRAM "transpose_histogram" = "transpose/histogram";
    TRANSPOSE_SCATTER "transpose_scatter" = "shared/entry_tile" "transpose/entry"
        "transpose/scatter", searches offsets;
    TRANSPOSE_SORT "transpose_sort" = "shared/entry_tile" "transpose/entry" "transpose/sort",
        searches offsets;
    TRANSPOSE_MERGE "transpose_merge" = "transpose/entry" "transpose/merge";
    TRANSPOSE_SYMMETRIC "transpose_symmetric" = "shared/entry_tile" "transpose/symmetric",
        searches offsets indices;
    TRANSPOSE_REFILL "transpose_refill" = "shared/entry_tile" "transpose/refill",
        searches offsets source_indices;
    TRANSPOSE_FROM_MERGED "transpose_from_merged" = "segsum/terms_permuted"
        "transpose/from_merged", searches offsets merged_columns;

    SPGEMM_ANALYZE "spgemm_analyze" = "shared/entry_tile" "spgemm/workspace" "spgemm/analyze",
        searches offsets;
    SPGEMM_CLASSIFY "spgemm_classify" = "spgemm/workspace" "spgemm/lists" "spgemm/classify";
    SPGEMM_LIST_CHUNKS "spgemm_list_chunks" = "spgemm/workspace" "spgemm/lists"
        "spgemm/list_chunks";
    SPGEMM_THREAD_MERGE "spgemm_thread_merge" = "spgemm/workspace" "spgemm/operands"
        "spgemm/thread_merge";
    SPGEMM_GROUP_COUNT "spgemm_group_count" = "shared/thread_group" "spgemm/workspace"
        "spgemm/operands" "spgemm/expand_row" "spgemm/group_count";
    SPGEMM_GROUP_MERGE "spgemm_group_merge" = "shared/thread_group" "spgemm/workspace"
        "spgemm/operands" "spgemm/expand_row" "spgemm/group_merge";
    SPGEMM_BITMAP "spgemm_bitmap" = "shared/thread_group" "spgemm/workspace" "spgemm/operands"
        "spgemm/staged_runs" "spgemm/bitmap", searches b_indices;
    SPGEMM_ACCUMULATE "spgemm_accumulate" = "shared/thread_group" "spgemm/workspace"
        "spgemm/operands" "spgemm/staged_runs" "spgemm/accumulate", searches b_indices;
    SPGEMM_COPY_MASK "spgemm_copy_mask" = "shared/entry_tile" "spgemm/workspace"
        "spgemm/copy_mask", searches offsets;

    SPGEMM_COUNT_RUNS "spgemm_count_runs" = "spgemm/workspace" "spgemm/global/count_runs";
    SPGEMM_LIST_RUNS "spgemm_list_runs" = "spgemm/workspace" "spgemm/global/list_runs",
        searches segment_offsets;
    SPGEMM_EXPAND "spgemm_expand" = "spgemm/global/expand", searches run_offsets;
    SPGEMM_FLAG_HEADS "spgemm_flag_heads" = "spgemm/global/merged" "spgemm/global/flag_heads",
        searches run_offsets segment_offsets;
    SPGEMM_MEASURE_ROWS "spgemm_measure_rows" = "spgemm/workspace" "spgemm/global/merged"
        "spgemm/global/measure_rows", searches run_offsets segment_offsets;
    SPGEMM_COMPACT "spgemm_compact" = "spgemm/global/merged" "spgemm/global/compact",
        searches run_offsets segment_offsets;

    PRUNE_COMPLEX_RANKS "prune_complex_ranks" = "shared/scalar" "spgemm/prune/complex_ranks";
    PRUNE_FLAG "prune_flag" = "shared/entry_tile" "spgemm/prune/key" "spgemm/prune/flag",
        searches offsets mask_indices;
    PRUNE_TOP_K "prune_top_k" = "shared/thread_group" "spgemm/prune/key" "spgemm/prune/top_k";
    PRUNE_COMPACT "prune_compact" = "spgemm/prune/compact";

    VECTOR_AXPBY "vector_axpby" = "shared/scalar" "vector/axpby";
    SOLVER_STAGE "solver_stage" = "shared/thread_group" "shared/segmented_scan" "shared/scalar"
        "vector/scalars" "vector/stage";

    MULTIGRID_REGULARIZE "multigrid_regularize" = "shared/scalar" "multigrid/regularize",
        searches indices;
    MULTIGRID_RECIPROCALS "multigrid_reciprocals" = "shared/scalar" "multigrid/reciprocals";
    MULTIGRID_DENSIFY "multigrid_densify" = "multigrid/densify", searches indices;
    MULTIGRID_INVERT "multigrid_invert" = "shared/scalar" "multigrid/invert";
}
