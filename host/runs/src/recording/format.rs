//! A recording: one JSON object a line. docs/reference/formats.md describes it. These types are the stored format.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use codecell_runtime::protocol::Setup;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use crate::{
    cell::{Budget, Stop},
    journal::{Entry, Head, Journal, written},
    limits::Limits,
    result::Status,
    saved::SavedResults,
};
use codecell_tools::{
    text::plain_json,
    tool::{Json, to_json},
};

const VERSION: u64 = 1;
pub(super) const MARK: &str = "codecellRecording";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Line {
    CodecellRecording(u64),
    Setup(RunSetup),
    Tool(Json),
    Server(Json),
    /// One line of the cell.
    Source(String),
    Clock(written::Clock),
    Request(written::Request),
    Reply(written::Reply),
    #[serde(deserialize_with = "plain_json")]
    Output(Value),
    Result(Ending),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct RunSetup {
    seed: [u32; 4],
    time_zone: String,
    locale: String,
    timeout_ms: u32,
    memory_limit_bytes: u32,
    limits: written::Limits,
}

#[derive(Default, Serialize, Deserialize)]
struct Manifest {
    tools: Vec<Json>,
    servers: Vec<Json>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "camelCase", deny_unknown_fields)]
pub(crate) enum Ending {
    Completed {
        #[serde(deserialize_with = "plain_json")]
        value: Value,
    },
    Failed {
        code: Value,
        error: String,
    },
    /// It was ended from outside, at a point that a replay cannot repeat.
    Stopped {
        code: Value,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RunResult {
    pub output: Vec<Value>,
    pub ending: Ending,
}

impl RunResult {
    /// A value that is too large is cut and not saved, so that no random id gets in.
    pub fn new(stop: &Stop, budget: &Budget, limits: &Limits) -> Self {
        let status = stop.clone().into_status(budget, &SavedResults::new(0), limits);
        let output = budget.all_output(status.ending_bytes());
        let is_own = matches!(stop, Stop::Failed(_) | Stop::OutOfMemory);
        let ending = match status {
            Status::Completed { value } => Ending::Completed { value },
            Status::Failed(failure) if is_own => {
                Ending::Failed { code: serde_json::json!(failure.code), error: failure.error }
            }
            Status::Failed(failure) => Ending::Stopped { code: serde_json::json!(failure.code) },
            Status::Waiting { .. } => unreachable!("a run that has stopped does not wait"),
        };
        Self { output, ending }
    }
}

pub(crate) fn write(journal: &Journal, timeout: Duration, result: RunResult) -> String {
    let Head { source, seed, setup, limits, .. } = &*journal.head;
    let run_setup = RunSetup {
        seed: *seed,
        time_zone: setup.time_zone.clone(),
        locale: setup.locale.clone(),
        timeout_ms: timeout.as_millis() as u32,
        memory_limit_bytes: setup.memory_bytes as u32,
        limits: (*limits).into(),
    };
    let mut lines = vec![Line::CodecellRecording(VERSION), Line::Setup(run_setup)];
    let Manifest { tools, servers } = serde_json::from_str(&setup.manifest).expect("a manifest has this form");
    lines.extend(tools.into_iter().map(Line::Tool).chain(servers.into_iter().map(Line::Server)));
    lines.extend(source.split('\n').map(|line| Line::Source(line.to_owned())));
    let mut undelivered = Vec::new();
    for entry in journal.entries() {
        match entry {
            Entry::Answered { id, reply, .. } => undelivered.push(written::Reply::new(*id, reply)),
            Entry::Turn { delivered, clock, cancelled, requests, .. } => {
                lines.extend(undelivered.extract_if(.., |reply| Some(reply.id) == *delivered).map(Line::Reply));
                undelivered.retain(|reply| !cancelled.contains(&reply.id));
                lines.extend((!clock.is_empty()).then(|| Line::Clock(written::Clock::of(clock))));
                lines.extend(requests.iter().map(|request| Line::Request((&**request).into())));
            }
            // The cell sees nothing of the others.
            _ => {}
        }
    }
    // The first of these may have begun a turn that never ended.
    lines.extend(undelivered.into_iter().map(Line::Reply));
    lines.extend(result.output.into_iter().map(Line::Output).chain([Line::Result(result.ending)]));
    lines.iter().map(|line| serde_json::to_string(line).expect("these types serialise to JSON") + "\n").collect()
}

pub(super) struct Recording {
    pub head: Head,
    pub entries: Vec<Entry>,
    pub timeout: Duration,
    pub result: RunResult,
    /// Where each part stands in the file.
    pub request_lines: HashMap<u32, usize>,
    pub output_lines: Vec<usize>,
    pub result_line: usize,
}

/// A fault comes with its line.
pub(super) fn read(text: &str) -> Result<Recording, (usize, String)> {
    let mut lines = text.trim_start_matches('\u{feff}').lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    match lines.next().and_then(|(line, _)| serde_json::from_str::<Value>(line).ok()?[MARK].as_u64()) {
        Some(VERSION) => {}
        Some(version) => {
            let advice = format!("This codecell reads version {VERSION}: upgrade it, or record the cell again");
            return Err((1, format!("the recording has format version {version}. {advice}")));
        }
        None => return Err((1, format!("this is not a recording, whose first line is {{\"{MARK}\":{VERSION}}}"))),
    }
    let mut reader = Reader::default();
    let mut last = 1;
    while let Some((line, number)) = lines.next() {
        last = number;
        let damaged = |fault| (number, format!("{fault}. Undo the edit, or record the cell again"));
        let line = serde_json::from_str(line).map_err(|error| {
            let fault = error.to_string().replace(" at line 1 column ", " at column ");
            damaged(format!("this line is {}: {fault}", if error.is_eof() { "cut short" } else { "damaged" }))
        })?;
        let Some(ending) = reader.add(line, number).map_err(damaged)? else { continue };
        if let Some((_, number)) = lines.next() {
            return Err((number, "nothing may follow the result. Keep one run in a file".into()));
        }
        return reader.finish(ending, number).map_err(damaged);
    }
    Err((last, "the recording is cut short: it has no result. Record the cell again".into()))
}

#[derive(Default)]
struct Reader {
    run_setup: Option<RunSetup>,
    manifest: Manifest,
    source: Vec<String>,
    /// The turns that have ended. The next three fields are of the one that is being read.
    entries: Vec<Entry>,
    delivered: Option<u32>,
    clock: Vec<codecell_runtime::protocol::ClockReading>,
    requests: Vec<Arc<codecell_runtime::protocol::Request>>,
    output: Vec<Value>,
    answered: HashSet<u32>,
    request_lines: HashMap<u32, usize>,
    output_lines: Vec<usize>,
}

impl Reader {
    fn add(&mut self, line: Line, number: usize) -> Result<Option<Ending>, String> {
        match line {
            Line::CodecellRecording(_) => return Err("a second recording begins here".into()),
            Line::Setup(_) if self.run_setup.is_some() => return Err("this is a second `setup` line".into()),
            Line::Tool(entry) | Line::Server(entry) if !entry.get().starts_with('{') => {
                return Err("this entry of the catalog is not an object".into());
            }
            Line::Setup(run_setup) => self.run_setup = Some(run_setup),
            Line::Tool(tool) => self.manifest.tools.push(tool),
            Line::Server(server) => self.manifest.servers.push(server),
            Line::Source(line) => self.source.push(line),
            Line::Clock(clock) => self.clock.extend(clock.readings()),
            Line::Request(request) => {
                let request = codecell_runtime::protocol::Request::from(request);
                if let Some(first) = self.request_lines.insert(request.id, number) {
                    return Err(format!("line {first} makes request {} already", request.id));
                }
                self.requests.push(Arc::new(request));
            }
            Line::Reply(reply) if !self.request_lines.contains_key(&reply.id) => {
                return Err(format!("this replies to request {}, which no earlier line makes", reply.id));
            }
            Line::Reply(reply) => {
                if !self.answered.insert(reply.id) {
                    return Err(format!("this is a second reply to request {}", reply.id));
                }
                self.end_turn();
                self.delivered = Some(reply.id);
                self.entries.push(Entry::Answered { id: reply.id, reply: Arc::new(reply.read()?), at: 0 });
            }
            Line::Output(item) => {
                self.output.push(item);
                self.output_lines.push(number);
            }
            Line::Result(ending) => return Ok(Some(ending)),
        }
        Ok(None)
    }

    fn end_turn(&mut self) {
        let (clock, requests) = (std::mem::take(&mut self.clock), std::mem::take(&mut self.requests));
        self.entries.push(Entry::Turn { delivered: self.delivered, clock, cancelled: Vec::new(), requests, at: 0 });
    }

    fn finish(mut self, ending: Ending, result_line: usize) -> Result<Recording, String> {
        self.end_turn();
        let RunSetup { seed, time_zone, locale, timeout_ms, memory_limit_bytes, limits } =
            self.run_setup.ok_or("the recording has no `setup` line")?;
        let manifest = to_json(&self.manifest).get().to_owned();
        let setup = Arc::new(Setup { manifest, memory_bytes: memory_limit_bytes as usize, time_zone, locale });
        Ok(Recording {
            head: Head {
                source: self.source.join("\n"),
                seed,
                setup,
                limits: limits.into(),
                bindings: None,
                run: Uuid::nil(),
                issued_ids: Vec::new(),
                retry: None,
                about: Default::default(),
            },
            entries: self.entries,
            timeout: Duration::from_millis(timeout_ms.into()),
            result: RunResult { output: self.output, ending },
            request_lines: self.request_lines,
            output_lines: self.output_lines,
            result_line,
        })
    }
}
