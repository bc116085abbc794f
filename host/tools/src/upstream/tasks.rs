//! Follows a call that its server runs as a task, to its result.

use std::{
    collections::HashSet,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use serde_json::{Map, Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::{
    client::Client,
    error::{MISSHAPEN, RequestError},
    handle::ServerHandle,
    message::{self, Response, member},
    questions,
    task::{REUSED, Task, TaskRoute},
    task_ids::Reused,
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

/// For a task that `client` has just been given.
pub(super) fn begin<'a>(server: &'a ServerHandle, client: Arc<Client>, task: Task, link: &'a RunLink) -> Followed<'a> {
    let reused = server.task_ids.take_over(task.key());
    Followed::new(server, TaskRoute::new(task, client, false), reused, link)
}

/// For a task of an earlier process.
pub(super) fn resume<'a>(server: &'a ServerHandle, client: Arc<Client>, task: Task, link: &'a RunLink) -> Followed<'a> {
    let reused = server.task_ids.take_if_free(task.key()).unwrap_or_else(|| {
        let reused = Reused::default();
        // Otherwise the first poll tells whose id it is.
        if task.created_at.is_none() {
            reused.cancel();
        }
        reused
    });
    Followed::new(server, TaskRoute::new(task, client, true), reused, link)
}

enum Status {
    Working { interval_ms: u64 },
    Ended(Response),
}

/// Dropping it cancels the task, unless codecell is closing: then the next process follows it.
pub(super) struct Followed<'a> {
    server: &'a ServerHandle,
    /// The connection that counts the task as open.
    first: Arc<Client>,
    route: TaskRoute,
    reused: Reused,
    link: &'a RunLink,
    /// The keys of the input requests that have been dealt with.
    answered: HashSet<String>,
    has_ended: bool,
}

impl<'a> Followed<'a> {
    fn new(server: &'a ServerHandle, route: TaskRoute, reused: Reused, link: &'a RunLink) -> Self {
        let first = route.connection.clone();
        first.open_tasks.fetch_add(1, Ordering::Relaxed);
        Self { server, first, route, reused, link, answered: HashSet::new(), has_ended: false }
    }

    pub async fn result(mut self) -> Response {
        let reused = self.reused.clone();
        tokio::select! {
            biased;
            () = reused.cancelled() => {}
            response = self.poll_to_end() => return response,
        }
        self.has_ended = true;
        Err(self.lost(REUSED))
    }

    fn lost(&self, cause: &str) -> RequestError {
        RequestError::Other(format!("its task {:?} cannot be followed: {cause}", self.route.task.id))
    }

    async fn poll_to_end(&mut self) -> Response {
        let mut last_heard = Instant::now();
        loop {
            let interval = match self.poll().await {
                Ok(Status::Ended(response)) => {
                    self.has_ended = true;
                    return response;
                }
                Ok(Status::Working { interval_ms }) => {
                    last_heard = Instant::now();
                    interval_ms.clamp(MIN_INTERVAL_MS, MAX_INTERVAL_MS)
                }
                Err(error) if matches!(error, RequestError::Refused(_)) || last_heard.elapsed() > MAX_OUTAGE => {
                    return Err(self.lost(&error.to_string()));
                }
                // Asking again repeats nothing.
                Err(_) => {
                    self.route.connection.router.health_check.notify_one();
                    USUAL_INTERVAL_MS
                }
            };
            sleep(Duration::from_millis(interval)).await;
            self.route.move_to(self.server.client());
        }
    }

    async fn request(&self, method: &str, params: Value) -> Response {
        self.route.request(method, params, Some(self.link)).await
    }

    async fn poll(&mut self) -> Result<Status, RequestError> {
        let state = match self.route.get(Some(self.link)).await? {
            Ok(state) => state,
            Err(doubt) => return Ok(Status::Ended(Err(self.lost(doubt)))),
        };
        let interval_ms =
            member(&state, "pollIntervalMs").or_else(|| member(&state, "pollInterval")).unwrap_or(USUAL_INTERVAL_MS);
        let note = member::<String>(&state, "statusMessage").map(|text| format!(": {text}")).unwrap_or_default();
        let status: String = member(&state, "status").unwrap_or_default();
        let ending = match (status.as_str(), self.route.client().is_stateless()) {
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
        let responses = questions::answer_all(&self.server.config.name, requests, self.link).await;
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
            self.route.move_to(self.server.client());
            runtime.spawn(timeout(CANCEL_TIMEOUT, cancel(self.route.clone(), self.reused.clone())));
        }
    }
}

/// It must not end another call's task.
async fn cancel(mut route: TaskRoute, reused: Reused) {
    let is_same = !route.has_moved || matches!(route.get(None).await, Ok(Ok(_)));
    if is_same && !reused.is_cancelled() {
        let _ = route.request("tasks/cancel", json!({}), None).await;
    }
}
