//! What `/metrics` reports. Nothing is counted until a server asks for it.

use std::{collections::HashSet, sync::OnceLock, time::Instant};

use codecell_runs::result::Status;
use parking_lot::Mutex;
use prometheus::{Histogram, HistogramOpts, IntCounterVec, IntGauge, Opts, Registry, TextEncoder, core::Collector};

const BUCKET_SECONDS: [f64; 14] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 60.0];
/// A server may keep renaming its tools. Past this many series, new ones are counted as `(other)`.
const MAX_CALL_SERIES: usize = 10_000;
const VALID: &str = "the metrics' names and labels are valid and distinct";

#[derive(Default)]
pub(crate) struct Metrics(OnceLock<Instruments>);

struct Instruments {
    registry: Registry,
    cells: IntCounterVec,
    cell_seconds: Histogram,
    calls: IntCounterVec,
    call_series: Mutex<HashSet<(String, String)>>,
    /// The calls of `exec` and `wait` that run or queue. It is not reported itself.
    in_progress: IntGauge,
    running: IntGauge,
    queued: IntGauge,
    waiting: IntGauge,
    sessions: IntGauge,
}

impl Instruments {
    fn new() -> prometheus::Result<Self> {
        fn add<C: Collector + Clone + 'static>(registry: &Registry, collector: C) -> prometheus::Result<C> {
            registry.register(Box::new(collector.clone())).map(|()| collector)
        }
        let registry = Registry::new_custom(Some("codecell".into()), None)?;
        let counter = |name, help, labels| add(&registry, IntCounterVec::new(Opts::new(name, help), labels)?);
        let gauge = |name, help| add(&registry, IntGauge::new(name, help)?);
        let duration = HistogramOpts::new("cell_duration_seconds", "Time to answer exec or wait, the queue included.");
        let instruments = Self {
            cells: counter("cells_total", "Calls of exec and wait, by status or failure code.", &["outcome"])?,
            cell_seconds: add(&registry, Histogram::with_opts(duration.buckets(BUCKET_SECONDS.into()))?)?,
            calls: counter("tool_calls_total", "Calls that cells made, by tool and outcome.", &["tool", "outcome"])?,
            call_series: Mutex::default(),
            in_progress: IntGauge::new("in_progress", "Calls of exec and wait.")?,
            running: gauge("running_cells", "Cells that are running.")?,
            queued: gauge("queued_cells", "Calls of exec and wait that queue to run.")?,
            waiting: gauge("waiting_runs", "Suspended runs in this process.")?,
            sessions: gauge("sessions", "Open MCP sessions.")?,
            registry,
        };
        for outcome in ["completed", "waiting", "overloaded"] {
            instruments.cells.with_label_values(&[outcome]);
        }
        Ok(instruments)
    }
}

/// A call of `exec` or `wait`. It is counted when dropped.
pub(crate) struct Timing<'a> {
    instruments: &'a Instruments,
    since: Instant,
    outcome: &'static str,
}

impl Metrics {
    pub fn enable(&self) {
        self.0.get_or_init(|| Instruments::new().expect(VALID));
    }

    pub fn cell_began(&self) -> Option<Timing<'_>> {
        let instruments = self.0.get()?;
        instruments.in_progress.inc();
        Some(Timing { instruments, since: Instant::now(), outcome: "aborted" })
    }

    pub fn call_ended(&self, tool: &str, outcome: &str) {
        let Some(Instruments { calls, call_series, .. }) = self.0.get() else { return };
        let (mut known, series) = (call_series.lock(), (tool.to_owned(), outcome.to_owned()));
        let has_room = known.contains(&series) || (known.len() < MAX_CALL_SERIES && known.insert(series));
        calls.with_label_values(&[if has_room { tool } else { "(other)" }, outcome]).inc();
    }

    pub fn report(&self, running: usize, waiting: usize, sessions: usize) -> String {
        let Some(instruments) = self.0.get() else { return String::new() };
        instruments.running.set(running as i64);
        instruments.queued.set((instruments.in_progress.get() - running as i64).max(0));
        instruments.waiting.set(waiting as i64);
        instruments.sessions.set(sessions as i64);
        let mut families = instruments.registry.gather();
        // The crate sorts labels by name, and scripts match them in the order in which they were declared.
        for series in families.iter_mut().flat_map(|family| family.mut_metric()) {
            let labels = series.take_label().into_iter().rev().collect();
            series.set_label(labels);
        }
        TextEncoder::new().encode_to_string(&families).expect(VALID)
    }
}

impl Timing<'_> {
    pub fn end(mut self, status: &Status) {
        self.outcome = match status {
            Status::Completed { .. } => "completed",
            Status::Waiting { .. } => "waiting",
            Status::Failed(failure) => failure.code.into(),
        };
    }
}

impl Drop for Timing<'_> {
    fn drop(&mut self) {
        self.instruments.in_progress.dec();
        self.instruments.cell_seconds.observe(self.since.elapsed().as_secs_f64());
        self.instruments.cells.with_label_values(&[self.outcome]).inc();
    }
}
