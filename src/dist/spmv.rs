//! SpMV without a plan. Each call builds the halo, and runs one exchange and one local product.

use super::DistCsr;
use super::all_to_all::allocate_buffer;
use super::halo::Halo;
use crate::backend::{Kernels, check_spmv};
use crate::cpu::Cpu;
use crate::error::Result;
use crate::host::alloc;
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

impl<T: Scalar> DistCsr<T> {
    /// The local part of A·x, for the local part of `x`. A [plan](Self::plan) is faster for many
    /// products. Collective.
    ///
    /// # Errors
    /// If `x` has the wrong length on any rank.
    pub fn mul_vec(&self, x: &[T]) -> Result<Vec<T>> {
        precompiled!(multiply_vector::<T>(self, x))
    }

    /// The local part of Aᵀ·x, with `x` partitioned as the rows. It runs the halo exchange in
    /// reverse. For many products, plan the [transpose](Self::transpose). Collective.
    ///
    /// # Errors
    /// If `x` has the wrong length on any rank.
    pub fn transposed_mul_vec(&self, x: &[T]) -> Result<Vec<T>> {
        precompiled!(multiply_transposed::<T>(self, x))
    }
}

fn multiply_vector<T: Scalar>(a: &DistCsr<T>, x: &[T]) -> Result<Vec<T>> {
    let ranks = &a.ranks;
    let halo = Halo::from_matrix(a)?;
    let length_check = check_spmv(a.own_shape(), x.len(), a.local.rows());
    let mut send_buffer =
        ranks.agree(length_check.and(allocate_buffer(halo.send_indices.len())))?;
    halo.fill_send_buffer(x, &mut send_buffer);
    let ghosts = ranks.all_to_all_v(&halo.plan, &send_buffer)?;
    let multiply_locally = || {
        let (lower_ghosts, upper_ghosts) = ghosts.split_at(a.column_map.owned_range().start);
        let mut extended_x = alloc::with_capacity(a.local.cols())?;
        for values in [lower_ghosts, x, upper_ghosts] {
            extended_x.extend_from_slice(values);
        }
        a.local.mul_vec(&extended_x)
    };
    ranks.agree(multiply_locally())
}

fn multiply_transposed<T: Scalar>(a: &DistCsr<T>, x: &[T]) -> Result<Vec<T>> {
    let ranks = &a.ranks;
    let halo = Halo::from_matrix(a)?;
    let multiply_locally = || {
        let mut sums = allocate_buffer(a.local.cols())?;
        Cpu::new().spmv(T::ONE, a.local.t(), x, T::ZERO, &mut sums)?;
        let owned_sums = alloc::collect_exact(sums.drain(a.column_map.owned_range()))?;
        Ok((owned_sums, sums))
    };
    let (mut y, ghost_sums) = ranks.agree(multiply_locally())?;
    let received_sums = ranks.all_to_all_v(&halo.plan.reversed(), &ghost_sums)?;
    for (&index, sum) in halo.send_indices.iter().zip(received_sums) {
        y[index as usize] += sum;
    }
    Ok(y)
}
