//! What one client's cells have in common.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

use crate::{
    admission::Quota,
    limits::Limits,
    result::CellResult,
    saved::{SavedResults, SharedValues, Store},
    storage::{Postgres, StorageError},
};
use codecell_tools::tool::{ClientState, IssuedIds, ToolId};

const MAX_NOTICES: usize = 16;

pub struct ClientContext {
    /// As logs name it.
    pub name: Arc<str>,
    /// The name of the token that its runs belong to. It is empty for all callers that have none.
    pub token: String,
    pub results: SavedResults,
    pub store: Store,
    /// Present for a client whose calls any host may get.
    pub(super) shared: Option<SharedValues>,
    /// What it may take of a host that has other clients.
    pub quotas: Vec<Arc<Quota>>,
    /// Present for a client that tools keep apart from the others.
    tool_states: Option<Mutex<HashMap<ToolId, ClientState>>>,
    /// For each source, from the instance that the client last met.
    issued_ids: Mutex<Vec<IssuedIds>>,
    /// Warnings for its next result.
    notices: Mutex<Vec<String>>,
}

impl ClientContext {
    /// The only client of its host.
    pub fn local(limits: &Limits) -> Self {
        Self { tool_states: None, ..Self::isolated("local", String::new(), Vec::new(), limits) }
    }

    /// One among many, with tabs and cookies of its own.
    pub fn isolated(name: &str, token: String, quotas: Vec<Arc<Quota>>, limits: &Limits) -> Self {
        Self {
            name: name.into(),
            token,
            results: SavedResults::new(limits.data_allowance()),
            store: Store::default(),
            shared: None,
            quotas,
            tool_states: Some(Mutex::default()),
            issued_ids: Mutex::default(),
            notices: Mutex::default(),
        }
    }

    /// Makes it the same client on all hosts.
    pub fn shared_through(self, database: Option<Postgres>) -> Self {
        Self {
            shared: database.map(|database| SharedValues::new(database, &self.token, &self.store, &self.results)),
            ..self
        }
    }

    pub fn is_shared(&self) -> bool {
        self.shared.is_some()
    }

    /// `version` is that of the client's values in the database, if it has just been read.
    pub async fn with_shared_values(&self, version: Option<i64>, call: impl Future<Output = CellResult>) -> CellResult {
        let Some(shared) = &self.shared else { return call.await };
        let read = shared.read(version, &self.store, &self.results).await;
        let mut result = call.await;
        let written = shared.write(&self.store, &self.results).await;
        let is_home = if self.has_used_tabs() { shared.become_home().await } else { Ok(true) };
        result.warnings.extend(match read.and(written).and(is_home) {
            Ok(true) => None,
            Ok(false) => Some(
                "Another host has this client's tabs, and later cells see those, not the ones that this cell used."
                    .into(),
            ),
            Err(error) => Some(not_shared(&error)),
        });
        result.warnings.dedup();
        result
    }

    /// For a run that another client's `wait` has finished. The error is a warning.
    pub(super) async fn share_values(&self) -> Result<(), String> {
        let Some(shared) = &self.shared else { return Ok(()) };
        shared.write(&self.store, &self.results).await.map_err(|error| not_shared(&error))
    }

    pub(super) fn has_used_tabs(&self) -> bool {
        !self.issued_ids.lock().is_empty()
    }

    /// What a tool keeps apart for this client. `create` is called on first use.
    pub fn tool_state(&self, tool: &ToolId, create: impl FnOnce() -> Option<ClientState>) -> Option<ClientState> {
        let mut states = self.tool_states.as_ref()?.lock();
        if !states.contains_key(tool) {
            states.insert(tool.clone(), create()?);
        }
        states.get(tool).cloned()
    }

    pub(super) fn issued_ids(&self) -> Vec<IssuedIds> {
        self.issued_ids.lock().clone()
    }

    pub(super) fn note_ids(&self, ids: &IssuedIds) {
        let mut known = self.issued_ids.lock();
        known.retain(|earlier| earlier.source != ids.source);
        known.push(ids.clone());
    }

    /// The log has each notice too, so none is lost if the client never asks again.
    pub(super) fn notify(&self, notice: String) {
        let mut notices = self.notices.lock();
        match notices.len() {
            ..MAX_NOTICES => notices.push(notice),
            MAX_NOTICES => notices.push("More cells were cancelled after making calls. The log names them.".into()),
            _ => {}
        }
    }

    pub(super) fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut self.notices.lock())
    }
}

fn not_shared(error: &StorageError) -> String {
    format!(
        "This call had only this host's copy of the store, the saved results and the tabs, because {error}. What it \
         stored reaches the other hosts with this host's next call."
    )
}
