//! What one cell may use, and how many may run and wait.

use std::time::Duration;

use codecell_runtime::WorkerMode;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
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
    /// How long an idle stored run stays in memory.
    pub resident: Duration,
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
        Self {
            timeout: Duration::from_secs(10),
            memory_bytes: 64 << 20,
            workers: WorkerMode::default(),
            max_output_bytes: 64 << 10,
            max_snapshot_bytes: 10 << 20,
            max_pending_calls: 16,
            waiting_ttl: Duration::from_secs(900),
            resident: Duration::from_secs(60),
            max_waiting_runs: 64,
            max_running_cells: 256,
            durable: true,
            search_default_limit: 8,
            max_search_limit: 50,
        }
    }
}
