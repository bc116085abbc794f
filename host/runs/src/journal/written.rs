//! A journal's parts as recordings and the database hold them. These types are the stored format: they only grow.

use std::fmt;

use codecell_runtime::protocol::{self, CellLimits, ClockReading, Method};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use codecell_tools::tool::{self, CallError, CallStatus, Effect, Json};

/// Runs of equal readings, as `[milliseconds, times]`.
#[derive(Default, Serialize, Deserialize)]
pub struct Clock(Vec<(i64, u32)>);

impl Clock {
    pub fn of(readings: &[ClockReading]) -> Self {
        Self(readings.iter().map(|reading| (reading.millis, reading.times)).collect())
    }

    pub fn readings(self) -> Vec<ClockReading> {
        self.0.into_iter().map(|(millis, times)| ClockReading { millis, times }).collect()
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Limits {
    max_pending_tool_calls: usize,
    max_output_bytes: usize,
    data_bytes: usize,
}

impl From<CellLimits> for Limits {
    fn from(CellLimits { max_in_flight, output_bytes, data_bytes }: CellLimits) -> Self {
        Self { max_pending_tool_calls: max_in_flight, max_output_bytes: output_bytes, data_bytes }
    }
}

impl From<Limits> for CellLimits {
    /// A file may have been edited, and no limit is ever as large as this.
    fn from(limits: Limits) -> Self {
        let bounded = |limit: usize| limit.min(1 << 30);
        Self {
            max_in_flight: bounded(limits.max_pending_tool_calls),
            output_bytes: bounded(limits.max_output_bytes),
            data_bytes: bounded(limits.data_bytes),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    id: u32,
    #[serde(rename = "do")]
    action: Action,
    /// The payload, if it is JSON other than `null`.
    #[serde(skip_serializing_if = "Option::is_none")]
    json: Option<Json>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    text: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Action {
    Call(String),
    Search { limit: Option<u32> },
    Describe(String),
    McpApi { server: Option<String>, schema: bool },
    ListFiles,
    ReadFile,
    SaveResult,
    LoadResult,
    DeleteResult,
    Store(String),
    Load(String),
    Image { mime_type: String, is_path: bool },
    Sleep(f64),
    Yield,
}

impl From<&protocol::Request> for Request {
    fn from(request: &protocol::Request) -> Self {
        let action = match request.method.clone() {
            Method::Call { tool } => Action::Call(tool),
            Method::Search { limit } => Action::Search { limit },
            Method::Describe { tool } => Action::Describe(tool),
            Method::McpApi { server, schema } => Action::McpApi { server, schema },
            Method::ListFiles => Action::ListFiles,
            Method::ReadFile => Action::ReadFile,
            Method::SaveResult => Action::SaveResult,
            Method::LoadResult => Action::LoadResult,
            Method::DeleteResult => Action::DeleteResult,
            Method::Store { key } => Action::Store(key),
            Method::Load { key } => Action::Load(key),
            Method::ShowImage { mime_type, is_path } => Action::Image { mime_type, is_path },
            Method::Sleep { ms } => Action::Sleep(ms),
            Method::Yield => Action::Yield,
        };
        let is_json = matches!(action, Action::Call(_) | Action::SaveResult | Action::Store(_));
        let json = (is_json && request.payload != "null").then(|| on_one_line(&request.payload)).flatten();
        let text = if json.is_some() { String::new() } else { request.payload.clone() };
        Self { id: request.id, action, json, text }
    }
}

impl From<Request> for protocol::Request {
    fn from(Request { id, action, json, text }: Request) -> Self {
        let method = match action {
            Action::Call(tool) => Method::Call { tool },
            Action::Search { limit } => Method::Search { limit },
            Action::Describe(tool) => Method::Describe { tool },
            Action::McpApi { server, schema } => Method::McpApi { server, schema },
            Action::ListFiles => Method::ListFiles,
            Action::ReadFile => Method::ReadFile,
            Action::SaveResult => Method::SaveResult,
            Action::LoadResult => Method::LoadResult,
            Action::DeleteResult => Method::DeleteResult,
            Action::Store(key) => Method::Store { key },
            Action::Load(key) => Method::Load { key },
            Action::Image { mime_type, is_path } => Method::ShowImage { mime_type, is_path },
            Action::Sleep(ms) => Method::Sleep { ms },
            Action::Yield => Method::Yield,
        };
        Self { id, method, payload: json.map_or(text, |json| json.get().to_owned()), position: None }
    }
}

/// As a cell would write it.
impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let json = self.json.as_ref().map_or(self.text.as_str(), |json| json.get());
        let text = &self.text;
        match &self.action {
            Action::Call(tool) => write!(f, "{tool}({json})"),
            Action::Search { limit: None } => write!(f, "catalog.search({text:?})"),
            Action::Search { limit: Some(limit) } => write!(f, "catalog.search({text:?}, {{ limit: {limit} }})"),
            Action::Describe(tool) => write!(f, "{tool}.describe()"),
            Action::McpApi { server, schema } => {
                let server = server.as_ref().map(|server| format!(".{server}")).unwrap_or_default();
                write!(f, "MCP{server}.$api({text:?}, {{ schema: {schema} }})")
            }
            Action::ListFiles => write!(f, "API.list({text:?})"),
            Action::ReadFile => write!(f, "API.read({text:?})"),
            Action::SaveResult => write!(f, "results.save({json})"),
            Action::LoadResult => write!(f, "results.load({text:?})"),
            Action::DeleteResult => write!(f, "results.delete({text:?})"),
            Action::Store(key) if json.is_empty() => write!(f, "store({key:?}, undefined)"),
            Action::Store(key) => write!(f, "store({key:?}, {json})"),
            Action::Load(key) => write!(f, "load({key:?})"),
            Action::Image { mime_type, .. } => write!(f, "image({mime_type}: {text:?})"),
            Action::Sleep(ms) => write!(f, "setTimeout(…, {ms})"),
            Action::Yield => write!(f, "yield_control()"),
        }?;
        write!(f, " as request {}", self.id)
    }
}

/// With neither field, the value is `null`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reply {
    pub id: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Rejection>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rejection {
    code: String,
    message: String,
    call: CallStatus,
}

impl Reply {
    pub fn new(id: u32, tool::Reply { outcome, effect, .. }: &tool::Reply) -> Self {
        let rejection = |CallError { code, message }: &CallError| Rejection {
            code: <&str>::from(code).into(),
            message: message.clone(),
            call: effect.status(),
        };
        let value = outcome.as_ref().ok().filter(|json| json.get() != "null");
        Self { id, value: value.and_then(|json| on_one_line(json.get())), error: outcome.as_ref().err().map(rejection) }
    }

    /// Fails on an error code that this version does not know.
    pub fn read(self) -> Result<tool::Reply, String> {
        let Some(Rejection { code, message, call }) = self.error else {
            return Ok(tool::Reply::done(self.value.unwrap_or_else(|| RawValue::NULL.to_owned())));
        };
        let code = code.parse().map_err(|_| format!("there is no error code {code:?}"))?;
        let effect = match call {
            CallStatus::Done => Effect::Done,
            CallStatus::Failed => Effect::Refused,
            CallStatus::Unknown => Effect::Unknown,
        };
        Ok(tool::Reply::new(Err(CallError { code, message }), effect))
    }
}

/// In JSON a raw line break can only be white space.
fn on_one_line(json: &str) -> Option<Json> {
    RawValue::from_string(json.replace(['\n', '\r'], " ")).ok()
}
