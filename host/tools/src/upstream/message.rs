//! JSON-RPC messages, to and from text.
//!
//! A result's members stay JSON text. Decoding them into a typed model is slow, and drops unknown fields.

use std::collections::BTreeMap;

use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Value, json};

use super::error::{MISSHAPEN, RequestError};
use crate::{json_lines::Outline, tool::Json};

pub(super) const MAX_MESSAGE_BYTES: usize = 128 * 1024 * 1024;
pub(super) const INITIALIZE: &str = "initialize";
pub(super) const ELICIT: &str = "elicitation/create";
/// The revision that has no sessions, and no requests from a server.
pub(super) const STATELESS_VERSION: &str = "2026-07-28";

pub(super) const PARSE_ERROR: i64 = -32700;
const METHOD_NOT_FOUND: i64 = -32601;
const INTERNAL_ERROR: i64 = -32603;

/// Requests are numbered from 1.
pub(super) type RequestId = u64;
/// A result, with each member as the text that the server wrote.
pub(super) type Members = BTreeMap<String, Json>;
pub(super) type Response = Result<Members, RequestError>;

/// Absent if the member is missing, or has another type.
pub(super) fn member<T: DeserializeOwned>(members: &Members, name: &str) -> Option<T> {
    serde_json::from_str(members.get(name)?.get()).ok()
}

#[derive(Serialize)]
pub(super) struct Request<'a> {
    jsonrpc: &'static str,
    pub id: RequestId,
    pub method: &'a str,
    pub params: &'a Value,
    /// Set if the request is of the stateless revision. Each is a name after `Mcp-Param-`, and its value.
    #[serde(skip)]
    pub parameter_headers: Option<&'a [(String, String)]>,
}

impl<'a> Request<'a> {
    pub fn new(id: RequestId, method: &'a str, params: &'a Value) -> Self {
        Self { jsonrpc: "2.0", id, method, params, parameter_headers: None }
    }
}

pub(super) fn encode(message: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(message).expect("a message holds only JSON values")
}

pub(super) fn initialized() -> Value {
    json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })
}

pub(super) fn cancelled(id: RequestId) -> Value {
    let params = json!({ "requestId": id, "reason": "the caller no longer waits for the result" });
    json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params })
}

/// The reply to a server's own request. With no result, codecell lacks the method.
pub(super) fn reply_to(id: &Value, method: &str, result: Option<Value>) -> Value {
    match result {
        Some(result) => json!({ "jsonrpc": "2.0", "id": id, "result": result }),
        None => json!({ "jsonrpc": "2.0", "id": id, "error": { "code": METHOD_NOT_FOUND, "message": method } }),
    }
}

/// In words, with its code and data.
pub(super) fn describe_error(error: &Value) -> String {
    let code = error["code"].as_i64().unwrap_or(INTERNAL_ERROR);
    let message = error["message"].as_str().map_or_else(|| error.to_string(), str::to_owned);
    let data = error.get("data").filter(|data| !data.is_null());
    let data = data.map(|data| format!(", data {data}")).unwrap_or_default();
    format!("{message} (JSON-RPC error {code}{data})")
}

/// What a server sends.
pub(super) enum Incoming {
    Reply {
        id: RequestId,
        response: Response,
    },
    /// An error that names no request.
    AnonymousError {
        code: i64,
        error: RequestError,
    },
    /// It has the outline of a reply, but cannot be parsed.
    Unreadable {
        id: Option<RequestId>,
        error: RequestError,
    },
    Request {
        id: Value,
        method: String,
        params: Option<Json>,
    },
    Notification {
        method: String,
        params: Option<Json>,
    },
}

#[derive(Deserialize)]
struct Envelope<R> {
    jsonrpc: Option<IgnoredAny>,
    #[serde(default)]
    id: Value,
    method: Option<String>,
    params: Option<Json>,
    result: Option<R>,
    error: Option<Value>,
}

impl Incoming {
    /// Gives nothing for text that is no message, such as a line of a log.
    pub fn parse(text: &str) -> Option<Self> {
        match serde_json::from_str::<Envelope<Members>>(text) {
            Ok(envelope) => envelope.classify(Ok),
            // The result is no object.
            Err(error) if error.is_data() => {
                let envelope: Envelope<IgnoredAny> = serde_json::from_str(text).ok()?;
                envelope.classify(|_| Err(RequestError::Other(MISSHAPEN.into())))
            }
            Err(error) => Self::unreadable(
                &Outline::of(text),
                RequestError::Other(format!("its reply is not valid JSON ({error})")),
            ),
        }
    }

    pub fn unreadable(outline: &Outline, error: RequestError) -> Option<Self> {
        outline.is_reply().then(|| Self::Unreadable { id: request_id(&outline.id), error })
    }
}

impl<R> Envelope<R> {
    fn classify(self, read: impl FnOnce(R) -> Response) -> Option<Incoming> {
        self.jsonrpc?;
        match self.method {
            Some(method) if self.id.is_null() => return Some(Incoming::Notification { method, params: self.params }),
            Some(method) => return Some(Incoming::Request { id: self.id, method, params: self.params }),
            None => {}
        }
        let id = request_id(&self.id);
        let Some(error) = self.error else {
            let neither = || Err(RequestError::Other("its reply has neither a result nor an error".into()));
            return Some(Incoming::Reply { id: id?, response: self.result.map_or_else(neither, read) });
        };
        let code = error["code"].as_i64().unwrap_or(INTERNAL_ERROR);
        let reason = describe_error(&error);
        // A reply that has a result too does not tell whether the call ran.
        let error = if self.result.is_some() { RequestError::Other(reason) } else { RequestError::Refused(reason) };
        Some(match id {
            // A server that could not read a request may make an id up.
            Some(FOREIGN_ID) if code == PARSE_ERROR => {
                Incoming::AnonymousError { code, error: error.with_unknown_effect() }
            }
            Some(id) => Incoming::Reply { id, response: Err(error) },
            None => Incoming::AnonymousError { code, error },
        })
    }
}

/// Stands for an id that cannot be ours. No request has it.
pub(super) const FOREIGN_ID: RequestId = 0;

/// Some servers give the number back as a string.
fn request_id(id: &Value) -> Option<RequestId> {
    (!id.is_null()).then(|| id.as_u64().or_else(|| id.as_str()?.parse().ok()).unwrap_or(FOREIGN_ID))
}

pub(super) fn too_large() -> RequestError {
    RequestError::Other(format!("its reply is larger than {} MiB; ask for less", MAX_MESSAGE_BYTES >> 20))
}
