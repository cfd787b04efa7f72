//! The options of multigrid, and the near null space of elasticity.

use crate::error::{Error, Result, check_length};
use crate::scalar::Scalar;

/// Options of [`Amg::with_options`](super::Amg::with_options).
#[derive(Clone, Debug)]
#[must_use]
pub struct AmgOptions<T> {
    pub(super) block_size: usize,
    pub(super) near_null_space: Vec<Vec<T>>,
    pub(super) strength_threshold: f64,
    pub(super) is_refreshable: bool,
}

impl<T: Scalar> AmgOptions<T> {
    /// One unknown per node, with the constant vector as the near null space.
    pub fn new() -> Self {
        Self {
            block_size: 1,
            near_null_space: Vec::new(),
            strength_threshold: 0.25,
            is_refreshable: false,
        }
    }

    /// Sets the number of consecutive unknowns of each node, which are aggregated together.
    pub fn block_size(self, block_size: usize) -> Self {
        Self { block_size, ..self }
    }

    /// Sets the vectors that the matrix maps to nearly zero, such as [`rigid_body_modes`]. The
    /// default is one constant vector for each unknown of a node.
    pub fn near_null_space(self, near_null_space: Vec<Vec<T>>) -> Self {
        Self { near_null_space, ..self }
    }

    /// Sets the strength threshold θ, from 0 to 1: two nodes are aggregated only if their
    /// connection is at least θ times their strongest ones. The default is 0.25. A larger θ suits
    /// anisotropic problems, and a smaller one coarsens faster.
    pub fn strength(self, strength_threshold: f64) -> Self {
        Self { strength_threshold, ..self }
    }

    /// Keeps the plans that [`Amg::refresh`](super::Amg::refresh) needs, which about doubles the
    /// memory and the time of the set-up.
    pub fn refreshable(self, is_refreshable: bool) -> Self {
        Self { is_refreshable, ..self }
    }

    pub(super) fn validate(&self, order: usize) -> Result<()> {
        let &Self { block_size, strength_threshold, .. } = self;
        if block_size == 0 || !order.is_multiple_of(block_size) {
            return Err(Error::InvalidArgument(format!(
                "block_size = {block_size} does not divide the {order} rows of the matrix"
            )));
        }
        if !(0.0..=1.0).contains(&strength_threshold) {
            return Err(Error::InvalidArgument(format!(
                "strength must be in 0..=1, got {strength_threshold}"
            )));
        }
        check_near_null_space(&self.near_null_space, order)
    }
}

impl<T: Scalar> Default for AmgOptions<T> {
    fn default() -> Self {
        Self::new()
    }
}

/// Fails unless each vector has `order` values, all finite.
pub(in crate::solve) fn check_near_null_space<T: Scalar>(
    vectors: &[Vec<T>],
    order: usize,
) -> Result<()> {
    for (index, vector) in vectors.iter().enumerate() {
        check_length("a vector of near_null_space", vector.len(), order)?;
        if let Some(row) = vector.iter().position(|value| !value.magnitude().is_finite()) {
            return Err(Error::InvalidArgument(format!(
                "near_null_space[{index}] holds {} in row {row}",
                vector[row]
            )));
        }
    }
    Ok(())
}

/// The translations and rotations of a body with nodes at `positions`: the near null space of
/// elasticity with `N` displacements per node.
pub fn rigid_body_modes<T: Scalar, const N: usize>(positions: &[[f64; N]]) -> Vec<Vec<T>> {
    let centroid: [f64; N] = std::array::from_fn(|axis| {
        positions.iter().map(|position| position[axis]).sum::<f64>() / positions.len() as f64
    });
    let mut modes = Vec::new();
    let zero_mode = vec![T::ZERO; N * positions.len()];
    for axis in 0..N {
        let translation = modes.push_mut(zero_mode.clone());
        translation.chunks_mut(N).for_each(|displacement| displacement[axis] = T::ONE);
    }
    // One rotation in the plane of each pair of axes i > j.
    for i in 0..N {
        for j in 0..i {
            let rotation = modes.push_mut(zero_mode.clone());
            for (displacement, position) in rotation.chunks_mut(N).zip(positions) {
                displacement[i] = T::from_f64(centroid[j] - position[j]);
                displacement[j] = T::from_f64(position[i] - centroid[i]);
            }
        }
    }
    modes
}
