//! Transposition by each method, and on a known pattern.

use segsparse::{Backend, Cpu, Kernels, Result, Scalar, Strategy, TransposePlan};

use crate::inputs::{generate_matrix, generate_uniform};

pub fn run_transpose<T: Scalar>(cpu: &Cpu) -> Result<()> {
    let a = generate_matrix::<T>("rmat:8")?;
    let transpose = cpu.transpose(&a)?;
    assert!(cpu.transpose_with(&a, Strategy::Merge)? == transpose);
    assert!(cpu.plan_transpose(&a)?.update(&a)? == &transpose);

    // The parallel counting sorts start at 2^17 entries.
    let cases = [
        ("symmetric pattern", generate_matrix::<T>("poisson2d:45")?),
        ("direct scatter", generate_uniform(3000, 20_000, 45)?),
        ("buckets", generate_uniform(17_000, 40, 9)?),
    ];
    for (name, a) in cases {
        let transpose = cpu.transpose(&a)?;
        let (columns, values) = a.row(1);
        assert_eq!(transpose.get(columns[0] as usize, 1), Some(values[0]), "{name}");
    }
    Ok(())
}
