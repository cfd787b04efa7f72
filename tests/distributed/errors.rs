//! An error on one rank reaches all ranks with its kind, and invalid data reaches no kernel.

use segsparse::ErrorKind::{self, InvalidInput};
use segsparse::dist::{DistCsr, Ranks, Split};
use segsparse::solve::SolveOptions;
use segsparse::{
    CancellationToken, Cpu, Csr, Device, Error, Operator, Result, SpgemmOptions, gallery,
};

use crate::support::{assert_collective_error, distribute_matrix, is_last_rank};

pub fn run_checks(ranks: &Ranks) -> Result<()> {
    check_error_kind_is_preserved(ranks);
    check_invalid_operands_are_rejected(ranks)?;
    check_invalid_entries_are_rejected(ranks);
    check_cancellation_reaches_all_ranks(ranks)?;
    if ranks.size() > 1 {
        check_fetched_rows_are_validated(ranks)?;
    }
    Ok(())
}

fn check_error_kind_is_preserved(ranks: &Ranks) {
    for (error, kind) in [
        (Error::InvalidArgument(String::new()), InvalidInput),
        (Error::InvalidFile("truncated".into()), ErrorKind::InvalidData),
        (Error::OutOfMemory { required: 8 }, ErrorKind::OutOfMemory),
        (Error::Breakdown("indefinite".into()), ErrorKind::Numerical),
        (Error::Cancelled, ErrorKind::Cancelled),
        (Error::external("from the caller"), ErrorKind::External),
    ] {
        let message = format!("on rank {}: {error}", ranks.size() - 1);
        let result = ranks.agree(if is_last_rank(ranks) { Err(error) } else { Ok(()) });
        // A second check must not attribute the error to rank 0.
        assert_collective_error(ranks.agree(result), kind, &message);
    }
    let error = if ranks.rank() == 0 { Error::Cancelled } else { Error::external("higher rank") };
    assert_collective_error(ranks.agree::<()>(Err(error)), ErrorKind::Cancelled, "on rank 0");
}

fn check_invalid_operands_are_rejected(ranks: &Ranks) -> Result<()> {
    let device = Device::auto();
    let global_a = gallery::poisson2d::<f64>(5)?;
    let a = distribute_matrix(ranks, &global_a)?;
    let long_x = vec![0.0; a.own_shape().1 + usize::from(is_last_rank(ranks))];
    let mut y = vec![0.0; a.own_shape().0];
    let message = format!("on rank {}: x", ranks.size() - 1);
    assert_collective_error(a.mul_vec(&long_x), InvalidInput, &message);
    assert_collective_error(a.transposed_mul_vec(&long_x), InvalidInput, &message);
    for split in [Split::Rows, Split::Columns] {
        let result = a.plan_with(&device, split)?.apply(1.0, &long_x, 0.0, &mut y);
        assert_collective_error(result, InvalidInput, &message);
    }
    let small_b = distribute_matrix(ranks, &Csr::zeros(2, 2)?)?;
    assert_collective_error(a.mul_mat(&small_b), InvalidInput, "inner dimensions");
    let options = SpgemmOptions::new;
    for options in [options().mask(&global_a), options().mask_complement(&global_a)] {
        let result = a.mul_mat_with(&a, &device, &options);
        assert_collective_error(result, ErrorKind::Unsupported, "no mask");
    }
    Ok(())
}

fn check_invalid_entries_are_rejected(ranks: &Ranks) {
    let excess = u64::from(is_last_rank(ranks));
    let result = DistCsr::from_triplets(ranks, 1, 1, [(0, excess, 1.0)]);
    assert_collective_error(result, InvalidInput, "outside");
    let result = DistCsr::from_rows(ranks, 1, vec![0, 1], &[excess], vec![1.0]);
    assert_collective_error(result, InvalidInput, &format!("row {}, column 1", ranks.size() - 1));
    let result = DistCsr::from_rows(ranks, 1, vec![0, 1 + excess as usize], &[0], vec![1.0]);
    assert_collective_error(result, InvalidInput, "offsets");
    let result = DistCsr::<f64>::from_triplets(ranks, 1 << 50, 1, []);
    assert_collective_error(result, InvalidInput, "too large");
    if ranks.size() > 1 {
        let result = DistCsr::<f64>::from_triplets(ranks, excess, 1, []);
        assert_collective_error(result, InvalidInput, "the shape must be the same");
    }
}

/// Only the last rank's `Cpu` has the token, so this also shows that the caller's `Cpu` is used.
fn check_cancellation_reaches_all_ranks(ranks: &Ranks) -> Result<()> {
    let a = distribute_matrix(ranks, &gallery::poisson2d::<f64>(40)?)?;
    let token = CancellationToken::new();
    if is_last_rank(ranks) {
        token.cancel();
    }
    let cpu = Cpu::new().with_cancellation(token);
    let b = vec![1.0; a.own_shape().0];
    let message = format!("on rank {}: cancelled", ranks.size() - 1);
    for result in [
        a.mul_mat_with(&a, &cpu, &SpgemmOptions::new()).map(drop),
        cpu.install(|| a.mul_mat(&a)).map(drop),
        a.solve(&Device::auto_with(cpu.clone()), &b, &mut b.clone(), &SolveOptions::new())
            .map(drop),
    ] {
        assert_collective_error(result, ErrorKind::Cancelled, &message);
    }
    Ok(())
}

/// The last rank passes another right factor than the others, and so sends inconsistent data.
fn check_fetched_rows_are_validated(ranks: &Ranks) -> Result<()> {
    let order = 2 * ranks.size();
    let a = distribute_matrix(ranks, &Csr::from_dense(order, order, &vec![1.0; order * order])?)?;
    let build_factor = |row_count: usize, col: u64| {
        let offsets = Vec::from_iter(0..=row_count);
        DistCsr::from_rows(ranks, col + 1, offsets, &vec![col; row_count], vec![1.0; row_count])
    };
    let b = build_factor(2, 0)?;
    let wider_b = build_factor(2, 999)?;
    let repartitioned_b = build_factor(if ranks.rank() == 0 { order } else { 0 }, 0)?;
    for (other_b, message) in
        [(wider_b, "received column 999"), (repartitioned_b, "received index")]
    {
        let result = a.mul_mat(if is_last_rank(ranks) { &other_b } else { &b });
        assert_collective_error(result, InvalidInput, message);
    }
    Ok(())
}
