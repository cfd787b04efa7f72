//! Dirichlet conditions: unknowns whose values are given.

use super::select::create_index_error;
use crate::cpu::Cpu;
use crate::error::{Error, Result, check_length, check_same_shape};
use crate::host::alloc;
use crate::matrix::{Csr, check_size};
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

/// The fixed unknowns of a linear system. Make it once, and apply it to each new system.
///
/// ```
/// use segsparse::{Csr, Dirichlet};
///
/// let mut a = Csr::from_dense(2, 2, &[2.0, -1.0, -1.0, 2.0])?;
/// let mut b = [0.0, 1.0];
/// Dirichlet::new(2, &[0])?.apply(&mut a, &mut b, &[3.0])?; // x[0] = 3
/// assert_eq!((a.values(), b), (&[2.0, 0.0, 0.0, 2.0][..], [6.0, 4.0]));
/// # Ok::<(), segsparse::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Dirichlet {
    fixed: Vec<usize>,
    /// For each unknown, its index in `fixed`, or [`FREE`].
    fixed_indices: Vec<u32>,
}

const FREE: u32 = u32::MAX;

impl Dirichlet {
    /// Fixes these of `order` unknowns.
    ///
    /// # Errors
    /// If one is out of range or is repeated.
    pub fn new(order: usize, fixed: &[usize]) -> Result<Self> {
        check_size::<u32>((order, order), 0)?;
        let mut fixed_indices = alloc::collect_exact(std::iter::repeat_n(FREE, order))?;
        for (index, &row) in (0..).zip(fixed) {
            let fixed_index =
                fixed_indices.get_mut(row).ok_or_else(|| create_index_error("row", row, order))?;
            if std::mem::replace(fixed_index, index) != FREE {
                return Err(Error::InvalidArgument(format!("the unknown {row} is fixed twice")));
            }
        }
        Ok(Self { fixed: fixed.into(), fixed_indices })
    }

    /// The other unknowns, in increasing order, for [`Csr::select`].
    pub fn free_indices(&self) -> Vec<usize> {
        (0..self.fixed_indices.len()).filter(|&row| self.fixed_indices[row] == FREE).collect()
    }

    /// Changes `A·x = b` so that the fixed unknowns take `values`, in O(rows + entries).
    ///
    /// Their columns move to the right-hand side, and their rows and columns become zero but for
    /// the diagonal, which keeps its value and so the matrix's scale, or becomes 1 if it was zero.
    /// The pattern and any symmetry stay.
    ///
    /// # Errors
    /// If a length is wrong, or a fixed row stores no diagonal entry. Nothing is then changed.
    pub fn apply<T: Scalar>(&self, a: &mut Csr<T>, b: &mut [T], values: &[T]) -> Result<()> {
        precompiled!(eliminate::<T>(self, a, b, values))
    }
}

fn eliminate<T: Scalar>(
    conditions: &Dirichlet,
    a: &mut Csr<T>,
    b: &mut [T],
    values: &[T],
) -> Result<()> {
    let Dirichlet { fixed, fixed_indices } = conditions;
    let order = fixed_indices.len();
    check_same_shape("the matrix", a.shape(), (order, order))?;
    check_length("the right-hand side", b.len(), order)?;
    check_length("the array of fixed values", values.len(), fixed.len())?;
    if let Some(row) = fixed.iter().find(|&&row| a.get(row, row).is_none()) {
        return Err(Error::InvalidArgument(format!(
            "the fixed row {row} stores no diagonal entry"
        )));
    }
    let matrix = a.view();
    Cpu::new().partition_rows(matrix.offsets()).with_rows(&mut *b, 1, |rows, b| {
        for (row, b) in rows.zip(b) {
            for (&col, &entry) in matrix.row(row).0.iter().zip(matrix.row(row).1) {
                if let Some(&value) = values.get(fixed_indices[col as usize] as usize) {
                    *b -= entry * value;
                }
            }
        }
    });
    a.update(|row, col, entry| match fixed_indices[row] & fixed_indices[col] {
        FREE => entry,
        _ if row != col => T::ZERO,
        _ if entry == T::ZERO => T::ONE,
        _ => entry,
    });
    for (&row, &value) in fixed.iter().zip(values) {
        b[row] = a.get(row, row).expect("each fixed row stores its diagonal") * value;
    }
    Ok(())
}
