//! A line at the terminal that names the call in progress.

use std::{
    io::{self, IsTerminal, Write},
    time::{Duration, Instant},
};

use tokio::sync::watch;

use codecell_runs::{result::CellResult, run::CallOptions};
use codecell_tools::text::prefix_within;

/// A quick cell draws nothing.
const PERIOD: Duration = Duration::from_millis(200);
/// A line that wraps cannot be erased.
const MAX_NAME_BYTES: usize = 40;
const ERASE: &str = "\r\x1b[K";

/// Erased when dropped, also after Ctrl-C.
struct Line;

impl Drop for Line {
    fn drop(&mut self) {
        let _ = write!(io::stderr(), "{ERASE}");
    }
}

pub(super) async fn showing(call: impl AsyncFnOnce(CallOptions) -> CellResult) -> CellResult {
    if !io::stderr().is_terminal() || std::env::var_os("TERM").is_some_and(|kind| kind == "dumb") {
        return call(CallOptions { await_results: true, ..Default::default() }).await;
    }
    let (activity, running) = watch::channel(Vec::new());
    tokio::select! {
        result = call(CallOptions { await_results: true, activity: Some(activity), ..Default::default() }) => result,
        never = draw(running) => never,
    }
}

async fn draw(running: watch::Receiver<Vec<String>>) -> ! {
    let start = Instant::now();
    tokio::time::sleep(PERIOD).await;
    let _line = Line;
    loop {
        let text = match running.borrow().as_slice() {
            [] => "Running the cell".into(),
            [tool] => format!("Calling {}", prefix_within(tool, MAX_NAME_BYTES)),
            [tool, others @ ..] => format!("Calling {} and {} more", prefix_within(tool, MAX_NAME_BYTES), others.len()),
        };
        let _ = write!(io::stderr(), "{ERASE}{} ({} s)\r", text.escape_debug(), start.elapsed().as_secs());
        tokio::time::sleep(PERIOD).await;
    }
}
