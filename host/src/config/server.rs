//! One entry of `mcpServers`.

use std::{
    collections::BTreeMap,
    num::{NonZeroU32, NonZeroU64},
    path::PathBuf,
    time::Duration,
};

use codecell_tools::upstream::{
    Endpoint, Exposure, OAuthSettings, Program, Remote, ServerConfig, ToolRules, check_version,
};
use serde::Deserialize;

use super::{
    env_file,
    variables::{expand, expand_path},
};

/// The entry as it stands in the file.
#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Server")]
#[serde(rename_all = "camelCase", expecting = r#"an object such as { "command": "npx", "args": [] }"#)]
pub(super) struct Written {
    /// The program that runs a server on stdio, by path or from `PATH`.
    command: Option<String>,
    /// The program's arguments.
    args: Option<Vec<Scalar>>,
    /// Variables added to the program's environment. `null` takes one out.
    env: Option<BTreeMap<String, Option<Scalar>>>,
    /// A file of `NAME=value` lines, for the variables that `env` does not set.
    env_file: Option<String>,
    /// The program's working folder.
    #[serde(alias = "workingDirectory")]
    cwd: Option<String>,
    /// The address of a server on streamable HTTP, or on the old SSE transport.
    url: Option<String>,
    /// Another name for `url`.
    server_url: Option<String>,
    /// Another name for `url`.
    http_url: Option<String>,
    /// Sent with each HTTP request.
    headers: Option<BTreeMap<String, Scalar>>,
    oauth: Option<OAuth>,
    /// `true` leaves the server out.
    #[serde(rename = "disabled")]
    _disabled: Option<bool>,
    /// `false` leaves the server out.
    #[serde(rename = "enabled")]
    _enabled: Option<bool>,
    tool_filter: Option<ToolFilter>,
    /// The tools whose calls wait for a person's approval, by the server's names for them. `*` is any text.
    approve_tools: Option<Vec<String>>,
    /// `true` keeps the server down: codecell cannot confine it as VS Code does.
    sandbox_enabled: Option<bool>,
    /// Fails a call that has had no reply for this many milliseconds.
    #[serde(alias = "requestTimeoutMs")]
    timeout_ms: Option<NonZeroU64>,
    /// `"global"` makes each tool a global function; `"namespace"`, the default, puts them under `MCP`.
    expose: Option<String>,
    /// Lets the calls to a namespaced server overlap.
    supports_parallel_tool_calls: Option<bool>,
    /// `false` starts the server at launch, even if its tools are known from an earlier one.
    lazy: Option<bool>,
    /// Stops the server after this many seconds without a call. The next call starts it again.
    idle_seconds: Option<NonZeroU32>,
    /// The MCP revision to ask for. `"2025-11-25"` gives a session with a server that also speaks the stateless one.
    protocol_version: Option<String>,
    /// `"sse"` tries the old SSE transport first. Otherwise `command` or `url` already tells.
    #[serde(rename = "type")]
    kind: Option<String>,
    /// Another name for `type`.
    transport: Option<String>,
}

/// Which tools cells get, by the server's names for them. `*` is any text.
#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "an object with `include` and `exclude`")]
struct ToolFilter {
    /// If there are any, only these.
    include: Vec<String>,
    /// Never these.
    exclude: Vec<String>,
}

/// What `codecell login` uses unless it is told otherwise.
#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
struct OAuth {
    /// The scopes to ask for, with spaces between them.
    scope: Option<String>,
    /// A client that is registered with the provider.
    client_id: Option<String>,
    /// That client's secret.
    client_secret: Option<String>,
    /// The https address of a client ID metadata document, for a provider that takes one in place of a registration.
    client_metadata_url: Option<String>,
    /// The callback address that the provider knows.
    #[serde(alias = "redirectUrl")]
    redirect_uri: Option<String>,
    /// The port to listen on for the callback, whose address is then `http://localhost:PORT/callback`.
    callback_port: Option<u16>,
}

/// A string, or a number or boolean that stands for its text.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(untagged, expecting = "invalid type: expected a string, a number or a boolean")]
enum Scalar {
    Text(String),
    Number(serde_json::Number),
    Flag(bool),
}

impl Scalar {
    fn text(&self, expand: fn(&str) -> Result<String, String>) -> Result<String, String> {
        match self {
            Self::Text(text) => expand(text),
            Self::Number(number) => Ok(number.to_string()),
            Self::Flag(flag) => Ok(flag.to_string()),
        }
    }
}

pub(super) fn unusable(name: String, problem: String) -> ServerConfig {
    ServerConfig {
        name,
        endpoint: Endpoint::Unusable(problem),
        timeout: None,
        exposure: Exposure::Namespace,
        supports_parallel_calls: false,
        tool_rules: ToolRules::default(),
        is_lazy: false,
        idle_limit: None,
        protocol_version: None,
    }
}

impl Written {
    pub fn resolve(self, name: String) -> ServerConfig {
        let url = self.http_url.as_ref().or(self.url.as_ref()).or(self.server_url.as_ref());
        let endpoint = match (self.command.as_ref().filter(|command| !command.trim().is_empty()), url) {
            (Some(command), _) => self.program(command).map(Endpoint::Stdio),
            (None, Some(url)) => self.remote(url).map(Endpoint::Http),
            (None, None) => Err(r#"it has no "command". Name the program that runs the server, give its "url", or set "disabled": true"#.into()),
        };
        let endpoint = self.protocol_version.as_deref().map_or(Ok(()), check_version).and(endpoint);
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
        let ToolFilter { include, exclude } = self.tool_filter.unwrap_or_default();
        ServerConfig {
            name,
            endpoint: endpoint.unwrap_or_else(Endpoint::Unusable),
            timeout: self.timeout_ms.map(|ms| Duration::from_millis(ms.get())),
            exposure,
            supports_parallel_calls: self.supports_parallel_tool_calls.unwrap_or(false),
            tool_rules: ToolRules { include, exclude, approve: self.approve_tools.unwrap_or_default() },
            is_lazy: self.lazy.unwrap_or(true),
            idle_limit: self.idle_seconds.map(|seconds| Duration::from_secs(seconds.get().into())),
            protocol_version: self.protocol_version,
        }
    }

    fn program(&self, command: &str) -> Result<Program, String> {
        if self.sandbox_enabled == Some(true) {
            return Err(r#"it is meant for VS Code's sandbox, which codecell does not have. To run it unconfined, set "sandboxEnabled": false"#.into());
        }
        let mut program = Program {
            command: expand_path(command)?,
            args: self.args.iter().flatten().map(|arg| arg.text(expand_path)).collect::<Result<_, _>>()?,
            cwd: self.cwd.as_deref().map(expand_path).transpose()?.map(PathBuf::from),
            ..Program::default()
        };
        if let Some(path) = &self.env_file {
            program.env = env_file::read(expand_path(path)?.as_ref())?;
        }
        for (name, value) in self.env.iter().flatten() {
            match value {
                Some(value) => drop(program.env.insert(name.clone(), value.text(expand)?)),
                None => program.unset.push(name.clone()),
            }
        }
        Ok(program)
    }

    fn remote(&self, url: &str) -> Result<Remote, String> {
        let url = expand(url)?;
        if !url::Url::parse(&url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
            return Err(r#"its "url" is not an http:// or https:// address. Correct it"#.into());
        }
        let headers = self.headers.iter().flatten().map(|(name, value)| Ok((name.clone(), value.text(expand)?)));
        let oauth = self.oauth.as_ref().map(OAuth::resolve).transpose()?.unwrap_or_default();
        let prefers_sse = self.kind.iter().chain(&self.transport).any(|name| name.eq_ignore_ascii_case("sse"));
        Ok(Remote { url, headers: headers.collect::<Result<_, String>>()?, oauth, prefers_sse })
    }
}

impl OAuth {
    fn resolve(&self) -> Result<OAuthSettings, String> {
        let text = |written: &Option<String>| written.as_deref().map(expand).transpose();
        Ok(OAuthSettings {
            scopes: text(&self.scope)?.unwrap_or_default().split_whitespace().map(String::from).collect(),
            client_id: text(&self.client_id)?,
            client_secret: text(&self.client_secret)?,
            client_metadata_url: text(&self.client_metadata_url)?,
            redirect_uri: text(&self.redirect_uri)?
                .or(self.callback_port.map(|port| format!("http://localhost:{port}/callback"))),
            port: self.callback_port,
        })
    }
}
