//! Edge lists in SNAP's style: each line has two vertex ids and an optional weight.

mod columns;
mod ids;

use columns::Columns;

use super::ReadOptions;
use super::overflow::assemble_checked;
use super::text::{LineReader, parse_entries};
use super::triplets::ParsedTriplets;
use crate::algebra::symmetry::from_triangle;
use crate::error::Result;
use crate::matrix::{Coo, Csr, Symmetry};
use crate::scalar::Scalar;

/// An adjacency matrix, and the id that its file gives each vertex.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Graph<T> {
    /// Entry (i, j) is the weight of the edge from vertex i to vertex j.
    pub adjacency: Csr<T>,
    /// The id of each row and column, in ascending order, so a binary search finds an id's row.
    pub ids: Vec<u64>,
}

pub(super) fn read_graph<T: Scalar>(
    options: &ReadOptions,
    lines: &mut LineReader<'_>,
) -> Result<Graph<T>> {
    let cpu = &options.cpu;
    let columns = Columns::detect(lines, options.unweighted)?;
    let ParsedTriplets { rows: sources, cols: targets, values } =
        parse_entries(cpu, lines, None, |cursor, triplets| {
            if let Some((source, target, weight)) = columns.parse_edge::<T>(cursor)? {
                // An undirected edge is stored in the upper triangle.
                let is_reversed = options.undirected && source > target;
                triplets.rows.push(if is_reversed { target } else { source });
                triplets.cols.push(if is_reversed { source } else { target });
                triplets.values.push(weight);
            }
            Ok(())
        })?;
    let (ids, [rows, cols]) = ids::renumber_vertices(cpu, [sources, targets])?;
    let coo = Coo::from_arrays(ids.len(), ids.len(), rows, cols, values)?;
    let mut adjacency = assemble_checked(cpu, coo, options.duplicates)?;
    if options.undirected {
        adjacency = from_triangle(cpu, adjacency, false, Symmetry::Symmetric)?;
    }
    Ok(Graph { adjacency, ids })
}
