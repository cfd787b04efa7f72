//! SpMV, transposition and SpGEMM on resident data, against cuSPARSE, with the time of each stage.

use segsparse::{Backend, Cpu, Csr, Format, Gpu, Kernels, Operator, Result, Scalar, SpgemmOptions};

use crate::check::{assert_close, assert_matrix_close, generate_positive_values};
use crate::cusparse::{CudaResult, Cusparse, Matrix, SPMV_ALGORITHMS};
use crate::harness::{Implementation, Role, SEGSPARSE, Timings};
use crate::table::Cell::{Count, Seconds, Speedup, Text};
use crate::table::{MIN_NNZ_IN_MEAN, Row, Tables};
use crate::timing::{profile_stages, run_comparison, wrap_batches, wrap_program};

const CUSPARSE: &str = "cuSPARSE";

/// One matrix in one precision.
pub struct Case<'a, T> {
    pub gpu: &'a Gpu,
    pub name: &'a str,
    pub a: &'a Csr<T>,
    pub baseline: Option<(&'a Cusparse, Matrix<'a, T>)>,
}

/// cuSPARSE runs out of memory on some products, and then has no time.
fn report_failure<R>(result: CudaResult<R>) -> Option<R> {
    result.inspect_err(|error| eprintln!("{error}")).ok()
}

impl<T: Scalar> Case<'_, T> {
    fn push_row(&self, tables: &mut Tables, operation: &str, timings: &Timings, extra_cells: Row) {
        let seconds = timings.get_seconds(SEGSPARSE);
        let baseline = timings.find(CUSPARSE).map(|timing| timing.seconds);
        let mut row = vec![
            ("matrix", self.name.into()),
            ("entries", Count(self.a.nnz())),
            (SEGSPARSE, Seconds(seconds)),
            (CUSPARSE, baseline.map_or("".into(), Seconds)),
            ("ratio", Speedup(baseline.map(|baseline| baseline / seconds))),
        ];
        row.extend(extra_cells);
        // Small matrices have separate tables, and so stay out of the means.
        let suffix = if self.a.nnz() < MIN_NNZ_IN_MEAN { ", small matrices" } else { "" };
        tables.push(&format!("{operation} in {}{suffix}", T::TYPE), row);
    }

    pub fn time_spmv(&self, tables: &mut Tables) -> Result<()> {
        let gpu = self.gpu;
        let host_x = generate_positive_values::<T>(self.a.cols());
        let x = gpu.upload(&host_x)?;
        let mut y = gpu.zeros(self.a.rows())?;
        let expected = self.a.mul_vec(&host_x)?;
        let mut prepare_spmv = |format: Format| -> Result<_> {
            let plan = gpu.plan_with(self.a, format)?;
            gpu.overwrite(&mut y, &vec![T::from_f64(f64::NAN); expected.len()])?;
            let program = plan.prepare(T::ONE, &x, T::ZERO, &mut y)?;
            program.submit()?;
            assert_close(
                &gpu.download(&y)?,
                &expected,
                &format!("{format:?} SpMV of {}", self.name),
            );
            Ok((plan, program))
        };
        let (plan, program) = prepare_spmv(Format::Auto)?;
        let csr = prepare_spmv(Format::Csr)?.1;
        let csr5 = prepare_spmv(Format::Csr5)?.1;
        let mut implementations = vec![
            wrap_program(SEGSPARSE, gpu, &program),
            wrap_program("CSR", gpu, &csr),
            wrap_program("CSR5", gpu, &csr5),
            wrap_batches("apply", |call_count| {
                (0..call_count).for_each(|_| plan.apply(T::ONE, &x, T::ZERO, &mut y).unwrap());
                gpu.synchronize().unwrap();
            }),
        ];
        for (cusparse, matrix) in self.baseline.iter() {
            for algorithm in SPMV_ALGORITHMS {
                let Some((result, launch)) =
                    report_failure(matrix.prepare_spmv(&host_x, algorithm))
                else {
                    continue;
                };
                assert_close(&result, &expected, "cuSPARSE's SpMV");
                implementations.push(wrap_batches(CUSPARSE, move |call_count| {
                    (0..call_count)
                        .try_for_each(|_| launch())
                        .and_then(|()| cusparse.synchronize())
                        .unwrap();
                }));
            }
        }
        let timings = run_comparison(implementations);
        let ratios = ["CSR", "CSR5", "apply"]
            .map(|name| (name, Speedup(timings.compute_speedup(name, timings.find(CUSPARSE)))));
        let stages = ("stages", profile_stages(gpu, || program.submit())?);
        self.push_row(tables, "SpMV", &timings, ratios.into_iter().chain([stages]).collect());
        Ok(())
    }

    pub fn time_transposition(&self, tables: &mut Tables) -> Result<()> {
        let resident = self.gpu.upload_matrix(self.a)?;
        let expected = self.a.transpose()?;
        assert!(
            resident.transpose()?.download()? == expected,
            "the transpose of {} is wrong",
            self.name
        );
        let transpose = || resident.transpose().and_then(|_| self.gpu.synchronize());
        let baseline = self
            .baseline
            .as_ref()
            .filter(|(_, matrix)| report_failure(matrix.transpose()).is_some());
        let baseline = baseline.map(|(_, matrix)| {
            Implementation::new(CUSPARSE, Role::Baseline, || matrix.transpose().unwrap())
        });
        let timings = run_comparison(
            [Implementation::segsparse(SEGSPARSE, || transpose().unwrap())]
                .into_iter()
                .chain(baseline)
                .collect(),
        );
        let is_symmetric =
            expected.offsets() == self.a.offsets() && expected.indices() == self.a.indices();
        let pattern = if is_symmetric { "symmetric" } else { "other" };
        let cells = vec![("stages", profile_stages(self.gpu, transpose)?)];
        self.push_row(tables, &format!("Transposition of {pattern} patterns"), &timings, cells);
        Ok(())
    }

    pub fn time_spgemm(&self, tables: &mut Tables) -> Result<()> {
        let resident = self.gpu.upload_matrix(self.a)?;
        let options = SpgemmOptions::new();
        let expected = self.a.mul_mat(self.a)?;
        assert_matrix_close(
            &resident.multiply(&resident, &options)?.download()?,
            &expected,
            self.name,
        );
        let square = || resident.multiply(&resident, &options).and_then(|_| self.gpu.synchronize());
        let baseline = self.baseline.as_ref().and_then(|(_, matrix)| {
            let call = report_failure(matrix.prepare_square())?;
            assert_eq!(
                report_failure(call())?,
                expected.nnz(),
                "cuSPARSE has a different entry count"
            );
            Some(Implementation::new(CUSPARSE, Role::Baseline, move || call().unwrap()))
        });
        let timings = run_comparison(
            [Implementation::segsparse(SEGSPARSE, || square().unwrap())]
                .into_iter()
                .chain(baseline)
                .collect(),
        );
        self.push_row(
            tables,
            "SpGEMM",
            &timings,
            vec![("stages", profile_stages(self.gpu, square)?)],
        );
        Ok(())
    }

    /// With the upload and the download, against our CPU kernel: what `Device::auto` has to predict.
    pub fn time_offload(&self, tables: &mut Tables) -> Result<()> {
        let cpu = Cpu::new();
        let a = self.a;
        let timings = run_comparison(vec![
            Implementation::segsparse("GPU", || self.gpu.spgemm(a, a).unwrap()),
            Implementation::segsparse("CPU", || cpu.spgemm(a, a).unwrap()),
        ]);
        let [gpu_seconds, cpu_seconds] = ["GPU", "CPU"].map(|name| timings.get_seconds(name));
        let row = vec![
            ("matrix", Text(format!("{} {}", self.name, T::TYPE))),
            ("products", Count(cpu.spgemm_products(a, a)? as usize)),
            ("result", Count(cpu.spgemm_nnz(a, a, &SpgemmOptions::new())? as usize)),
            ("GPU", Seconds(gpu_seconds)),
            ("CPU", Seconds(cpu_seconds)),
            ("ratio", Speedup(Some(cpu_seconds / gpu_seconds))),
        ];
        tables.push("SpGEMM from and to the host", row);
        Ok(())
    }
}
