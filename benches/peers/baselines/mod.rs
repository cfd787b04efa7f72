//! The libraries that segsparse is compared with. Each gets its fastest configuration: 32-bit
//! indices, handles created in advance, and all threads if it can use them.

pub mod crates;
mod mkl;
mod python;

use std::fmt::{self, Display};
use std::path::Path;

use mkl::Mkl;
pub use mkl::UNOPTIMIZED as MKL_UNOPTIMIZED;
use python::PythonProcess;
pub use python::Request;
use segsparse::{Csr, Scalar};
use serde_json::json;

use crate::checksum::Checksum;
use crate::harness::{Implementation, Role};
use crate::workload::{BaselineScalar, Kernel, Workload};

pub const SCIPY: &str = "SciPy";
pub const SERIAL_SCIPY: (&str, Role) = (SCIPY, Role::SerialBaseline);
pub const GRAPHBLAS: (&str, Role) = ("GraphBLAS", Role::Baseline);

/// Overwrites its argument with a sparse-dense product.
pub type DenseProduct<'a> = Box<dyn Fn(&mut [f64]) + 'a>;

pub struct Baselines {
    mkl: Option<&'static libloading::Library>,
    python: Option<PythonProcess>,
}

impl Baselines {
    /// Without `python_env`, only the Rust crates are available.
    pub fn load(python_env: Option<&Path>) -> Self {
        Self {
            mkl: python_env.and_then(mkl::load_library),
            python: python_env.map(PythonProcess::spawn),
        }
    }

    /// Every available implementation of `workload`, after checking its result.
    pub fn wrap_kernels<'a, T: BaselineScalar>(
        &'a self,
        workload: &'a Workload<'a, T>,
    ) -> Vec<Implementation<'a>> {
        let mut implementations =
            vec![crates::wrap_sprs_kernel(workload), crates::wrap_faer_kernel(workload)];
        if let Some(library) = self.mkl {
            implementations.extend(Mkl::new(library).wrap_kernels(workload));
        }
        let (operation, baselines) = match workload.kernel {
            Kernel::Spmv => ("spmv", &[SERIAL_SCIPY][..]),
            Kernel::Spgemm => ("spgemm", &[SERIAL_SCIPY, GRAPHBLAS][..]),
            Kernel::Transpose => ("transpose", &[SERIAL_SCIPY, GRAPHBLAS][..]),
        };
        let mut matrices = vec![("a", workload.a)];
        matrices.extend(workload.distinct_b().map(|b| ("b", b)));
        let request = Request { operation, baselines, matrices: &matrices, arguments: json!({}) };
        implementations.extend(
            self.wrap_python_calls(request, |name, actual| workload.check_result(name, actual)),
        );
        implementations
    }

    /// `check_result` gets the first result of each baseline, unless its calls check themselves.
    pub fn wrap_python_calls<T: Scalar>(
        &self,
        request: Request<'_, T>,
        check_result: impl Fn(&str, Checksum),
    ) -> Vec<Implementation<'_>> {
        self.python.as_ref().map_or(Vec::new(), |python| python.wrap_calls(request, check_result))
    }

    /// MKL's products of the square matrix `a`, or its transpose, with the block `x`.
    pub fn prepare_dense_products<'a>(
        &self,
        a: &Csr<f64>,
        x: &'a [f64],
        is_transposed: bool,
    ) -> Vec<(&'static str, DenseProduct<'a>)> {
        let Some(library) = self.mkl else { return Vec::new() };
        Mkl::new(library).prepare_dense_products(a, x, is_transposed)
    }
}

impl Display for Baselines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [mkl, python, petsc] =
            [self.mkl.is_some(), self.python.is_some(), crate::petsc::is_installed()]
                .map(|is_available| if is_available { "" } else { " (missing)" });
        write!(
            f,
            "Baselines: sprs, faer, MKL{mkl}, SciPy{python}, GraphBLAS{python}, PyAMG{python}, \
             PETSc and hypre{petsc}."
        )
    }
}

/// The row offsets of `a` in 32 bits, with which the baselines are fastest.
fn convert_offsets_to_u32<T: Scalar>(a: &Csr<T>) -> Vec<u32> {
    a.offsets().iter().map(|&offset| offset.try_into().expect("nnz is below 2^32")).collect()
}
