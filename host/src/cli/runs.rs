//! `codecell runs`: the waiting runs in the database, whichever process has them.

use std::{
    io::{self, Write},
    process::ExitCode,
    time::{Duration, SystemTime},
};

use serde_json::{Value, json};

use super::{Problem, approval};
use crate::{
    config::Config,
    durable::{Database, Storage, StorageError, Summary, Wanted},
    journal::{Call, Journal},
    text::{parse_json, prefix_within, printable},
};

const LOOK_AGAIN: Duration = Duration::from_millis(50);
const OWNER_PATIENCE: Duration = Duration::from_secs(10);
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
    /// Let the calls that await approval go out, with exactly the arguments that `show` prints
    #[command(after_help = "Example:\n  codecell runs approve 3f2a")]
    Approve(Answered),
    /// Refuse the calls that await approval
    #[command(after_help = "Example:\n  codecell runs deny 3f2a --request 2")]
    Deny(Answered),
    /// End a run, and cancel its calls
    #[command(after_help = "Example:\n  codecell runs cancel 3f2a")]
    Cancel(Named),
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
    /// Only the call with this request number, as `show` gives it
    #[arg(long, value_name = "N")]
    request: Option<u32>,
}

impl From<StorageError> for Problem {
    fn from(error: StorageError) -> Self {
        Self::Failed(format!("{error}. Check the disk and `stateDir`."))
    }
}

pub(super) async fn run(Arguments { json, command }: Arguments, config: Config) -> Result<ExitCode, Problem> {
    let database = Database::new(config.state_dir);
    let runs = database.read(|storage| storage.waiting()).await?.unwrap_or_default();
    let text = match command {
        Command::List => list(&database, &runs, json).await?,
        Command::Show(named) => {
            let run = named.find(&runs)?;
            show(run, &journal(&database, run).await?.ok_or_else(|| named.absent())?, json)
        }
        Command::Approve(ref answered) | Command::Deny(ref answered) => {
            let run = answered.named.find(&runs)?;
            let journal = journal(&database, run).await?.ok_or_else(|| answered.named.absent())?;
            approval::answer(&database, run, &journal, answered.request, matches!(command, Command::Approve(_)), json)
                .await?
        }
        Command::Cancel(named) => {
            let id = named.find(&runs)?.id;
            until_noted(&database, move |storage| storage.cancel(id)).await?;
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

/// Nothing, if the run has just ended.
async fn journal(database: &Database, &Summary { id, .. }: &Summary) -> Result<Option<Journal>, StorageError> {
    database.write(move |storage| storage.load(id, Wanted::Waiting)).await
}

fn time(millis: i64) -> String {
    humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + Duration::from_millis(millis.max(0) as u64)).to_string()
}

fn state(run: &Summary) -> &'static str {
    if run.is_held { "live" } else { "stored" }
}

fn fields(run: &Summary, journal: &Journal, calls: Value) -> Value {
    json!({
        "runId": run.id.to_string(),
        "state": state(run),
        "storedAt": time(run.created_at),
        "expiresAt": time(run.expires_at),
        "source": journal.head.source,
        "calls": calls,
        "awaitingApproval": journal.awaiting_approval().iter().map(approval::describe).collect::<Vec<_>>(),
    })
}

/// Waits while `is_pending` holds. An order stands even if the run's process is slow to see it.
pub(super) async fn until_noted(
    database: &Database,
    is_pending: impl Fn(&mut dyn Storage) -> Result<bool, StorageError> + Copy + Send + 'static,
) -> Result<(), StorageError> {
    let noted = async {
        while database.write(is_pending).await? {
            tokio::time::sleep(LOOK_AGAIN).await;
        }
        Ok(())
    };
    tokio::time::timeout(OWNER_PATIENCE, noted).await.unwrap_or(Ok(()))
}

async fn list(database: &Database, runs: &[Summary], as_json: bool) -> Result<String, Problem> {
    let mut lines = vec![format!("{:36}  {:6}  {:20}  {:>5}  CELL", "RUN", "STATE", "EXPIRES", "CALLS")];
    let mut objects = Vec::new();
    for run in runs {
        let Some(journal) = journal(database, run).await.inspect_err(|error| tracing::warn!("{error}")).ok().flatten()
        else {
            continue;
        };
        let calls = journal.calls().len();
        let start = printable(prefix_within(journal.head.source.trim().lines().next().unwrap_or_default(), 60));
        let mark = if journal.awaiting_approval().is_empty() { "" } else { "[needs approval] " };
        lines.push(format!("{}  {:6}  {}  {calls:5}  {mark}{start}", run.id, state(run), time(run.expires_at)));
        objects.push(fields(run, &journal, calls.into()));
    }
    Ok(match objects.len() {
        _ if as_json => format!("{:#}", Value::Array(objects)),
        0 => "No run is waiting.".into(),
        _ => lines.join("\n"),
    })
}

fn show(run: &Summary, journal: &Journal, as_json: bool) -> String {
    let calls = journal.calls();
    if as_json {
        let describe = |(call, n): (&Call, usize)| {
            let outcome = call.outcome.as_ref().map(Result::as_ref);
            json!({
                "n": n,
                "tool": call.tool,
                "arguments": parse_json(&call.input).unwrap_or_else(|_| call.input.as_str().into()),
                "status": call.status(),
                "durationMs": call.duration_ms,
                "result": outcome.and_then(Result::ok).and_then(|json| parse_json(json.get()).ok()),
                "error": outcome.and_then(Result::err).map(|error| &error.message),
            })
        };
        return format!("{:#}", fields(run, journal, calls.iter().zip(1..).map(describe).collect()));
    }
    let mut text = format!(
        "Run {} is {}, until {}.\n\n{}\n",
        run.id,
        state(run),
        time(run.expires_at),
        journal.head.source.trim_end()
    );
    for (call, n) in calls.iter().zip(1..) {
        let outcome = match &call.outcome {
            None => "sent, and not answered".into(),
            Some(outcome) => {
                let whole = outcome.as_ref().map_or_else(|error| error.message.as_str(), |json| json.get());
                let (start, status) = (prefix_within(whole, SHOWN_BYTES), json!(call.status()));
                let more = if start.len() < whole.len() { "… (--json has all of it)" } else { "" };
                format!(
                    "{} in {} ms: {start}{more}",
                    status.as_str().unwrap_or_default(),
                    call.duration_ms.unwrap_or(0)
                )
            }
        };
        text += &format!("\n{n}. {}({})\n   {outcome}", call.tool, call.input);
    }
    for call in journal.awaiting_approval() {
        text += &format!("\nRequest {} awaits approval: {}({})", call.id, call.tool, call.input);
    }
    printable(&text)
}
