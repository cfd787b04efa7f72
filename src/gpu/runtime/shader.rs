//! Assembles the WGSL source of a kernel's variant, and describes its parameters and bindings.
//!
//! A kernel's files declare `struct Params` and their storage variables without binding numbers, so
//! that they can be combined freely. Both are passed by name, as [`Arguments`](super::Arguments).

use std::fmt::Write;
use std::hash::{Hash, Hasher};

use crate::matrix::csr5;
use crate::scalar::{Element, ElementType};

/// The default number of threads in a workgroup: the most that WebGPU guarantees.
pub(in crate::gpu) const WORKGROUP_SIZE: usize = 256;
/// The width of the data layouts, whatever the device's subgroup size.
pub(in crate::gpu) const WARP_SIZE: usize = csr5::LANES;
/// The matrix entries of a workgroup, in the kernels on `shaders/shared/entry_tile.wgsl`.
pub(in crate::gpu) const ENTRY_TILE_SIZE: usize = 4 * WORKGROUP_SIZE;
/// The most bytes of `Params`: what every device with immediates has.
pub(super) const MAX_PARAMS_SIZE: usize = 128;

/// A compute kernel. [`kernels`](super::kernels) lists them.
#[derive(Debug)]
pub(in crate::gpu) struct Kernel {
    pub(super) name: &'static str,
    pub(super) source: &'static str,
    /// The arrays for which `shaders/shared/search.wgsl` is instantiated.
    pub(super) searched_arrays: &'static [&'static str],
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Constant {
    Count(usize),
    Flag(bool),
}

/// A kernel with its element type and compile-time constants.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::gpu) struct Shader {
    pub(super) kernel: &'static Kernel,
    pub(super) element: ElementType,
    element_size: usize,
    workgroup_size: usize,
    packet_width: usize,
    constants: Vec<(&'static str, Constant)>,
}

/// What a shader's source needs to know of the device.
#[derive(Clone, Copy, Debug)]
pub(super) struct Target {
    pub(super) subgroup_size: usize,
    pub(super) has_immediates: bool,
    /// The workgroups in a full row of a dispatch.
    pub(super) grid_width: usize,
}

/// A field of `Params`.
#[derive(Debug)]
pub(super) struct Parameter {
    pub(super) name: &'static str,
    pub(super) offset: usize,
    pub(super) size: usize,
}

/// A storage variable.
#[derive(Debug)]
pub(super) struct Binding {
    pub(super) name: &'static str,
    pub(super) is_writable: bool,
}

/// `None` for `bool` and 64-bit integers.
pub(super) fn get_wgsl_type(element: ElementType) -> Option<&'static str> {
    match element {
        ElementType::U32 => Some("u32"),
        ElementType::I32 => Some("i32"),
        ElementType::F32 => Some("f32"),
        ElementType::F64 => Some("f64"),
        ElementType::Complex32 => Some("vec2<f32>"),
        ElementType::Complex64 => Some("vec2<f64>"),
        ElementType::Bool | ElementType::U64 | ElementType::I64 => None,
    }
}

impl Shader {
    pub(in crate::gpu) fn new<T: Element>(kernel: &'static Kernel) -> Self {
        Self {
            kernel,
            element: T::TYPE,
            element_size: size_of::<T>(),
            workgroup_size: WORKGROUP_SIZE,
            packet_width: 1,
            constants: Vec::new(),
        }
    }

    pub(in crate::gpu) fn with_workgroup_size(self, workgroup_size: usize) -> Self {
        Self { workgroup_size, ..self }
    }

    /// Makes `Packet` a vector of `packet_width` values of a real `T`.
    pub(in crate::gpu) fn with_packet_width(self, packet_width: usize) -> Self {
        Self { packet_width, ..self }
    }

    pub(in crate::gpu) fn with_constant(mut self, name: &'static str, value: usize) -> Self {
        self.constants.push((name, Constant::Count(value)));
        self
    }

    pub(in crate::gpu) fn with_constants(self, constants: &[(&'static str, usize)]) -> Self {
        constants.iter().fold(self, |shader, &(name, value)| shader.with_constant(name, value))
    }

    pub(in crate::gpu) fn with_flag(mut self, name: &'static str, value: bool) -> Self {
        self.constants.push((name, Constant::Flag(value)));
        self
    }

    pub(in crate::gpu) fn workgroup_size(&self) -> usize {
        self.workgroup_size
    }

    /// The fields of `Params`, which ends with an implicit `workgroup_count`.
    pub(super) fn list_parameters(&self) -> Vec<Parameter> {
        let lines = self.kernel.source.lines().skip_while(|line| *line != "struct Params {");
        let lines = lines.take_while(|line| *line != "}").map(str::trim);
        let fields =
            lines.filter(|line| !line.starts_with("//")).filter_map(|line| line.split_once(": "));
        let mut end = 0usize;
        let lay_out = |(name, field_type)| {
            let size = match field_type {
                "T," => self.element_size,
                "vec4<u32>," => 16,
                _ => 4,
            };
            end = end.next_multiple_of(size) + size;
            Parameter { name, offset: end - size, size }
        };
        fields.chain([("workgroup_count", "u32,")]).map(lay_out).collect()
    }

    pub(super) fn list_bindings(&self) -> Vec<Binding> {
        let parse = |line: &'static str| {
            let (access, declaration) = line.strip_prefix("var<storage")?.split_once("> ")?;
            Some(Binding { name: declaration.split_once(':')?.0, is_writable: !access.is_empty() })
        };
        self.kernel.source.lines().filter_map(parse).collect()
    }

    pub(super) fn build_source(&self, target: Target) -> String {
        let mut source = self.build_prelude(target);
        for array in self.kernel.searched_arrays {
            source += &include_str!("../../../shaders/shared/search.wgsl").replace("ARRAY", array);
        }
        let mut binding_count = 0;
        let mut is_in_params = false;
        for line in self.kernel.source.lines() {
            if line.starts_with("var<storage") {
                source += &format!("@group(0) @binding({binding_count}) ");
                binding_count += 1;
            } else if is_in_params && line == "}" {
                source += "workgroup_count: u32,";
            }
            is_in_params = line == "struct Params {" || is_in_params && line != "}";
            source.extend([line, "\n"]);
        }
        source
    }

    fn build_prelude(&self, target: Target) -> String {
        let element = get_wgsl_type(self.element).expect("the device has checked the type");
        let real = element.trim_start_matches("vec2<").trim_end_matches('>');
        let enable = if real == "f64" { "enable wgpu_f64;" } else { "" };
        let [product, re, im, from_parts] = match self.element.is_complex() {
            true => ["T(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x)", "a.x", "a.y", "T(a, b)"],
            false => ["a * b", "a", "Real()", "a"],
        };
        let packet = match self.packet_width {
            1 => "array<T, 1>".into(),
            width => format!("vec{width}<T>"),
        };
        let shuffle = if target.subgroup_size > 1 { "subgroupShuffleXor(a, mask)" } else { "a" };
        let params = match target.has_immediates {
            true => "var<immediate>",
            false => "@group(2) @binding(0) var<uniform>",
        };
        let mut source = format!(
            "{enable}
            alias T = {element};
            alias Real = {real};
            alias Packet = {packet};
            {params} params: Params;
            fn multiply(a: T, b: T) -> T {{ return {product}; }}
            fn re(a: T) -> Real {{ return {re}; }}
            fn im(a: T) -> Real {{ return {im}; }}
            fn from_parts(a: Real, b: Real) -> T {{ return {from_parts}; }}
            fn shuffle_count(a: u32, mask: u32) -> u32 {{ return {shuffle}; }}
            fn shuffle_value(a: T, mask: u32) -> T {{ return {shuffle}; }}\n"
        );
        let common = [
            ("WORKGROUP_SIZE", self.workgroup_size),
            ("PACKET_WIDTH", self.packet_width),
            ("SUBGROUP_SIZE", target.subgroup_size),
            ("GRID_WIDTH", target.grid_width),
            ("WARP_SIZE", WARP_SIZE),
            ("ENTRY_TILE_SIZE", ENTRY_TILE_SIZE),
            ("CSR5_STEPS", csr5::STEPS),
            ("CSR5_TILE_SIZE", csr5::TILE),
        ];
        let common = common.map(|(name, value)| (name, Constant::Count(value)));
        for (name, constant) in common.iter().chain(&self.constants) {
            let written = match constant {
                Constant::Count(value) => writeln!(source, "const {name} = {value}u;"),
                Constant::Flag(value) => writeln!(source, "const {name} = {value};"),
            };
            written.expect("writing to a String cannot fail");
        }
        source
    }
}
