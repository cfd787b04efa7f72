//! Shared test code: the available devices, seeded inputs, and reference results.

pub mod devices;
pub mod inputs;
pub mod oracle;

use std::io::Write;
use std::path::PathBuf;

/// Reports a skipped check. It bypasses the test harness, which hides a passing test's output.
pub fn report_skipped(reason: &str) {
    std::io::stderr().write_all(format!("skipped: {reason}\n").as_bytes()).unwrap();
}

/// The subdirectory `name` of the optional test data.
pub fn find_data_directory(name: &str) -> Option<PathBuf> {
    let directory = std::env::var_os("SEGSPARSE_DATA").map(|root| PathBuf::from(root).join(name));
    if directory.is_none() {
        report_skipped(&format!("the tests on {name}/, because SEGSPARSE_DATA is not set"));
    }
    directory
}

#[track_caller]
pub fn assert_error<T>(result: segsparse::Result<T>, substring: &str) {
    let Err(error) = result else { panic!("expected an error with {substring:?}") };
    let message = error.to_string();
    assert!(message.contains(substring), "{message:?} does not contain {substring:?}");
}

/// Calls a generic function for each scalar type.
#[macro_export]
macro_rules! for_each_scalar {
    ($function:ident($($argument:expr),*)) => {{
        $function::<f64>($($argument),*);
        $function::<f32>($($argument),*);
        $function::<segsparse::Complex64>($($argument),*);
        $function::<segsparse::Complex32>($($argument),*);
    }};
}
