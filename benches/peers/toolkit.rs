//! Masked, pruned, reused and block products, and the matrix algebra. Each row of a table is one
//! matrix, with a ratio for each operation.

use segsparse::{
    Backend, Coo, Cpu, Csr, Kernels, Permutation, SpgemmOptions, SpgemmPlan, TransposePlan, gallery,
};
use serde_json::{Value, json};

use crate::Context;
use crate::baselines::{DenseProduct, GRAPHBLAS, MKL_UNOPTIMIZED, Request, SERIAL_SCIPY, crates};
use crate::checksum::Checksum;
use crate::harness::{Implementation, Role, SEGSPARSE, Timings, run_interleaved};
use crate::kernels::build_speedup_cell;
use crate::machine::fill_huge_pages;
use crate::matrices::randomize_values;
use crate::table::Cell::{self, Speedup};
use crate::table::{Row, Tables, exclude_if_small};

const MATRICES: [&str; 9] = [
    "uniform:10:3",
    "mesh:12",
    "rmat:10",
    "poisson2d:150",
    "poisson3d:60",
    "elasticity:14",
    "mesh:600",
    "uniform:200000",
    "rmat:15",
];
const QUICK_MATRIX_COUNT: usize = 4;

pub fn run_benchmarks(context: &Context, tables: &mut Tables) {
    let names = if context.is_quick() { &MATRICES[..QUICK_MATRIX_COUNT] } else { &MATRICES };
    for &name in names.iter().filter(|name| context.matches_filter(name)) {
        let a = &randomize_values::<f64>(&gallery::by_name(name).unwrap());
        let case = Case { context, a, cpu: Cpu::new() };
        let mut push_row = |title, cells: Row| {
            let row = [("matrix", name.into())].into_iter().chain(cells).collect();
            tables.push(title, exclude_if_small(a.nnz(), row));
        };
        let mut cells = case.time_mask_and_top_k();
        cells.extend(case.time_reuse());
        push_row("Masks, pruning and reuse", cells);
        push_row("Transposed and block products", case.time_dense_products());
        push_row("Algebra, against SciPy and sprs (serial)", case.time_algebra());
    }
}

struct Case<'a> {
    context: &'a Context,
    a: &'a Csr<f64>,
    cpu: Cpu,
}

impl Case<'_> {
    /// The speedup of `call` over the Python baselines of `request` and the Rust baseline that
    /// `wrap_baseline` returns. Each must compute the same matrix.
    fn measure_speedup(
        &self,
        request: Request<'_, f64>,
        call: impl Fn() -> Csr<f64>,
        wrap_baseline: impl FnOnce(&Checksum) -> Option<Implementation<'static>>,
    ) -> Cell {
        let expected = Checksum::from_matrix(&call());
        let mut implementations = self
            .context
            .baselines
            .wrap_python_calls(request, |name, actual| actual.assert_matches(&expected, name));
        if let Some(baseline) = wrap_baseline(&expected) {
            implementations.push(baseline);
        }
        implementations.push(Implementation::segsparse(SEGSPARSE, call));
        build_speedup_cell(&run_interleaved(self.context.round_count, implementations), SEGSPARSE)
    }

    fn time_mask_and_top_k(&self) -> Row {
        let Self { a, ref cpu, .. } = *self;
        let transpose = &a.transpose().unwrap();
        let lower = &(a + transpose).lower_triangle(-1).unwrap();
        let mask_request = Request {
            operation: "masked_product",
            baselines: &[GRAPHBLAS, ("GraphBLAS by dots", Role::Baseline)],
            matrices: &[("lower", lower)],
            arguments: json!({}),
        };
        let top_k_request = Request {
            operation: "top_k_product",
            baselines: &[("sparse_dot_topn", Role::Baseline), ("sp_matmul_rs", Role::Baseline)],
            matrices: &[("a", a), ("b", transpose)],
            arguments: json!({ "k": 10 }),
        };
        let multiply_masked =
            || cpu.spgemm_with(lower, lower, &SpgemmOptions::new().mask(lower)).unwrap();
        let multiply_top_k =
            || cpu.spgemm_with(a, transpose, &SpgemmOptions::new().top_k(10)).unwrap();
        vec![
            ("mask", self.measure_speedup(mask_request, multiply_masked, |_| None)),
            ("top 10", self.measure_speedup(top_k_request, multiply_top_k, |_| None)),
        ]
    }

    fn time_reuse(&self) -> Row {
        const SPGEMM: &str = "SpGEMM";
        const TRANSPOSITION: &str = "transposition";
        const TRANSPOSE_UPDATE: &str = "transpose update";
        let a = self.a;
        let mut spgemm_plan = self.cpu.plan_spgemm(a, a).unwrap();
        let mut transpose_plan = self.cpu.plan_transpose(a).unwrap();
        let expected = Checksum::from_matrix(&(a * a));
        Checksum::from_matrix(spgemm_plan.update(a, a).unwrap()).assert_matches(&expected, "reuse");
        assert_eq!(transpose_plan.update(a).unwrap(), &a.transpose().unwrap());
        let implementations = vec![
            Implementation::segsparse(SEGSPARSE, || spgemm_plan.update(a, a).unwrap().nnz()),
            Implementation::segsparse(SPGEMM, || a * a),
            Implementation::segsparse(TRANSPOSE_UPDATE, || transpose_plan.update(a).unwrap().nnz()),
            Implementation::segsparse(TRANSPOSITION, || a.transpose()),
            crates::wrap_faer_numeric_phase(a, &expected),
        ];
        let timings = run_interleaved(self.context.round_count, implementations);
        let build_cell =
            |name, reference| Speedup(timings.compute_speedup(name, timings.find(reference)));
        vec![
            ("reuse", build_speedup_cell(&timings, SEGSPARSE)),
            ("reuse, over our SpGEMM", build_cell(SEGSPARSE, SPGEMM)),
            ("reuse, over our transposition", build_cell(TRANSPOSE_UPDATE, TRANSPOSITION)),
        ]
    }

    fn time_dense_products(&self) -> Row {
        const UNPLANNED: &str = "no plan";
        let Self { a, ref cpu, .. } = *self;
        let mut rng = fastrand::Rng::with_seed(1);
        let mut generate_block = |width: usize| fill_huge_pages(a.rows() * width, |_| rng.f64());
        let x = &generate_block(1);
        let plan = cpu.plan(&a.transpose().unwrap()).unwrap();
        let variants: Vec<(_, DenseProduct<'_>)> = vec![
            (SEGSPARSE, Box::new(|y| plan.apply_slices(1.0, x, 0.0, y).unwrap())),
            (UNPLANNED, Box::new(|y| cpu.spmv(1.0, a.t(), x, 0.0, y).unwrap())),
        ];
        let timings = self.compare_with_mkl(x, true, variants);
        let unplanned_speedup = timings.compute_speedup(UNPLANNED, timings.find(MKL_UNOPTIMIZED));
        let mut row = vec![
            ("Aᵀx, planned", build_speedup_cell(&timings, SEGSPARSE)),
            ("Aᵀx, no plan", Speedup(unplanned_speedup)),
        ];
        for (heading, width) in [("4 columns", 4), ("16 columns", 16), ("64 columns", 64)] {
            let x = &generate_block(width);
            let spmm: DenseProduct<'_> = Box::new(|y| cpu.spmm(1.0, a, x, width, 0.0, y).unwrap());
            let timings = self.compare_with_mkl(x, false, vec![(SEGSPARSE, spmm)]);
            row.push((heading, build_speedup_cell(&timings, SEGSPARSE)));
        }
        row
    }

    /// Times `variants` and MKL on the product with the block `x`. All results must agree.
    fn compare_with_mkl<'a>(
        &'a self,
        x: &'a [f64],
        is_transposed: bool,
        variants: Vec<(&'static str, DenseProduct<'a>)>,
    ) -> Timings {
        let baselines = self.context.baselines.prepare_dense_products(self.a, x, is_transposed);
        let mut expected = None;
        let mut implementations = Vec::new();
        for (role, products) in [(Role::Segsparse, variants), (Role::Baseline, baselines)] {
            for (name, multiply) in products {
                let mut y = fill_huge_pages(x.len(), |_| f64::NAN);
                multiply(&mut y);
                let expected = expected.get_or_insert_with(|| Checksum::from_vector(&y));
                Checksum::from_vector(&y).assert_matches(expected, name);
                implementations.push(Implementation::new(name, role, move || multiply(&mut y)));
            }
        }
        run_interleaved(self.context.round_count, implementations)
    }

    fn time_algebra(&self) -> Row {
        let a = self.a;
        let order = a.rows();
        let mut rng = fastrand::Rng::with_seed(1);
        let mut shuffled = Vec::from_iter(0..order);
        rng.shuffle(&mut shuffled);
        let permutation = &Permutation::new(shuffled).unwrap();
        let indices = &Vec::from_iter((0..order).filter(|_| rng.u8(..4) > 0));
        // A with its rows rotated by one, so that the two patterns overlap partly.
        let b = &a.select_rows(&Vec::from_iter((1..order).chain([0]))).unwrap();
        // Each entry twice, shuffled locally, as in finite-element assembly.
        let mut triplets = Vec::from_iter(a.entries().flat_map(|entry| [entry; 2]));
        triplets.chunks_mut(256).for_each(|chunk| rng.shuffle(chunk));
        let coo = &Coo::from_triplets(order, order, triplets).unwrap();

        let coo_arrays = json!({
            "rows": coo.row_indices(),
            "cols": coo.col_indices(),
            "values": coo.values(),
            "order": order,
        });
        let assembly = self.measure_speedup(
            create_scipy_request("assembly", &[], coo_arrays),
            || coo.to_csr().unwrap(),
            |expected| Some(crates::wrap_sprs_assembly(coo, expected)),
        );
        let [distinct_sum, same_sum] = [b, a].map(|b| {
            self.measure_speedup(
                create_scipy_request("sum", &[("a", a), ("b", b)], json!({})),
                || a + b,
                |expected| Some(crates::wrap_sprs_sum(a, b, expected)),
            )
        });
        let range = order / 4..3 * order / 4;
        let bounds = json!({ "start": range.start, "end": range.end });
        let submatrix = self.measure_speedup(
            create_scipy_request("submatrix", &[("a", a)], bounds),
            || a.submatrix(range.clone(), range.clone()).unwrap(),
            |_| None,
        );
        let selection = self.measure_speedup(
            create_scipy_request("selection", &[("a", a)], json!({ "indices": indices })),
            || a.select(indices, indices).unwrap(),
            |_| None,
        );
        let permuted = self.measure_speedup(
            create_scipy_request(
                "selection",
                &[("a", a)],
                json!({ "indices": permutation.order() }),
            ),
            || a.permute(permutation, permutation).unwrap(),
            |expected| Some(crates::wrap_sprs_permutation(a, permutation, expected)),
        );
        vec![
            ("assembly", assembly),
            ("A + B", distinct_sum),
            ("A + A", same_sum),
            ("ranges", submatrix),
            ("index sets", selection),
            ("permutation", permuted),
        ]
    }
}

fn create_scipy_request<'a>(
    operation: &'a str,
    matrices: &'a [(&'a str, &'a Csr<f64>)],
    arguments: Value,
) -> Request<'a, f64> {
    Request { operation, baselines: &[SERIAL_SCIPY], matrices, arguments }
}
