//! Reduce-scatter: its results, its rounds and bytes, and the choice of schedule.

use segsparse::ErrorKind::InvalidInput;
use segsparse::Result;
use segsparse::dist::{LogGp, Ranks, ReduceScatter, Schedule};

use crate::support::assert_collective_error;

/// The map x ↦ a·x + b.
type AffineMap = [u64; 2];

/// Associative, and not commutative.
fn compose_maps([a, b]: AffineMap, [c, d]: AffineMap) -> AffineMap {
    [a.wrapping_mul(c), a.wrapping_mul(d).wrapping_add(b)]
}

fn add_maps([a, b]: AffineMap, [c, d]: AffineMap) -> AffineMap {
    [a.wrapping_add(c), b.wrapping_add(d)]
}

fn generate_input(rank: usize, len: usize) -> Vec<AffineMap> {
    let mut rng = fastrand::Rng::with_seed(rank as u64);
    (0..len).map(|_| [rng.u64(..) | 1, rng.u64(..)]).collect()
}

pub fn run_checks(ranks: &Ranks) -> Result<()> {
    let count_functions: [fn(usize) -> usize; 4] =
        [|_| 0, |_| 20, |rank| [9, 0, 40, 1, 0][rank % 5], |rank| 50 * usize::from(rank == 1)];
    for get_count in count_functions {
        let counts = Vec::from_iter((0..ranks.size()).map(get_count));
        check_schedule_matches_serial_reduction(ranks, &counts, Schedule::Circulant)?;
        check_schedule_matches_serial_reduction(ranks, &counts, Schedule::Pairwise)?;
    }
    check_model_selects_schedule(ranks)?;
    check_calibration_is_equal_on_all_ranks(ranks);
    Ok(())
}

fn check_schedule_matches_serial_reduction(
    ranks: &Ranks,
    counts: &[usize],
    schedule: Schedule,
) -> Result<()> {
    let rank = ranks.rank();
    let rank_count = ranks.size();
    let (combine, round_count): (fn(_, _) -> _, _) = match schedule {
        Schedule::Circulant => (add_maps, rank_count.next_power_of_two().ilog2().into()),
        _ => (compose_maps, rank_count as u64 - 1),
    };
    let input_len = counts.iter().sum();
    let inputs = Vec::from_iter((0..rank_count).map(|rank| generate_input(rank, input_len)));
    let block_start: usize = counts[..rank].iter().sum();
    let expected = (block_start..block_start + counts[rank])
        .map(|index| inputs.iter().map(|input| input[index]).reduce(combine).unwrap());
    let mut plan = ReduceScatter::with_schedule(ranks, counts, schedule)?;
    let mut actual = vec![[0; 2]; counts[rank]];

    let failing_rank = rank_count / 2;
    let long_input = generate_input(rank, input_len + usize::from(rank == failing_rank));
    let result = plan.run(&long_input, &mut actual, combine);
    assert_collective_error(
        result,
        InvalidInput,
        &format!("rank {failing_rank}: blocks has length"),
    );

    ranks.take_communication_stats();
    plan.run(&inputs[rank], &mut actual, combine)?;
    let stats = ranks.take_communication_stats();
    assert_eq!(actual, Vec::from_iter(expected), "{schedule:?} with {counts:?}");
    assert_eq!(stats.round_count, round_count);
    assert!(stats.message_count >= round_count);
    // A rank sends each block but the local one exactly once.
    assert_eq!(stats.byte_count as usize, size_of::<AffineMap>() * (input_len - counts[rank]));
    Ok(())
}

fn check_model_selects_schedule(ranks: &Ranks) -> Result<()> {
    let rank_count = ranks.size();
    let select_schedule = |ranks: &Ranks, count| {
        ReduceScatter::<f32>::commutative(ranks, &vec![count; rank_count])
            .map(|plan| plan.schedule())
    };
    let ordered = ReduceScatter::<f32>::ordered(ranks, &vec![1; rank_count])?;
    assert_eq!(ordered.schedule(), Schedule::Pairwise);
    // With fewer ranks, both schedules have the same number of rounds.
    if rank_count >= 4 {
        assert_eq!(select_schedule(ranks, 1)?, Schedule::Circulant);
        assert_eq!(select_schedule(ranks, 1 << 20)?, Schedule::Pairwise);
        let high_latency = ranks.with_model(LogGp { latency: 1.0, ..LogGp::default() });
        assert_eq!(select_schedule(&high_latency, 1 << 20)?, Schedule::Circulant);
        let result = select_schedule(ranks, ranks.rank());
        assert_collective_error(result, InvalidInput, "must be the same on all ranks");
    }
    let result = ReduceScatter::<f32>::commutative(ranks, &[]);
    assert_collective_error(result, InvalidInput, "counts (one value per rank)");
    Ok(())
}

fn check_calibration_is_equal_on_all_ranks(ranks: &Ranks) {
    // Calibration is slow with more ranks than cores, or with small messages.
    if ranks.size() == 2 {
        let model = LogGp::calibrate(&ranks.with_max_message_bytes(usize::MAX));
        assert!(model.overhead > 0.0 && model.combine_per_byte > 0.0, "{model:?}");
        assert_eq!(ranks.sum(model.combine_per_byte), 2.0 * model.combine_per_byte);
    }
}
