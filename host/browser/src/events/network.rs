//! Requests and responses as a cell gets them. Bodies stay in the browser until one is asked for.

use std::collections::{BTreeMap, VecDeque};

use base64::Engine;
use chromiumoxide::cdp::browser_protocol::network::{EnableParams, GetResponseBodyParams};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::EventKind;
use crate::devtools::{Event, Session};
use crate::error::{Error, Result};

const MAX_REQUESTS: usize = 2000;
const MAX_POST_BYTES: i64 = 256 << 10;
/// What Chromium keeps of bodies: of one, and of all those of a tab.
const MAX_BODY_BYTES: i64 = 32 << 20;
const MAX_BODIES_BYTES: i64 = 64 << 20;
const WITHHELD: [&str; 4] = ["cookie", "set-cookie", "authorization", "proxy-authorization"];

/// The newest is last.
#[derive(Default)]
pub(crate) struct Network(watch::Sender<VecDeque<Exchange>>);

struct Exchange {
    id: String,
    /// Emptied once its response has it.
    request: Value,
    /// The session that has the body, or why there is none.
    end: Option<Result<Session, String>>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Params {
    request_id: String,
    r#type: String,
    request: Message,
    response: Message,
    redirect_response: Option<Message>,
    error_text: String,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Message {
    url: String,
    method: String,
    status: i64,
    status_text: String,
    headers: BTreeMap<String, String>,
    has_post_data: bool,
    post_data: Option<String>,
    /// Absent if the body is too large. That of a file has no bytes.
    post_data_entries: Option<IgnoredAny>,
}

impl Message {
    fn headers(&self) -> BTreeMap<String, String> {
        let all = self.headers.iter().map(|(name, value)| (name.to_ascii_lowercase(), value.replace('\n', ", ")));
        all.filter(|(name, _)| !WITHHELD.contains(&name.as_str())).collect()
    }
}

impl Network {
    pub(super) fn subscribe(session: &Session) {
        session.post(EnableParams {
            max_total_buffer_size: Some(MAX_BODIES_BYTES),
            max_resource_buffer_size: Some(MAX_BODY_BYTES),
            max_post_data_size: Some(MAX_POST_BYTES),
            ..Default::default()
        });
    }

    pub(super) fn observe(&self, session: &Session, event: &Event<'_>, push: impl Fn(EventKind, Value)) {
        let name @ ("requestWillBeSent" | "responseReceived" | "loadingFinished" | "loadingFailed") =
            event.method.strip_prefix("Network.").unwrap_or_default()
        else {
            return;
        };
        let Some(Params { request_id: id, r#type, request, response, redirect_response, error_text }) = event.params()
        else {
            return;
        };
        self.0.send_modify(|exchanges| {
            let known = exchanges.iter_mut().rfind(|exchange| exchange.id == id);
            let answer = |exchange: &mut Exchange, id: Option<&str>, response: Message| {
                let Message { url, status, status_text, .. } = &response;
                let (headers, request) = (response.headers(), exchange.request.take());
                let fields = json!({ "id": id, "url": url, "status": status, "statusText": status_text, "headers": headers, "request": request });
                push(EventKind::Response, fields);
            };
            match (name, known) {
                ("responseReceived", Some(exchange)) if !exchange.request.is_null() => answer(exchange, Some(&id), response),
                ("loadingFinished", Some(exchange)) => exchange.end = Some(Ok(session.clone())),
                ("loadingFailed", Some(exchange)) => exchange.end = Some(Err(error_text)),
                ("requestWillBeSent", known) if !request.url.starts_with("data:") && !request.url.ends_with("/favicon.ico") => {
                    if let Some((exchange, redirect)) = known.zip(redirect_response) {
                        answer(exchange, None, redirect);
                    }
                    let fields = json!({
                        "url": request.url,
                        "method": request.method,
                        "resourceType": r#type.to_ascii_lowercase(),
                        "headers": request.headers(),
                        "postData": request.post_data.as_ref().filter(|text| !text.is_empty()),
                        "isPostDataTooLarge": request.has_post_data && request.post_data_entries.is_none() && request.post_data.is_none(),
                    });
                    push(EventKind::Request, fields.clone());
                    if exchanges.len() == MAX_REQUESTS {
                        exchanges.pop_front();
                    }
                    exchanges.push_back(Exchange { id, request: fields, end: None });
                }
                _ => {}
            }
        });
    }

    /// The body of a response as text, once all of it has come.
    pub async fn body(&self, id: &str) -> Result<String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Body {
            body: String,
            base64_encoded: bool,
        }
        let gone = |cause: &str| Error::new(format!("The response's body cannot be read: {cause}."));
        let end_of = |exchanges: &VecDeque<Exchange>| match exchanges.iter().rfind(|exchange| exchange.id == id) {
            Some(exchange) => exchange.end.clone(),
            None => Some(Err(format!("the tab has made over {MAX_REQUESTS} requests since"))),
        };
        let end = self.0.subscribe().wait_for(|now| end_of(now).is_some()).await.ok().and_then(|now| end_of(&now));
        let session = end.ok_or_else(Error::tab_closed)?.map_err(|cause| gone(&cause))?;
        let Body { body, base64_encoded } =
            session.send(GetResponseBodyParams::new(id.to_owned())).await.map_err(|error| {
                let dropped = format!(
                    "the browser has dropped it, as it does when the tab navigates and for a body over {} MiB",
                    MAX_BODY_BYTES >> 20
                );
                if error.is_refusal() { gone(&dropped) } else { error }
            })?;
        if !base64_encoded {
            return Ok(body);
        }
        let bytes = base64::engine::general_purpose::STANDARD.decode(body).map_err(|error| gone(&error.to_string()))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
