//! Greedy aggregation on the graph of strong connections: two passes on one thread, in O(entries).

use super::strength::StrengthCriterion;
use crate::cpu::Cpu;
use crate::error::Result;
use crate::host::alloc;
use crate::matrix::CsrView;
use crate::scalar::Scalar;

/// The aggregate index of a node with no strong connection.
pub(super) const UNAGGREGATED: u32 = u32::MAX;

pub(super) struct Aggregates {
    /// The aggregate of each node.
    pub(super) indices: Vec<u32>,
    pub(super) count: usize,
}

pub(super) fn aggregate_nodes<T: Scalar>(
    cpu: &Cpu,
    a: CsrView<'_, T>,
    strength: &StrengthCriterion,
) -> Result<Aggregates> {
    let get_strong_neighbors = |node: usize| {
        let (columns, values) = a.row(node);
        let entries = columns.iter().zip(values).map(|(&col, &value)| (col as usize, value));
        entries.filter(move |&(col, value)| strength.is_strong(node, col, value))
    };
    let mut indices = alloc::collect_exact(std::iter::repeat_n(UNAGGREGATED, a.rows()))?;
    let mut count = 0;

    // Pass 1: a node whose strong neighbours are all unaggregated forms an aggregate with them.
    let mut deferred_nodes: Vec<u32> = alloc::with_capacity(a.rows())?;
    for node in 0..a.rows() {
        if indices[node] != UNAGGREGATED {
            continue;
        }
        cpu.check_cancelled()?;
        if get_strong_neighbors(node).any(|(neighbor, _)| indices[neighbor] != UNAGGREGATED) {
            deferred_nodes.push(node as u32);
            continue;
        }
        let mut has_neighbor = false;
        for (neighbor, _) in get_strong_neighbors(node) {
            indices[neighbor] = count;
            has_neighbor = true;
        }
        if has_neighbor {
            indices[node] = count;
            count += 1;
        }
    }

    // Pass 2: each remaining node joins the aggregate of pass 1 to which it is connected most strongly.
    deferred_nodes.retain(|&node| indices[node as usize] == UNAGGREGATED);
    let find_strongest_aggregate = |&node: &u32| {
        get_strong_neighbors(node as usize)
            .filter(|&(neighbor, _)| indices[neighbor] != UNAGGREGATED)
            .min_by(|left, right| right.1.magnitude().total_cmp(&left.1.magnitude()))
            .map_or(UNAGGREGATED, |(neighbor, _)| indices[neighbor])
    };
    let assignments = alloc::collect_exact(deferred_nodes.iter().map(find_strongest_aggregate))?;
    for (node, aggregate) in deferred_nodes.into_iter().zip(assignments) {
        indices[node as usize] = aggregate;
    }
    Ok(Aggregates { indices, count: count as usize })
}
