//! Markov clustering (van Dongen, 2000): expansion squares the flow matrix, and inflation
//! squares its entries.

use segsparse::{Cpu, Csr, Kernels, Norm, Result, SpgemmOptions, gallery};

fn main() -> Result<()> {
    // Forty cliques of 25 vertices, and a weak random link from each vertex.
    let cliques = Csr::identity(40)?.kron(&Csr::from_dense(25, 25, &[1.0; 625])?)?;
    let noise = gallery::uniform::<f64>(1000, 1000, 1, 0)?.map(|_| 0.5)?;
    let mut flow = cliques + &noise + noise.transpose()?;
    flow.normalize_rows(Norm::L1);

    // Pruning inside the product keeps the square sparse.
    let pruning = SpgemmOptions::new().threshold(1e-4).top_k(50);
    for _ in 0..100 {
        let mut next_flow = Cpu::new().spgemm_with(&flow, &flow, &pruning)?;
        next_flow.update(|_, _, probability| probability * probability);
        next_flow.normalize_rows(Norm::L1);
        let change = (&next_flow - &flow).norm(Norm::Max);
        flow = next_flow;
        if change < 1e-9 {
            break;
        }
    }

    // Each vertex now flows only to its cluster's attractors.
    let mut clusters = flow.map_rows(|_, attractors, _| attractors[0] / 25);
    assert!((0..1000).all(|vertex| clusters[vertex] as usize == vertex / 25));
    clusters.dedup();
    println!("found {} clusters", clusters.len());
    Ok(())
}
