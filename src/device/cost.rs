//! Predicts whether a GPU computes a product sooner than the CPU, transfers included.

use crate::backend::SpgemmOptions;
use crate::cpu::is_near_dense;
use crate::matrix::CsrView;
use crate::scalar::Scalar;

/// One CPU thread's seconds for a product, and for an entry before pruning. They are those of its
/// fastest sparse cases, so that a doubtful product stays on the CPU.
const CPU_SECONDS_PER_PRODUCT: f64 = 0.4e-9;
const CPU_SECONDS_PER_ENTRY: f64 = 2.5e-9;
const GPU_SECONDS_PER_PRODUCT: f64 = 0.1e-9;
/// With the host's copy, page faults and validation.
const TRANSFER_SECONDS_PER_BYTE: f64 = 0.4e-9;
/// Opening a GPU and compiling its kernels.
pub(super) const OPEN_SECONDS: f64 = 1.0;
/// The rows from which the size of the result is estimated.
const SAMPLE_ROWS: usize = 32;
/// A sampled row is cut off after this many products, which overestimates its entries.
const MAX_SAMPLE_PRODUCTS: usize = 1 << 17;

/// The seconds that a GPU would save, which may be negative.
pub(super) fn predict_saving<T: Scalar>(
    a: CsrView<'_, T>,
    b: CsrView<'_, T>,
    options: &SpgemmOptions,
    product_count: u64,
    thread_count: usize,
) -> f64 {
    if is_near_dense(a.rows(), b.shape(), product_count) {
        return f64::NEG_INFINITY;
    }
    let products = product_count as f64;
    let entries =
        (products * estimate_entries_per_product(a, b)).min(a.rows() as f64 * b.cols() as f64);
    let kept_entries =
        entries.min(options.pruning().top_k.map_or(f64::INFINITY, |k| k as f64 * a.rows() as f64));
    let bytes = ((a.nnz() + b.nnz()) as f64 + kept_entries) * (4 + size_of::<T>()) as f64;
    let cpu_seconds = products * CPU_SECONDS_PER_PRODUCT + entries * CPU_SECONDS_PER_ENTRY;
    cpu_seconds / thread_count as f64
        - products * GPU_SECONDS_PER_PRODUCT
        - bytes * TRANSFER_SECONDS_PER_BYTE
}

/// An upper bound on what [`predict_saving`] returns, for a product of about this many products.
pub(super) fn bound_saving(product_count: f64, thread_count: usize) -> f64 {
    product_count * (CPU_SECONDS_PER_PRODUCT + CPU_SECONDS_PER_ENTRY) / thread_count as f64
}

fn estimate_entries_per_product<T: Scalar>(a: CsrView<'_, T>, b: CsrView<'_, T>) -> f64 {
    let mut product_count = 1;
    let mut entry_count = 1;
    let mut columns = Vec::new();
    for row in (0..a.rows()).step_by(a.rows().div_ceil(SAMPLE_ROWS).max(1)) {
        let b_rows = a.row(row).0.iter().flat_map(|&inner| b.row(inner as usize).0);
        columns.clear();
        columns.extend(b_rows.copied().take(MAX_SAMPLE_PRODUCTS));
        product_count += columns.len();
        columns.sort_unstable();
        columns.dedup();
        entry_count += columns.len();
    }
    entry_count as f64 / product_count as f64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Cpu, Csr, gallery};

    fn predict(a: &Csr<f32>, options: &SpgemmOptions, thread_count: usize) -> f64 {
        let product_count = Cpu::new().spgemm_products(a, a).unwrap();
        predict_saving(a.view(), a.view(), options, product_count, thread_count)
    }

    #[test]
    fn gpu_saves_time_only_on_sparse_products_with_small_results() {
        let options = SpgemmOptions::new();
        assert!(predict(&gallery::uniform(1024, 1024, 1024, 0).unwrap(), &options, 1) < 0.0);
        let scattered = gallery::uniform(20_000, 20_000, 60, 0).unwrap();
        assert!(predict(&scattered, &options, 2) < 0.0);
        assert!(predict(&scattered, &options.clone().top_k(5), 2) > 0.0);
        assert!(predict(&scattered, &options.top_k(5), 64) < 0.0);
    }
}
