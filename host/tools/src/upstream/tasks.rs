//! Follows a call that its server runs as a task, to its result.

use std::{
    collections::HashSet,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::{
    client::{Client, Extras},
    error::{MISSHAPEN, RequestError},
    handle::ServerHandle,
    message::{self, Members, Response, member},
    questions,
};
use crate::tool::RunLink;

/// How long a server of MCP 2025-11-25 is asked to keep a task.
pub(super) const TTL_MS: u64 = 24 * 3600 * 1000;
const USUAL_INTERVAL_MS: u64 = 1000;
const MIN_INTERVAL_MS: u64 = 50;
const MAX_INTERVAL_MS: u64 = 60_000;
/// How long a server may be out of reach before the task's outcome counts as unknown.
const MAX_OUTAGE: Duration = Duration::from_secs(60);
const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);

/// It is stored in the run database, so it only grows.
#[derive(Serialize, Deserialize)]
pub(super) struct Task {
    pub id: String,
    /// Another server may know another task by the same id.
    pub destination: Option<String>,
}

/// Absent if `result` is the call's own.
pub(super) fn id_in(result: &Members) -> Option<String> {
    if result.contains_key("content") || result.contains_key("structuredContent") {
        return None;
    }
    member(result, "taskId").or_else(|| Some(member::<Value>(result, "task")?["taskId"].as_str()?.to_owned()))
}

/// Dropping the future cancels the task, unless codecell is closing: then the next process follows it.
pub(super) async fn follow(server: &ServerHandle, client: Arc<Client>, id: &str, link: &RunLink) -> Response {
    client.open_tasks.fetch_add(1, Ordering::Relaxed);
    let first = client.clone();
    let mut task = Followed { first, client, id, link, answered: HashSet::new(), has_ended: false };
    let mut last_heard = Instant::now();
    loop {
        let interval = match task.poll().await {
            Ok(Status::Ended(response)) => {
                task.has_ended = true;
                return response;
            }
            Ok(Status::Working { interval_ms }) => {
                last_heard = Instant::now();
                interval_ms.clamp(MIN_INTERVAL_MS, MAX_INTERVAL_MS)
            }
            Err(error) if matches!(error, RequestError::Refused(_)) || last_heard.elapsed() > MAX_OUTAGE => {
                return Err(RequestError::Other(format!("its task {id:?} cannot be followed: {error}")));
            }
            // Asking again repeats nothing.
            Err(_) => {
                task.client.router.health_check.notify_one();
                USUAL_INTERVAL_MS
            }
        };
        sleep(Duration::from_millis(interval)).await;
        if let Some(latest) = server.client() {
            task.client = latest;
        }
    }
}

enum Status {
    Working { interval_ms: u64 },
    Ended(Response),
}

struct Followed<'a> {
    /// The connection that counts the task as open.
    first: Arc<Client>,
    client: Arc<Client>,
    id: &'a str,
    link: &'a RunLink,
    /// The keys of the input requests that have been dealt with.
    answered: HashSet<String>,
    has_ended: bool,
}

impl Followed<'_> {
    async fn request(&self, method: &str, mut params: Value) -> Response {
        params["taskId"] = self.id.into();
        self.client.request(method, &mut params, Extras { link: Some(self.link), ..Extras::default() }).await
    }

    async fn poll(&mut self) -> Result<Status, RequestError> {
        let state = self.request("tasks/get", json!({})).await?;
        let interval_ms =
            member(&state, "pollIntervalMs").or_else(|| member(&state, "pollInterval")).unwrap_or(USUAL_INTERVAL_MS);
        let note = member::<String>(&state, "statusMessage").map(|text| format!(": {text}")).unwrap_or_default();
        let status: String = member(&state, "status").unwrap_or_default();
        let ending = match (status.as_str(), self.client.is_stateless()) {
            ("working", _) => return Ok(Status::Working { interval_ms }),
            ("cancelled", _) => Err(RequestError::Other(format!("its task was cancelled{note}"))),
            ("input_required", true) => {
                self.answer(member(&state, "inputRequests").unwrap_or_default()).await?;
                return Ok(Status::Working { interval_ms });
            }
            ("completed", true) => member(&state, "result").ok_or(RequestError::Other(MISSHAPEN.into())),
            ("failed", true) => {
                let error = member::<Value>(&state, "error").map(|error| message::describe_error(&error));
                Err(RequestError::Refused(error.unwrap_or(format!("its task failed{note}"))))
            }
            // The server puts its questions while this request is open.
            ("input_required" | "completed" | "failed", false) => match self.request("tasks/result", json!({})).await {
                Err(RequestError::Refused(reason)) if status == "failed" => {
                    Err(RequestError::Refused(format!("its task failed{note}: {reason}")))
                }
                result => Ok(result?),
            },
            _ => Err(RequestError::Other(MISSHAPEN.into())),
        };
        Ok(Status::Ended(ending))
    }

    async fn answer(&mut self, mut requests: Map<String, Value>) -> Result<(), RequestError> {
        requests.retain(|key, _| !self.answered.contains(key));
        if requests.is_empty() {
            return Ok(());
        }
        let keys: Vec<_> = requests.keys().cloned().collect();
        let responses = questions::answer_all(&self.client.router.log.server, requests, self.link).await;
        self.request("tasks/update", json!({ "inputResponses": responses.map_err(RequestError::Refused)? })).await?;
        self.answered.extend(keys);
        Ok(())
    }
}

impl Drop for Followed<'_> {
    fn drop(&mut self) {
        if !self.has_ended && self.link.is_closing() {
            return;
        }
        self.first.open_tasks.fetch_sub(1, Ordering::Relaxed);
        if let (false, Ok(runtime)) = (self.has_ended, tokio::runtime::Handle::try_current()) {
            let (client, mut params) = (self.client.clone(), json!({ "taskId": self.id }));
            runtime.spawn(async move {
                timeout(CANCEL_TIMEOUT, client.request("tasks/cancel", &mut params, Extras::default())).await
            });
        }
    }
}
