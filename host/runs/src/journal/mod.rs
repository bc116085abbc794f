//! All that a run took in and asked for, as data. [`crate::machine`] says what it means.

mod record;
pub mod rows;
pub mod written;

use std::{sync::Arc, time::SystemTime};

use codecell_runtime::protocol::{CellLimits, ClockReading, Request, Setup, Start, StartMode};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

pub use self::record::{Call, CallInfo, Record, Retry};
use codecell_tools::{
    text::json_bytes,
    tool::{Bindings, IssuedIds, Observation, Reply},
};

pub const MAX_BYTES: usize = 64 << 20;

/// What a run starts from.
#[derive(Clone)]
pub struct Head {
    pub run: Uuid,
    pub source: String,
    pub seed: [u32; 4],
    pub setup: Arc<Setup>,
    pub limits: CellLimits,
    /// What each callable name means, for all of the run's life. Format 1 and recordings have none.
    pub bindings: Option<Arc<Bindings>>,
    /// The ids that the cell's author may have known.
    pub issued_ids: Vec<IssuedIds>,
    pub retry: Option<Arc<Retry>>,
    pub about: About,
}

impl Head {
    /// With these saved cells in place of its own.
    pub(crate) fn with_saved_cells(&self, cells: &[Arc<codecell_tools::saved_cells::SavedCell>]) -> Self {
        let manifest = codecell_tools::catalog::with_saved_cells(&self.setup.manifest, cells);
        Self { setup: Arc::new(Setup { manifest, ..(*self.setup).clone() }), ..self.clone() }
    }
}

/// What a person is told of a run. It is stored as it is, so it only grows.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct About {
    pub title: String,
    pub client: String,
    pub started_at: i64,
    /// The run whose calls this one may reuse.
    pub retry_of: Option<Uuid>,
}

/// Each `id` is a request's, each `n` a call's number, and each `at` milliseconds since the epoch.
#[derive(Debug, Clone)]
pub enum Entry {
    /// The cell got one reply, or in its first turn its source, and ran until it was idle.
    Turn {
        delivered: Option<u32>,
        clock: Vec<ClockReading>,
        cancelled: Vec<u32>,
        requests: Vec<Arc<Request>>,
        at: i64,
    },
    /// From here on the call may have gone out.
    Sent {
        id: u32,
        n: usize,
        at: i64,
        info: Arc<CallInfo>,
    },
    /// The call awaits approval of exactly this input, in the scope where it was located.
    Held {
        id: u32,
        tool: String,
        input: String,
        located: Option<Box<Observation>>,
        destination: Option<String>,
    },
    /// The call is answered from an earlier run.
    Reused {
        id: u32,
        n: usize,
    },
    Answered {
        id: u32,
        reply: Arc<Reply>,
        at: i64,
    },
    /// The call's server runs it as a task, which any process can follow with this.
    Task {
        id: u32,
        task: Arc<str>,
    },
    /// The call has a question for a person, in place of any earlier one. Questions are numbered from 1.
    Asked {
        id: u32,
        number: u32,
        form: Arc<Value>,
    },
    /// The question has been answered or withdrawn.
    Settled {
        id: u32,
        number: u32,
    },
    /// The run is about to answer `waiting`.
    Suspended,
    /// A `waiting` result carried the output so far.
    Reported,
}

impl Entry {
    pub(crate) fn bytes(&self) -> usize {
        let held = match self {
            Self::Turn { clock, requests, .. } => {
                let of_request = |request: &Arc<Request>| size_of::<Request>() + request.payload.len();
                size_of_val(&clock[..]) + requests.iter().map(of_request).sum::<usize>()
            }
            Self::Sent { info, .. } => info.bytes(),
            Self::Answered { reply, .. } => record::reply_bytes(reply),
            Self::Held { input, located, .. } => {
                input.len() + located.as_ref().and_then(|seen| seen.picture.as_ref()).map_or(0, String::len)
            }
            Self::Task { task, .. } => task.len(),
            Self::Asked { form, .. } => json_bytes(form),
            Self::Reused { .. } | Self::Settled { .. } | Self::Suspended | Self::Reported => 0,
        };
        size_of::<Self>() + held
    }
}

#[derive(Clone)]
pub struct Journal {
    pub head: Arc<Head>,
    entries: Vec<Entry>,
    bytes: usize,
}

impl Journal {
    pub fn new(head: Head, entries: Vec<Entry>) -> Self {
        let inherited = head.retry.as_ref().map_or(0, |retry| retry.record.bytes());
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

    pub fn bytes(&self) -> usize {
        if self.is_whole() { self.bytes + self.head.source.len() } else { 0 }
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

    /// Whether a client may have been told the run's id.
    pub fn was_suspended(&self) -> bool {
        self.entries.iter().any(|entry| matches!(entry, Entry::Suspended | Entry::Reported))
    }

    /// Every reading that the cell is to get again. A retry's own begin with those that it inherited.
    pub fn clock(&self) -> Vec<ClockReading> {
        let own = self.entries.iter().flat_map(|entry| match entry {
            Entry::Turn { clock, .. } => &clock[..],
            _ => &[],
        });
        let own: Vec<_> = own.copied().collect();
        match &self.head.retry {
            Some(retry) if count_readings(&retry.record.clock) > count_readings(&own) => retry.record.clock.clone(),
            _ => own,
        }
    }

    pub fn start(&self) -> Start {
        let Head { source, seed, limits, .. } = &*self.head;
        Start { source: source.clone(), seed: *seed, clock: self.clock(), limits: *limits, mode: StartMode::Live }
    }
}

pub fn count_readings(clock: &[ClockReading]) -> u64 {
    clock.iter().map(|reading| u64::from(reading.times)).sum()
}

pub fn now_ms() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as i64)
}
