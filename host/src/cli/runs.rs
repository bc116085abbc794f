//! `codecell runs`: the waiting runs in the database, whichever process has them.

use std::{
    io::{self, Write},
    process::ExitCode,
    time::{Duration, SystemTime},
};

use serde_json::{Value, json};

use super::{Problem, approval, history, user_name};
use crate::{config::Config, records::Records};
use codecell_runs::{
    journal::{Call, Journal},
    machine::{RunState, Verdict},
    storage::{Details, Storage, StorageError, Summary},
};
use codecell_tools::text::{parse_json, prefix_within, printable};

const SHOWN_BYTES: usize = 2000;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the waiting runs
    #[command(after_help = "Example:\n  codecell runs list")]
    List,
    /// Print a run's source, and each call with its arguments, duration and outcome
    #[command(after_help = "Example:\n  codecell runs show 3f2a")]
    Show(Named),
    /// Let the calls that await approval go out, with exactly the arguments that `show` prints, or answer a question
    #[command(
        after_help = "Examples:\n  codecell runs approve 3f2a\n  codecell runs approve 3f2a --answer '{\"seat\": 14}'"
    )]
    Approve {
        #[command(flatten)]
        answered: Answered,
        /// The fields of the form that a server has asked to have filled in
        #[arg(long, value_name = "JSON", value_parser = approval::parse_answer)]
        answer: Option<serde_json::Map<String, Value>>,
    },
    /// Refuse the calls that await approval, or decline a question
    #[command(after_help = "Example:\n  codecell runs deny 3f2a --request 2 --reason 'Use the test account'")]
    Deny {
        #[command(flatten)]
        answered: Answered,
        /// Why, for the model
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// End a run, and cancel its calls
    #[command(after_help = "Example:\n  codecell runs cancel 3f2a")]
    Cancel(Named),
    /// List the latest runs that `history` has kept
    #[command(after_help = "Example:\n  codecell runs history invoice")]
    History {
        /// Text to look for in titles, clients, tools, errors and sources
        words: Vec<String>,
    },
    /// Keep a completed run as a saved cell in `cellsDir`, with its recording as its test
    #[command(after_help = "Example:\n  codecell runs save 3f2a bookFerry")]
    Save {
        #[command(flatten)]
        named: Named,
        /// The cell is called as `cells.NAME()`
        name: String,
    },
}

#[derive(clap::Args)]
struct Named {
    /// The runId, or enough of its start
    run: String,
}

#[derive(clap::Args)]
struct Answered {
    #[command(flatten)]
    named: Named,
    #[command(flatten)]
    choice: approval::Choice,
}

impl From<StorageError> for Problem {
    fn from(error: StorageError) -> Self {
        Self::Failed(format!("{error}."))
    }
}

pub(super) async fn run(Arguments { json, command }: Arguments, config: Config) -> Result<ExitCode, Problem> {
    let records = Records::new(&config);
    let storage = &*records.storage;
    let runs = storage.list().await?;
    let text = match command {
        Command::List => list(storage, &runs, json).await?,
        Command::Show(named) => match named.find(&runs) {
            Ok(run) => {
                let journal = storage.load(run.id).await?.ok_or_else(|| named.absent())?;
                show(
                    &format!("Run {} is {}, until {}.", run.id, holder(run), time(run.expires_at)),
                    waiting(run),
                    &journal,
                    json,
                )
            }
            Err(Problem::Failed(_)) if records.history.is_some() => {
                let (run, kept) = history::find(&records, &named.run).await?;
                let cut = if kept.is_cut { " The history has only a part of it." } else { "" };
                let heading = format!("Run {}: {}.{cut}", run.id, <&str>::from(run.status));
                show(
                    &heading,
                    json!({ "runId": run.id, "state": run.status, "isCut": kept.is_cut }),
                    &kept.journal,
                    json,
                )
            }
            Err(problem) => return Err(problem),
        },
        Command::Approve { answered, answer: content } => {
            answered.answer(storage, &runs, Verdict::Approved, Details { content, ..Details::default() }, json).await?
        }
        Command::Deny { answered, reason } => {
            answered.answer(storage, &runs, Verdict::Refused, Details { reason, ..Details::default() }, json).await?
        }
        Command::History { words } => history::list(&records, words.join(" "), json).await?,
        Command::Save { named, name } => history::save(&records, &named.run, &name, json).await?,
        Command::Cancel(named) => {
            let id = named.find(&runs)?.id;
            records.cancel(id).await?;
            if json {
                json!({ "runId": id.to_string(), "cancelled": true }).to_string()
            } else {
                format!("Cancelled {id}.")
            }
        }
    };
    writeln!(io::stdout(), "{text}")?;
    Ok(ExitCode::SUCCESS)
}

impl Answered {
    async fn answer(
        &self,
        storage: &dyn Storage,
        runs: &[Summary],
        verdict: Verdict,
        details: Details,
        as_json: bool,
    ) -> Result<String, Problem> {
        let id = self.named.find(runs)?.id;
        let journal = storage.load(id).await?.ok_or_else(|| self.named.absent())?;
        let details = Details { by: Some(format!("shell:{}", user_name())), ..details };
        approval::answer(storage, (id, &RunState::of(&journal)), &self.choice, (verdict, details), as_json).await
    }
}

impl Named {
    fn find<'a>(&self, runs: &'a [Summary]) -> Result<&'a Summary, Problem> {
        let mut found = runs.iter().filter(|run| !self.run.is_empty() && run.id.to_string().starts_with(&self.run));
        match (found.next(), found.next()) {
            (Some(run), None) => Ok(run),
            (None, _) => Err(self.absent()),
            _ => Err(Problem::WrongUse(format!("several runs start with {:?}. Give more of the id.", self.run))),
        }
    }

    fn absent(&self) -> Problem {
        Problem::Failed(format!("no waiting run has the id {:?}. `codecell runs list` shows them.", self.run))
    }
}

fn time(millis: i64) -> String {
    humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + Duration::from_millis(millis.max(0) as u64)).to_string()
}

fn holder(run: &Summary) -> &'static str {
    if run.is_held { "live" } else { "stored" }
}

fn waiting(run: &Summary) -> Value {
    json!({ "runId": run.id, "state": holder(run), "storedAt": time(run.created_at), "expiresAt": time(run.expires_at) })
}

fn fields(mut run: Value, journal: &Journal, state: &RunState, calls: Value) -> Value {
    run["source"] = journal.head.source.as_str().into();
    run["calls"] = calls;
    run["awaitingApproval"] = state.held_calls().map(approval::describe).collect();
    run["questions"] = state.questions().map(approval::describe_question).collect();
    run
}

async fn list(storage: &dyn Storage, runs: &[Summary], as_json: bool) -> Result<String, Problem> {
    let mut lines = vec![format!("{:36}  {:6}  {:20}  {:>5}  CELL", "RUN", "STATE", "EXPIRES", "CALLS")];
    let mut objects = Vec::new();
    for run in runs {
        let Some(journal) = storage.load(run.id).await.inspect_err(|error| tracing::warn!("{error}")).ok().flatten()
        else {
            continue;
        };
        let state = RunState::of(&journal);
        let calls = state.sent_calls.count();
        let start = printable(prefix_within(journal.head.source.trim().lines().next().unwrap_or_default(), 60));
        let mark = if state.awaits_a_person() { "[needs approval] " } else { "" };
        lines.push(format!("{}  {:6}  {}  {calls:5}  {mark}{start}", run.id, holder(run), time(run.expires_at)));
        objects.push(fields(waiting(run), &journal, &state, calls.into()));
    }
    Ok(match objects.len() {
        _ if as_json => format!("{:#}", Value::Array(objects)),
        0 => "No run is waiting.".into(),
        _ => lines.join("\n"),
    })
}

fn show(heading: &str, run: Value, journal: &Journal, as_json: bool) -> String {
    let state = RunState::of(journal);
    if as_json {
        let describe = |(n, call): (usize, &Call)| {
            let outcome = call.reply.as_ref().map(|reply| reply.outcome.as_ref());
            json!({
                "n": n,
                "tool": call.name(),
                "summary": call.summary(),
                "arguments": parse_json(call.input()).unwrap_or_else(|_| call.input().into()),
                "status": call.status(),
                "durationMs": call.duration_ms,
                "result": outcome.and_then(Result::ok).and_then(|json| parse_json(json.get()).ok()),
                "error": outcome.and_then(Result::err).map(|error| &error.message),
            })
        };
        return format!("{:#}", fields(run, journal, &state, state.sent_calls.calls().map(describe).collect()));
    }
    let mut text = format!("{heading}\n\n{}\n", journal.head.source.trim_end());
    for (n, call) in state.sent_calls.calls() {
        let outcome = match &call.reply {
            None => "sent, and not answered".into(),
            Some(reply) => {
                let whole = reply.outcome.as_ref().map_or_else(|error| error.message.as_str(), |json| json.get());
                let (start, status) = (prefix_within(whole, SHOWN_BYTES), json!(call.status()));
                let more = if start.len() < whole.len() { "… (--json has all of it)" } else { "" };
                format!(
                    "{} in {} ms: {start}{more}",
                    status.as_str().unwrap_or_default(),
                    call.duration_ms.unwrap_or(0)
                )
            }
        };
        text += &format!("\n{n}. {}({})\n   {outcome}", call.name(), call.input());
    }
    for (id, call) in state.held_calls() {
        text += &format!("\nRequest {id} awaits approval: {}", approval::in_words(call));
    }
    for (_, question) in state.questions() {
        let form = &question.form["requestedSchema"];
        text +=
            &format!("\nQuestion {} awaits an answer. {}\n   Its form: {form}", question.number, question.message());
    }
    printable(&text)
}
