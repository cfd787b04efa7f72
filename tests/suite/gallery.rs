//! The gallery's matrices have their documented properties.

use segsparse::{Csr, gallery, io};

use crate::support::assert_error;

/// Whether all pivots of Gaussian elimination without pivoting are positive.
fn is_positive_definite(a: &Csr<f64>) -> bool {
    let mut dense = vec![vec![0.0; a.cols()]; a.rows()];
    a.entries().for_each(|(row, col, value)| dense[row][col] = value);
    (0..a.rows()).all(|k| {
        let pivot_row = dense[k].clone();
        for row in &mut dense[k + 1..] {
            let factor = row[k] / pivot_row[k];
            row.iter_mut().zip(&pivot_row).for_each(|(value, other)| *value -= factor * other);
        }
        pivot_row[k] > 1e-9
    })
}

#[test]
fn operators_are_symmetric_positive_definite() {
    for (name, nnz) in [
        ("poisson2d:6", 156),
        ("poisson3d:4", 352),
        ("checkerboard:4", 352),
        ("stencil27:4", 1000),
        ("elasticity:3", 3087),
        ("mesh:9", 497),
        ("arrow:20", 58),
    ] {
        let a = gallery::by_name::<f64>(name).unwrap();
        assert_eq!(a.nnz(), nnz, "{name}");
        assert!(a.is_symmetric() && is_positive_definite(&a), "{name}");
    }
}

#[test]
fn elasticity_rigid_rotation_loads_only_clamped_face() {
    let n = 4;
    let a = gallery::elasticity::<f64>(n).unwrap();
    let rotation: Vec<_> = (0..n * n * n)
        .flat_map(|node| [-((node / n % n) as f64), (node % n) as f64, 0.0])
        .collect();
    let forces = a.mul_vec(&rotation).unwrap();
    for (node, force) in forces.chunks(3).enumerate() {
        let is_loaded = force.iter().any(|component| component.abs() > 1e-12);
        assert_eq!(is_loaded, node % n == 0, "node {node}");
    }
}

#[test]
fn mesh_stiffness_annihilates_constants() {
    let row_sums = gallery::mesh::<f64>(20, 3).unwrap().mul_vec(&[1.0; 400]).unwrap();
    approx::assert_abs_diff_eq!(&row_sums[..], &[1.0; 400][..], epsilon = 1e-12);
}

#[test]
fn sample_files_match_their_gallery_names() {
    let commands: Vec<Vec<_>> = include_str!("../../matrices/README.md")
        .lines()
        .filter(|line| line.starts_with("segsparse convert"))
        .map(|line| line.split(' ').collect())
        .collect();
    assert_eq!(commands.len() + 1, std::fs::read_dir("matrices").unwrap().count());
    for arguments in commands {
        let name = arguments[2].strip_prefix("gallery:").unwrap();
        assert_eq!(io::read::<f64>(arguments[4]).unwrap(), gallery::by_name(name).unwrap());
    }
}

#[test]
fn unknown_and_oversized_names_are_rejected() {
    for name in ["poisson", "poisson2d", "poisson2d:x", "arrow:3:4", "rmat:1:2:3:4"] {
        assert_error(gallery::by_name::<f32>(name), "expected one of poisson2d:N");
    }
    for name in [
        "poisson2d:50000",
        "elasticity:99999999999",
        "mesh:9999999999",
        "rmat:31",
        "rmat:99999999999",
    ] {
        assert_error(gallery::by_name::<f32>(name), "below 2^31");
    }
    assert_error(gallery::by_name::<f32>("uniform:2000000000:1000000"), "memory limit");
    assert_error(gallery::by_name::<f32>("rmat:30:99999999999999"), "memory limit");
}
