//! All that a run took in and asked for. Recording, replay, retry and rebuilding each read this and nothing else.

mod calls;
mod playback;
mod retry;
pub(crate) mod written;

use std::{sync::Arc, time::SystemTime};

use codecell_runtime::protocol::{CellLimits, ClockReading, Request, Setup, Start};

pub(crate) use self::{
    calls::{AwaitingApproval, Call, offer, status_of},
    playback::{Departure, Playback, excerpt, reply},
    retry::{Found, Past, Retries, Retry, Reuse},
};
use crate::tool::{self, Outcome};

pub(crate) const MAX_BYTES: usize = 64 << 20;

/// What a run starts from.
#[derive(Clone)]
pub(crate) struct Head {
    pub source: String,
    pub seed: [u32; 4],
    pub setup: Arc<Setup>,
    pub limits: CellLimits,
    pub retry: Option<Arc<Retry>>,
}

/// Each `id` is a request's, each `n` a call's number, and each `at` milliseconds since the epoch.
#[derive(Debug, Clone)]
pub(crate) enum Entry {
    /// The cell got one reply, or in its first turn its source, and ran until it was idle.
    Turn {
        delivered: Option<u32>,
        clock: Vec<ClockReading>,
        cancelled: Vec<u32>,
        requests: Vec<Request>,
        at: i64,
    },
    Sent {
        id: u32,
        n: usize,
        at: i64,
    },
    /// The call awaits approval of exactly this input.
    Held {
        id: u32,
        tool: String,
        input: String,
    },
    /// The call is answered from an earlier run.
    Reused {
        id: u32,
        n: usize,
    },
    Answered {
        id: u32,
        outcome: Outcome,
        at: i64,
    },
    /// A `waiting` result carried the output so far.
    Reported,
}

impl Entry {
    fn bytes(&self) -> usize {
        let held = match self {
            Self::Turn { clock, requests, .. } => {
                let payloads: usize = requests.iter().map(|request| request.payload.len()).sum();
                size_of_val(&clock[..]) + size_of_val(&requests[..]) + payloads
            }
            Self::Answered { outcome, .. } => tool::size(outcome),
            Self::Held { input, .. } => input.len(),
            _ => 0,
        };
        size_of::<Self>() + held
    }
}

pub(crate) struct Journal {
    pub head: Arc<Head>,
    entries: Vec<Entry>,
    bytes: usize,
}

impl Journal {
    pub fn new(head: Head, entries: Vec<Entry>) -> Self {
        let inherited = head.retry.as_ref().map_or(0, |retry| retry.past.bytes());
        Self { bytes: inherited + entries.iter().map(Entry::bytes).sum::<usize>(), head: Arc::new(head), entries }
    }

    pub fn push(&mut self, entry: Entry) {
        self.bytes = self.bytes.saturating_add(entry.bytes());
        if self.is_whole() {
            self.entries.push(entry);
        } else {
            self.entries = Vec::new();
        }
    }

    /// One that has outgrown its bound holds nothing.
    pub fn is_whole(&self) -> bool {
        self.bytes <= MAX_BYTES
    }

    /// Whether it stays whole, whatever arrives while its run is suspended.
    pub fn has_room_for_replies(&self, awaits_tools: bool) -> bool {
        const FOR_TIMERS_AND_REFUSALS: usize = 1 << 20;
        let for_tools = if awaits_tools { self.head.limits.data_bytes } else { 0 };
        self.bytes + for_tools + FOR_TIMERS_AND_REFUSALS <= MAX_BYTES
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Every reading that the cell is to get again. A retry's own begin with those that it inherited.
    pub fn clock(&self) -> Vec<ClockReading> {
        let own = self.entries.iter().flat_map(|entry| match entry {
            Entry::Turn { clock, .. } => &clock[..],
            _ => &[],
        });
        let own: Vec<_> = own.copied().collect();
        match &self.head.retry {
            Some(retry) if count_readings(&retry.past.clock) > count_readings(&own) => retry.past.clock.clone(),
            _ => own,
        }
    }

    pub fn start(&self) -> Start {
        let Head { source, seed, limits, .. } = &*self.head;
        Start {
            source: source.clone(),
            seed: *seed,
            clock: self.clock(),
            limits: *limits,
            locates_requests: false,
            recorded_manifest: None,
        }
    }

    /// What a retry of this run starts from.
    pub fn past(&self) -> Past {
        Past { seed: self.head.seed, clock: self.clock(), calls: self.calls() }
    }
}

pub(crate) fn count_readings(clock: &[ClockReading]) -> u64 {
    clock.iter().map(|reading| u64::from(reading.times)).sum()
}

pub(crate) fn now_ms() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as i64)
}
