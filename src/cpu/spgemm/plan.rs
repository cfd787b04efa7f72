//! The plan of a product: its pattern, its factors' patterns, and the `slots` of each tile.

use std::fmt::{self, Debug};

use super::factors::Factors;
use super::flops::RowFlops;
use super::slots::SlotMap;
use crate::backend::{Kernels, SpgemmPlan};
use crate::cpu::Cpu;
use crate::cpu::runtime::partition::Partition;
use crate::cpu::runtime::simd::vectorized;
use crate::cpu::tuning::{MIN_TILE_FLOPS, TILE_FLOPS};
use crate::error::Result;
use crate::host::memory;
use crate::matrix::{Csr, CsrView, MatrixRef, PatternView, SparsityPattern};
use crate::precompiled::precompiled;
use crate::scalar::Scalar;

/// A product prepared on the CPU, made by [`Backend::plan_spgemm`](crate::Backend::plan_spgemm).
///
/// It holds up to two bytes for each scalar multiplication, within the default
/// [budget](crate::SpgemmOptions::memory_budget). Rows past that are slower.
#[derive(Clone)]
pub struct CpuSpgemmPlan<T> {
    cpu: Cpu,
    a_pattern: SparsityPattern,
    b_pattern: SparsityPattern,
    partition: Partition,
    slot_maps: Vec<SlotMap>,
    product: Csr<T>,
}

impl<T: Scalar> CpuSpgemmPlan<T> {
    pub(in crate::cpu) fn new(cpu: &Cpu, a: CsrView<'_, T>, b: CsrView<'_, T>) -> Result<Self> {
        let product = cpu.spgemm(a, b)?;
        let factors = Factors::new(a, b);
        let flops = RowFlops::count(cpu, factors)?;
        let max_slot_count = memory::default_budget() / size_of::<u16>() as u64;
        memory::check_allocation(2 * flops.total().min(max_slot_count), "the plan of a product")?;
        let tile_flops = (flops.total() / 8).clamp(2 * MIN_TILE_FLOPS, 8 * TILE_FLOPS);
        let partition = Partition::bounded_work(a.rows(), |row| flops.before_row(row), tile_flops);
        let slot_maps = partition.try_map(cpu, |tile| {
            let is_stored = flops.before_row(tile.rows.end) <= max_slot_count;
            let c = product.view().pattern_view();
            SlotMap::new(&factors, &flops, c, tile.rows, is_stored, &mut cpu.take_scratch())
        })?;
        let a_pattern = SparsityPattern::from_view(a)?;
        let b_pattern = SparsityPattern::from_view(b)?;
        let mut plan =
            Self { cpu: cpu.clone(), a_pattern, b_pattern, partition, slot_maps, product };
        // The plan adds in another order, and the same factors must always give the same bits.
        plan.compute_values(a, b)?;
        Ok(plan)
    }

    fn compute_values(&mut self, a: CsrView<'_, T>, b: CsrView<'_, T>) -> Result<()> {
        let Self { cpu, partition, slot_maps, product, .. } = self;
        self.a_pattern.check_matches(&cpu.threads, "the left factor", a)?;
        self.b_pattern.check_matches(&cpu.threads, "the right factor", b)?;
        let shape = product.shape();
        let (offsets, indices, values) = product.parts_mut();
        partition.try_for_each_with(
            cpu,
            values,
            |boundary| offsets[boundary.row],
            || (cpu.take_scratch(), cpu.take_scratch()),
            |(table, buffer), tile, values| {
                vectorized!(cpu.isa, |simd| {
                    let c = PatternView { shape, offsets, indices };
                    let factors = Factors::new(a, b);
                    let slot_map = &slot_maps[tile.index];
                    // SAFETY: the factors' patterns were checked, and the product's never changes.
                    unsafe { slot_map.multiply(simd, &factors, c, table, buffer, values) }
                })
            },
        )
    }
}

impl<T: Scalar> SpgemmPlan<T> for CpuSpgemmPlan<T> {
    fn product(&self) -> &Csr<T> {
        &self.product
    }

    fn update<'a>(
        &mut self,
        a: impl Into<MatrixRef<'a, T>>,
        b: impl Into<MatrixRef<'a, T>>,
    ) -> Result<&Csr<T>> {
        let [mut converted_a, mut converted_b] = [None, None];
        let a = self.cpu.as_csr(a.into(), &mut converted_a)?;
        let b = self.cpu.as_csr(b.into(), &mut converted_b)?;
        precompiled!(CpuSpgemmPlan::<T>::compute_values(self, a, b))?;
        Ok(&self.product)
    }
}

impl<T: Debug> Debug for CpuSpgemmPlan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CpuSpgemmPlan").field("product", &self.product).finish_non_exhaustive()
    }
}
