//! The `codeMode` section: what one cell may use.

use std::time::Duration;

use codecell_runs::limits::Limits;
use codecell_runtime::WorkerMode;
use serde::Deserialize;
use serde_json::Value;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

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
    resident_seconds: Value,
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
        let default = Self::default();
        let timeout_ms = limit("timeoutMs", &written.timeout_ms, default.timeout.as_millis() as usize, 100, 60_000);
        let ttl_seconds = limit(
            "snapshotTtlSeconds",
            &written.snapshot_ttl_seconds,
            default.waiting_ttl.as_secs() as usize,
            1,
            86_400,
        );
        let max_search_limit = limit("maxSearchLimit", &written.max_search_limit, default.max_search_limit, 1, 50);
        Self {
            timeout: Duration::from_millis(timeout_ms as u64),
            memory_bytes: limit("memoryLimitBytes", &written.memory_limit_bytes, default.memory_bytes, MIB, 1024 * MIB),
            workers: written.workers.unwrap_or_default(),
            max_output_bytes: limit(
                "maxOutputBytes",
                &written.max_output_bytes,
                default.max_output_bytes,
                KIB,
                10 * MIB,
            ),
            max_snapshot_bytes: limit(
                "maxSnapshotBytes",
                &written.max_snapshot_bytes,
                default.max_snapshot_bytes,
                KIB,
                256 * MIB,
            ),
            max_pending_calls: limit(
                "maxPendingToolCalls",
                &written.max_pending_tool_calls,
                default.max_pending_calls,
                1,
                128,
            ),
            waiting_ttl: Duration::from_secs(ttl_seconds as u64),
            resident: Duration::from_secs(limit(
                "residentSeconds",
                &written.resident_seconds,
                default.resident.as_secs() as usize,
                1,
                86_400,
            ) as u64),
            max_waiting_runs: limit("maxWaitingRuns", &written.max_waiting_runs, default.max_waiting_runs, 1, 100_000),
            max_running_cells: limit(
                "maxRunningCells",
                &written.max_running_cells,
                default.max_running_cells,
                1,
                10_000,
            ),
            durable: written.durable.unwrap_or(default.durable),
            search_default_limit: limit(
                "searchDefaultLimit",
                &written.search_default_limit,
                default.search_default_limit,
                1,
                max_search_limit,
            ),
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
