//! Takes a new worker through a journal, and checks that the cell asks for the same things. Nothing is sent or awaited.

use std::{sync::Arc, time::Duration};

use codecell_runtime::{
    Worker,
    protocol::{FromWorker, Request, Start, StartMode, ToWorker, Turn},
};

use super::{Budget, Stop};
use crate::{
    journal::{Entry, Journal, count_readings, written},
    machine::RunState,
};
use codecell_tools::{
    text::parse_json,
    tool::{CallError, Reply},
};

const SHOWN_CHARS: usize = 600;
const SHOWN_CHARS_BEFORE: usize = 200;

/// The first point at which a cell did not do what its journal says.
pub struct Divergence {
    /// The recorded request, or the last one before the place.
    pub request: Option<u32>,
    pub position: Option<(u32, u32)>,
    /// Whether the request at `position` is itself the difference. Otherwise the difference comes after it.
    pub is_at_position: bool,
    /// Each side is cut to the part around their first difference.
    pub recorded: String,
    pub happened: String,
}

pub struct Playback {
    pub worker: Worker,
    pub budget: Budget,
    /// Set once the cell has ended.
    pub stop: Option<Stop>,
    /// How often the cell has read the clock.
    pub readings: u64,
    /// The latest request.
    pub latest: Option<u32>,
    pub position: Option<(u32, u32)>,
    state: RunState,
    turn_limit: Duration,
}

impl Playback {
    /// `worker` comes from a template that has the journal's catalog, or none.
    pub fn start(mut worker: Worker, has_catalog: bool, journal: &Journal, turn_limit: Duration) -> Self {
        let manifest = (!has_catalog).then(|| journal.head.setup.manifest.clone());
        worker.send(&ToWorker::Start(Start { mode: StartMode::Playback { manifest }, ..journal.start() }));
        let (budget, state) = (Budget::new(journal.head.limits.output_bytes), RunState::new(&journal.head));
        Self { worker, budget, stop: None, readings: 0, latest: None, position: None, state, turn_limit }
    }

    pub async fn play(&mut self, entries: &[Entry]) -> Result<(), Divergence> {
        for entry in entries {
            match entry {
                Entry::Turn { delivered, requests, .. } => self.turn(*delivered, requests).await?,
                Entry::Reported => drop(self.budget.take_output(0)),
                _ => self.state.apply(entry),
            }
        }
        Ok(())
    }

    async fn turn(&mut self, delivered: Option<u32>, recorded: &[Arc<Request>]) -> Result<(), Divergence> {
        if self.stop.is_some() {
            return self.compare(recorded, &[]);
        }
        if let Some(id) = delivered {
            let Some(reply) = self.state.reply(id) else {
                let recorded = format!("a reply to request {id}");
                return Err(self.divergence(Some(id), recorded, "the cell does not await it".into()));
            };
            self.worker.send(&to_worker(id, reply));
        }
        let turn = tokio::time::timeout(self.turn_limit, self.next_turn()).await.unwrap_or(Err(Stop::TimedOut));
        let made = match turn {
            Ok(Turn { cancelled, requests, ending }) => {
                // A recording does not say which timers were cleared, so the state follows the cell.
                let made: Vec<_> = requests.into_iter().map(Arc::new).collect();
                self.state.apply(&Entry::Turn {
                    delivered,
                    clock: Vec::new(),
                    cancelled,
                    requests: made.clone(),
                    at: 0,
                });
                self.stop = ending.map(Stop::from);
                made
            }
            Err(stop) => {
                self.stop = Some(stop);
                Vec::new()
            }
        };
        self.compare(recorded, &made)
    }

    async fn next_turn(&mut self) -> Result<Turn, Stop> {
        loop {
            match self.worker.receive().await? {
                FromWorker::Turn(turn) => return Ok(turn),
                FromWorker::Clock(readings) => self.readings += count_readings(&readings),
                FromWorker::Output(item) => self.budget.push(&item).map_err(Stop::protocol_violation)?,
                FromWorker::Unconfined(_) => {}
                FromWorker::OutOfMemory => return Err(Stop::OutOfMemory),
                FromWorker::Crashed(cause) => return Err(Stop::WorkerFailed(cause)),
            }
        }
    }

    fn compare(&mut self, recorded: &[Arc<Request>], made: &[Arc<Request>]) -> Result<(), Divergence> {
        for index in 0..recorded.len().max(made.len()) {
            let (recorded, made) = (recorded.get(index).map(Arc::as_ref), made.get(index).map(Arc::as_ref));
            self.position = made.and_then(|request| request.position).or(self.position);
            if !recorded.zip(made).is_some_and(|(recorded, made)| are_equal(recorded, made)) {
                let expected = recorded.map_or("no request at this point".into(), show);
                let happened = made.map_or_else(|| self.instead_of_a_request(), show);
                let divergence = self.divergence(recorded.map(|request| request.id), expected, happened);
                let is_at_position = made.is_some_and(|request| request.position.is_some());
                return Err(Divergence { is_at_position, ..divergence });
            }
            self.latest = made.map(|request| request.id);
        }
        Ok(())
    }

    fn instead_of_a_request(&self) -> String {
        match &self.stop {
            None => "the cell made no such request, and waits".into(),
            Some(Stop::Returned(value)) => format!("the cell returned {}", value.text),
            Some(Stop::Failed(failure)) => format!("the cell failed: {}", failure.message.text),
            Some(Stop::OutOfMemory) => "the cell ran out of memory".into(),
            Some(Stop::WorkerFailed(cause)) => format!("the cell's engine was lost: {cause}"),
            Some(Stop::WorkerKilled) => "the cell's engine was killed".into(),
            Some(_) => "the cell ran out of time".into(),
        }
    }

    pub fn divergence(&self, request: Option<u32>, recorded: String, happened: String) -> Divergence {
        let alike = recorded.chars().zip(happened.chars()).take_while(|(left, right)| left == right).count();
        let [recorded, happened] = [recorded, happened].map(|side| excerpt(&side, alike));
        Divergence {
            request: request.or(self.latest),
            position: self.position,
            is_at_position: false,
            recorded,
            happened,
        }
    }
}

/// The part of `text` around its character number `focus`.
pub fn excerpt(text: &str, focus: usize) -> String {
    let skipped = focus.saturating_sub(SHOWN_CHARS_BEFORE);
    let mut rest = text.chars().skip(skipped);
    let shown: String = rest.by_ref().take(SHOWN_CHARS).collect();
    format!("{}{shown}{}", if skipped > 0 { "…" } else { "" }, if rest.next().is_some() { "…" } else { "" })
}

pub fn to_worker(id: u32, reply: &Reply) -> ToWorker {
    match &reply.outcome {
        Ok(json) => ToWorker::Resolve { id, json: json.get().to_owned() },
        Err(CallError { code, message }) => {
            ToWorker::Reject { id, code: <&str>::from(code).to_owned(), message: message.clone() }
        }
    }
}

fn are_equal(recorded: &Request, made: &Request) -> bool {
    let as_json = || parse_json(&recorded.payload).ok().zip(parse_json(&made.payload).ok());
    (recorded.id, &recorded.method) == (made.id, &made.method)
        && (recorded.payload == made.payload || as_json().is_some_and(|(recorded, made)| recorded == made))
}

fn show(request: &Request) -> String {
    written::Request::from(request).to_string()
}
