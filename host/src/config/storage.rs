//! The `storage` section: where runs are kept, if not in `stateDir`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::variables::expand;
use codecell_runs::storage::Address;

/// Where runs and the history are kept. docs/guides/deploy.md describes it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Storage")]
pub(super) struct Written {
    /// A PostgreSQL database that hosts share, as `postgres://…`. `${NAME}` is an environment variable.
    url: Option<String>,
}

/// A misspelt key is an error, since the host would go on alone. serde's own complaint could quote the password.
pub(super) fn read(section: Value) -> Result<Option<Address>, String> {
    let misshapen = |_| r#"storage has one key. Write it as { url: "postgres://…" }."#;
    let Written { url } = serde_json::from_value(section).map_err(misshapen)?;
    url.map(|url| Address::parse(&expand(&url)?)).transpose().map_err(|problem| format!("storage.url: {problem}."))
}
