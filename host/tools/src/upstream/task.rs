//! A server's task: what tells it from another with the same id, and where to ask about it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    client::{Client, Extras},
    error::RequestError,
    http::SavedSession,
    message::{Members, Response, member},
    task_ids::Key,
    transport::Transport,
};
use crate::tool::RunLink;

pub(super) const REUSED: &str = "the server has given that id to another call";
const UNPROVEN: &str = "the server has been connected again, and gives no `createdAt` to show that it is the same task";

/// It is stored in the run database, so it only grows.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Task {
    pub id: String,
    /// Another server may know another task by the same id.
    pub destination: Option<String>,
    /// So may the same server, after a restart.
    pub created_at: Option<Value>,
    /// A server may show a task only to the session that made it.
    pub session: Option<SavedSession>,
}

impl Task {
    /// Absent if `result` is the call's own.
    pub fn read(result: &Members, client: &Client, destination: impl FnOnce() -> Option<String>) -> Option<Self> {
        if result.contains_key("content") || result.contains_key("structuredContent") {
            return None;
        }
        let nested: Members = member(result, "task").unwrap_or_default();
        let fields = if result.contains_key("taskId") { result } else { &nested };
        Some(Self {
            id: member(fields, "taskId")?,
            destination: destination(),
            created_at: created_at(fields),
            session: client.saved_session(),
        })
    }

    pub fn key(&self) -> Key {
        (self.session.as_ref().map(|session| session.id.clone()), self.id.clone())
    }
}

fn created_at(fields: &Members) -> Option<Value> {
    member::<Option<Value>>(fields, "createdAt").flatten()
}

/// The way to one task, across connections and sessions.
#[derive(Clone)]
pub(super) struct TaskRoute {
    pub task: Task,
    pub connection: Arc<Client>,
    /// Speaks in the task's own session, until the server no longer knows that.
    own_session: Option<Arc<Client>>,
    /// Whether the connection or the session is not the one that made the task.
    pub has_moved: bool,
    /// Some servers give the present time for `createdAt`, so on the first connection it counts only once it has matched.
    has_matched: bool,
}

impl TaskRoute {
    pub fn new(task: Task, connection: Arc<Client>, has_moved: bool) -> Self {
        let own_session = task.session.as_ref().and_then(|session| connection.in_session(session));
        if has_moved && own_session.is_some() {
            connection.router.pending().avoid_earlier_ids();
        }
        Self { task, connection, own_session, has_moved, has_matched: false }
    }

    pub fn move_to(&mut self, latest: Option<Arc<Client>>) {
        if let Some(latest) = latest.filter(|latest| !Arc::ptr_eq(latest, &self.connection)) {
            *self = Self::new(self.task.clone(), latest, true);
        }
    }

    pub fn client(&self) -> &Client {
        self.own_session.as_ref().unwrap_or(&self.connection)
    }

    pub async fn request(&self, method: &str, mut params: Value, link: Option<&RunLink>) -> Response {
        params["taskId"] = self.task.id.as_str().into();
        self.client().request(method, &mut params, Extras { link, ..Extras::default() }).await
    }

    /// The inner error says why the server's task may not be this one.
    pub async fn get(&mut self, link: Option<&RunLink>) -> Result<Result<Members, &'static str>, RequestError> {
        let mut state = self.request("tasks/get", json!({}), link).await;
        if state.as_ref().is_err_and(is_about_session) && self.own_session.take().is_some() {
            self.has_moved = true;
            state = self.request("tasks/get", json!({}), link).await;
        }
        let state = state?;
        match self.task.created_at.as_ref().zip(created_at(&state)) {
            Some((saved, given)) if *saved == given => self.has_matched = true,
            Some(_) if self.has_moved || self.has_matched => return Ok(Err(REUSED)),
            None if self.has_moved && !self.is_in_first_scope() => return Ok(Err(UNPROVEN)),
            _ => {}
        }
        Ok(Ok(state))
    }

    /// Whether ids mean what they did: in the same session, or on a server whose ids belong to no connection.
    fn is_in_first_scope(&self) -> bool {
        self.own_session.is_some()
            || (self.task.session.is_none() && matches!(self.connection.transport, Transport::Http(_)))
    }
}

/// Many servers refuse an unknown session with a 400, where MCP asks for a 404.
fn is_about_session(error: &RequestError) -> bool {
    matches!(error, RequestError::SessionExpired) || error.to_string().starts_with("it answered HTTP 400")
}
