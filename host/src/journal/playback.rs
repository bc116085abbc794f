//! Takes a new worker through a journal, and checks that the cell asks for the same things. Nothing is sent or awaited.

use std::{collections::HashMap, time::Duration};

use codecell_runtime::{
    Worker,
    protocol::{FromWorker, Request, Start, ToWorker, Turn},
};

use super::{Entry, Journal, count_readings, written};
use crate::{
    run::{Budget, Stop},
    text::parse_json,
    tool::{CallError, Outcome},
};

const SHOWN_CHARS: usize = 600;
const SHOWN_CHARS_BEFORE: usize = 200;

/// The first point at which a cell did not do what its journal says.
pub(crate) struct Departure {
    /// The recorded request, or the last one before the place.
    pub request: Option<u32>,
    pub position: Option<(u32, u32)>,
    /// Whether the request at `position` is itself the difference. Otherwise the difference comes after it.
    pub is_at_position: bool,
    /// Each side is cut to the part around their first difference.
    pub recorded: String,
    pub happened: String,
}

pub(crate) struct Playback {
    pub worker: Worker,
    pub budget: Budget,
    /// Set once the cell has ended.
    pub stop: Option<Stop>,
    /// How often the cell has read the clock.
    pub readings: u64,
    /// The latest request.
    pub latest: Option<u32>,
    pub position: Option<(u32, u32)>,
    /// Each request that the cell awaits, with its reply if that has come.
    open: HashMap<u32, Option<Outcome>>,
    turn_limit: Duration,
}

impl Playback {
    /// `worker` comes from a template that has the journal's catalog, or none.
    pub fn start(mut worker: Worker, has_catalog: bool, journal: &Journal, turn_limit: Duration) -> Self {
        let recorded_manifest = (!has_catalog).then(|| journal.head.setup.manifest.clone());
        worker.send(&ToWorker::Start(Start { locates_requests: true, recorded_manifest, ..journal.start() }));
        let budget = Budget::new(journal.head.limits.output_bytes);
        Self { worker, budget, stop: None, readings: 0, latest: None, position: None, open: HashMap::new(), turn_limit }
    }

    pub async fn play(&mut self, entries: &[Entry]) -> Result<(), Departure> {
        for entry in entries {
            match entry {
                Entry::Turn { delivered, requests, .. } => self.turn(*delivered, requests).await?,
                Entry::Answered { id, outcome, .. } => {
                    self.open.entry(*id).and_modify(|slot| *slot = Some(outcome.clone()));
                }
                Entry::Reported => drop(self.budget.take_output(0)),
                Entry::Sent { .. } | Entry::Reused { .. } | Entry::Held { .. } => {}
            }
        }
        Ok(())
    }

    async fn turn(&mut self, delivered: Option<u32>, recorded: &[Request]) -> Result<(), Departure> {
        if self.stop.is_some() {
            return self.compare(recorded, &[]);
        }
        if let Some(id) = delivered {
            let Some(Some(outcome)) = self.open.remove(&id) else {
                let recorded = format!("a reply to request {id}");
                return Err(self.departure(Some(id), recorded, "the cell does not await it".into()));
            };
            self.worker.send(&reply(id, outcome));
        }
        let turn = tokio::time::timeout(self.turn_limit, self.next_turn()).await.unwrap_or(Err(Stop::TimedOut));
        let made = match turn {
            Ok(Turn { cancelled, requests, ending }) => {
                self.open.retain(|id, _| !cancelled.contains(id));
                self.open.extend(requests.iter().map(|request| (request.id, None)));
                self.stop = ending.map(Stop::from);
                requests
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
                FromWorker::Output(item) => self.budget.push(&item).map_err(Stop::nonsense)?,
                FromWorker::Unconfined(_) => {}
                FromWorker::OutOfMemory => return Err(Stop::OutOfMemory),
                FromWorker::Crashed(cause) => return Err(Stop::WorkerLost(cause)),
            }
        }
    }

    fn compare(&mut self, recorded: &[Request], made: &[Request]) -> Result<(), Departure> {
        for index in 0..recorded.len().max(made.len()) {
            let (recorded, made) = (recorded.get(index), made.get(index));
            self.position = made.and_then(|request| request.position).or(self.position);
            if !recorded.zip(made).is_some_and(|(recorded, made)| are_equal(recorded, made)) {
                let expected = recorded.map_or("no request at this point".into(), show);
                let happened = made.map_or_else(|| self.instead_of_a_request(), show);
                let departure = self.departure(recorded.map(|request| request.id), expected, happened);
                let is_at_position = made.is_some_and(|request| request.position.is_some());
                return Err(Departure { is_at_position, ..departure });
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
            Some(Stop::WorkerLost(cause)) => format!("the cell's engine was lost: {cause}"),
            Some(_) => "the cell ran out of time".into(),
        }
    }

    pub fn departure(&self, request: Option<u32>, recorded: String, happened: String) -> Departure {
        let alike = recorded.chars().zip(happened.chars()).take_while(|(left, right)| left == right).count();
        let [recorded, happened] = [recorded, happened].map(|side| excerpt(&side, alike));
        Departure {
            request: request.or(self.latest),
            position: self.position,
            is_at_position: false,
            recorded,
            happened,
        }
    }
}

/// The part of `text` around its character number `focus`.
pub(crate) fn excerpt(text: &str, focus: usize) -> String {
    let skipped = focus.saturating_sub(SHOWN_CHARS_BEFORE);
    let mut rest = text.chars().skip(skipped);
    let shown: String = rest.by_ref().take(SHOWN_CHARS).collect();
    format!("{}{shown}{}", if skipped > 0 { "…" } else { "" }, if rest.next().is_some() { "…" } else { "" })
}

pub(crate) fn reply(id: u32, outcome: Outcome) -> ToWorker {
    match outcome {
        Ok(json) => ToWorker::Resolve { id, json: Box::<str>::from(json).into() },
        Err(CallError { code, message, .. }) => ToWorker::Reject { id, code: code.name().to_owned(), message },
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
