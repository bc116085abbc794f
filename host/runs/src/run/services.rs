//! What a run is handed: the parts that all runs share, and those of its client.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::{idle_workers::IdleWorkers, retries::Retries, waiting::WaitingRuns};
use crate::{
    admission::{ConcurrencyLimit, Quota},
    engine::PlaybackPools,
    generation::Generations,
    history::History,
    limits::Limits,
    recording::Recorder,
    sandbox::MissingLayers,
    saved::{SavedResults, Store},
    storage::Storage,
};
use codecell_tools::{
    policy::Audit,
    tool::{ClientState, IssuedIds, ToolId},
};

/// Reads a picture that a tool took for a client.
pub type PictureReader = Box<dyn Fn(&ClientContext, &str) -> Result<Vec<u8>, String> + Send + Sync>;

pub struct RunServices {
    pub limits: Limits,
    pub approval_ttl: Duration,
    pub tools: Arc<Generations>,
    /// Absent if runs are not durable.
    pub storage: Option<Arc<dyn Storage>>,
    pub history: Option<Arc<History>>,
    pub audit: Arc<Audit>,
    pub recorder: Option<Recorder>,
    pub read_picture: PictureReader,
    /// Replaces what a web page's text could pass off as a marker or a chat template.
    pub defuse: fn(&str) -> String,
    pub concurrency: Arc<ConcurrencyLimit>,
    pub waiting: WaitingRuns,
    pub idle_workers: Arc<IdleWorkers>,
    pub retries: Retries,
    pub playback_pools: PlaybackPools,
    pub missing_layers: MissingLayers,
    /// Running cells are being let finish, so nobody waits for a person.
    pub draining: CancellationToken,
    /// Stops every run where it is.
    pub closing: CancellationToken,
    /// Has a receiver for each run in this process.
    pub tasks: tokio::sync::watch::Sender<()>,
}

impl RunServices {
    pub(super) fn keeps_pictures(&self) -> bool {
        self.history.as_ref().is_some_and(|history| history.settings.screenshots)
    }
}

const MAX_NOTICES: usize = 16;

/// What one client's cells have in common.
pub struct ClientContext {
    /// As logs name it.
    pub name: Arc<str>,
    /// The name of the token that its runs belong to. It is empty for all callers that have none.
    pub token: String,
    pub results: SavedResults,
    pub store: Store,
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
            quotas,
            tool_states: Some(Mutex::default()),
            issued_ids: Mutex::default(),
            notices: Mutex::default(),
        }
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
