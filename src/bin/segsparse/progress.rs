//! A progress bar on standard error, shown only on a terminal and only for long operations.

use std::io::IsTerminal;
use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use segsparse::Progress;

const DISPLAY_DELAY: Duration = Duration::from_millis(300);

/// A progress callback that draws a bar. Dropping it clears the bar.
pub fn create_progress_bar(
    label: &'static str,
) -> impl Fn(Progress) -> ControlFlow<()> + Send + Sync {
    let is_terminal = std::io::stderr().is_terminal();
    let start = Instant::now();
    let bar = OnceLock::new();
    move |progress| {
        if is_terminal && start.elapsed() > DISPLAY_DELAY {
            let bar = bar.get_or_init(|| create_styled_bar(label, progress.total));
            if let Some(total) = progress.total {
                bar.set_length(total);
            }
            bar.set_position(progress.done);
        }
        ControlFlow::Continue(())
    }
}

fn create_styled_bar(label: &'static str, total: Option<u64>) -> ProgressBar {
    let template = if total.is_some() { "{msg} {wide_bar} {percent:>3}%" } else { "{msg} {bytes}" };
    total
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(ProgressStyle::with_template(template).expect("the template is valid"))
        .with_message(label)
        .with_finish(ProgressFinish::AndClear)
}
