//! PageRank by power iteration. Pass a graph file, or no argument for a generated graph.

use segsparse::{Backend, Cpu, Csr, Norm, Operator, Result, gallery, io};

const DAMPING: f64 = 0.85;

fn main() -> Result<()> {
    let mut transitions: Csr<f64> =
        std::env::args().nth(1).map_or_else(|| gallery::rmat(12, 8, 0), io::read)?;
    transitions.normalize_rows(Norm::L1);
    let page_count = transitions.rows();
    let transpose_plan = Cpu::new().plan(transitions.t())?;

    let mut scores = vec![1.0 / page_count as f64; page_count];
    let mut next_scores = vec![0.0; page_count];
    for _ in 0..200 {
        transpose_plan.apply(DAMPING, &scores, 0.0, &mut next_scores)?;
        // The probability lost to damping and to dangling pages is redistributed uniformly.
        let teleport_score = (1.0 - Norm::L1.compute(&next_scores)) / page_count as f64;
        next_scores.iter_mut().for_each(|score| *score += teleport_score);
        std::mem::swap(&mut scores, &mut next_scores);
    }

    // At the fixed point, every page has the same teleport score.
    let link_scores = transitions.t().mul_vec(&scores)?;
    let get_teleport_score = |page: usize| scores[page] - DAMPING * link_scores[page];
    for page in 0..page_count {
        assert!((get_teleport_score(page) - get_teleport_score(0)).abs() < 1e-12);
    }
    let top_page = (0..page_count).max_by(|&left, &right| scores[left].total_cmp(&scores[right]));
    if let Some(page) = top_page {
        println!("page {page} of {page_count} has the highest score");
    }
    Ok(())
}
