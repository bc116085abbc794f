//! Browser contexts: each has cookies and `Tabs` of its own, and hears only of its own part of the browser's events.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Weak};

use chromiumoxide::cdp::browser_protocol::browser::BrowserContextId;
use chromiumoxide::cdp::browser_protocol::target::{CreateBrowserContextParams, DisposeBrowserContextParams};
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::transfers::Transfers;
use super::{BROWSER_TIMEOUT, Tabs, new_instance};
use crate::devtools::{Event, Listener, TargetInfo};
use crate::error::{Error, Result, within};
use crate::files::Folder;

const MAX_CONTEXTS: usize = 128;
/// Some are always left for the other tokens.
const MAX_OF_ONE_TOKEN: usize = MAX_CONTEXTS - MAX_CONTEXTS / 4;

/// The contexts that were made in one browser.
pub(super) struct Contexts {
    /// An id stays until Chromium has disposed of its context, so that a late tab is not taken for the browser's own.
    by_id: Mutex<HashMap<String, Weak<Tabs>>>,
    permits: Arc<Semaphore>,
    by_token: Mutex<HashMap<String, Arc<Semaphore>>>,
}

impl Default for Contexts {
    fn default() -> Self {
        Self { by_id: Mutex::default(), permits: Semaphore::new(MAX_CONTEXTS).into(), by_token: Mutex::default() }
    }
}

impl Contexts {
    pub fn all(&self) -> Vec<Arc<Tabs>> {
        self.by_id.lock().values().filter_map(Weak::upgrade).collect()
    }

    fn take_share(&self, token: &str) -> Result<OwnedSemaphorePermit> {
        let share =
            self.by_token.lock().entry(token.into()).or_insert_with(|| Semaphore::new(MAX_OF_ONE_TOKEN).into()).clone();
        share.try_acquire_owned().map_err(|_| {
            Error::new(format!(
                "{MAX_OF_ONE_TOKEN} clients of this token are using this browser profile, which is one token's share. \
                 Try again when one has called `stop` or left."
            ))
        })
    }

    pub fn has(&self, id: &str) -> bool {
        self.by_id.lock().contains_key(id)
    }

    /// Passes an event to the contexts that it concerns, and says whether it concerns nobody else.
    pub fn take(&self, event: &Event<'_>) -> bool {
        #[derive(Deserialize, Default)]
        #[serde(default, rename_all = "camelCase")]
        struct Subject {
            target_info: TargetInfo,
            frame_id: String,
            guid: String,
        }
        let all = self.all();
        if all.is_empty() {
            return false;
        }
        let subject = || event.params::<Subject>().unwrap_or_default();
        let recipient = match (event.session, event.method) {
            (Some(session), _) => all.iter().find(|tabs| tabs.list.lock().by_session.contains_key(session)),
            (None, "Target.targetCreated" | "Target.attachedToTarget") => {
                let id = subject().target_info.browser_context_id;
                all.iter().find(|tabs| tabs.context.as_ref() == Some(&id))
            }
            (None, "Browser.downloadWillBegin") => {
                let Subject { frame_id, guid, .. } = subject();
                let recipient =
                    all.iter().find(|tabs| tabs.with_frame(&frame_id).is_some() || tabs.transfers.had_popup(&frame_id));
                if recipient.is_none() {
                    // Its tab has gone, so no context would hold it to the limits.
                    all.iter().for_each(|tabs| tabs.cancel_download(&guid));
                }
                recipient
            }
            // These name something by an id that only its own context knows.
            (None, "Target.targetDestroyed" | "Target.detachedFromTarget" | "Browser.downloadProgress") => {
                all.iter().for_each(|tabs| tabs.event(event));
                None
            }
            _ => None,
        };
        recipient.inspect(|tabs| tabs.event(event)).is_some()
    }
}

/// Dropping this closes the context's tabs and forgets its cookies.
pub(crate) struct Context {
    pub tabs: Arc<Tabs>,
    whole: Arc<Tabs>,
    id: String,
    _permit: OwnedSemaphorePermit,
    _share: Option<OwnedSemaphorePermit>,
}

impl Context {
    /// A new context in the browser whose own tabs are `whole`.
    pub async fn open(
        whole: Arc<Tabs>,
        token: Option<&String>,
        tab_count: Arc<AtomicU64>,
        download_dir: Arc<Folder>,
    ) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Created {
            browser_context_id: String,
        }
        let share = token.map(|token| whole.contexts.take_share(token)).transpose()?;
        let permit = whole.contexts.permits.clone().try_acquire_owned().map_err(|_| {
            Error::new(format!(
                "{MAX_CONTEXTS} clients are using this browser profile, which is the limit. Try again when one has \
                 called `stop` or left."
            ))
        })?;
        let (sender, receiver) = oneshot::channel();
        // If the caller has given up by the time of the reply, the context is dropped, and so disposed of.
        whole.browser.clone().send_then(CreateBrowserContextParams::default(), move |created: Result<Created>| {
            drop(sender.send(created.map(|Created { browser_context_id: id }| {
                let tabs = Arc::new(Tabs {
                    instance: new_instance(),
                    highest_ref: AtomicU64::new(0),
                    mode: whole.mode,
                    engine: whole.engine,
                    browser: whole.browser.clone(),
                    context: Some(id.clone()),
                    contexts: Contexts::default(),
                    tab_count,
                    policy: whole.policy.clone(),
                    ready: AtomicBool::new(true),
                    list: Mutex::default(),
                    sign_ins: Mutex::default(),
                    choosing: Default::default(),
                    transfers: Transfers::new(download_dir, whole.mode),
                });
                whole.contexts.by_id.lock().insert(id.clone(), Arc::downgrade(&tabs));
                tabs.transfers.subscribe(&tabs);
                Self { tabs, whole, id, _permit: permit, _share: share }
            })));
        });
        within(BROWSER_TIMEOUT, async { receiver.await.unwrap_or_else(|_| Err(stopped())) }).await
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.whole.contexts.by_id.lock().insert(self.id.clone(), Weak::new());
        self.tabs.all().iter().for_each(|tab| self.tabs.forget(tab.target_id()));
        self.tabs.transfers.abandon(&stopped());
        let (whole, id) = (Arc::downgrade(&self.whole), self.id.clone());
        self.whole.browser.send_then(DisposeBrowserContextParams::new(id.clone()), move |_: Result<IgnoredAny>| {
            if let Some(whole) = whole.upgrade() {
                whole.contexts.by_id.lock().remove(&id);
            }
        });
    }
}

fn stopped() -> Error {
    Error::new("The browser has stopped. `open` a page to start it again.")
}

impl Tabs {
    /// None for the browser's own tabs.
    pub fn context_id(&self) -> Option<BrowserContextId> {
        self.context.clone().map(Into::into)
    }
}
