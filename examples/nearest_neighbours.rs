//! Finds each text's nearest neighbour, by the cosine similarity of TF-IDF rows of trigrams.

use std::collections::HashMap;

use segsparse::{Coo, Csr, Device, Kernels, Norm, Result, SpgemmOptions};

const TEXTS: [&str; 6] = [
    "sparse matrix product",
    "green tea with lemon",
    "night train to the coast",
    "products of sparse matrices",
    "a lemon in green tea",
    "the coastal night trains",
];

fn main() -> Result<()> {
    let mut term_indices = HashMap::new();
    let mut counts = Vec::new();
    for (text_index, text) in TEXTS.iter().enumerate() {
        for trigram in text.as_bytes().windows(3) {
            let next_term_index = term_indices.len();
            counts.push((text_index, *term_indices.entry(trigram).or_insert(next_term_index), 1.0));
        }
    }
    let mut weights = Coo::from_triplets(TEXTS.len(), term_indices.len(), counts)?.to_csr()?;
    let document_frequencies = weights.map(|_| 1.0)?.col_sums()?;
    weights.update(|_, term, count: f64| {
        count * (TEXTS.len() as f64 / document_frequencies[term]).ln()
    });
    weights.normalize_rows(Norm::L2);

    let diagonal = Csr::<f64>::identity(TEXTS.len())?;
    let options = SpgemmOptions::new().mask_complement(&diagonal).threshold(0.1).top_k(1);
    let nearest = Device::auto().spgemm_with(&weights, weights.t(), &options)?;

    assert_eq!(nearest.indices(), [3, 4, 5, 0, 1, 2]);
    for (text_index, neighbor_index, cosine) in nearest.entries() {
        println!("{cosine:.2}  {:28} {}", TEXTS[text_index], TEXTS[neighbor_index]);
    }
    Ok(())
}
