//! Regular grids whose points are numbered with x fastest.

/// A grid of `n` × `n` × `depth` points.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub(super) n: usize,
    pub(super) depth: usize,
}

impl Grid {
    pub(super) fn point_count(self) -> usize {
        self.n.saturating_mul(self.n).saturating_mul(self.depth)
    }

    #[inline]
    pub(super) fn compute_coordinates(self, point: usize) -> [usize; 3] {
        [point % self.n, point / self.n % self.n, point / self.n / self.n]
    }

    /// The points within one step of `[x, y, z]` along every axis, that point included, in
    /// ascending order and with their coordinates.
    #[inline]
    pub(super) fn iter_neighbours(
        self,
        [x, y, z]: [usize; 3],
    ) -> impl Iterator<Item = (usize, [usize; 3])> {
        let Self { n, depth } = self;
        let get_range = |center: usize, len: usize| center.saturating_sub(1)..len.min(center + 2);
        get_range(z, depth).flat_map(move |k| {
            get_range(y, n)
                .flat_map(move |j| get_range(x, n).map(move |i| ((k * n + j) * n + i, [i, j, k])))
        })
    }
}
