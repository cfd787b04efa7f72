//! Validates every variant of every shader with naga, which needs no adapter.

use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, ValidationFlags, Validator};
use naga::{AddressSpace, Module};
use num_complex::{Complex32, Complex64};

use super::kernels::*;
use super::shader::{MAX_PARAMS_SIZE, Target};
use super::{Shader, Tuning};
use crate::gpu::primitives::{scan, segmerge, segsum};
use crate::gpu::spgemm::{bins, global, prune, workspace};
use crate::gpu::transpose::counting;
use crate::gpu::{spmv, vector};
use crate::scalar::{Element, ElementType, Scalar};

fn list_element_shaders<T: Element>(tuning: &Tuning) -> Vec<Shader> {
    let mut shaders = Vec::from([&SEGSUM_FINISH, &GATHER, &UNTILE].map(Shader::new::<T>));
    shaders.push(segsum::build_tile_shader::<T>(tuning, &SEGSUM_ARRAY, false));
    for (is_padded, has_heads) in [(false, true), (true, false)] {
        let layout = scan::ScanLayout::new::<T>(tuning, is_padded, has_heads);
        let is_integer = matches!(T::TYPE, ElementType::U32 | ElementType::I32);
        let kernels = [&SCAN_APPLY, if is_integer { &SCAN_STREAM } else { &SCAN_REDUCE }];
        shaders.extend(kernels.map(|kernel| layout.to_shader::<T>(kernel)));
    }
    shaders
}

fn list_scalar_shaders<T: Scalar>(tuning: &Tuning) -> Vec<Shader> {
    let kernels = [
        &APPEND_PANEL,
        &SPMM,
        &TRANSPOSE_SCATTER,
        &TRANSPOSE_SYMMETRIC,
        &TRANSPOSE_REFILL,
        &TRANSPOSE_FROM_MERGED,
        &PRUNE_COMPLEX_RANKS,
        &PRUNE_COMPACT,
        &VECTOR_AXPBY,
        &MULTIGRID_REGULARIZE,
        &MULTIGRID_RECIPROCALS,
        &MULTIGRID_DENSIFY,
        &MULTIGRID_INVERT,
    ];
    let mut shaders = list_element_shaders::<T>(tuning);
    shaders.extend(kernels.map(Shader::new::<T>));
    shaders.extend([
        segsum::build_tile_shader::<T>(tuning, &SEGSUM_MAGNITUDES, false),
        segsum::build_tile_shader::<T>(tuning, &SEGSUM_PERMUTED, false),
        spmv::build_sliced_shader::<T>(tuning),
        counting::build_sort_shader::<T>(tuning),
        global::build_expand_shader::<T>(false),
        prune::build_key_shader::<T>(&PRUNE_FLAG),
    ]);
    let bins = bins::Bins::<T>::new(tuning, &wgpu::Limits::default());
    shaders.push(bins.build_classify_shader());
    for flag in [false, true] {
        shaders.extend([
            segsum::build_tile_shader::<T>(tuning, &SEGSUM_PRODUCTS, flag),
            counting::build_merge_shader::<T>(tuning, flag),
            prune::build_top_k_shader::<T>(flag),
            vector::stage::build_shader::<T>(flag),
        ]);
        shaders.extend(bins.list_row_bins().map(|bin| bins.build_row_shader(bin, flag).shader));
        shaders.extend((0..3).map(|size_class| bins.build_accumulate_shader(size_class, flag)));
    }
    shaders
}

/// Every shader that a device with the default limits may compile.
fn list_shaders() -> Vec<Shader> {
    let tuning = &Tuning::for_device(wgpu::DeviceType::DiscreteGpu);
    let plain_kernels = [
        &FILL,
        &COUNT_SUBMISSION,
        &PROBE_SUBGROUPS,
        &MARK_SEGMENTS,
        &DESCRIBE_TILES,
        &SEGMERGE_CHECK,
        &TILE_ROWS,
        &TRANSPOSE_COUNT,
        &TRANSPOSE_HISTOGRAM,
        &SPGEMM_COMPACT,
    ];
    let workspace_kernels = [
        &SPGEMM_ANALYZE,
        &SPGEMM_LIST_CHUNKS,
        &SPGEMM_COPY_MASK,
        &SPGEMM_COUNT_RUNS,
        &SPGEMM_LIST_RUNS,
        &SPGEMM_FLAG_HEADS,
        &SPGEMM_MEASURE_ROWS,
    ];
    let shaders = [
        plain_kernels.map(Shader::new::<u32>).into(),
        workspace_kernels.map(Shader::new::<u32>).map(workspace::with_layout).into(),
        [&SEGMERGE_SMALL, &SEGMERGE_ROUND]
            .map(|kernel| segmerge::build_shader(tuning, kernel))
            .into(),
        vec![global::build_expand_shader::<u32>(true)],
        list_element_shaders::<u32>(tuning),
        list_element_shaders::<i32>(tuning),
        list_scalar_shaders::<f32>(tuning),
        list_scalar_shaders::<f64>(tuning),
        list_scalar_shaders::<Complex32>(tuning),
        list_scalar_shaders::<Complex64>(tuning),
    ];
    let mut unique_shaders = std::collections::HashSet::new();
    shaders.into_iter().flatten().filter(|shader| unique_shaders.insert(shader.clone())).collect()
}

fn check_translation(shader: &Shader, target: Target) -> Result<Module, String> {
    let source = shader.build_source(target);
    let module =
        naga::front::wgsl::parse_str(&source).map_err(|error| error.emit_to_string(&source))?;
    let needs_f64 = matches!(shader.element, ElementType::F64 | ElementType::Complex64);
    let mut capabilities = Capabilities::empty();
    capabilities.set(Capabilities::FLOAT64, needs_f64);
    capabilities.set(Capabilities::SUBGROUP, target.subgroup_size > 1);
    capabilities.set(Capabilities::IMMEDIATES, target.has_immediates);
    let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module);
    let info = info.map_err(|error| error.emit_to_string(&source))?;

    let options = spv::Options { lang_version: (1, 3), ..Default::default() };
    spv::write_vec(&module, &info, &options, None).unwrap();
    if !needs_f64 {
        let options = msl::Options { lang_version: (2, 2), ..Default::default() };
        let (_, output) = msl::write_string(&module, &info, &options, &Default::default()).unwrap();
        assert!(output.entry_point_names.iter().all(Result::is_ok), "{shader:?}");
        // Without DXC, wgpu compiles shader model 5.1, which has no subgroups.
        let shader_model = if target.subgroup_size > 1 {
            hlsl::ShaderModel::V6_0
        } else {
            hlsl::ShaderModel::V5_1
        };
        let immediates_target = Some(Default::default());
        let options = hlsl::Options { shader_model, immediates_target, ..Default::default() };
        let output = hlsl::Writer::new(String::new(), &options, &Default::default())
            .write(&module, &info, None)
            .unwrap();
        assert!(output.entry_point_names.iter().all(Result::is_ok), "{shader:?}");
    }
    Ok(module)
}

fn check_layout(shader: &Shader, module: &Module) -> Result<(), String> {
    let limits = wgpu::Limits::default();
    let binding_count = shader.list_bindings().len();
    let globals = || module.global_variables.iter().map(|(_, global)| global);
    let workgroup_memory: u32 = globals()
        .filter(|global| global.space == AddressSpace::WorkGroup)
        .map(|global| module.types[global.ty].inner.size(module.to_ctx()).next_multiple_of(16))
        .sum();
    if binding_count > limits.max_storage_buffers_per_shader_stage as usize
        || workgroup_memory > limits.max_compute_workgroup_storage_size
    {
        return Err(format!(
            "{binding_count} bindings and {workgroup_memory} bytes of workgroup memory"
        ));
    }
    let params = globals().find(|global| global.name.as_deref() == Some("params")).unwrap();
    let naga::TypeInner::Struct { members, span } = &module.types[params.ty].inner else {
        panic!()
    };
    let expected =
        members.iter().map(|member| (member.name.as_deref().unwrap(), member.offset as usize));
    let actual =
        shader.list_parameters().into_iter().map(|parameter| (parameter.name, parameter.offset));
    if !actual.eq(expected) || *span as usize > MAX_PARAMS_SIZE {
        return Err(format!("Params takes {span} bytes, or the host has another layout of it"));
    }
    Ok(())
}

#[test]
fn shaders_translate_for_every_back_end_within_default_limits() {
    let shaders = list_shaders();
    for kernel in ALL {
        assert!(
            shaders.iter().any(|shader| shader.kernel == *kernel),
            "{} is not listed",
            kernel.name
        );
    }
    let mut errors = std::collections::BTreeMap::new();
    for shader in &shaders {
        for (subgroup_size, has_immediates) in [(1, false), (32, true)] {
            let target = Target { subgroup_size, has_immediates, grid_width: 1 << 15 };
            if let Err(error) =
                check_translation(shader, target).and_then(|module| check_layout(shader, &module))
            {
                errors.insert(
                    shader.kernel.name,
                    format!("{} in {}: {error}", shader.kernel.name, shader.element),
                );
            }
        }
    }
    assert!(errors.is_empty(), "{}", Vec::from_iter(errors.into_values()).join("\n"));
}
