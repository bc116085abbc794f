//! How a server is reached, and how its tools are offered.

use std::{collections::BTreeMap, fmt, path::PathBuf, time::Duration};

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::policy::Glob;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ServerConfig {
    pub name: String,
    pub endpoint: Endpoint,
    /// Bounds one call, from when it is sent. With none, a call lasts as long as its run.
    pub timeout: Option<Duration>,
    pub exposure: Exposure,
    pub supports_parallel_calls: bool,
    pub tool_rules: ToolRules,
    /// Whether it waits for its first call, if its tools are known from an earlier launch.
    pub is_lazy: bool,
    /// It is stopped after this long without a call, until the next.
    pub idle_limit: Option<Duration>,
    /// The revision to ask for. With none, the server is asked which it speaks.
    pub protocol_version: Option<String>,
}

/// Patterns of the server's own names for its tools, in which `*` is any text.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ToolRules {
    /// With none, every tool.
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    pub approve: Vec<String>,
}

impl ToolRules {
    pub(super) fn offers(&self, tool: &str) -> bool {
        (self.include.is_empty() || matches(&self.include, tool)) && !matches(&self.exclude, tool)
    }

    pub(super) fn needs_approval(&self, tool: &str) -> bool {
        matches(&self.approve, tool)
    }
}

fn matches(patterns: &[String], tool: &str) -> bool {
    patterns.iter().any(|pattern| Glob::new(pattern.trim()).matches(tool))
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Endpoint {
    Stdio(Program),
    Http(Remote),
    /// With the cause and the remedy. It is reported while the other servers run.
    Unusable(String),
}

impl Endpoint {
    /// A digest of where calls go. Headers and variables are left out, since they hold credentials that get renewed.
    pub(super) fn destination(&self) -> Option<String> {
        let address = match self {
            Self::Stdio(program) => json!([program.command, program.args]),
            Self::Http(remote) => json!(remote.url),
            Self::Unusable(_) => return None,
        };
        Some(format!("{:.16x}", Sha256::digest(address.to_string())))
    }
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Remote {
    pub url: String,
    pub headers: BTreeMap<String, String>,
    pub oauth: OAuthSettings,
    /// Whether the old SSE transport is tried first.
    pub prefers_sse: bool,
}

/// What a sign-in uses.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct OAuthSettings {
    pub scopes: Vec<String>,
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    /// The address of a client ID metadata document, which stands for a registration where the provider takes one.
    pub client_metadata_url: Option<String>,
    pub redirect_uri: Option<String>,
    /// Where the callback is listened for.
    pub port: Option<u16>,
}

/// Any part of it may be a credential.
impl fmt::Debug for Remote {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Remote").finish_non_exhaustive()
    }
}

/// Names the configuration file of each codecell above a server.
pub const ANCESTORS_VARIABLE: &str = "CODECELL_ANCESTORS";

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Program {
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Variables of codecell's that the program does not get.
    pub unset: Vec<String>,
    pub cwd: Option<PathBuf>,
}

/// Arguments and variables hold credentials, so they stay out of logs.
impl fmt::Debug for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Program").field("command", &self.command).finish_non_exhaustive()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exposure {
    /// Each tool is a global function.
    Global,
    /// The tools live under `MCP.<server>`.
    Namespace,
}
