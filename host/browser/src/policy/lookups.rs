//! Name resolution, shared by the many requests that a page makes to each host.

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;

/// As long as Chromium keeps an answer of the system's resolver.
const LIFETIME: Duration = Duration::from_secs(60);
const MAX_NAMES: usize = 4096;

type Lookup = Shared<BoxFuture<'static, Result<Vec<IpAddr>, String>>>;

#[derive(Default)]
pub(super) struct Lookups(Mutex<HashMap<String, (Instant, Lookup)>>);

impl Lookups {
    pub async fn addresses(&self, name: String) -> io::Result<Vec<IpAddr>> {
        self.shared(name, look_up).await.map_err(io::Error::other)
    }

    /// The lookup that is under way or has lately succeeded, or else a new one.
    pub(super) fn shared<F>(&self, name: String, look_up: impl FnOnce(String) -> F) -> Lookup
    where
        F: Future<Output = Result<Vec<IpAddr>, String>> + Send + 'static,
    {
        let mut known = self.0.lock();
        if let Some((started, lookup)) = known.get(&name)
            && started.elapsed() < LIFETIME
            && !matches!(lookup.peek(), Some(Err(_)))
        {
            return lookup.clone();
        }
        if known.len() >= MAX_NAMES {
            known.clear();
        }
        let lookup = look_up(name.clone()).boxed().shared();
        known.insert(name, (Instant::now(), lookup.clone()));
        lookup
    }
}

async fn look_up(name: String) -> Result<Vec<IpAddr>, String> {
    let found = tokio::net::lookup_host((name, 0)).await.map_err(|error| error.to_string())?;
    Ok(found.map(|socket| socket.ip()).collect())
}
