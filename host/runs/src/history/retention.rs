//! Drops the oldest runs, by `days` and by `maxBytes`.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::History;
use crate::{
    journal::now_ms,
    storage::{Statement, StorageError},
};

const INTERVAL: Duration = Duration::from_secs(60);
const DAY_MS: i64 = 24 * 3600 * 1000;

/// When the history was last pruned, and how much has been written since.
#[derive(Default)]
pub(super) struct Retention(Mutex<(Option<Instant>, u64)>);

impl History {
    /// No run that began before this is shown.
    pub(super) fn oldest_time(&self) -> i64 {
        now_ms() - i64::from(self.settings.days.get()) * DAY_MS
    }

    pub async fn prune_if_due(&self, written_bytes: u64) {
        {
            let (last, written) = &mut *self.retention.0.lock();
            *written += written_bytes;
            if last.is_some_and(|last| last.elapsed() < INTERVAL) && *written < self.settings.max_bytes / 32 {
                return;
            }
            (*last, *written) = (Some(Instant::now()), 0);
        }
        self.prune().await.unwrap_or_else(|error| tracing::warn!("old runs stay in the history, because {error}"));
    }

    async fn number(&self, statement: Statement) -> Result<i64, StorageError> {
        Ok(self.tables.query(statement).await?.first().map_or(0, |row| row[0].integer()))
    }

    async fn prune(&self) -> Result<(), StorageError> {
        let total = "SELECT CAST(sum(bytes) AS BIGINT) FROM (SELECT bytes FROM history UNION ALL SELECT bytes FROM history_catalogs) AS every";
        // Room is left for what is written until the next time.
        let room = (self.settings.max_bytes - self.settings.max_bytes / 16).min(i64::MAX as u64) as i64;
        let excess = self.number(Statement::new(total, [])).await? - room;
        let mut end = self.oldest_time();
        if excess > 0 {
            // A catalog goes with the last run that has it.
            let enough = "SELECT started_at FROM (SELECT started_at, sum(size) OVER (ORDER BY started_at, id) AS freed FROM \
                          (SELECT started_at, id, history.bytes + CASE row_number() OVER (PARTITION BY catalog ORDER BY \
                          started_at DESC, id DESC) WHEN 1 THEN history_catalogs.bytes ELSE 0 END AS size \
                          FROM history JOIN history_catalogs ON digest = catalog) AS sized) AS oldest WHERE freed >= $1 LIMIT 1";
            end = end.max(self.number(Statement::new(enough, [excess.into()])).await?);
        }
        let old = "FROM history WHERE started_at <= $1 AND alive_until < $2";
        let with_times = |sql: String| Statement::new(sql, [end.into(), now_ms().into()]);
        if self.number(with_times(format!("SELECT count(*) {old}"))).await? == 0 {
            return Ok(());
        }
        let unused = "DELETE FROM history_catalogs WHERE NOT EXISTS (SELECT 1 FROM history WHERE catalog = digest)";
        let parts = with_times(format!("DELETE FROM history_parts WHERE run IN (SELECT id {old})"));
        self.tables.execute(vec![parts, with_times(format!("DELETE {old}")), Statement::new(unused, [])]).await?;
        self.tables.shrink().await
    }
}
