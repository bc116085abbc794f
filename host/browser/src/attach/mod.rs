//! A browser that runs already: where it is, whether it is there, and the connection to it.

mod active_port;
mod endpoint;

use std::path::PathBuf;
use std::time::Duration;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::time::timeout;

use crate::devtools::websocket::Socket;
use crate::error::{Error, Result};
use crate::folders::expand_home;
use crate::settings::{ProfileSettings, Settings};
use endpoint::Endpoint;

pub(crate) const EXISTING_SESSION: &str = "existing-session";
/// Bounds a look at a browser that is not connected.
const LOOK_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) struct Attachment {
    profile: String,
    /// The browser is a person's own, and asks them before it accepts a connection.
    pub needs_approval: bool,
    place: Result<Place>,
    /// Outlives a caller who gives up, so that the person is asked once and a late approval counts.
    attempt: tokio::sync::Mutex<Option<BoxFuture<'static, Result<Socket, String>>>>,
    last_found: Mutex<Option<(Endpoint, PathBuf)>>,
}

enum Place {
    Address(Endpoint),
    Folders(Vec<PathBuf>),
}

impl Attachment {
    /// None for a profile whose browser codecell launches.
    pub fn of(name: &str, own: &ProfileSettings, settings: &Settings) -> Option<Self> {
        let needs_approval = own.driver.as_deref() == Some(EXISTING_SESSION);
        if !needs_approval && own.cdp_url.is_none() && !own.attach_only.unwrap_or(settings.attach_only) {
            return None;
        }
        let address = own.cdp_url.clone().or(own.cdp_port.map(|port| format!("http://127.0.0.1:{port}")));
        let place = match (address, &own.user_data_dir) {
            (Some(address), _) => Endpoint::parse(&address).map(Place::Address).ok_or_else(|| {
                Error::new(format!(
                    "The `cdpUrl` of profile {name:?} is not an http, https, ws or wss address. Write it like \
                     http://127.0.0.1:9222."
                ))
            }),
            (None, Some(folder)) => Ok(Place::Folders(vec![expand_home(folder)])),
            (None, None) if needs_approval => Ok(Place::Folders(active_port::usual_folders())),
            (None, None) => Err(Error::new(format!(
                "Profile {name:?} only attaches to a running browser, but names none. Give it a `cdpUrl`, `cdpPort` \
                 or `userDataDir`, or turn `attachOnly` off."
            ))),
        };
        let (attempt, last_found) = Default::default();
        Some(Self { profile: name.into(), needs_approval, place, attempt, last_found })
    }

    fn place(&self) -> Result<&Place> {
        self.place.as_ref().map_err(Error::clone)
    }

    pub fn check_settings(&self) -> Result<()> {
        self.place().map(drop)
    }

    fn endpoint(&self) -> Option<Endpoint> {
        match self.place().ok()? {
            Place::Address(endpoint) => Some(endpoint.clone()),
            Place::Folders(_) => self.last_found.lock().clone().map(|(endpoint, _)| endpoint),
        }
    }

    /// The address without its credentials.
    pub fn shown_url(&self) -> Option<String> {
        self.endpoint().map(|endpoint| endpoint.to_string())
    }

    pub fn port(&self) -> Option<u16> {
        self.endpoint()?.port()
    }

    pub fn is_remote(&self) -> bool {
        self.endpoint().is_some_and(|endpoint| endpoint.is_remote())
    }

    pub fn data_dir(&self) -> Option<PathBuf> {
        match self.place().ok()? {
            Place::Folders(folders) if folders.len() == 1 => folders.first().cloned(),
            _ => self.last_found.lock().clone().map(|(_, folder)| folder),
        }
    }

    async fn locate(&self) -> Result<Endpoint> {
        match self.place()? {
            Place::Address(endpoint) => Ok(endpoint.clone()),
            Place::Folders(folders) => {
                let found = active_port::find(folders).await;
                *self.last_found.lock() = found.clone().ok();
                found.map(|(endpoint, _)| endpoint).map_err(|cause| self.unreachable(&cause))
            }
        }
    }

    /// Sees that the browser is there without connecting, and gives its number of tabs if it tells.
    pub async fn look(&self) -> Result<Option<usize>> {
        let look = async {
            let endpoint = self.locate().await?;
            let seen = match endpoint.is_http() && !self.needs_approval {
                true => endpoint.discover().await.map(drop),
                false => endpoint.knock().await,
            };
            seen.map_err(|cause| self.unreachable(&cause))?;
            Ok(if endpoint.is_http() { endpoint.count_tabs().await.ok() } else { None })
        };
        timeout(LOOK_TIMEOUT, look).await.unwrap_or_else(|_| Err(self.silent(LOOK_TIMEOUT)))
    }

    pub async fn connect(&self, limit: Duration) -> Result<Socket> {
        let mut slot = self.attempt.lock().await;
        let attempt = match &mut *slot {
            Some(attempt) if self.needs_approval => attempt,
            slot => slot.insert(Box::pin(open(self.locate().await?, self.needs_approval))),
        };
        let outcome = timeout(limit, attempt).await;
        if outcome.is_err() && self.needs_approval {
            return Err(Error::new(format!(
                "The browser of profile {:?} did not accept the connection within {} ms. Ask the person to choose \
                 Allow in its remote debugging prompt, then call again.",
                self.profile,
                limit.as_millis()
            )));
        }
        *slot = None;
        outcome.map_err(|_| self.silent(limit))?.map_err(|cause| self.unreachable(&cause))
    }

    /// Withdraws a connection that has not been approved.
    pub async fn give_up(&self) {
        *self.attempt.lock().await = None;
    }

    pub fn silent(&self, waited: Duration) -> Error {
        self.unreachable(&format!("no answer came within {} ms", waited.as_millis()))
    }

    pub fn unreachable(&self, cause: &str) -> Error {
        let at = self.shown_url().map(|url| format!(" at {url}")).unwrap_or_default();
        let advice = match self.needs_approval {
            true => {
                "Ask the person to open their browser (version 144 or later), turn on remote debugging at \
                 chrome://inspect/#remote-debugging, and allow the connection when it asks. If its data is in an \
                 unusual place, set the profile's `userDataDir`."
            }
            false => {
                "Start the browser with --remote-debugging-port and its own --user-data-dir, and check the profile's \
                 `cdpUrl` or `cdpPort`, with any credentials."
            }
        };
        Error::new(format!("Profile {:?} cannot reach its browser{at}: {cause}. {advice}", self.profile))
    }
}

async fn open(endpoint: Endpoint, needs_approval: bool) -> Result<Socket, String> {
    if needs_approval && endpoint.is_http() {
        // With remote debugging turned on from its settings, a browser serves the socket and no /json/version.
        let socket = endpoint.discover().await.unwrap_or_else(|_| endpoint.with_path("/devtools/browser"));
        return socket.connect().await;
    }
    endpoint.connect().await
}
