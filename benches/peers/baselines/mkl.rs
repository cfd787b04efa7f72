//! MKL's inspector-executor routines, loaded at run time. They are called from Rust, because
//! Python's overhead would count against MKL on small matrices.

use std::ffi::c_void;
use std::path::Path;
use std::ptr::null_mut;
use std::slice::from_raw_parts;

use libloading::Library;
use segsparse::{Csr, ElementType, Scalar};

use super::{DenseProduct, convert_offsets_to_u32};
use crate::checksum::Checksum;
use crate::harness::{Implementation, Role};
use crate::workload::{Kernel, Workload};

/// MKL without `mkl_sparse_optimize`.
pub const UNOPTIMIZED: &str = "MKL";
const OPTIMIZED: &str = "MKL optimized";

const NON_TRANSPOSE: i32 = 10;
const TRANSPOSE: i32 = 11;
const ROW_MAJOR: i32 = 101;
const GENERAL: Descriptor = Descriptor([20, 40, 50]);
/// The number of calls for which `mkl_sparse_optimize` prepares.
const CALL_HINT: i32 = 100_000;

type Handle = *mut c_void;

#[derive(Clone, Copy)]
#[repr(C)]
struct Descriptor([i32; 3]);

/// In a routine's name, `x` is replaced by the letter of the scalar type.
macro_rules! declare_routines {
    ($($name:ident($($argument:ty),*);)*) => {
        #[derive(Clone, Copy)]
        pub struct Mkl<T> {
            $($name: unsafe extern "C" fn($($argument),*) -> i32,)*
        }

        impl<T: Scalar> Mkl<T> {
            pub fn new(library: &'static Library) -> Self {
                let type_infix = match T::TYPE {
                    ElementType::F32 => "_s_",
                    ElementType::F64 => "_d_",
                    ElementType::Complex32 => "_c_",
                    _ => "_z_",
                };
                let format_symbol = |name: &str| name.replace("_x_", type_infix);
                // SAFETY: these are the signatures of MKL's interface with 32-bit indices.
                unsafe {
                    Self { $($name: *library.get(format_symbol(stringify!($name))).unwrap(),)* }
                }
            }
        }
    };
}

declare_routines! {
    mkl_sparse_x_create_csr(*mut Handle, i32, i32, i32, *const u32, *const u32, *const u32, *const T);
    mkl_sparse_x_export_csr(Handle, *mut i32, *mut i32, *mut i32, *mut *mut u32, *mut *mut u32, *mut *mut u32, *mut *mut T);
    mkl_sparse_set_mv_hint(Handle, i32, Descriptor, i32);
    mkl_sparse_optimize(Handle);
    mkl_sparse_x_mv(i32, T, Handle, Descriptor, *const T, T, *mut T);
    mkl_sparse_set_mm_hint(Handle, i32, Descriptor, i32, i32, i32);
    mkl_sparse_x_mm(i32, T, Handle, Descriptor, i32, *const T, i32, i32, T, *mut T, i32);
    mkl_sparse_spmm(i32, Handle, Handle, *mut Handle);
    mkl_sparse_order(Handle);
    mkl_sparse_convert_csr(Handle, i32, *mut Handle);
    mkl_sparse_destroy(Handle);
}

pub fn load_library(python_env: &Path) -> Option<&'static Library> {
    let mut files = std::fs::read_dir(python_env.join("lib")).ok()?.flatten();
    let file = files.find(|file| file.file_name().to_string_lossy().starts_with("libmkl_rt.so"))?;
    // SAFETY: loading MKL has no preconditions.
    Some(Box::leak(unsafe { Library::new(file.path()) }.ok()?.into()))
}

/// Calls a routine, and checks its status.
macro_rules! call {
    ($mkl:expr, $name:ident($($argument:expr),*)) => {
        // SAFETY: the handles are live, and the arrays have the lengths that their shapes imply.
        assert_eq!(unsafe { ($mkl.$name)($($argument),*) }, 0, stringify!($name))
    };
}

struct Matrix<T> {
    mkl: Mkl<T>,
    handle: Handle,
    /// The CSR arrays that `handle` borrows. They are empty if MKL allocated the matrix.
    arrays: (Vec<u32>, Vec<u32>, Vec<T>),
}

impl<T: Scalar> Matrix<T> {
    /// A null handle, for a routine to overwrite.
    fn null(mkl: Mkl<T>) -> Self {
        Self { mkl, handle: null_mut(), arrays: Default::default() }
    }

    fn new(mkl: Mkl<T>, a: &Csr<T>) -> Self {
        let mut matrix = Self::null(mkl);
        matrix.arrays = (convert_offsets_to_u32(a), a.indices().into(), a.values().into());
        let (offsets, indices, values) = &matrix.arrays;
        call!(
            mkl,
            mkl_sparse_x_create_csr(
                &mut matrix.handle,
                0,
                a.rows() as i32,
                a.cols() as i32,
                offsets.as_ptr(),
                offsets[1..].as_ptr(),
                indices.as_ptr(),
                values.as_ptr()
            )
        );
        matrix
    }

    /// `a` without and with optimisation for row-major blocks of `width` columns.
    fn create_variants(
        mkl: Mkl<T>,
        a: &Csr<T>,
        operation: i32,
        width: i32,
    ) -> [(&'static str, Self); 2] {
        let optimized = Self::new(mkl, a);
        let handle = optimized.handle;
        if width == 1 {
            call!(mkl, mkl_sparse_set_mv_hint(handle, operation, GENERAL, CALL_HINT));
        } else {
            call!(
                mkl,
                mkl_sparse_set_mm_hint(handle, operation, GENERAL, ROW_MAJOR, width, CALL_HINT)
            );
        }
        call!(mkl, mkl_sparse_optimize(handle));
        [(UNOPTIMIZED, Self::new(mkl, a)), (OPTIMIZED, optimized)]
    }

    /// `y = op(A)·x`, for row-major blocks of `width` columns.
    fn multiply_dense(&self, operation: i32, width: i32, x: &[T], y: &mut [T]) {
        let Self { mkl, handle, .. } = self;
        let x = x.as_ptr();
        let y = y.as_mut_ptr();
        if width == 1 {
            call!(mkl, mkl_sparse_x_mv(operation, T::ONE, *handle, GENERAL, x, T::ZERO, y));
        } else {
            call!(
                mkl,
                mkl_sparse_x_mm(
                    operation,
                    T::ONE,
                    *handle,
                    GENERAL,
                    ROW_MAJOR,
                    x,
                    width,
                    width,
                    T::ZERO,
                    y,
                    width
                )
            );
        }
    }

    /// The product with sorted rows.
    fn multiply_sparse(&self, b: &Self) -> Self {
        let mut product = Self::null(self.mkl);
        call!(self.mkl, mkl_sparse_spmm(NON_TRANSPOSE, self.handle, b.handle, &mut product.handle));
        call!(self.mkl, mkl_sparse_order(product.handle));
        product
    }

    fn transpose(&self) -> Self {
        let mut transpose = Self::null(self.mkl);
        call!(self.mkl, mkl_sparse_convert_csr(self.handle, TRANSPOSE, &mut transpose.handle));
        transpose
    }

    fn compute_checksum(&self) -> Checksum {
        let [mut index_base, mut row_count, mut column_count] = [0; 3];
        let [mut row_starts, mut row_ends, mut indices] = [null_mut(); 3];
        let mut values = null_mut();
        call!(
            self.mkl,
            mkl_sparse_x_export_csr(
                self.handle,
                &mut index_base,
                &mut row_count,
                &mut column_count,
                &mut row_starts,
                &mut row_ends,
                &mut indices,
                &mut values
            )
        );
        // SAFETY: MKL's arrays live as long as the handle, and the row bounds lie within them.
        Checksum::from_rows((0..row_count as usize).map(|row| unsafe {
            let start = *row_starts.add(row) as usize;
            let len = *row_ends.add(row) as usize - start;
            (from_raw_parts(indices.add(start), len), from_raw_parts(values.add(start), len))
        }))
    }
}

impl<T> Drop for Matrix<T> {
    fn drop(&mut self) {
        call!(self.mkl, mkl_sparse_destroy(self.handle));
    }
}

impl<T: Scalar> Mkl<T> {
    pub fn wrap_kernels<'a>(self, workload: &'a Workload<'a, T>) -> Vec<Implementation<'a>> {
        if workload.kernel == Kernel::Spmv {
            let wrap_variant = |(name, a): (&'static str, Matrix<T>)| {
                let call = move |y: &mut [T]| a.multiply_dense(NON_TRANSPOSE, 1, &workload.x, y);
                workload.wrap_spmv_call(name, Role::Baseline, call)
            };
            let variants = Matrix::create_variants(self, workload.a, NON_TRANSPOSE, 1);
            return variants.map(wrap_variant).into();
        }
        let a = Matrix::new(self, workload.a);
        let b = workload.distinct_b().map(|b| Matrix::new(self, b));
        let call = move || match workload.kernel {
            Kernel::Transpose => a.transpose(),
            _ => a.multiply_sparse(b.as_ref().unwrap_or(&a)),
        };
        vec![workload.wrap_matrix_call(UNOPTIMIZED, Role::Baseline, call, Matrix::compute_checksum)]
    }
}

impl Mkl<f64> {
    pub fn prepare_dense_products<'a>(
        self,
        a: &Csr<f64>,
        x: &'a [f64],
        is_transposed: bool,
    ) -> Vec<(&'static str, DenseProduct<'a>)> {
        let operation = if is_transposed { TRANSPOSE } else { NON_TRANSPOSE };
        let width = (x.len() / a.cols()) as i32;
        let wrap_variant = |(name, a): (&'static str, Matrix<f64>)| -> (_, DenseProduct<'a>) {
            (name, Box::new(move |y| a.multiply_dense(operation, width, x, y)))
        };
        Matrix::create_variants(self, a, operation, width).map(wrap_variant).into()
    }
}
