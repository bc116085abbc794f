//! A run's requests in flight, and the order in which their replies reach the cell.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Duration,
};

use codecell_runtime::protocol::Method;
use futures::{StreamExt, future::BoxFuture, stream::FuturesUnordered};
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep_until};

use super::approval::Held;
use crate::{
    result::{PendingCall, WaitReason},
    tool::{CallError, CallStatus, Outcome, size},
};

/// As in browsers. No run lives to see a longer timer ring.
const MAX_TIMER_MS: f64 = i32::MAX as f64;

const MAX_QUEUED_REPLY_BYTES: usize = 2048;

/// How a request gets its reply.
pub(super) enum Answer {
    Now(Outcome),
    /// From the journal. It is in memory already, so no allowance applies.
    Recorded(Outcome),
    Later {
        tool: String,
        outcome: BoxFuture<'static, Outcome>,
    },
    /// Not before a person has answered.
    Held(Held),
    AfterMs(f64),
    OnResume,
}

/// Dropping this cancels the calls.
pub(super) struct Requests {
    /// Each request whose reply has not been delivered, with the name of its method.
    undelivered: BTreeMap<u32, &'static str>,
    calls: FuturesUnordered<BoxFuture<'static, (u32, Outcome)>>,
    /// The tool of each call.
    running: BTreeMap<u32, String>,
    /// Timers that are due together ring in the order of their ids.
    timers: BTreeSet<(Instant, u32)>,
    yields: Vec<u32>,
    pub held: BTreeMap<u32, Held>,
    /// In the order of arrival, which is the order of delivery.
    replies: VecDeque<(u32, Outcome)>,
    /// Replies that the journal does not have yet.
    unjournalled: Vec<(u32, Outcome)>,
    data_allowance: usize,
}

impl Requests {
    pub fn new(data_allowance: usize) -> Self {
        Self {
            undelivered: BTreeMap::new(),
            calls: FuturesUnordered::new(),
            running: BTreeMap::new(),
            timers: BTreeSet::new(),
            yields: Vec::new(),
            held: BTreeMap::new(),
            replies: VecDeque::new(),
            unjournalled: Vec::new(),
            data_allowance,
        }
    }

    pub fn len(&self) -> usize {
        self.undelivered.len()
    }

    pub fn has_calls(&self) -> bool {
        !self.calls.is_empty()
    }

    pub fn running_tools(&self) -> Vec<String> {
        self.running.values().cloned().collect()
    }

    pub fn has_replies(&self) -> bool {
        !self.replies.is_empty()
    }

    /// Whether the next reply may be sent to a busy worker. Not a timer's, since the cell may be clearing that timer.
    pub fn next_can_queue(&self) -> bool {
        let can_queue = |(id, outcome): &(u32, Outcome)| {
            size(outcome) <= MAX_QUEUED_REPLY_BYTES && self.undelivered.get(id) != Some(&SLEEP)
        };
        !self.has_yield() && self.replies.front().is_some_and(can_queue)
    }

    pub fn has_yield(&self) -> bool {
        !self.yields.is_empty()
    }

    /// `now` is when the turn that made the request ended.
    pub fn add(&mut self, id: u32, method: &'static str, answer: Answer, now: Instant) {
        self.undelivered.insert(id, method);
        self.answer(id, answer, now);
    }

    pub fn answer(&mut self, id: u32, answer: Answer, now: Instant) {
        match answer {
            Answer::Held(held) => drop(self.held.insert(id, held)),
            Answer::Now(outcome) => self.arrive(id, outcome),
            Answer::Recorded(outcome) => self.accept(id, outcome),
            Answer::Later { tool, outcome } => {
                self.running.insert(id, tool);
                self.calls.push(Box::pin(async move { (id, outcome.await) }));
            }
            Answer::AfterMs(ms) if ms >= 1.0 => {
                self.timers.insert((now + Duration::from_millis(ms.min(MAX_TIMER_MS) as u64), id));
            }
            Answer::AfterMs(_) => self.arrive(id, nothing()),
            Answer::OnResume => self.yields.push(id),
        }
    }

    /// Forgets a timer, whether or not it has rung. Returns false if `id` is no timer.
    pub fn cancel_timer(&mut self, id: u32) -> bool {
        self.timers.retain(|&(_, timer)| timer != id);
        self.replies.retain(|&(request, _)| request != id);
        self.undelivered.remove(&id) == Some(SLEEP)
    }

    /// Lets the calls and timers go on until one of them ends. Returns whether it was a call.
    /// Nothing is lost if the future is dropped.
    pub async fn progress(&mut self) -> bool {
        let timer = self.timers.first().copied();
        tokio::select! {
            biased;
            () = async { sleep_until(timer.expect("checked").0).await }, if timer.is_some() => {
                let (_, id) = self.timers.pop_first().expect("checked");
                self.arrive(id, nothing());
                false
            }
            Some((id, outcome)) = self.calls.next() => {
                self.running.remove(&id);
                self.arrive(id, outcome);
                true
            }
            else => std::future::pending().await,
        }
    }

    fn arrive(&mut self, id: u32, outcome: Outcome) {
        let held: usize = self.replies.iter().map(|(_, outcome)| size(outcome)).sum();
        let (bytes, allowance) = (size(&outcome), self.data_allowance);
        // A timer's or a yield's empty reply always fits.
        let outcome = if held + bytes > allowance && bytes > RawValue::NULL.get().len() {
            Err(CallError::tool(format!(
                "The call ran, but its reply of {bytes} bytes was dropped: a cell's unread replies may total {allowance} \
                 bytes, and {held} were waiting. Ask for less, or make large calls one at a time."
            )).with_status(CallStatus::Done))
        } else {
            outcome
        };
        self.accept(id, outcome);
    }

    fn accept(&mut self, id: u32, outcome: Outcome) {
        self.unjournalled.push((id, outcome.clone()));
        self.replies.push_back((id, outcome));
    }

    /// The replies that have arrived since this was last called.
    pub fn take_arrivals(&mut self) -> Vec<(u32, Outcome)> {
        std::mem::take(&mut self.unjournalled)
    }

    pub fn next_reply(&mut self) -> Option<(u32, Outcome)> {
        self.replies.pop_front().inspect(|(id, _)| _ = self.undelivered.remove(id))
    }

    /// Says why the run waits, and answers its yields, whose replies the next `wait` delivers.
    pub fn suspend(&mut self) -> (WaitReason, Vec<PendingCall>) {
        let only_yields = self.undelivered.values().filter(|method| **method != IMAGE).count() == self.yields.len();
        let unfinished =
            self.undelivered.iter().filter(|(id, _)| self.replies.iter().all(|(answered, _)| answered != *id));
        let pending = unfinished.map(|(id, method)| PendingCall { id: id.to_string(), method }).collect();
        for id in std::mem::take(&mut self.yields) {
            self.arrive(id, nothing());
        }
        self.held.values_mut().for_each(|held| held.is_announced = true);
        let reason = if only_yields { WaitReason::Yield } else { WaitReason::PendingTools };
        (if self.held.is_empty() { reason } else { WaitReason::Approval }, pending)
    }
}

fn nothing() -> Outcome {
    Ok(RawValue::NULL.to_owned())
}

const SLEEP: &str = "sleep";
const IMAGE: &str = "image";

/// The names in `pendingToolCalls`.
pub(super) fn method_name(method: &Method) -> &'static str {
    match method {
        Method::Call { tool } if tool.starts_with("MCP.") => "namespace",
        Method::Call { .. } => "callValue",
        Method::McpApi { .. } => "namespace",
        Method::Search { .. } => "search",
        Method::Describe { .. } | Method::ListFiles | Method::ReadFile => "describe",
        Method::SaveResult => "resultSave",
        Method::LoadResult => "resultLoad",
        Method::DeleteResult => "resultDelete",
        Method::Store { .. } => "store",
        Method::Load { .. } => "load",
        Method::ShowImage { .. } => IMAGE,
        Method::Sleep { .. } => SLEEP,
        Method::Yield => "yield",
    }
}
