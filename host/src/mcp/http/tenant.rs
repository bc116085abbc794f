//! All that belongs to one token: its sessions, and its share of the host.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use rmcp::{ErrorData, transport::streamable_http_server::session::local::LocalSessionManager};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{
    client::Client,
    config::Serve,
    host::Host,
    mcp::{Server, input_required::OpenQuestions},
};
use codecell_runs::{admission::Quota, run::ClientContext};

const MAX_SESSIONS: usize = 4096;
const SESSION_IDLE_SECONDS: u64 = 1800;
const RUNNING_PER_CLIENT: usize = 8;
/// A client whose stream broke comes back after the first. Its answer is kept in memory for the second.
const RECONNECT_AFTER: Duration = Duration::from_secs(1);
const ANSWERS_KEPT: Duration = Duration::from_secs(5);

pub(super) struct Tenant {
    pub host: Arc<Host>,
    /// No other token's requests are looked up here, so none can use these sessions.
    pub sessions: Arc<LocalSessionManager>,
    pub name: String,
    max_sessions: usize,
    session_permits: Arc<Semaphore>,
    sessions_opened: AtomicU64,
    running_per_client: usize,
    /// Absent if there is no other token to leave room for.
    quota: Option<Arc<Quota>>,
    sessionless: OnceLock<Server>,
}

impl Tenant {
    pub fn new(host: Arc<Host>, name: &str, settings: &Serve, is_alone: bool) -> Self {
        let idle_seconds = settings.session_idle_seconds.map_or(SESSION_IDLE_SECONDS, |seconds| seconds.get().into());
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.keep_alive = Some(Duration::from_secs(idle_seconds));
        sessions.session_config.sse_retry = Some(RECONNECT_AFTER);
        sessions.session_config.completed_cache_ttl = ANSWERS_KEPT;
        let max_sessions = settings.max_sessions.map_or(MAX_SESSIONS, |most| most.get() as usize);
        Self {
            sessions: Arc::new(sessions),
            name: name.to_owned(),
            max_sessions,
            session_permits: Arc::new(Semaphore::new(max_sessions)),
            sessions_opened: AtomicU64::new(0),
            running_per_client: settings
                .max_running_cells_per_client
                .map_or(RUNNING_PER_CLIENT, |most| most.get().into()),
            quota: (!is_alone).then(|| Quota::new("this token", &host.limits, usize::MAX)),
            sessionless: OnceLock::new(),
            host,
        }
    }

    pub fn open_sessions(&self) -> usize {
        self.max_sessions - self.session_permits.available_permits()
    }

    /// For a new session, which counts as open until the permit is dropped.
    pub fn session_server(&self) -> Result<(Server, OwnedSemaphorePermit), ErrorData> {
        let permit = self.session_permits.clone().try_acquire_owned().map_err(|_| {
            let advice = "End one with DELETE, or connect again when an idle one has expired.";
            let most = self.max_sessions;
            ErrorData::internal_error(
                format!("overloaded: {most} sessions are open (serve.maxSessions). {advice}"),
                None,
            )
        })?;
        // A session's id lets one use it, so logs get a number instead.
        let number = self.sessions_opened.fetch_add(1, Ordering::Relaxed) + 1;
        Ok((self.server(&format!("#{number}")), permit))
    }

    /// All requests that come without a session count as one client's.
    pub fn sessionless_server(&self) -> Server {
        self.sessionless.get_or_init(|| self.server("")).clone()
    }

    fn server(&self, suffix: &str) -> Server {
        let name = format!("{}{suffix}", if self.name.is_empty() { "anonymous" } else { &self.name });
        let own = Quota::new("this client", &self.host.limits, self.running_per_client);
        let quotas = std::iter::once(own).chain(self.quota.clone()).collect();
        let context = ClientContext::isolated(&name, self.name.clone(), quotas, &self.host.limits);
        let shared = self.host.runs.shared.clone().filter(|_| suffix.is_empty());
        let open_questions = Arc::new(OpenQuestions::new(shared.clone().map(|database| (database, self.name.clone()))));
        Server {
            open_questions,
            ..Server::new(self.host.clone(), Client::new(&self.host, context.shared_through(shared)))
        }
    }
}
