//! The life of one server: one task starts it, publishes its state, restarts it, and ends it.

use std::{
    convert::Infallible,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{
    client::Client,
    connection::{Connection, Serve},
    error::RequestError,
    handle::{ServerHandle, State},
    handshake::Offer,
    health,
    known_tools::KnownTools,
    listing::Listing,
    oauth::{self, RecordFile},
    router::Router,
    settings::{Endpoint, ServerConfig},
    tools,
};
use crate::catalog::Source;

const FIRST_BACK_OFF: Duration = Duration::from_millis(250);
const MAX_BACK_OFF: Duration = Duration::from_secs(30);
/// A server that was up this long starts over with the first back-off.
const STABLE: Duration = Duration::from_secs(10);
/// How long a server may take to wake or restart. `npx` may have to download it first.
const WAKE_TIMEOUT: Duration = Duration::from_secs(60);
/// Keeps a server that announces changes without end from taking a core.
const RELIST_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Server {
    pub handle: Arc<ServerHandle>,
    state_dir: PathBuf,
    known_tools: Option<KnownTools>,
    /// Apart from `handle`, which the tools in it refer to.
    published: Mutex<Option<(Arc<Listing>, Source)>>,
    up_since: Mutex<Option<Instant>>,
    /// Doubles each time that it runs out, so that a server that is only slow comes up in the end.
    start_limit: Mutex<Duration>,
    /// The one that the last attempt to connect had.
    sign_in: Mutex<Option<Uuid>>,
}

impl Server {
    pub fn new(config: ServerConfig, changes: watch::Sender<u64>, state_dir: &Path, remembers_tools: bool) -> Self {
        Self {
            known_tools: remembers_tools.then(|| KnownTools::new(&config, state_dir)).flatten(),
            handle: Arc::new(ServerHandle::new(config, changes)),
            state_dir: state_dir.to_owned(),
            published: Mutex::default(),
            up_since: Mutex::default(),
            start_limit: Mutex::new(WAKE_TIMEOUT),
            sign_in: Mutex::default(),
        }
    }

    pub fn name(&self) -> &str {
        &self.handle.config.name
    }

    pub fn source(&self) -> Option<Source> {
        self.published.lock().as_ref().map(|(_, source)| source.clone())
    }

    pub fn warning(&self) -> Option<String> {
        self.handle.warning()
    }

    pub fn has_started(&self) -> bool {
        !matches!(*self.handle.state.borrow(), State::Starting)
    }

    /// Waits until the server's tools are known, or it has failed.
    pub async fn started(&self) {
        self.until(|state| !matches!(state, State::Starting)).await;
    }

    async fn until(&self, condition: impl Fn(&State) -> bool) {
        let _ = self.handle.state.subscribe().wait_for(condition).await;
    }

    fn current_sign_in(&self) -> Option<Uuid> {
        let Endpoint::Http(remote) = &self.handle.config.endpoint else { return None };
        RecordFile::new(&self.state_dir, self.name(), &oauth::url_for_sign_in(remote).ok()?).sign_in_id()
    }

    /// Ends the back-off of a server that is down, if the user has signed in to it since. Gives whether it did.
    pub fn retry_if_signed_in(&self) -> bool {
        let is_down = matches!(*self.handle.state.borrow(), State::Down(_));
        let is_new = is_down && self.current_sign_in().is_some_and(|id| self.sign_in.lock().replace(id) != Some(id));
        if is_new {
            self.handle.set(State::Starting);
        }
        is_new
    }

    /// Keeps the server running until `stop`, and returns when none of its processes is left.
    pub async fn run(&self, stop: CancellationToken) {
        let known = self.known_tools.as_ref().filter(|_| self.handle.config.is_lazy).and_then(KnownTools::read);
        if let Some(listing) = known {
            self.publish(Arc::new(listing));
            self.handle.set(State::Idle);
        }
        let (mut back_off, mut has_been_up) = (FIRST_BACK_OFF, false);
        while stop.run_until_cancelled(self.until(|state| !matches!(state, State::Idle))).await.is_some() {
            self.handle.log.clear();
            *self.sign_in.lock() = self.current_sign_in();
            let version = self.handle.config.protocol_version.clone();
            let connection = Connection { router: self.router(), version, user: self, stop: &stop };
            let reason = match &self.handle.config.endpoint {
                Endpoint::Unusable(reason) => {
                    return self.report(&format!("failed to start: {reason}. Then restart codecell."));
                }
                Endpoint::Stdio(program) => connection.run_program(program).await,
                Endpoint::Http(remote) => self.handle.log.redact(&connection.run_remote(remote, &self.state_dir).await),
            };
            let up_since = self.up_since.lock().take();
            let was_idled = up_since.is_some() && matches!(*self.handle.state.borrow(), State::Idle | State::Waking);
            if stop.is_cancelled() || was_idled {
                continue;
            }
            if up_since.is_some_and(|since| since.elapsed() >= STABLE) {
                back_off = FIRST_BACK_OFF;
            }
            has_been_up |= up_since.is_some();
            self.report(&if has_been_up {
                format!("has stopped: {reason}. It is down and restarting; try again shortly.")
            } else {
                format!("failed to start: {reason}. codecell keeps trying; check its entry in mcpServers.")
            });
            stop.run_until_cancelled(timeout(back_off, self.until(|state| matches!(state, State::Starting)))).await;
            back_off = MAX_BACK_OFF.min(back_off * 2);
        }
        self.handle.set(State::Down(self.handle.describe("was shut down with codecell.")));
    }

    /// A failure that only repeats itself is no news.
    fn report(&self, state: &str) {
        let warning = self.handle.describe(state);
        if self.warning().as_ref() != Some(&warning) {
            tracing::warn!("{warning}");
            self.handle.set(State::Down(warning));
        }
    }

    fn router(&self) -> Arc<Router> {
        // Weak, because the handle holds the client while the server is up.
        let handle = Arc::downgrade(&self.handle);
        Router::new(self.handle.log.clone(), move || {
            if let Some(handle) = handle.upgrade() {
                handle.note_list_changed();
            }
        })
    }

    /// Gives whether it is news.
    fn publish(&self, listing: Arc<Listing>) -> bool {
        let is_new = self.published.lock().as_ref().is_none_or(|(known, _)| *known != listing);
        if is_new {
            let source = tools::source(&self.handle, &listing);
            *self.published.lock() = Some((listing, source));
            self.handle.note_change();
        }
        is_new
    }

    /// Publishes the server's tools, and again whenever it says that they have changed.
    async fn follow_tools(&self, client: &Arc<Client>, offer: &Offer) -> RequestError {
        let mut list_changes = self.handle.list_changes.subscribe();
        let mut is_first = true;
        loop {
            let received = list_changes.borrow().received;
            let news = match Listing::fetch(client, offer).await.map(Arc::new).map_err(RequestError::reason) {
                Ok(listing) => (self.publish(listing.clone()) || is_first).then_some(listing),
                Err(None) => return RequestError::Closed,
                Err(Some(reason)) if is_first => {
                    return RequestError::Other(format!("its tools cannot be listed: {reason}"));
                }
                Err(Some(reason)) => {
                    let reason = self.handle.log.redact(&reason);
                    tracing::warn!("MCP server {:?} keeps its earlier tools, as listing failed: {reason}", self.name());
                    None
                }
            };
            // First, so that a process that ends with its one cell has written it.
            if let Some((known_tools, listing)) = self.known_tools.as_ref().zip(news.as_ref()) {
                known_tools.write(listing).await;
            }
            if std::mem::take(&mut is_first) {
                *self.up_since.lock() = Some(Instant::now());
                *self.start_limit.lock() = WAKE_TIMEOUT;
                self.handle.set(State::Up(client.clone()));
            }
            self.handle.list_changes.send_modify(|list_changes| {
                list_changes.handled = received;
                list_changes.wait_until.take_if(|_| list_changes.received == received);
            });
            if news.is_none() {
                sleep(RELIST_PAUSE).await;
            }
            let _ = list_changes.wait_for(|list_changes| list_changes.received > received).await;
        }
    }

    /// A stateless server announces changes only to a client that has asked.
    async fn stay_subscribed(&self, client: &Client, offer: &Offer) -> Infallible {
        let mut back_off = FIRST_BACK_OFF;
        while client.is_stateless() && offer.announces_changes {
            let began = Instant::now();
            if let Err(RequestError::Refused(_) | RequestError::Unanswered(_)) = client.subscribe().await {
                back_off = MAX_BACK_OFF;
            }
            back_off = if began.elapsed() >= STABLE { FIRST_BACK_OFF } else { MAX_BACK_OFF.min(back_off * 2) };
            client.router.health_check.notify_one();
            sleep(back_off).await;
            // A change may have been missed meanwhile.
            self.handle.note_list_changed();
        }
        std::future::pending().await
    }
}

impl Serve for Server {
    async fn overdue(&self) -> RequestError {
        // A first start holds up no call, and is in the warnings meanwhile.
        if self.has_started() {
            let limit = *self.start_limit.lock();
            if timeout(limit, self.until(|state| matches!(state, State::Up(_)))).await.is_err() {
                *self.start_limit.lock() = limit * 2;
                return RequestError::Other(format!("it was not ready within {} s", limit.as_secs()));
            }
        }
        std::future::pending().await
    }

    async fn serve(&self, client: &Arc<Client>, offer: Offer) -> RequestError {
        tokio::select! {
            biased;
            never = self.stay_subscribed(client, &offer) => match never {},
            error = self.follow_tools(client, &offer) => error,
            error = health::until_lost(client, &offer) => error,
            () = client.router.closed() => RequestError::Closed,
            () = self.handle.until_idle() => RequestError::Closed,
        }
    }
}
