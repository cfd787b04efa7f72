//! Migrating from sprs: keep its matrix types, and run the expensive kernels in segsparse.

use segsparse::{Cpu, Csr, Kernels, MatrixRef, Result};
use sprs::{CsMat, CsMatI, TriMat};

fn main() -> Result<()> {
    let triplets =
        TriMat::from_triplets((3, 3), vec![0, 0, 1, 2], vec![0, 2, 1, 0], vec![1.0, 2.0, 3.0, 4.0]);
    let sprs_a: CsMat<f64> = triplets.to_csc();

    // Any CSR or CSC matrix is copied in, and the result back out.
    let a = Csr::try_from(sprs_a.view())?;
    let square = CsMat::try_from(&(&a * &a + 2.0 * &a))?;
    assert_eq!(square, (&(&sprs_a * &sprs_a) + &sprs_a.map(|value| 2.0 * value)).to_csr());

    // With `u32` indices and `usize` offsets nothing is copied, in either direction.
    let sprs_a_u32: CsMatI<f64, u32, usize> = sprs_a.to_other_types();
    let view = MatrixRef::try_from(sprs_a_u32.view())?;
    assert_eq!(view.mul_vec(&[1.0; 3])?, [3.0, 3.0, 4.0]);
    let moved_square: CsMatI<f64, u32, usize> = Cpu::new().spgemm(view, view)?.into();
    assert_eq!(moved_square, (&sprs_a_u32 * &sprs_a_u32).to_csr());

    println!("{a}");
    Ok(())
}
