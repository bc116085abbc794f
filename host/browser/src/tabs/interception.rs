//! Holds each request of the browser until the navigation policy has passed it.

use chromiumoxide::cdp::browser_protocol::fetch::{ContinueRequestParams, EnableParams, FailRequestParams};
use chromiumoxide::cdp::browser_protocol::network::ErrorReason;
use futures::FutureExt;
use serde::Deserialize;

use super::{BrowserMode, Tabs};
use crate::devtools::{Event, Session};
use crate::error::Result;

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Paused {
    request_id: String,
    request: Request,
    frame_id: String,
    resource_type: String,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Request {
    url: String,
}

impl Tabs {
    /// Intercepts the requests of all that `session` covers: for the browser's own, every tab, frame and worker.
    pub(super) async fn intercept_requests(&self, session: &Session) -> Result<()> {
        if self.policy.allows_every_host() { Ok(()) } else { session.run(EnableParams::default()).await.map(drop) }
    }

    /// In an attached browser only the tabs in use are intercepted, each with its frames.
    pub(super) fn intercept_if_attached(&self, session: &Session) {
        if self.mode != BrowserMode::Launched && !self.policy.allows_every_host() {
            session.post(EnableParams::default());
        }
    }

    pub(super) fn check_paused_request(&self, event: &Event<'_>) {
        let Some(paused) = event.params::<Paused>() else { return };
        let session = event.session.map_or_else(|| self.browser.clone(), |id| self.browser.sibling(id));
        let is_document = paused.resource_type == "Document";
        let tabs: Vec<_> = match is_document {
            true => self.contexts.all().iter().flat_map(|tabs| tabs.all()).chain(self.all()).collect(),
            false => Vec::new(),
        };
        let policy = self.policy.clone();
        let mut judge = Box::pin(async move {
            let Err(refusal) = policy.check_request(&paused.request.url, is_document).await else {
                return session.post(ContinueRequestParams::new(paused.request_id));
            };
            let tab = tabs.iter().find(|tab| tab.frame(&paused.frame_id).is_some());
            // An aborted load leaves its frame as it was. A new popup has nothing to keep, and shows the refusal.
            let keeps_its_page = tab.is_some_and(|tab| !tab.is_new_popup());
            if let Some(tab) = tab {
                tab.note_refusal(&paused.frame_id, refusal);
            }
            let reason = if keeps_its_page { ErrorReason::Aborted } else { ErrorReason::BlockedByClient };
            session.post(FailRequestParams::new(paused.request_id, reason));
        });
        // Only a name that is new has to wait.
        if judge.as_mut().now_or_never().is_none() {
            tokio::spawn(judge);
        }
    }
}
