//! The `codeMode` section: what one cell may use.

use std::time::Duration;

use codecell_runtime::WorkerMode;
use serde::Deserialize;
use serde_json::Value;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(from = "Written")]
pub(crate) struct Limits {
    /// Wall clock of one `exec` or `wait`.
    pub timeout: Duration,
    pub memory_bytes: usize,
    pub workers: WorkerMode,
    /// Output, value and error of a whole run.
    pub max_output_bytes: usize,
    pub max_snapshot_bytes: usize,
    pub max_pending_calls: usize,
    /// Idle life of a suspended run.
    pub waiting_ttl: Duration,
    pub max_waiting_runs: usize,
    pub max_running_cells: usize,
    /// Whether waiting and failed runs are kept in the database.
    pub durable: bool,
    pub search_default_limit: usize,
    pub max_search_limit: usize,
}

impl Limits {
    /// Bounds a cell's undelivered replies, and the saved results.
    pub fn data_allowance(&self) -> usize {
        self.max_snapshot_bytes.min(self.memory_bytes)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Written::default().into()
    }
}

/// The section as it stands in the file. No number is an error: a wrong one gives the default.
#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(default, rename_all = "camelCase", expecting = "an object of limits")]
#[schemars(rename = "Limits", description = "What one cell may use. A number out of range is clamped.")]
pub(super) struct Written {
    #[schemars(with = "Option<std::num::NonZeroU64>")]
    timeout_ms: Value,
    #[schemars(with = "Option<std::num::NonZeroU64>")]
    memory_limit_bytes: Value,
    #[schemars(with = "Option<String>", extend("enum" = ["fork", "spawn", null]))]
    workers: Option<WorkerMode>,
    #[schemars(with = "Option<std::num::NonZeroU64>")]
    max_output_bytes: Value,
    #[schemars(with = "Option<std::num::NonZeroU64>")]
    max_snapshot_bytes: Value,
    #[schemars(with = "Option<std::num::NonZeroU64>")]
    max_pending_tool_calls: Value,
    #[schemars(with = "Option<std::num::NonZeroU64>")]
    snapshot_ttl_seconds: Value,
    #[schemars(with = "Option<std::num::NonZeroU64>")]
    max_waiting_runs: Value,
    #[schemars(with = "Option<std::num::NonZeroU64>")]
    max_running_cells: Value,
    durable: Option<bool>,
    #[schemars(with = "Option<std::num::NonZeroU64>")]
    search_default_limit: Value,
    #[schemars(with = "Option<std::num::NonZeroU64>")]
    max_search_limit: Value,
}

impl From<Written> for Limits {
    fn from(written: Written) -> Self {
        let timeout_ms = limit("timeoutMs", &written.timeout_ms, 10_000, 100, 60_000);
        let ttl_seconds = limit("snapshotTtlSeconds", &written.snapshot_ttl_seconds, 900, 1, 86_400);
        let max_search_limit = limit("maxSearchLimit", &written.max_search_limit, 50, 1, 50);
        Self {
            timeout: Duration::from_millis(timeout_ms as u64),
            memory_bytes: limit("memoryLimitBytes", &written.memory_limit_bytes, 64 * MIB, MIB, 1024 * MIB),
            workers: written.workers.unwrap_or_default(),
            max_output_bytes: limit("maxOutputBytes", &written.max_output_bytes, 64 * KIB, KIB, 10 * MIB),
            max_snapshot_bytes: limit("maxSnapshotBytes", &written.max_snapshot_bytes, 10 * MIB, KIB, 256 * MIB),
            max_pending_calls: limit("maxPendingToolCalls", &written.max_pending_tool_calls, 16, 1, 128),
            waiting_ttl: Duration::from_secs(ttl_seconds as u64),
            max_waiting_runs: limit("maxWaitingRuns", &written.max_waiting_runs, 64, 1, 100_000),
            max_running_cells: limit("maxRunningCells", &written.max_running_cells, 256, 1, 10_000),
            durable: written.durable.unwrap_or(true),
            search_default_limit: limit("searchDefaultLimit", &written.search_default_limit, 8, 1, max_search_limit),
            max_search_limit,
        }
    }
}

fn limit(key: &str, written: &Value, default: usize, least: usize, most: usize) -> usize {
    let wanted = written.as_f64().filter(|number| *number >= 1.0 && number.fract() == 0.0).map(|whole| whole as usize);
    let used = wanted.unwrap_or(default).clamp(least, most);
    if !written.is_null() && wanted != Some(used) {
        tracing::warn!("codeMode.{key} takes a whole number from {least} to {most}, not {written}; using {used}");
    }
    used
}
