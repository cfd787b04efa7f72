//! The parallel loop over rows that set-up code shares.

use bytemuck::Zeroable;

use crate::cpu::Cpu;
use crate::error::Result;
use crate::host::alloc;
use crate::matrix::CsrView;
use crate::scalar::Scalar;

/// `function(row, columns, values)` of each row. Unlike [`Csr::map_rows`](crate::Csr::map_rows),
/// it returns an error if the allocation fails or `cpu` is cancelled.
pub(super) fn try_map_rows<T: Scalar, R: Zeroable + Send>(
    cpu: &Cpu,
    a: CsrView<'_, T>,
    function: impl Fn(usize, &[u32], &[T]) -> R + Sync,
) -> Result<Vec<R>> {
    let mut results = alloc::zeroed(a.rows())?;
    cpu.partition_rows(a.offsets()).with_rows(&mut results[..], 1, |rows, results| {
        for (row, result) in rows.zip(results) {
            let (columns, values) = a.row(row);
            *result = function(row, columns, values);
        }
    });
    cpu.check_cancelled()?;
    Ok(results)
}
