//! The `serve` section: who may use `codecell serve`.

use std::{
    fmt,
    num::{NonZeroU16, NonZeroU32},
};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::variables::expand;

/// Who may use `codecell serve`. docs/reference/serve.md describes each key.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub(crate) struct Serve {
    /// Bearer tokens, by name. `${NAME}` is an environment variable.
    #[schemars(with = "Option<std::collections::BTreeMap<String, String>>")]
    tokens: Secrets,
    /// The people who may use `/ui`, each with a token that no agent has.
    #[schemars(with = "Option<std::collections::BTreeMap<String, String>>")]
    operators: Secrets,
    /// The names under which clients reach this server, other than `localhost`.
    pub allowed_hosts: Vec<String>,
    /// The other web origins that may send requests.
    pub allowed_origins: Vec<String>,
    /// Open sessions of one token.
    pub max_sessions: Option<NonZeroU32>,
    /// The life of a session that has no request or stream open.
    pub session_idle_seconds: Option<NonZeroU32>,
    /// The cells of one client that run at once.
    pub max_running_cells_per_client: Option<NonZeroU16>,
}

/// Of any type, since serde's complaint about a wrong one would quote it.
#[derive(Clone, Default, Deserialize)]
struct Secrets(Value);

impl fmt::Debug for Secrets {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("…")
    }
}

impl Serve {
    /// Each name with its token. Variables are read only now, so that other commands run without them.
    pub fn tokens(&self) -> Result<Vec<(String, String)>, String> {
        self.tokens.read("serve.tokens")
    }

    pub fn operators(&self) -> Result<Vec<(String, String)>, String> {
        let (operators, agents) = (self.operators.read("serve.operators")?, self.tokens()?);
        match operators.iter().find(|(_, token)| agents.iter().any(|(_, other)| other == token)) {
            Some((name, _)) => Err(format!(
                "serve.operators.{name} is also in serve.tokens, so an agent could approve its own calls. Give each its own."
            )),
            None => Ok(operators),
        }
    }
}

impl Secrets {
    fn read(&self, key: &str) -> Result<Vec<(String, String)>, String> {
        let misshapen = || format!(r#"{key} holds names and strings. Write it as {{ "ada": "${{ADA_TOKEN}}" }}."#);
        let mut tokens: Vec<(String, String)> = Vec::new();
        if self.0.is_null() {
            return Ok(tokens);
        }
        for (name, written) in self.0.as_object().ok_or_else(misshapen)? {
            let written = written.as_str().filter(|_| !name.is_empty()).ok_or_else(misshapen)?;
            let token = expand(written).map_err(|problem| format!("{key}.{name}: {problem}."))?;
            let token = token.trim();
            if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err(format!(
                    "{key}.{name} is empty, or is not ASCII without spaces. Make one with `openssl rand -hex 32`."
                ));
            }
            if let Some((twin, _)) = tokens.iter().find(|(_, other)| other == token) {
                return Err(format!("{key}.{name} is the same as {key}.{twin}. Give each its own."));
            }
            tokens.push((name.clone(), token.to_owned()));
        }
        Ok(tokens)
    }
}
