//! What `/metrics` reports, in Prometheus's text format. Nothing is counted until a server asks for it.

use std::{
    collections::BTreeMap,
    fmt::{self, Display, Formatter},
    sync::{Mutex, MutexGuard, OnceLock},
    time::Instant,
};

use codecell_runs::result::Status;

const BUCKET_SECONDS: [f64; 14] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 60.0];
/// A server may keep renaming its tools. Past this many series, new ones are counted as `(other)`.
const MAX_CALL_SERIES: usize = 10_000;

#[derive(Default)]
pub(crate) struct Metrics(OnceLock<Mutex<Counts>>);

#[derive(Default)]
struct Counts {
    cells: BTreeMap<String, u64>,
    calls: BTreeMap<(String, String), u64>,
    within_bucket: [u64; BUCKET_SECONDS.len()],
    seconds: f64,
    in_progress: usize,
}

/// A call of `exec` or `wait`. It is counted when dropped.
pub(crate) struct Timing<'a> {
    metrics: &'a Metrics,
    since: Instant,
    outcome: String,
}

impl Metrics {
    pub fn enable(&self) {
        let cells = ["completed", "waiting", "overloaded"].map(|outcome| (outcome.to_owned(), 0)).into();
        self.0.get_or_init(|| Mutex::new(Counts { cells, ..Counts::default() }));
    }

    fn counts(&self) -> Option<MutexGuard<'_, Counts>> {
        self.0.get().map(|counts| counts.lock().expect("no panic under this lock"))
    }

    pub fn cell_began(&self) -> Option<Timing<'_>> {
        self.counts()?.in_progress += 1;
        Some(Timing { metrics: self, since: Instant::now(), outcome: "aborted".into() })
    }

    pub fn call_ended(&self, tool: &str, outcome: &str) {
        let Some(mut counts) = self.counts() else { return };
        let mut series = (tool.to_owned(), outcome.to_owned());
        if counts.calls.len() >= MAX_CALL_SERIES && !counts.calls.contains_key(&series) {
            series.0 = "(other)".into();
        }
        *counts.calls.entry(series).or_default() += 1;
    }

    pub fn report(&self, running: usize, waiting: usize, sessions: usize) -> String {
        let Some(counts) = self.counts() else { return String::new() };
        let gauges = [
            ("running_cells", "Cells that are running.", running),
            ("queued_cells", "Calls of exec and wait that queue to run.", counts.in_progress.saturating_sub(running)),
            ("waiting_runs", "Suspended runs in this process.", waiting),
            ("sessions", "Open MCP sessions.", sessions),
        ];
        let gauges =
            gauges.map(|(name, help, value)| format!("{}codecell_{name} {value}\n", heading(name, "gauge", help)));
        format!("{counts}{}", gauges.concat())
    }
}

impl Timing<'_> {
    pub fn end(mut self, status: &Status) {
        self.outcome = match status {
            Status::Completed { .. } => "completed".into(),
            Status::Waiting { .. } => "waiting".into(),
            Status::Failed(failure) => serde_json::json!(failure.code).as_str().unwrap_or_default().into(),
        };
    }
}

impl Drop for Timing<'_> {
    fn drop(&mut self) {
        let Some(mut counts) = self.metrics.counts() else { return };
        let seconds = self.since.elapsed().as_secs_f64();
        counts.in_progress -= 1;
        counts.seconds += seconds;
        *counts.cells.entry(std::mem::take(&mut self.outcome)).or_default() += 1;
        for (count, bound) in counts.within_bucket.iter_mut().zip(BUCKET_SECONDS) {
            *count += u64::from(seconds <= bound);
        }
    }
}

impl Display for Counts {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str(&heading("cells_total", "counter", "Calls of exec and wait, by status or failure code."))?;
        for (outcome, count) in &self.cells {
            writeln!(out, "codecell_cells_total{{outcome=\"{outcome}\"}} {count}")?;
        }
        let (name, total) = ("cell_duration_seconds", self.cells.values().sum::<u64>());
        out.write_str(&heading(name, "histogram", "Time to answer exec or wait, the queue included."))?;
        for (bound, count) in BUCKET_SECONDS.iter().zip(self.within_bucket) {
            writeln!(out, "codecell_{name}_bucket{{le=\"{bound}\"}} {count}")?;
        }
        writeln!(out, "codecell_{name}_bucket{{le=\"+Inf\"}} {total}")?;
        writeln!(out, "codecell_{name}_sum {}\ncodecell_{name}_count {total}", self.seconds)?;
        out.write_str(&heading("tool_calls_total", "counter", "Calls that cells made, by tool and outcome."))?;
        for ((tool, outcome), count) in &self.calls {
            let tool = tool.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            writeln!(out, "codecell_tool_calls_total{{tool=\"{tool}\",outcome=\"{outcome}\"}} {count}")?;
        }
        Ok(())
    }
}

fn heading(name: &str, kind: &str, help: &str) -> String {
    format!("# HELP codecell_{name} {help}\n# TYPE codecell_{name} {kind}\n")
}
