//! Counts triangles with a masked product. Pass a graph's file to count its triangles too.

use segsparse::{Coo, Csr, Device, Kernels, Permutation, Result, SpgemmOptions, io};

fn count_triangles(edges: &Csr<f64>) -> Result<u64> {
    let graph = (edges + edges.transpose()?).map(|_| 1.0)?;
    // With the vertices in order of decreasing degree, no row of the lower triangle is long.
    let degree_order =
        Permutation::sorting(graph.rows(), |vertex| std::cmp::Reverse(graph.row(vertex).0.len()));
    let lower = graph.permute(&degree_order, &degree_order)?.lower_triangle(-1)?;
    let triangles_per_edge =
        Device::auto().spgemm_with(&lower, &lower, &SpgemmOptions::new().mask(&lower))?;
    Ok(triangles_per_edge.sum() as u64)
}

fn main() -> Result<()> {
    const LEAF_COUNT: usize = 1_000_000;
    let star = Coo::from_triplets(
        LEAF_COUNT + 1,
        LEAF_COUNT + 1,
        (1..=LEAF_COUNT).map(|leaf| (0, leaf, 1.0)),
    )?;
    assert_eq!(count_triangles(&star.to_csr()?)?, 0);
    assert_eq!(count_triangles(&Csr::from_dense(30, 30, &[1.0; 900])?)?, 30 * 29 * 28 / 6);

    match std::env::args().nth(1) {
        Some(path) => println!("{path} has {} triangles", count_triangles(&io::read(&path)?)?),
        None => println!("a star has no triangles, and a clique of 30 has 4060"),
    }
    Ok(())
}
