//! What a run is handed: the parts that all runs share.

use std::{sync::Arc, time::Duration};

use tokio_util::sync::CancellationToken;

use super::{client::ClientContext, idle_workers::IdleWorkers, retries::Retries, waiting::WaitingRuns};
use crate::{
    admission::ConcurrencyLimit,
    engine::PlaybackPools,
    generation::Generations,
    history::History,
    limits::Limits,
    recording::Recorder,
    sandbox::MissingLayers,
    storage::{Postgres, Storage},
};
use codecell_tools::policy::Audit;

/// Reads a picture that a tool took for a client.
pub type PictureReader = Box<dyn Fn(&ClientContext, &str) -> Result<Vec<u8>, String> + Send + Sync>;

pub struct RunServices {
    pub limits: Limits,
    pub approval_ttl: Duration,
    pub tools: Arc<Generations>,
    /// Absent if runs are not durable.
    pub storage: Option<Arc<dyn Storage>>,
    /// The same, if other hosts have it too.
    pub shared: Option<Postgres>,
    pub history: Option<Arc<History>>,
    pub audit: Arc<Audit>,
    pub recorder: Option<Recorder>,
    pub read_picture: PictureReader,
    /// Replaces what a web page's text could pass off as a marker or a chat template.
    pub defuse: fn(&str) -> String,
    pub concurrency: Arc<ConcurrencyLimit>,
    pub waiting: Arc<WaitingRuns>,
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
