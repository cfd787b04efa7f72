//! Assembles a file's entries, and detects a sum of duplicates that overflows, in O(entries).
//!
//! A file that contains an infinity or a NaN itself is not checked.

use std::borrow::Cow;

use crate::cpu::Cpu;
use crate::cpu::assemble::assemble;
use crate::error::{Error, Result};
use crate::matrix::{Coo, Csr, Duplicates};
use crate::scalar::Scalar;

const CHUNK_LEN: usize = 1 << 16;

pub(super) fn assemble_checked<T: Scalar>(
    cpu: &Cpu,
    coo: Coo<T>,
    duplicates: Duplicates,
) -> Result<Csr<T>> {
    let check = OverflowCheck::new(cpu, coo.values(), duplicates);
    check.verify(cpu, assemble(cpu, Cow::Owned(coo), duplicates)?)
}

/// What must be recorded of the values before assembly consumes them.
pub(super) struct OverflowCheck {
    entry_count: usize,
    sums_finite_values: bool,
}

impl OverflowCheck {
    pub(super) fn new<T: Scalar>(cpu: &Cpu, values: &[T], duplicates: Duplicates) -> Self {
        let sums_finite_values =
            duplicates == Duplicates::Sum && find_non_finite(cpu, values).is_none();
        Self { entry_count: values.len(), sums_finite_values }
    }

    pub(super) fn verify<T: Scalar>(self, cpu: &Cpu, a: Csr<T>) -> Result<Csr<T>> {
        if self.sums_finite_values
            && a.nnz() < self.entry_count
            && let Some(index) = find_non_finite(cpu, a.values())
        {
            let row = a.offsets()[1..].partition_point(|&end| end <= index);
            return Err(Error::InvalidFile(format!(
                "the sum of the duplicate entries at row {row}, column {} (0-based) overflows {}",
                a.indices()[index],
                T::TYPE
            )));
        }
        Ok(a)
    }
}

fn find_non_finite<T: Scalar>(cpu: &Cpu, values: &[T]) -> Option<usize> {
    let is_finite = |value: &T| {
        let (re, im) = value.to_parts();
        re.is_finite() & im.is_finite()
    };
    cpu.create_team(values.len() / CHUNK_LEN).find(values.len().div_ceil(CHUNK_LEN), |task| {
        let start = task * CHUNK_LEN;
        let chunk = &values[start..values.len().min(start + CHUNK_LEN)];
        // This test has no early exit, so it is vectorised.
        if chunk.iter().fold(true, |all_finite, value| all_finite & is_finite(value)) {
            return None;
        }
        Some(start + chunk.iter().position(|value| !is_finite(value))?)
    })
}
