//! Gets a call of `exec` or `wait` to the host that has its run, or its client's tabs.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{
    caller::CallOptions,
    client::ClientContext,
    questions::{Answers, Asking},
    services::RunServices,
    start::{HELD_ELSEWHERE, RetryOf},
    waiting,
};
use crate::{
    result::{CellResult, Failure, Image, Question, Reason, Status},
    storage::{Forwarded, Postgres},
};
use codecell_tools::trace::TraceContext;

/// Longer than a dead host's lease.
const PATIENCE: Duration = Duration::from_secs(20);
const PAUSE: Duration = Duration::from_millis(100);
/// How the failures begin that are safe to send elsewhere.
const NOTHING_RAN: &str = "Nothing ran";

#[derive(Clone, Serialize, Deserialize)]
pub enum Call {
    Exec { source: String, retry_of: Option<RetryOf> },
    Wait { run_id: String },
}

/// Hosts of different versions read it, so it only grows.
#[derive(Serialize, Deserialize)]
pub struct Request {
    pub token: String,
    call: Call,
    title: Option<String>,
    program: Option<String>,
    await_results: bool,
    answer_within: Option<Duration>,
    output_bytes: Option<usize>,
    asks_in_result: bool,
    answers: Answers,
    trace: Option<TraceContext>,
}

impl Request {
    fn new(token: &str, call: Call, options: CallOptions) -> Self {
        let CallOptions { title, program, await_results, answer_by, output_bytes, asking, answers, trace, .. } =
            options;
        let answer_within = answer_by.map(|time| time.saturating_duration_since(Instant::now()));
        let asks_in_result = matches!(asking, Asking::InResult);
        Self {
            token: token.into(),
            call,
            title,
            program,
            await_results,
            answer_within,
            output_bytes,
            asks_in_result,
            answers,
            trace,
        }
    }

    pub fn into_call(self, disconnected: CancellationToken) -> (Call, CallOptions) {
        let Self {
            call,
            title,
            program,
            await_results,
            answer_within,
            output_bytes,
            asks_in_result,
            answers,
            trace,
            ..
        } = self;
        let (answer_by, disconnected) = (answer_within.map(|time| Instant::now() + time), Some(disconnected));
        let asking = if asks_in_result { Asking::InResult } else { Asking::Nobody };
        (
            call,
            CallOptions {
                title,
                program,
                await_results,
                answer_by,
                output_bytes,
                asking,
                answers,
                trace,
                disconnected,
                activity: None,
            },
        )
    }
}

/// As text for the host that asked. With no result, the call was not begun.
pub fn write_answer(result: Option<CellResult>) -> String {
    let closing = || {
        Failure::new(Reason::Closing, format!("{NOTHING_RAN}, because the other host does not serve this call.")).into()
    };
    let result: CellResult = result.unwrap_or_else(closing);
    serde_json::json!((&result, result.all_images(), &result.questions)).to_string()
}

fn read_answer(text: &str) -> Option<CellResult> {
    let (mut result, images, questions): (CellResult, Vec<Image>, Vec<Question>) = serde_json::from_str(text).ok()?;
    match &mut result.status {
        Status::Failed(Failure { last_result: Some(last), .. }) => last.images = images,
        _ => result.images = images,
    }
    Some(CellResult { questions, ..result })
}

/// `here` makes the call in this process.
pub async fn route<Here: Future<Output = CellResult>>(
    (services, database): (&RunServices, &Postgres),
    client: &ClientContext,
    (call, options): (Call, CallOptions),
    here: impl Fn(Call, CallOptions) -> Here,
) -> CellResult {
    let run = if let Call::Wait { run_id } = &call { Uuid::try_parse(run_id.trim()).ok() } else { None };
    let give_up = options.answer_by.into_iter().fold(Instant::now() + PATIENCE, Instant::min);
    loop {
        let is_resident = run.is_some_and(|run| services.waiting.is_resident(run));
        let (mut host, mut version) = (None, None);
        let must_ask = client.is_shared() || run.is_some() && !is_resident;
        if must_ask && let Ok((holder, home, latest)) = database.whereabouts(&client.token, run).await {
            host = holder.or(home.filter(|_| client.is_shared())).filter(|_| !is_resident);
            version = Some(latest);
        }
        let result = match host {
            None => Some(client.with_shared_values(version, here(call.clone(), options.clone())).await),
            Some(host) => {
                let request = serde_json::json!(Request::new(&client.token, call.clone(), options.clone())).to_string();
                // A host that is closing waits for this as for a run of its own.
                let _counted = services.tasks.subscribe();
                let forwarded =
                    database.forward(&host, request, give_up, options.disconnected.clone(), &services.closing);
                match services.closing.run_until_cancelled(forwarded).await.unwrap_or(Forwarded::Unknown) {
                    Forwarded::Answered(text) => match read_answer(&text) {
                        Some(CellResult { status: Status::Failed(failure), .. })
                            if failure.is(Reason::Closing)
                                && (run.is_some() || failure.error.starts_with(NOTHING_RAN)) =>
                        {
                            None
                        }
                        answer => Some(answer.unwrap_or_else(unknown)),
                    },
                    Forwarded::Unknown if run.is_none() => Some(unknown()),
                    Forwarded::Unknown | Forwarded::NotTaken => None,
                }
            }
        };
        let has_moved = |result: &CellResult| matches!(&result.status, Status::Failed(failure) if failure.is(Reason::ClaimLost) || failure.error == HELD_ELSEWHERE);
        match (result, run) {
            (Some(result), _) if run.is_none() || !has_moved(&result) => return result,
            _ if Instant::now() < give_up && !services.closing.is_cancelled() => sleep(PAUSE).await,
            (_, Some(run)) => {
                let warning = "The host that has this run does not answer. The run is kept, so call wait again.";
                return CellResult { warnings: vec![warning.into()], ..waiting::still_waiting(run).into() };
            }
            (_, None) => {
                let error = format!(
                    "{NOTHING_RAN}, because the host that has this client's tabs does not answer. Send the call again."
                );
                return Failure::new(Reason::Closing, error).into();
            }
        }
    }
}

fn unknown() -> CellResult {
    let error = "This call went to another host, and its answer was lost, so it is unknown what it did. Check its effects \
                 before you send it again.";
    Failure { bridge_dispatch_started: true, ..Failure::new(Reason::StorageFailed, error) }.into()
}
