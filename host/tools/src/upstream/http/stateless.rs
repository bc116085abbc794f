//! The headers in which a request of the stateless revision repeats parts of its body, for proxies to route by.

use base64::{Engine, engine::general_purpose::STANDARD};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::session::PROTOCOL_VERSION;
use crate::upstream::message::{Request, STATELESS_VERSION};

/// Absent for a request of an earlier revision.
pub(super) fn headers(request: &Request) -> Option<HeaderMap> {
    let parameters = request.parameter_headers?.iter().map(|(name, value)| (format!("mcp-param-{name}"), &**value));
    let subject = ["name", "uri", "taskId"].into_iter().find_map(|key| request.params[key].as_str());
    let standard = [("mcp-method", Some(request.method)), ("mcp-name", subject)];
    let all = standard.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).chain(parameters);
    let mut headers: HeaderMap =
        all.filter_map(|(name, value)| Some((HeaderName::try_from(name).ok()?, encode(value)))).collect();
    headers.insert(PROTOCOL_VERSION, HeaderValue::from_static(STATELESS_VERSION));
    Some(headers)
}

fn encode(text: &str) -> HeaderValue {
    let looks_encoded = text.starts_with("=?base64?") && text.ends_with("?=");
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && text.trim() == text && !looks_encoded;
    let value = if is_plain { text.to_owned() } else { format!("=?base64?{}?=", STANDARD.encode(text)) };
    HeaderValue::try_from(value).expect("it is printable ASCII")
}
