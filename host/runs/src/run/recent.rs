//! What is kept in memory of the latest runs that have ended.

use std::time::Duration;

use hashlink::LinkedHashMap;
use tokio::time::Instant;
use uuid::Uuid;

const MAX_RUNS: usize = 1024;

/// When it is full, the oldest go first.
pub(super) struct RecentRuns<T> {
    max_bytes: usize,
    bytes: usize,
    runs: LinkedHashMap<Uuid, Kept<T>>,
}

struct Kept<T> {
    token: String,
    value: T,
    bytes: usize,
    expires: Instant,
}

impl<T> RecentRuns<T> {
    pub fn new(max_bytes: usize) -> Self {
        Self { max_bytes, bytes: 0, runs: LinkedHashMap::new() }
    }

    /// Another token's run is as good as absent.
    pub fn get(&self, id: Uuid, token: &str) -> Option<&T> {
        self.runs.get(&id).filter(|run| run.token == token && run.expires >= Instant::now()).map(|run| &run.value)
    }

    pub fn insert(&mut self, id: Uuid, token: &str, value: T, bytes: usize, ttl: Duration) {
        let now = Instant::now();
        let replaced = self.runs.insert(id, Kept { token: token.to_owned(), value, bytes, expires: now + ttl });
        self.bytes = self.bytes + bytes - replaced.map_or(0, |run| run.bytes);
        while self.runs.len() > MAX_RUNS
            || self.bytes > self.max_bytes
            || self.runs.front().is_some_and(|(_, oldest)| oldest.expires < now)
        {
            self.bytes -= self.runs.pop_front().map_or(0, |(_, oldest)| oldest.bytes);
        }
    }

    /// Gives a run a value that takes no room. It expires as before.
    pub fn shrink(&mut self, id: Uuid, value: T) {
        if let Some(run) = self.runs.get_mut(&id) {
            run.value = value;
            self.bytes -= std::mem::take(&mut run.bytes);
        }
    }
}
