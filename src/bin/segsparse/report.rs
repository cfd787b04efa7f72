//! A command's result as ordered fields, printed as aligned lines or as one JSON object.

use std::io::{self, Write};

use segsparse::solve::Solution;
use segsparse::{Csr, Device, Scalar};
use serde_json::{Map, Value};

#[derive(Default)]
#[must_use]
pub struct Report(Map<String, Value>);

impl Report {
    /// Reports where the last call on `device` ran, and why.
    pub fn from_device(device: &Device) -> Self {
        let selection = device.last_choice().expect("the device has been used");
        Self::default()
            .with("device", selection.to_string())
            .with("device_reason", selection.reason())
    }

    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.insert(key.into(), value.into());
        self
    }

    pub fn with_all(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    /// JSON has no NaN or infinity, so those become strings.
    fn with_float(self, key: &str, value: f64) -> Self {
        if value.is_finite() {
            self.with(key, value)
        } else {
            self.with(key, value.to_string().to_lowercase())
        }
    }

    pub fn with_matrix<T: Scalar>(self, a: &Csr<T>) -> Self {
        self.with("rows", a.rows())
            .with("cols", a.cols())
            .with("nnz", a.nnz())
            .with_values(a.values())
    }

    pub fn with_values<T: Scalar>(self, values: &[T]) -> Self {
        self.with_sums::<T>(compute_sums(values))
    }

    pub fn with_sums<T: Scalar>(self, [sum, sum_abs]: [f64; 2]) -> Self {
        self.with("dtype", T::TYPE.to_string())
            .with_float("sum", sum)
            .with_float("sum_abs", sum_abs)
    }

    pub fn with_solution(self, solution: &Solution) -> Self {
        let best = &solution.best;
        self.with("method", best.method.to_string())
            .with("precond", best.preconditioner.to_string())
            .with("converged", best.report.converged())
            .with("status", best.report.status.to_string())
            .with("iterations", best.report.iterations)
            .with_float("residual", best.report.residual)
            .with("failed_attempts", &solution.failures[..])
            .with("setup_seconds", solution.setup_seconds)
            .with("solve_seconds", solution.solve_seconds)
    }

    /// The error message, if this reports a solve that did not converge.
    pub fn format_convergence_error(&self) -> Option<String> {
        (self.0.get("converged")? == false).then(|| {
            let [method, preconditioner, status, residual] =
                ["method", "precond", "status", "residual"]
                    .map(|key| format_value(key, &self.0[key]));
            format!(
                "{method} with {preconditioner} {status}, at a relative residual of {residual}. \
                 If the matrix is singular, --method lsmr minimises the residual"
            )
        })
    }

    pub fn print(self, is_json: bool) -> io::Result<()> {
        let mut output = io::stdout().lock();
        if is_json {
            return writeln!(output, "{}", Value::from(self));
        }
        let key_width = self.0.keys().map(String::len).max().unwrap_or(0);
        for (key, value) in &self.0 {
            let lines = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            for (index, line) in lines.iter().enumerate() {
                let label = if index == 0 { key } else { "" };
                writeln!(output, "{label:key_width$}  {}", format_value(key, line))?;
            }
        }
        Ok(())
    }
}

impl From<Report> for Value {
    fn from(report: Report) -> Self {
        Self::Object(report.0)
    }
}

/// Prints a line to standard error. Unlike `eprintln!`, it does not panic if that fails.
pub fn print_diagnostic(message: std::fmt::Arguments<'_>) {
    _ = writeln!(io::stderr(), "{message}");
}

/// The sum of the real parts, and the sum of the magnitudes.
pub fn compute_sums<T: Scalar>(values: &[T]) -> [f64; 2] {
    values.iter().fold([0.0; 2], |[sum, sum_abs], value| {
        [sum + value.to_parts().0, sum_abs + value.magnitude()]
    })
}

fn format_value(key: &str, value: &Value) -> String {
    match (value, value.as_f64()) {
        // A file's comment could contain terminal escape sequences.
        (Value::String(text), _) => text.replace(char::is_control, " "),
        (Value::Bool(flag), _) => if *flag { "yes" } else { "no" }.into(),
        (Value::Object(fields), _) => {
            let fields: Vec<_> = fields
                .iter()
                .map(|(key, value)| format!("{key}: {}", format_value(key, value)))
                .collect();
            fields.join(", ")
        }
        (_, Some(seconds)) if key.ends_with("seconds") => {
            format!("{seconds:.*}", if seconds < 1e-4 { 9 } else { 6 })
        }
        (_, Some(residual)) if key == "residual" => format!("{residual:.2e}"),
        _ => value.to_string(),
    }
}
