//! Runs new source against what an earlier run did.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    sync::{Arc, Mutex},
    time::Duration,
};

use codecell_runtime::protocol::ClockReading;
use tokio::time::Instant;
use uuid::Uuid;

use super::{Call, Entry};
use crate::{
    text::parse_json,
    tool::{self, CallStatus, Outcome},
};

const MAX_KEPT_RUNS: usize = 1024;
const MAX_KEPT_BYTES: usize = 2 * super::MAX_BYTES;

/// What a retry needs of the runs before it.
pub(crate) struct Past {
    pub seed: [u32; 4],
    pub clock: Vec<ClockReading>,
    pub calls: Vec<Call>,
}

impl Past {
    pub(super) fn bytes(&self) -> usize {
        let of_call = |call: &Call| size_of::<Call>() + call.input.len() + call.outcome.as_ref().map_or(0, tool::size);
        size_of_val(&self.clock[..]) + self.calls.iter().map(of_call).sum::<usize>()
    }
}

pub(crate) struct Retry {
    pub past: Arc<Past>,
    /// The numbers of calls that are to be sent again.
    pub rerun: Vec<usize>,
}

/// What the earlier runs say of a call, with its number there.
pub(crate) enum Found {
    Done(usize, Outcome),
    ToSend(usize),
    Unknown(usize),
    Nothing,
}

/// Numbers a run's calls, and matches each with an earlier one that it has not used yet.
pub(crate) struct Reuse {
    unused: HashMap<(String, String), Vec<(usize, CallStatus)>>,
    used: HashSet<usize>,
    highest: usize,
    pub reused_calls: usize,
}

impl Reuse {
    pub fn new(retry: Option<&Retry>) -> Self {
        let calls = retry.map_or(&[][..], |retry| &retry.past.calls);
        let mut unused: HashMap<_, Vec<_>> = HashMap::new();
        for (call, n) in calls.iter().zip(1..) {
            unused.entry(identity(&call.tool, &call.input)).or_default().push((n, call.status()));
        }
        Self { unused, used: HashSet::new(), highest: calls.len(), reused_calls: 0 }
    }

    /// Of equal calls, one that is done comes first, so that a cell which tried twice does not act twice.
    pub fn find(&mut self, retry: Option<&Retry>, tool: &str, input: &str) -> Found {
        let Some(Retry { past, rerun }) = retry else { return Found::Nothing };
        let Some(equal) = self.unused.get_mut(&identity(tool, input)) else { return Found::Nothing };
        equal.retain(|(n, _)| !self.used.contains(n));
        let rank = |(n, status): &&(usize, CallStatus)| match status {
            CallStatus::Done => 0,
            _ if rerun.contains(n) => 0,
            CallStatus::Unknown => 1,
            CallStatus::Failed => 2,
        };
        let Some(&(n, status)) = equal.iter().min_by_key(rank) else { return Found::Nothing };
        match (status, &past.calls[n - 1].outcome) {
            _ if rerun.contains(&n) => Found::ToSend(n),
            (CallStatus::Done, Some(outcome)) => Found::Done(n, outcome.clone()),
            (CallStatus::Failed, _) => Found::ToSend(n),
            _ => Found::Unknown(n),
        }
    }

    pub fn next_number(&self) -> usize {
        self.highest + 1
    }

    pub fn observe(&mut self, entry: &Entry) {
        let (Entry::Sent { n, .. } | Entry::Reused { n, .. }) = *entry else { return };
        self.reused_calls += usize::from(matches!(entry, Entry::Reused { .. }));
        if n <= self.highest {
            self.used.insert(n);
        }
        self.highest = self.highest.max(n);
    }
}

/// Equal for the same arguments in any order of their keys.
fn identity(tool: &str, input: &str) -> (String, String) {
    let sorted = parse_json(input).map(|mut value| {
        value.sort_all_objects();
        value.to_string()
    });
    (tool.to_owned(), sorted.unwrap_or_else(|_| input.to_owned()))
}

/// The latest runs that can be retried, of those that the database does not have.
pub(crate) struct Retries {
    ttl: Duration,
    kept: Mutex<VecDeque<Kept>>,
}

struct Kept {
    id: Uuid,
    owner: String,
    past: Arc<Past>,
    bytes: usize,
    at: Instant,
}

impl Retries {
    pub fn new(ttl: Duration) -> Self {
        Self { ttl, kept: Mutex::default() }
    }

    pub fn keep(&self, id: Uuid, owner: &str, past: Past) {
        let mut kept = self.kept.lock().expect("no panic under this lock");
        kept.push_back(Kept {
            id,
            owner: owner.to_owned(),
            bytes: past.bytes(),
            past: Arc::new(past),
            at: Instant::now(),
        });
        while kept.len() > MAX_KEPT_RUNS
            || kept.iter().map(|run| run.bytes).sum::<usize>() > MAX_KEPT_BYTES
            || kept.front().is_some_and(|oldest| oldest.at.elapsed() > self.ttl)
        {
            kept.pop_front();
        }
    }

    pub fn get(&self, id: Uuid, owner: &str) -> Option<Arc<Past>> {
        let kept = self.kept.lock().expect("no panic under this lock");
        kept.iter()
            .find(|run| run.id == id && run.owner == owner && run.at.elapsed() <= self.ttl)
            .map(|run| run.past.clone())
    }
}
