//! One entry of `mcpServers`.

use std::{collections::BTreeMap, num::NonZeroU64, path::PathBuf, time::Duration};

use codecell_tools::upstream::{Endpoint, Exposure, Program, Remote, ServerConfig};
use serde::Deserialize;

use super::variables::expand;

/// The entry as it stands in the file.
#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Server")]
#[serde(rename_all = "camelCase", expecting = r#"an object such as { "command": "npx", "args": [] }"#)]
pub(super) struct Written {
    /// The program that runs a server on stdio, by path or from `PATH`.
    command: Option<String>,
    /// The program's arguments.
    args: Option<Vec<String>>,
    /// Variables added to the program's environment.
    env: Option<BTreeMap<String, Scalar>>,
    /// The program's working folder.
    #[serde(alias = "workingDirectory")]
    cwd: Option<String>,
    /// The address of a server on streamable HTTP.
    url: Option<String>,
    /// Another name for `url`.
    server_url: Option<String>,
    /// Sent with each HTTP request.
    headers: Option<BTreeMap<String, Scalar>>,
    /// `true` leaves the server out.
    disabled: Option<bool>,
    /// `false` leaves the server out.
    enabled: Option<bool>,
    /// Fails a call that has had no reply for this many milliseconds.
    #[serde(alias = "requestTimeoutMs")]
    timeout_ms: Option<NonZeroU64>,
    /// `"global"` makes each tool a global function; `"namespace"`, the default, puts them under `MCP`.
    expose: Option<String>,
    /// Lets the calls to a namespaced server overlap.
    supports_parallel_tool_calls: Option<bool>,
    /// The transport, as other clients name it. Without effect: `command` or `url` already tells.
    #[serde(rename = "type")]
    _type: Option<String>,
    /// Another name for `type`.
    #[serde(rename = "transport")]
    _transport: Option<String>,
}

/// A string, or a number or boolean that stands for its text.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(untagged, expecting = "invalid type: expected a string, a number or a boolean")]
enum Scalar {
    Text(String),
    Number(serde_json::Number),
    Flag(bool),
}

fn expand_values(values: Option<BTreeMap<String, Scalar>>) -> Result<BTreeMap<String, String>, String> {
    let text = |value| match value {
        Scalar::Text(text) => expand(&text),
        Scalar::Number(number) => Ok(number.to_string()),
        Scalar::Flag(flag) => Ok(flag.to_string()),
    };
    values.into_iter().flatten().map(|(name, value)| Ok((name, text(value)?))).collect()
}

fn remote(url: &str, headers: Option<BTreeMap<String, Scalar>>) -> Result<Endpoint, String> {
    let url = expand(url)?;
    if !url::Url::parse(&url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
        return Err(r#"its "url" is not an http:// or https:// address. Correct it"#.into());
    }
    Ok(Endpoint::Http(Remote { url, headers: expand_values(headers)? }))
}

impl Written {
    /// Gives `None` for a disabled server.
    pub fn resolve(self, name: String) -> Result<Option<ServerConfig>, String> {
        if self.disabled == Some(true) || self.enabled == Some(false) {
            return Ok(None);
        }
        let program = |command: String| -> Result<Program, String> {
            Ok(Program {
                command: expand(&command)?,
                args: self.args.iter().flatten().map(|arg| expand(arg)).collect::<Result<_, _>>()?,
                env: expand_values(self.env)?,
                cwd: self.cwd.as_deref().map(expand).transpose()?.map(PathBuf::from),
            })
        };
        let endpoint = match (self.command.filter(|command| !command.trim().is_empty()), self.url.or(self.server_url)) {
            (Some(command), _) => program(command).map(Endpoint::Stdio),
            (None, Some(url)) => remote(&url, self.headers),
            (None, None) => {
                return Err(format!(
                    r#"mcpServers.{name} has no "command". Name the program that runs the server, give its "url", or set "disabled": true."#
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
            endpoint: endpoint.unwrap_or_else(Endpoint::Unusable),
            timeout: self.timeout_ms.map(|ms| Duration::from_millis(ms.get())),
            exposure,
            supports_parallel_calls: self.supports_parallel_tool_calls.unwrap_or(false),
        }))
    }
}
