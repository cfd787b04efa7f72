//! Reverse Cuthill–McKee: numbers the vertices by breadth-first search from a peripheral one.

use crate::cpu::runtime::builder::prefetch_rows;
use crate::cpu::tuning::ROW_PREFETCH_DISTANCE;
use crate::error::Result;
use crate::host::alloc;
use crate::matrix::{Csr, CsrView, Permutation};
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

impl_for_csr_and_view!(impl<T: Scalar> {
    /// An order that reduces the bandwidth, for [`permute`](Self::permute). It follows the pattern
    /// of A + Aᵀ, and takes O(entries · log(row length)) on one thread.
    ///
    /// # Errors
    /// If the matrix is not square, or A + Aᵀ would pass the memory limit.
    pub fn reverse_cuthill_mckee(&self) -> Result<Permutation> {
        precompiled!(compute_order::<T>(self.view()))
    }
});

fn compute_order<T: Scalar>(a: CsrView<'_, T>) -> Result<Permutation> {
    a.check_square("a matrix to reorder")?;
    let symmetrize = || Csr::linear_combination(T::ONE, a, T::ONE, a.t());
    let symmetrized = (!a.has_symmetric_pattern()).then(symmetrize).transpose()?;
    let mut search = BreadthFirstSearch {
        graph: symmetrized.as_ref().map_or(a, Csr::view),
        queue: alloc::zeroed(a.rows() + 1)?,
        numbered_count: 0,
        is_visited: alloc::zeroed(a.rows())?,
    };
    for vertex in 0..a.rows() {
        if !search.is_visited[vertex] {
            search.number_component(vertex);
        }
    }
    let order = search.queue[..a.rows()].iter().rev().map(|&vertex| vertex as usize);
    Permutation::new(alloc::collect_exact(order)?)
}

struct BreadthFirstSearch<'a, T> {
    graph: CsrView<'a, T>,
    /// It has one extra element, because a vertex is written before it is known to be new.
    queue: Vec<u32>,
    numbered_count: usize,
    is_visited: Vec<bool>,
}

impl<T: Scalar> BreadthFirstSearch<'_, T> {
    /// A first search finds a peripheral vertex, from which a second one numbers the component.
    fn number_component(&mut self, root: usize) {
        let start = self.numbered_count;
        let peripheral_vertex = self.visit_component(root, false);
        for &vertex in &self.queue[start..self.numbered_count] {
            self.is_visited[vertex as usize] = false;
        }
        self.numbered_count = start;
        self.visit_component(peripheral_vertex, true);
    }

    /// Appends the component of `root`. Returns the last level's vertex of minimum degree.
    fn visit_component(&mut self, root: usize, sorts_by_degree: bool) -> usize {
        let graph = self.graph;
        let queue = &mut self.queue[..];
        let is_visited = &mut self.is_visited[..];
        let degree_key = |&vertex: &u32| (graph.row_range(vertex as usize).len(), vertex);
        let mut level = self.numbered_count..self.numbered_count + 1;
        let mut len = level.end;
        queue[level.start] = root as u32;
        is_visited[root] = true;
        loop {
            for index in level.clone() {
                let upcoming = index + ROW_PREFETCH_DISTANCE..=index + 2 * ROW_PREFETCH_DISTANCE;
                if let Some(&[near, .., far]) = queue[..len].get(upcoming) {
                    prefetch_rows(graph, near as usize, far as usize);
                }
                let start = len;
                for &neighbor in graph.row(queue[index] as usize).0 {
                    queue[len] = neighbor;
                    len +=
                        usize::from(!std::mem::replace(&mut is_visited[neighbor as usize], true));
                }
                if sorts_by_degree && len > start + 1 {
                    queue[start..len].sort_unstable_by_key(degree_key);
                }
            }
            if len == level.end {
                self.numbered_count = len;
                let vertex = queue[level].iter().copied().min_by_key(degree_key);
                return vertex.map_or(root, |vertex| vertex as usize);
            }
            level = level.end..len;
        }
    }
}
