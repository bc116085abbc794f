//! One entry of `mcpServers`.

use std::{collections::BTreeMap, fmt, num::NonZeroU64, path::PathBuf, time::Duration};

use serde::Deserialize;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct ServerConfig {
    pub name: String,
    pub endpoint: Endpoint,
    /// Bounds one call, from when it is sent. With none, a call lasts as long as its run.
    pub timeout: Option<Duration>,
    pub exposure: Exposure,
    pub supports_parallel_calls: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Endpoint {
    Stdio(Program),
    /// Recognised, so that it can be reported as unsupported while the other servers run.
    Http,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Program {
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<PathBuf>,
}

/// Arguments and variables hold credentials, so they stay out of logs.
impl fmt::Debug for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Program").field("command", &self.command).finish_non_exhaustive()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exposure {
    /// Each tool is a global function.
    Global,
    /// The tools live under `MCP.<server>`.
    Namespace,
}

/// The entry as it stands in the file.
#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Server")]
#[serde(rename_all = "camelCase", expecting = r#"an object such as { "command": "npx", "args": [] }"#)]
pub(super) struct Written {
    command: Option<String>,
    args: Option<Vec<String>>,
    env: Option<BTreeMap<String, String>>,
    cwd: Option<PathBuf>,
    url: Option<String>,
    disabled: Option<bool>,
    timeout_ms: Option<NonZeroU64>,
    expose: Option<String>,
    supports_parallel_tool_calls: Option<bool>,
    /// Other clients name the transport; `command` or `url` already tells.
    #[serde(rename = "type")]
    _transport: Option<String>,
    #[serde(rename = "headers")]
    _headers: Option<BTreeMap<String, String>>,
}

impl Written {
    /// Gives `None` for a disabled server.
    pub fn resolve(self, name: String) -> Result<Option<ServerConfig>, String> {
        if self.disabled == Some(true) {
            return Ok(None);
        }
        let endpoint = match (self.command.filter(|command| !command.trim().is_empty()), self.url) {
            (Some(command), _) => Endpoint::Stdio(Program {
                command,
                args: self.args.unwrap_or_default(),
                env: self.env.unwrap_or_default(),
                cwd: self.cwd,
            }),
            (None, Some(_)) => Endpoint::Http,
            (None, None) => {
                return Err(format!(
                    r#"mcpServers.{name} has no "command". Name the program that runs the server, or set "disabled": true."#
                ));
            }
        };
        let exposure = match self.expose.as_deref() {
            Some("global") => Exposure::Global,
            Some("namespace") | None => Exposure::Namespace,
            Some(other) => {
                tracing::warn!(
                    r#"mcpServers.{name}.expose takes "global" or "namespace", not {other:?}; using "namespace""#
                );
                Exposure::Namespace
            }
        };
        Ok(Some(ServerConfig {
            name,
            endpoint,
            timeout: self.timeout_ms.map(|ms| Duration::from_millis(ms.get())),
            exposure,
            supports_parallel_calls: self.supports_parallel_tool_calls.unwrap_or(false),
        }))
    }
}
