//! Which connections may stay open. A stranger is one that has sent no request with a valid token.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use axum::extract::Request;
use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout_at},
};
use tokio_util::sync::CancellationToken;

/// A new connection has this long to show its token before it can lose its place.
const GRACE: Duration = Duration::from_millis(250);
const BETWEEN_WARNINGS: Duration = Duration::from_secs(60);

pub(super) struct Places {
    most: usize,
    free: Arc<Semaphore>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    accepted: u64,
    /// By number, and so oldest first. Cancelling the token closes the connection.
    strangers: BTreeMap<u64, (Instant, CancellationToken)>,
    warned: Option<Instant>,
}

/// One connection's right to stay open.
pub(super) struct Place {
    peer: Arc<Peer>,
    lost: CancellationToken,
    _permit: OwnedSemaphorePermit,
}

/// What each request carries of its connection.
pub(super) struct Peer {
    places: Arc<Places>,
    number: u64,
    is_trusted: AtomicBool,
}

/// For a request with a valid token. Its connection keeps its place from now on.
pub(crate) fn trust(request: &Request) {
    if let Some(peer) = request.extensions().get::<Arc<Peer>>()
        && !peer.is_trusted.swap(true, Ordering::Relaxed)
    {
        peer.places.state.lock().strangers.remove(&peer.number);
    }
}

impl Places {
    pub fn new(most: usize) -> Arc<Self> {
        Arc::new(Self { most, free: Arc::new(Semaphore::new(most)), state: Mutex::default() })
    }

    /// A free place, or else the oldest stranger's. There is none if clients have them all.
    pub async fn take(self: &Arc<Self>) -> Option<Place> {
        let permit = loop {
            if let Ok(permit) = self.free.clone().try_acquire_owned() {
                break permit;
            }
            self.warn();
            let (number, since) = self.state.lock().strangers.iter().next().map(|(n, (since, _))| (*n, *since))?;
            if let Ok(permit) = timeout_at(since + GRACE, self.free.clone().acquire_owned()).await {
                break permit.ok()?;
            }
            let stranger = self.state.lock().strangers.remove(&number);
            if let Some((_, lost)) = stranger {
                lost.cancel();
                break self.free.clone().acquire_owned().await.ok()?;
            }
        };
        let (mut state, lost) = (self.state.lock(), CancellationToken::new());
        state.accepted += 1;
        let number = state.accepted;
        state.strangers.insert(number, (Instant::now(), lost.clone()));
        Some(Place {
            peer: Arc::new(Peer { places: self.clone(), number, is_trusted: false.into() }),
            lost,
            _permit: permit,
        })
    }

    fn warn(&self) {
        let mut state = self.state.lock();
        if state.warned.is_none_or(|then| then.elapsed() > BETWEEN_WARNINGS) {
            state.warned = Some(Instant::now());
            tracing::warn!(
                "{} connections are open, which is the limit. Those with no token are closed to make room, and then \
                 new ones get 503. A low limit on open files lowers it (`ulimit -n`, or LimitNOFILE in systemd)",
                self.most
            );
        }
    }

    pub async fn all_left(&self) {
        // The semaphore is never closed.
        let _ = self.free.acquire_many(self.most as u32).await;
    }
}

impl Place {
    pub fn peer(&self) -> Arc<Peer> {
        self.peer.clone()
    }

    pub async fn lost(&self) {
        self.lost.cancelled().await;
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.peer.places.state.lock().strangers.remove(&self.peer.number);
    }
}

impl Peer {
    pub fn is_trusted(&self) -> bool {
        self.is_trusted.load(Ordering::Relaxed)
    }
}
