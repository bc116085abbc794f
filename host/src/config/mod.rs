//! Finds and reads the configuration file.

mod env_file;
pub(crate) mod file;
pub(crate) mod foreign;
mod keys;
mod limits;
mod nesting;
mod reader;
pub(crate) mod schema;
mod secrets;
mod serve;
mod server;
mod storage;
#[cfg(test)]
mod tests;
pub(crate) mod variables;

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

pub(crate) use serve::Serve;

use codecell_runs::{history, limits::Limits};
use codecell_tools::{catalog::EmbeddingSettings, upstream::ServerConfig};
use nesting::Ancestors;
use reader::Reader;

/// Everything that a user can set. The default has no servers, and the browser as its only tool.
#[derive(Debug, Clone)]
pub struct Config {
    /// The servers that are not disabled, in the order of the file.
    pub(crate) servers: Vec<ServerConfig>,
    pub(crate) embeddings: Option<EmbeddingSettings>,
    pub(crate) history: Option<history::Settings>,
    pub(crate) cells_dir: Option<PathBuf>,
    /// JSON, for the global `input`. Only the command line sets it.
    pub(crate) input: Option<String>,
    pub(crate) limits: Limits,
    pub(crate) browser: codecell_browser::Settings,
    pub(crate) policy: codecell_tools::policy::Settings,
    pub(crate) state_dir: PathBuf,
    /// Absent for SQLite.
    pub(crate) storage: Option<codecell_runs::storage::Address>,
    pub(crate) serve: Serve,
    /// The file that was read, and what of it is ignored.
    pub(crate) file: Option<PathBuf>,
    pub(crate) warnings: Vec<String>,
}

/// A configuration file that cannot be used. The message names the file, the place and the remedy.
#[derive(Debug, thiserror::Error)]
#[error("configuration file {}: {problem}", path.display())]
pub struct ConfigError {
    path: PathBuf,
    problem: String,
}

/// The configuration file of codecell. docs/reference/configuration.md describes each key.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(title = "codecell configuration")]
struct Written {
    /// The MCP servers whose tools cells call, by name.
    #[schemars(with = "ServersSchema")]
    #[serde(rename = "mcpServers")]
    _mcp_servers: Servers,
    /// What one cell may use.
    #[schemars(with = "Option<limits::Written>")]
    code_mode: Option<Value>,
    browser: Option<codecell_browser::Settings>,
    /// Values that a cell can have typed into a page by name, and never sees.
    #[schemars(with = "Option<std::collections::BTreeMap<String, codecell_browser::SecretSettings>>")]
    secrets: Option<Map<String, Value>>,
    /// Which calls are denied, and which need approval.
    policy: Option<codecell_tools::policy::Settings>,
    #[schemars(with = "Option<Search>")]
    search: Option<Value>,
    #[schemars(with = "Option<history::Settings>")]
    history: Option<Value>,
    /// The folder of the saved cells. A relative path starts from this file's folder.
    cells_dir: Option<PathBuf>,
    /// The folder for what outlasts a process. A relative path starts from this file's folder.
    state_dir: Option<PathBuf>,
    #[schemars(with = "Option<storage::Written>")]
    storage: Option<Value>,
    serve: Option<Serve>,
    /// `mcpServers`, as in VS Code's mcp.json.
    #[schemars(with = "ServersSchema")]
    #[serde(rename = "servers")]
    _servers: Servers,
    #[serde(rename = "mcp")]
    _mcp: Option<Mcp>,
    /// `mcpServers`, as in VS Code's settings.
    #[serde(rename = "mcp.servers")]
    #[schemars(with = "ServersSchema")]
    _dotted_servers: Servers,
    tools: Option<Tools>,
    #[serde(rename = "$schema")]
    _schema: Option<String>,
}

/// How `catalog.search` ranks tools.
#[derive(Deserialize, JsonSchema)]
struct Search {
    embeddings: Option<EmbeddingSettings>,
}

/// Only the type is checked here. `foreign` finds the entries.
type Servers = Option<Map<String, Value>>;
type ServersSchema = Option<std::collections::BTreeMap<String, server::Written>>;

/// Where OpenClaw and VS Code's settings have their servers.
#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "an object")]
struct Mcp {
    #[schemars(with = "ServersSchema")]
    #[serde(rename = "servers")]
    _servers: Servers,
}

/// Where OpenClaw has its limits.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
struct Tools {
    #[schemars(schema_with = "schema::limits_or_switch")]
    code_mode: Option<Value>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            servers: Vec::new(),
            embeddings: None,
            history: None,
            cells_dir: None,
            input: None,
            limits: Limits::default(),
            browser: Default::default(),
            policy: Default::default(),
            state_dir: default_state_dir(),
            storage: None,
            serve: Serve::default(),
            file: None,
            warnings: Vec::new(),
        }
    }
}

impl Config {
    /// Reads `explicit`, else the file that `CODECELL_CONFIG` names, else `codecell/config.json` in the user's
    /// configuration folder. Only the last may be missing, which gives the default.
    pub fn load(explicit: Option<&Path>) -> Result<Self, ConfigError> {
        let usual = || usual_file().filter(|path| path.exists());
        let Some(path) = named_file(explicit).or_else(usual) else { return Ok(Self::default()) };
        let _span = tracing::warn_span!("configuration", file = %path.display()).entered();
        let text = file::read(&path).map_err(|problem| {
            problem.replace("its path and its permissions", "the path in --config or CODECELL_CONFIG")
        });
        text.and_then(|text| Self::parse(&text, &path)).map_err(|problem| ConfigError { path, problem })
    }

    fn parse(text: &str, file: &Path) -> Result<Self, String> {
        let document = file::parse(text, file)?;
        let mut keys = document.as_object().into_iter().flatten();
        if let Some((key, _)) = keys.find(|(key, value)| keys::is_misspelt_policy(key, value)) {
            return Err(format!("the key {key:?} protects nothing. Write it as {{ policy: {{ … }} }}."));
        }
        let found = foreign::find(&document, file);
        let mut reader = Reader { warnings: Vec::new(), is_foreign: found.is_foreign };
        let written: Written = reader.section(&[], document)?;
        found.warnings.into_iter().for_each(|warning| reader.warn(warning));
        let state_dir = written.state_dir.filter(|folder| !folder.as_os_str().is_empty());
        let mut policy = written.policy.unwrap_or_default();
        policy.audit_log = policy.audit_log.map(|path| locate("policy.auditLog", &path, file)).transpose()?;
        // Another program's file may have a `search` of its own.
        let search = written
            .search
            .filter(|search| !found.is_foreign && search.is_object() || search.get("embeddings").is_some());
        let search = search.map(|search| reader.section::<Search>(&["search"], search)).transpose()?;
        // Codex has a `history` of its own.
        let is_own = |section: &Value| {
            !found.is_foreign || ["days", "maxBytes", "screenshots"].iter().any(|key| section.get(key).is_some())
        };
        let history = written.history.filter(|section| *section != false && is_own(section));
        let history =
            history.map(|section| reader.section(&["history"], if section == true { json!({}) } else { section }));
        let config = Self {
            policy,
            history: history.transpose()?,
            cells_dir: written.cells_dir.map(|folder| locate("cellsDir", &folder, file)).transpose()?,
            input: None,
            embeddings: search.and_then(|search| search.embeddings),
            limits: reader.limits(written.tools.and_then(|tools| tools.code_mode), written.code_mode)?,
            servers: reader.servers(found.entries, &Ancestors::of(file)),
            browser: reader.browser(written.browser.unwrap_or_default(), written.secrets.unwrap_or_default())?,
            storage: (written.storage.filter(|section| !found.is_foreign || section.get("url").is_some()))
                .map_or(Ok(None), storage::read)?,
            serve: written.serve.unwrap_or_default(),
            state_dir: state_dir.map_or_else(|| Ok(default_state_dir()), |folder| locate("stateDir", &folder, file))?,
            file: Some(file.to_owned()),
            warnings: reader.warnings,
        };
        config.check_cells_dir().map(|()| config)
    }

    /// A cell chooses the names of its downloads.
    fn check_cells_dir(&self) -> Result<(), String> {
        let real = |path: &Path| {
            let path = path
                .strip_prefix("~")
                .ok()
                .zip(dirs::home_dir())
                .map_or(path.to_owned(), |(rest, home)| home.join(rest));
            let path = std::path::absolute(&path).unwrap_or(path);
            let resolved = path
                .ancestors()
                .find_map(|known| Some(known.canonicalize().ok()?.join(path.strip_prefix(known).ok()?)));
            resolved.unwrap_or(path)
        };
        match self.cells_dir.as_ref().zip(self.browser.download_dir.as_ref()) {
            Some((cells, downloads)) if real(cells).starts_with(real(downloads)) => {
                Err("cellsDir is in browser.downloadDir, so a cell could write saved cells. Move one of them.".into())
            }
            _ => Ok(()),
        }
    }
}

/// `explicit`, or else the file that `CODECELL_CONFIG` names.
pub(crate) fn named_file(explicit: Option<&Path>) -> Option<PathBuf> {
    let from_environment = || std::env::var_os("CODECELL_CONFIG").filter(|name| !name.is_empty()).map(PathBuf::from);
    explicit.map(Path::to_owned).or_else(from_environment)
}

pub(crate) fn usual_file() -> Option<PathBuf> {
    Some(xdg_folder("XDG_CONFIG_HOME").or_else(dirs::config_dir)?.join("codecell").join("config.json"))
}

/// `dirs` ignores these variables on macOS.
fn xdg_folder(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute())
}

/// An MCP client chooses the working folder, so a relative path starts from the file instead.
fn locate(key: &str, path: &Path, file: &Path) -> Result<PathBuf, String> {
    let folder = match path.strip_prefix("~") {
        Ok(rest) => {
            dirs::home_dir().ok_or(format!("{key} starts with ~, but there is no home folder. Set HOME."))?.join(rest)
        }
        Err(_) => file.with_file_name("").join(path),
    };
    std::path::absolute(folder).map_err(|error| format!("{key}: {error}. Give an absolute path."))
}

pub(crate) fn default_state_dir() -> PathBuf {
    let folder = xdg_folder("XDG_STATE_HOME").or_else(dirs::state_dir).or_else(dirs::data_local_dir);
    folder.unwrap_or_else(std::env::temp_dir).join("codecell")
}
