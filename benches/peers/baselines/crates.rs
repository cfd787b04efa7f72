//! sprs and faer. Of the operations timed here, both run only SpGEMM in parallel.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::matrix_free::{IdentityPrecond, conjugate_gradient as cg};
use faer::reborrow::ReborrowMut;
use faer::sparse::linalg::matmul::{self, sparse_dense_matmul, sparse_sparse_matmul};
use faer::sparse::{SparseColMat, SymbolicSparseColMat};
use faer::{Accum, MatMut, MatRef, Par};
use segsparse::{Coo, Csr, Permutation};
use sprs::{CsMatI, PermOwnedI, TriMatI};

use super::convert_offsets_to_u32;
use crate::checksum::Checksum;
use crate::harness::Implementation;
use crate::harness::Role::{Baseline, SerialBaseline};
use crate::workload::{BaselineScalar, Kernel, Workload};

const SPRS: &str = "sprs";
pub const FAER: &str = "faer";

pub fn wrap_sprs_kernel<'a, T: BaselineScalar>(
    workload: &'a Workload<'a, T>,
) -> Implementation<'a> {
    let a = to_sprs(workload.a);
    match workload.kernel {
        Kernel::Spmv => workload.wrap_spmv_call(SPRS, SerialBaseline, move |y| {
            y.fill(T::ZERO);
            sprs::prod::mul_acc_mat_vec_csr(a.view(), &workload.x[..], y);
        }),
        Kernel::Spgemm => {
            let b = workload.distinct_b().map(to_sprs);
            let call = move || &a * b.as_ref().unwrap_or(&a);
            workload.wrap_matrix_call(SPRS, Baseline, call, compute_sprs_checksum)
        }
        Kernel::Transpose => {
            let call = move || a.to_other_storage();
            workload.wrap_matrix_call(SPRS, SerialBaseline, call, compute_sprs_checksum)
        }
    }
}

pub fn wrap_faer_kernel<'a, T: BaselineScalar>(
    workload: &'a Workload<'a, T>,
) -> Implementation<'a> {
    let a_transpose = to_faer_transpose(workload.a);
    let parallelism = Par::rayon(0);
    match workload.kernel {
        Kernel::Spmv => workload.wrap_spmv_call(FAER, SerialBaseline, move |y| {
            let x = MatRef::from_column_major_slice(&workload.x, workload.a.cols(), 1);
            let y = MatMut::from_column_major_slice_mut(y, workload.a.rows(), 1);
            let a = a_transpose.as_ref().transpose();
            sparse_dense_matmul(y, Accum::Replace, a, x, T::ONE, parallelism);
        }),
        Kernel::Spgemm => {
            let b_transpose = workload.distinct_b().map(to_faer_transpose);
            let call = move || {
                let left = b_transpose.as_ref().unwrap_or(&a_transpose).as_ref();
                sparse_sparse_matmul(left, a_transpose.as_ref(), T::ONE, parallelism).unwrap()
            };
            workload.wrap_matrix_call(FAER, Baseline, call, compute_faer_checksum)
        }
        Kernel::Transpose => {
            let call = move || a_transpose.as_ref().transpose().to_col_major().unwrap();
            workload.wrap_matrix_call(FAER, SerialBaseline, call, compute_faer_checksum)
        }
    }
}

/// The numeric phase of A². The symbolic phase is not timed.
pub fn wrap_faer_numeric_phase(a: &Csr<f64>, expected: &Checksum) -> Implementation<'static> {
    let a = to_faer_transpose(a);
    let parallelism = Par::rayon(0);
    let (pattern, info) =
        matmul::sparse_sparse_matmul_symbolic(a.symbolic(), a.symbolic()).unwrap();
    let layout =
        matmul::sparse_sparse_matmul_numeric_scratch::<u32, f64>(pattern.as_ref(), parallelism);
    let mut scratch = MemBuffer::new(layout);
    let mut call = move |product: &mut SparseColMat<u32, f64>| {
        matmul::sparse_sparse_matmul_numeric(
            product.rb_mut(),
            Accum::Replace,
            a.as_ref(),
            a.as_ref(),
            1.0,
            &info,
            parallelism,
            MemStack::new(&mut scratch),
        );
    };
    let mut product = SparseColMat::new(pattern, vec![0.0; expected.nnz]);
    call(&mut product);
    compute_faer_checksum(&product).assert_matches(expected, FAER);
    Implementation::new(FAER, Baseline, move || call(&mut product))
}

/// `iteration_count` iterations of CG from zero, on the symmetric matrix `a`.
pub fn wrap_faer_cg<'a>(
    a: &Csr<f64>,
    b: &'a [f64],
    iteration_count: usize,
    check_result: impl Fn(&str, Checksum),
) -> Implementation<'a> {
    let a = to_faer_transpose(a);
    let order = b.len();
    let parallelism = Par::rayon(0);
    let identity = IdentityPrecond { dim: order };
    let mut scratch =
        MemBuffer::new(cg::conjugate_gradient_scratch::<f64>(identity, a.as_ref(), 1, parallelism));
    let mut call = move || {
        let mut x = vec![0.0; order];
        let parameters = cg::CgParams {
            max_iters: iteration_count,
            abs_tolerance: 0.0,
            rel_tolerance: 0.0,
            ..Default::default()
        };
        cg::conjugate_gradient(
            MatMut::from_column_major_slice_mut(&mut x, order, 1),
            identity,
            a.as_ref(),
            MatRef::from_column_major_slice(b, order, 1),
            parameters,
            |_| {},
            parallelism,
            MemStack::new(&mut scratch),
        )
        .expect_err("a tolerance of zero is not reached");
        x
    };
    check_result(FAER, Checksum::from_vector(&call()));
    Implementation::new(FAER, SerialBaseline, call)
}

pub fn wrap_sprs_assembly(coo: &Coo<f64>, expected: &Checksum) -> Implementation<'static> {
    let triplets = TriMatI::<f64, u32>::from_triplets(
        coo.shape(),
        coo.row_indices().into(),
        coo.col_indices().into(),
        coo.values().into(),
    );
    wrap_sprs_call(move || triplets.to_csr(), expected)
}

pub fn wrap_sprs_sum(a: &Csr<f64>, b: &Csr<f64>, expected: &Checksum) -> Implementation<'static> {
    let b = (!std::ptr::eq(a, b)).then(|| to_sprs(b));
    let a = to_sprs(a);
    wrap_sprs_call(move || &a + b.as_ref().unwrap_or(&a), expected)
}

pub fn wrap_sprs_permutation(
    a: &Csr<f64>,
    permutation: &Permutation,
    expected: &Checksum,
) -> Implementation<'static> {
    let a = to_sprs(a);
    let order = PermOwnedI::new(permutation.order().iter().map(|&index| index as u32).collect());
    wrap_sprs_call(move || sprs::transform_mat_papt(a.view(), order.view()), expected)
}

fn wrap_sprs_call(
    call: impl Fn() -> CsMatI<f64, u32> + 'static,
    expected: &Checksum,
) -> Implementation<'static> {
    compute_sprs_checksum(&call()).assert_matches(expected, SPRS);
    Implementation::new(SPRS, SerialBaseline, call)
}

fn to_sprs<T: BaselineScalar>(a: &Csr<T>) -> CsMatI<T, u32> {
    CsMatI::new(a.shape(), convert_offsets_to_u32(a), a.indices().into(), a.values().into())
}

fn compute_sprs_checksum<T: BaselineScalar>(a: &CsMatI<T, u32>) -> Checksum {
    Checksum::from_arrays(&a.proper_indptr(), a.indices(), a.data())
}

/// faer multiplies CSC matrices, and Aᵀ in CSC has the same arrays as A in CSR.
fn to_faer_transpose<T: BaselineScalar>(a: &Csr<T>) -> SparseColMat<u32, T> {
    let offsets = convert_offsets_to_u32(a);
    let pattern =
        SymbolicSparseColMat::new_checked(a.cols(), a.rows(), offsets, None, a.indices().into());
    SparseColMat::new(pattern, a.values().into())
}

fn compute_faer_checksum<T: BaselineScalar>(transpose: &SparseColMat<u32, T>) -> Checksum {
    Checksum::from_arrays(transpose.col_ptr(), transpose.row_idx(), transpose.val())
}
