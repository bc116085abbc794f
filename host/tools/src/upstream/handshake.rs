//! What codecell and a server tell each other about themselves.

use rmcp::model::{ProtocolVersion, TASKS_EXTENSION_ID};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    error::RequestError,
    message::{Members, STATELESS_VERSION, member},
};

const MAX_INSTRUCTIONS_BYTES: usize = 64 << 10;
const UNSUPPORTED_VERSION: &str = "JSON-RPC error -32022";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Offer {
    pub has_tools: bool,
    pub has_resources: bool,
    pub has_prompts: bool,
    pub announces_changes: bool,
    pub instructions: String,
}

fn client_info() -> Value {
    json!({ "name": "codecell", "version": env!("CARGO_PKG_VERSION") })
}

pub(super) fn initialize_params(version: Option<&str>) -> Value {
    json!({
        "protocolVersion": version.unwrap_or(ProtocolVersion::LATEST_WITH_INITIALIZE.as_str()),
        "capabilities": { "elicitation": { "form": {}, "url": {} } },
        "clientInfo": client_info(),
    })
}

/// Adds what each request of the stateless revision says in place of a handshake.
pub(super) fn with_meta(mut params: Value) -> Value {
    let mut meta = params["_meta"].as_object().cloned().unwrap_or_default();
    let capabilities = json!({ "elicitation": { "form": {}, "url": {} }, "extensions": { TASKS_EXTENSION_ID: {} } });
    let fields = [
        ("protocolVersion", json!(STATELESS_VERSION)),
        ("clientInfo", client_info()),
        ("clientCapabilities", capabilities),
    ];
    meta.extend(fields.map(|(name, value)| (format!("io.modelcontextprotocol/{name}"), value)));
    params["_meta"] = meta.into();
    params
}

/// Whether the server refuses the version, and yet lists it as one to try.
pub(super) fn invites_retry(refusal: &RequestError) -> bool {
    refusal.to_string().split_once(UNSUPPORTED_VERSION).is_some_and(|(_, data)| data.contains(STATELESS_VERSION))
}

/// For an entry's `protocolVersion`.
pub fn check_version(version: &str) -> Result<(), String> {
    let known: Vec<_> = ProtocolVersion::KNOWN_VERSIONS.iter().map(ProtocolVersion::as_str).collect();
    if known.contains(&version) {
        return Ok(());
    }
    Err(format!(r#"its "protocolVersion" is {version:?}. Give one of {}, or leave it out"#, known.join(", ")))
}

/// For a server that blames the stateless revision for a failure, as FastMCP does when a tool asks a question.
pub(super) fn version_advice(server: &str, failure: &str) -> Option<String> {
    let earlier = ProtocolVersion::LATEST_WITH_INITIALIZE;
    let advice =
        || format!(r#"To use a session with MCP server {server:?}, set "protocolVersion": "{earlier}" in its entry."#);
    failure.contains(&format!("{STATELESS_VERSION} connection")).then(advice)
}

/// Gives the version that the server chose too.
pub(super) fn read_initialize(result: &Members) -> Result<(String, Offer), RequestError> {
    let version: String = member(result, "protocolVersion")
        .ok_or_else(|| RequestError::Other("its reply to initialize is not MCP: it names no version".into()))?;
    if !ProtocolVersion::KNOWN_VERSIONS.iter().any(|known| known.as_str() == version) {
        return Err(RequestError::Other(format!("it speaks MCP version {version:?}, which codecell does not know")));
    }
    Ok((version, read_offer(result)))
}

pub(super) fn read_discovery(result: &Members) -> Result<Offer, RequestError> {
    let versions: Vec<String> = member(result, "supportedVersions").unwrap_or_default();
    if !versions.iter().any(|version| version == STATELESS_VERSION) {
        return Err(RequestError::Other(format!("it speaks the MCP versions {versions:?}")));
    }
    Ok(read_offer(result))
}

fn read_offer(result: &Members) -> Offer {
    let capabilities: Value = member(result, "capabilities").unwrap_or_default();
    let mut instructions: String = member(result, "instructions").unwrap_or_default();
    if instructions.len() > MAX_INSTRUCTIONS_BYTES {
        instructions.truncate(instructions.floor_char_boundary(MAX_INSTRUCTIONS_BYTES));
        instructions += "… (cut at 64 KiB)";
    }
    Offer {
        has_tools: !capabilities["tools"].is_null(),
        has_resources: !capabilities["resources"].is_null(),
        has_prompts: !capabilities["prompts"].is_null(),
        announces_changes: capabilities["tools"]["listChanged"] == true,
        instructions,
    }
}
