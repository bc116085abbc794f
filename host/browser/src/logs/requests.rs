//! The log of a tab's requests. Each hop of a redirect is an entry.

use serde::{Deserialize, Serialize};

use super::{Log, field, now};

/// The fields of all the `Network` events that matter here.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct NetworkEvent {
    pub request_id: String,
    pub loader_id: String,
    pub frame_id: String,
    pub r#type: String,
    pub canceled: bool,
    #[serde(alias = "redirectResponse")]
    pub response: Option<Response>,
    request: Sent,
    error_text: String,
    blocked_reason: Option<String>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Sent {
    url: String,
    method: String,
}

#[derive(Deserialize)]
pub(super) struct Response {
    pub status: i64,
}

/// How the request for a document ended.
#[derive(Clone, Default)]
pub(crate) struct Load {
    loader: String,
    pub status: Option<i64>,
    /// Chromium's name for the failure.
    pub error: Option<String>,
}

impl NetworkEvent {
    /// Inline data is not traffic, and the icon is the browser's own request.
    pub fn is_of_interest(&self) -> bool {
        let url = &self.request.url;
        !(url.starts_with("data:") || (self.r#type == "Other" && url.ends_with("/favicon.ico")))
    }
}

#[derive(Default)]
pub(super) struct Requests {
    pub log: Log<Request, 500>,
    /// Apart from `log`, which a page's many other requests would soon push them out of.
    loads: Log<Load, 200>,
    count: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Request {
    id: String,
    timestamp: String,
    method: String,
    url: String,
    resource_type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ok: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure_text: Option<String>,
    #[serde(skip)]
    chromium_id: String,
}

impl Request {
    pub fn matches(&self, filter: &str) -> bool {
        self.url.contains(filter) || self.resource_type.contains(&filter.to_ascii_lowercase())
    }
}

impl Requests {
    pub fn began(&mut self, event: NetworkEvent) {
        self.answered(&event);
        self.count += 1;
        self.log.push(Request {
            id: format!("r{}", self.count),
            timestamp: now(),
            method: field(&event.request.method),
            url: field(&event.request.url),
            resource_type: event.r#type.to_ascii_lowercase(),
            status: None,
            ok: None,
            failure_text: None,
            chromium_id: event.request_id,
        });
    }

    pub fn load(&self, loader: &str) -> Load {
        self.loads.0.iter().rfind(|load| load.loader == loader).cloned().unwrap_or_default()
    }

    /// Takes the final response to a request, or its failure.
    pub fn note_load(&mut self, event: &NetworkEvent) {
        if event.r#type == "Document" {
            let status =
                event.response.as_ref().map(|response| response.status).or(self.load(&event.request_id).status);
            let error = Some(event.error_text.clone()).filter(|error| !error.is_empty());
            self.loads.push(Load { loader: event.request_id.clone(), status, error });
        }
    }

    pub fn answered(&mut self, event: &NetworkEvent) {
        if let Some(Response { status }) = event.response
            && let Some(request) = self.find(event)
        {
            request.status = Some(status);
            request.ok = Some((200..300).contains(&status));
        }
    }

    pub fn failed(&mut self, event: &NetworkEvent) {
        // A download, a 204 and a body that the page drops all end as cancelled, though the server answered.
        if let Some(request) = self.find(event).filter(|request| !event.canceled || request.status.is_none()) {
            let blocked = event.blocked_reason.as_ref().filter(|_| event.error_text.is_empty());
            request.failure_text = Some(blocked.unwrap_or(&event.error_text).clone());
            request.ok = Some(false);
        }
    }

    fn find(&mut self, event: &NetworkEvent) -> Option<&mut Request> {
        self.log.0.iter_mut().rfind(|request| request.chromium_id == event.request_id)
    }
}
