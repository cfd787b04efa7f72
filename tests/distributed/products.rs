//! Construction of distributed matrices, their products, and the data that those send.

use segsparse::dist::{DistCsr, Ranks, Split};
use segsparse::{
    Complex64, Cpu, Csr, Device, Kernels, Operator, Result, Scalar, SpgemmOptions, gallery,
};

use crate::inputs::{build_matrix, generate_values, randomize_values};
use crate::support::{assert_close, assert_matrix_close, distribute_matrix, extract_local_part};

pub fn run_checks(ranks: &Ranks) -> Result<()> {
    let patterns = [
        gallery::poisson2d(9)?,
        gallery::by_name("rmat:6")?,
        gallery::arrow(40)?,
        gallery::arrow(2)?,
        gallery::uniform(30, 70, 4, 0)?,
        gallery::uniform(50, 3, 2, 0)?,
        Csr::zeros(0, 4)?,
        Csr::zeros(6, 6)?,
    ];
    for pattern in &patterns {
        let a = randomize_values::<Complex64>(pattern, 1);
        check_spmv_matches_serial(ranks, &Device::auto(), &a, 1e-13)?;
        check_spgemm_matches_serial(ranks, &Device::auto(), &a, 1e-13)?;
    }
    #[cfg(feature = "gpu")]
    if ranks.size() == 3
        && (std::env::var_os("SEGSPARSE_REQUIRE_GPU").is_some()
            || !segsparse::Gpu::adapters().is_empty())
    {
        let device = Device::from(segsparse::Gpu::new()?);
        let a = randomize_values::<f32>(&patterns[1], 1);
        check_spmv_matches_serial(ranks, &device, &a, 1e-4)?;
        check_spgemm_matches_serial(ranks, &device, &a, 1e-4)?;
    }
    check_partition_balances_entries(ranks)?;
    check_assembly_sorts_and_sums_entries(ranks)?;
    check_products_send_only_ghosts(ranks)
}

fn check_spmv_matches_serial<T: Scalar>(
    ranks: &Ranks,
    device: &Device,
    global_a: &Csr<T>,
    tolerance: f64,
) -> Result<()> {
    let a = distribute_matrix(ranks, global_a)?;
    assert_matrix_close(&a, global_a, 0.0);
    let extract_rows = |global: &[T]| extract_local_part(ranks, a.row_partition(), global);
    let extract_columns = |global: &[T]| extract_local_part(ranks, a.col_partition(), global);
    let global_x = generate_values::<T>(global_a.cols(), 2);
    let global_y = generate_values::<T>(global_a.rows(), 3);
    let x = extract_columns(&global_x);
    assert_close(&a.mul_vec(&x)?, &extract_rows(&global_a.mul_vec(&global_x)?), tolerance);
    assert_close(
        &a.transposed_mul_vec(&extract_rows(&global_y))?,
        &extract_columns(&global_a.t().mul_vec(&global_y)?),
        tolerance,
    );
    let alpha = T::from_f64(2.0);
    let nan_y = vec![T::from_f64(f64::NAN); global_y.len()];
    for split in [Split::Rows, Split::Columns] {
        let plan = a.plan_with(device, split)?;
        assert_eq!(plan.split(), split);
        for (beta, initial_y) in [(T::from_f64(0.5), &global_y), (T::ZERO, &nan_y)] {
            let mut actual = extract_rows(initial_y);
            plan.apply(alpha, &x, beta, &mut actual)?;
            let mut expected = initial_y.clone();
            Cpu::new().spmv(alpha, global_a, &global_x, beta, &mut expected)?;
            assert_close(&actual, &extract_rows(&expected), tolerance);
        }
    }
    Ok(())
}

fn check_spgemm_matches_serial<T: Scalar>(
    ranks: &Ranks,
    device: &Device,
    global_a: &Csr<T>,
    tolerance: f64,
) -> Result<()> {
    let a = distribute_matrix(ranks, global_a)?;
    let global_adjoint = global_a.adjoint()?;
    let adjoint = a.adjoint()?;
    assert_matrix_close(&adjoint, &global_adjoint, 0.0);
    assert_matrix_close(&a.transpose()?, &global_a.transpose()?, 0.0);

    // The row partition of this factor differs from the column partition of A.
    let b = distribute_matrix(ranks, &global_adjoint)?;
    let product = a.mul_mat_with(&b, device, &SpgemmOptions::new())?;
    assert_matrix_close(&product, &(global_a * &global_adjoint), tolerance);

    let options = SpgemmOptions::new().threshold(0.3);
    let expected = Cpu::new().spgemm_with(&global_adjoint, global_a, &options)?;
    assert_matrix_close(
        &adjoint.mul_mat_with(&a, &Device::auto(), &options)?,
        &expected,
        tolerance,
    );
    Ok(())
}

fn check_partition_balances_entries(ranks: &Ranks) -> Result<()> {
    let graph = gallery::rmat::<f64>(10, 8, 0)?.lower_triangle(0)?;
    let a = distribute_matrix(ranks, &graph)?;
    let local_weight = a.local_values().len() + a.own_shape().0;
    let mean_weight = (graph.nnz() + graph.rows()) / ranks.size();
    assert!(local_weight <= mean_weight + graph.structure().max_row_len + 2);
    Ok(())
}

fn check_assembly_sorts_and_sums_entries(ranks: &Ranks) -> Result<()> {
    let a = DistCsr::from_triplets(ranks, 2, 2, [(1, 0, 1.0), (1, 0, 2.0)])?;
    assert_matrix_close(&a, &build_matrix(2, 2, &[(1, 0, 3.0 * ranks.size() as f64)]), 0.0);

    // One unsorted row per rank. With five or more ranks, its last column exceeds 32 bits.
    let row = ranks.rank() as u64;
    let last_col = ((ranks.size() as u64) << 30) - 1;
    let columns = [last_col, row, last_col];
    let a = DistCsr::from_rows(ranks, last_col + 1, vec![0, 3], &columns, vec![1.0, 2.0, 4.0])?;
    assert!(a.local_entries().eq([(row, row, 2.0), (row, last_col, 5.0)]));

    // Enough shuffled triplets for the sorts of rows and of ghost columns to use three threads.
    let graph = gallery::uniform::<f64>(4000, 4000, 8, 0)?;
    let mut triplets =
        Vec::from_iter(graph.entries().map(|(row, col, value)| (row as u64, col as u64, value)));
    fastrand::Rng::with_seed(1).shuffle(&mut triplets);
    triplets.retain(|_| ranks.rank() == 0);
    let cpu = Cpu::new().with_threads(3)?;
    let a = cpu.install(|| DistCsr::from_triplets(ranks, 4000, 4000, triplets))?;
    assert_matrix_close(&a, &graph, 0.0);
    assert_eq!(a.row_partition(), distribute_matrix(ranks, &graph)?.row_partition());
    Ok(())
}

fn check_products_send_only_ghosts(ranks: &Ranks) -> Result<()> {
    let banded = gallery::poisson2d::<f64>(30)?.filter(|row, col, _| row.abs_diff(col) != 1)?;
    let a = distribute_matrix(ranks, &banded)?;
    let plan = a.plan(&Device::auto())?;
    assert_eq!(plan.split(), Split::Rows);
    let neighbor_count = u64::from(ranks.rank() > 0) + u64::from(ranks.rank() + 1 < ranks.size());
    let ghost_count = 30 * neighbor_count;
    let x = vec![1.0; a.own_shape().0];
    ranks.take_communication_stats();
    plan.apply(1.0, &x, 0.0, &mut x.clone())?;
    let stats = ranks.take_communication_stats();
    assert_eq!((stats.round_count, stats.byte_count), (1, 8 * ghost_count));
    // Each row costs its index, its length, and three columns with their values.
    a.mul_mat(&a)?;
    assert_eq!(ranks.take_communication_stats().byte_count, ghost_count * (8 + 4 + 3 * 16));

    let scattered = distribute_matrix(ranks, &gallery::uniform::<f64>(100, 100, 30, 0)?)?;
    let expected_split = if ranks.size() > 1 { Split::Columns } else { Split::Rows };
    assert_eq!(scattered.plan(&Device::auto())?.split(), expected_split);
    Ok(())
}
