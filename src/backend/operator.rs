//! Linear maps on a device's vectors: what solvers and eigensolvers are written against.

use std::borrow::Cow;

use crate::error::{Error, Result, check_length};
use crate::matrix::Csr;
use crate::scalar::{Norm, Scalar};

/// A linear map that can be applied to vectors of one device.
///
/// Only [`shape`](Self::shape) and [`apply`](Self::apply) are required. A block of vectors, or
/// multivector, is a slice of its columns.
pub trait Operator<T: Scalar> {
    /// The vectors that it maps.
    type Vector;

    /// Rows and columns.
    fn shape(&self) -> (usize, usize);

    /// `y = alpha·A·x + beta·y`. If `beta` is zero, `y` is not read.
    ///
    /// # Errors
    /// If `x` or `y` has the wrong length, or the device fails.
    fn apply(&self, alpha: T, x: &Self::Vector, beta: T, y: &mut Self::Vector) -> Result<()>;

    /// [`apply`](Self::apply) to each column of a block.
    ///
    /// # Errors
    /// As `apply`, and if the blocks differ in their number of columns.
    fn apply_block(
        &self,
        alpha: T,
        x: &[Self::Vector],
        beta: T,
        y: &mut [Self::Vector],
    ) -> Result<()> {
        check_length("the block y", y.len(), x.len())?;
        x.iter().zip(y).try_for_each(|(x, y)| self.apply(alpha, x, beta, y))
    }

    /// `y = alpha·Aᴴ·x + beta·y`. Only least squares needs it.
    ///
    /// # Errors
    /// As [`apply`](Self::apply), and by default because there is no adjoint.
    fn apply_adjoint(
        &self,
        alpha: T,
        x: &Self::Vector,
        beta: T,
        y: &mut Self::Vector,
    ) -> Result<()> {
        let _ = (alpha, x, beta, y);
        Err(Error::Unsupported(
            "this operator has no adjoint: pair it with one in a WithAdjoint".into(),
        ))
    }

    /// The entries on the host, or `None` for a matrix-free operator. A plan decodes them in
    /// O(rows + entries).
    ///
    /// # Errors
    /// If the copy would pass the memory limit, or the device fails.
    fn to_matrix(&self) -> Result<Option<Cow<'_, Csr<T>>>> {
        Ok(None)
    }

    /// The main diagonal, if it is known. A matrix-free operator may override this and the norms.
    ///
    /// # Errors
    /// As [`to_matrix`](Self::to_matrix).
    fn diagonal(&self) -> Result<Option<Vec<T>>> {
        Ok(self.to_matrix()?.map(|a| a.view().diagonal()))
    }

    /// The norm of each row, if it is known.
    ///
    /// # Errors
    /// As [`to_matrix`](Self::to_matrix).
    fn row_norms(&self, norm: Norm) -> Result<Option<Vec<f64>>> {
        Ok(self.to_matrix()?.map(|a| a.view().row_norms(norm)))
    }

    /// The norm of each column, if it is known.
    ///
    /// # Errors
    /// As [`to_matrix`](Self::to_matrix).
    fn col_norms(&self, norm: Norm) -> Result<Option<Vec<f64>>> {
        self.to_matrix()?.map(|a| a.view().col_norms(norm)).transpose()
    }

    /// Whether each call does the same work, and all of it through this crate's calls. A
    /// GPU then records it once, and need not call it again.
    fn is_recordable(&self) -> bool {
        false
    }

    /// The diagonal, if that is the whole operator. A GPU then applies it within a solver's pass
    /// over its vectors.
    fn as_diagonal(&self) -> Option<&Self::Vector> {
        None
    }
}

/// A matrix prepared for repeated SpMV. Once warm, applying it allocates no data-sized memory.
pub trait Plan<T: Scalar>: Operator<T> {
    /// Replaces the values, given in CSR order, without analysing the pattern again.
    ///
    /// # Errors
    /// If there is not one value per entry.
    fn set_values(&mut self, values: &[T]) -> Result<()>;
}
