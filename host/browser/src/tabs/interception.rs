//! Holds each request of the browser until the navigation policy has passed it, and answers challenges to sign in.

use chromiumoxide::cdp::browser_protocol::fetch::{
    AuthChallengeResponse, AuthChallengeResponseResponse as Answer, ContinueRequestParams, ContinueWithAuthParams,
    EnableParams, FailRequestParams,
};
use chromiumoxide::cdp::browser_protocol::network::ErrorReason;
use futures::FutureExt;
use serde::Deserialize;

use super::{BrowserMode, Tabs};
use crate::devtools::{Event, Session};
use crate::error::Result;
use crate::secrets::HttpCredentials;

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Paused {
    request_id: String,
    request: Request,
    frame_id: String,
    resource_type: String,
    auth_challenge: Challenge,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Challenge {
    source: String,
    origin: String,
}

/// How many requests are remembered as having been sent credentials.
const MAX_SIGN_INS: usize = 256;

#[derive(Deserialize, Default)]
#[serde(default)]
struct Request {
    url: String,
}

impl Tabs {
    /// Intercepts the requests of all that `session` covers: for the browser's own, every tab, frame and worker.
    pub(super) async fn intercept_requests(&self, session: &Session) -> Result<()> {
        let Some(enable) = self.interception() else { return Ok(()) };
        session.run(enable).await.map(drop)
    }

    fn interception(&self) -> Option<EnableParams> {
        let signs_in = !self.policy.credentials().is_empty();
        let enable = EnableParams { handle_auth_requests: signs_in.then_some(true), ..Default::default() };
        (signs_in || !self.policy.allows_every_host()).then_some(enable)
    }

    /// Credentials are sent once for a request. A second challenge means that they are wrong, and its 401 stands.
    pub(super) fn answer_challenge(&self, event: &Event<'_>) {
        let Some(Paused { request_id, auth_challenge, .. }) = event.params() else { return };
        let is_asked_for = |credentials: &&HttpCredentials| {
            auth_challenge.source != "Proxy" && credentials.are_for(&auth_challenge.origin)
        };
        let mut sign_ins = self.sign_ins.lock();
        let response = match self.policy.credentials().iter().find(is_asked_for) {
            None => AuthChallengeResponse::new(Answer::Default),
            Some(_) if sign_ins.contains(&request_id) => AuthChallengeResponse::new(Answer::CancelAuth),
            Some(HttpCredentials { username, password, .. }) => {
                sign_ins.truncate(MAX_SIGN_INS - 1);
                sign_ins.push_front(request_id.clone());
                let (username, password) = (Some(username.clone()), Some(password.0.clone()));
                AuthChallengeResponse { response: Answer::ProvideCredentials, username, password }
            }
        };
        let session = event.session.map_or_else(|| self.browser.clone(), |id| self.browser.sibling(id));
        session.post(ContinueWithAuthParams::new(request_id, response));
    }

    /// In an attached browser only the tabs in use are intercepted, each with its frames.
    pub(super) fn intercept_if_attached(&self, session: &Session) {
        if let Some(enable) = self.interception().filter(|_| self.mode != BrowserMode::Launched) {
            session.post(enable);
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
