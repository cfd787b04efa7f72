//! Scan, segmented sum and segmented merge.

use segsparse::{Cpu, Element, Kernels, Result, Runs, Scan};

pub fn run_primitives<T: Element>(cpu: &Cpu, one: T) -> Result<()> {
    const LEN: usize = 1 << 17;
    let ones = vec![one; LEN];
    let mut counts = vec![T::ZERO; LEN];
    cpu.scan(Scan::Exclusive, &ones, &mut counts)?;

    let offsets = [0, 0, 3, 10, 20, 25, 30, 33, 40, 70, 200, 1000, 9000];
    let input = &ones[..9000];
    let mut output = vec![T::ZERO; 9000];
    cpu.segmented_scan(Scan::Inclusive, &offsets, input, &mut output)?;
    assert_eq!(output[8999], counts[8000]);
    let mut sums = [T::ZERO; 12];
    cpu.segmented_sum(&offsets, input, &mut sums)?;
    assert!(offsets.array_windows().map(|[start, end]| counts[end - start]).eq(sums));

    let runs = Runs::new(&[0, 4, 12], &offsets)?;
    let unmerged: Vec<_> =
        offsets.array_windows().flat_map(|[start, end]| 0..(end - start) as u32).collect();
    let mut keys = unmerged.clone();
    let mut paired_keys = unmerged;
    cpu.segmented_merge(runs, &mut keys)?;
    cpu.segmented_merge_by_key(runs, &mut paired_keys, &mut output)?;
    assert!(keys[..20].is_sorted() && keys[20..].is_sorted() && keys == paired_keys);
    Ok(())
}
