//! Finds and reads the configuration file.

mod limits;
mod server;
#[cfg(test)]
mod tests;

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};

pub(crate) use limits::Limits;
pub(crate) use server::{Endpoint, Exposure, Program, ServerConfig};

use crate::recording::Recorder;

const MAX_FILE_BYTES: u64 = 16 * 1024 * 1024;
/// The JSON5 parser recurses, and has no limit of its own.
const MAX_NESTING: usize = 128;

/// Everything that a user can set. The default has no servers, and the browser as its only tool.
#[derive(Debug, Clone)]
pub struct Config {
    /// The servers that are not disabled, in the order of the file.
    pub(crate) servers: Vec<ServerConfig>,
    pub(crate) limits: Limits,
    pub(crate) browser: codecell_browser::Settings,
    pub(crate) state_dir: PathBuf,
    /// Set from the command line.
    pub(crate) recorder: Option<Recorder>,
}

/// A configuration file that cannot be used. The message names the file, the place and the remedy.
#[derive(Debug, thiserror::Error)]
#[error("configuration file {}: {problem}", path.display())]
pub struct ConfigError {
    path: PathBuf,
    problem: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Written {
    mcp_servers: Option<Map<String, Value>>,
    code_mode: Option<Limits>,
    browser: Option<codecell_browser::Settings>,
    state_dir: Option<PathBuf>,
    #[serde(rename = "$schema")]
    _schema: Option<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            servers: Vec::new(),
            limits: Limits::default(),
            browser: Default::default(),
            state_dir: default_state_dir(),
            recorder: None,
        }
    }
}

impl Config {
    /// Reads `explicit`, else the file that `CODECELL_CONFIG` names, else `codecell/config.json` in the user's
    /// configuration folder. Only the last may be missing, which gives the default.
    pub fn load(explicit: Option<&Path>) -> Result<Self, ConfigError> {
        let from_environment =
            || std::env::var_os("CODECELL_CONFIG").filter(|name| !name.is_empty()).map(PathBuf::from);
        let usual = || Some(dirs::config_dir()?.join("codecell").join("config.json")).filter(|path| path.exists());
        let Some(path) = explicit.map(Path::to_owned).or_else(from_environment).or_else(usual) else {
            return Ok(Self::default());
        };
        let _span = tracing::warn_span!("configuration", file = %path.display()).entered();
        read(&path).and_then(|text| Self::parse(&text)).map_err(|problem| ConfigError { path, problem })
    }

    fn parse(text: &str) -> Result<Self, String> {
        check_nesting(text)?;
        let document: Value = json5::from_str(text).map_err(|error| {
            format!("{error}. Correct the syntax: the file holds one JSON or JSON5 object, `{{}}` at the least.")
        })?;
        if !document.is_object() {
            return Err(r#"it is not an object. Write it as { "mcpServers": { … } }."#.into());
        }
        let written: Written = section("", document)?;
        let mut servers = Vec::new();
        for (name, entry) in written.mcp_servers.unwrap_or_default() {
            servers.extend(section::<server::Written>(&format!("mcpServers.{name}."), entry)?.resolve(name)?);
        }
        Ok(Self {
            servers,
            limits: written.code_mode.unwrap_or_default(),
            browser: written.browser.unwrap_or_default(),
            state_dir: written.state_dir.unwrap_or_else(default_state_dir),
            recorder: None,
        })
    }
}

fn default_state_dir() -> PathBuf {
    dirs::state_dir().or_else(dirs::data_local_dir).unwrap_or_else(std::env::temp_dir).join("codecell")
}

fn read(path: &Path) -> Result<String, String> {
    let text = File::open(path).and_then(|file| io::read_to_string(file.take(MAX_FILE_BYTES + 1)));
    match text {
        Ok(text) if text.len() as u64 <= MAX_FILE_BYTES => Ok(text),
        Ok(_) => Err(format!("it is larger than {} MiB. Check that this is the right file.", MAX_FILE_BYTES >> 20)),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            Err("its encoding is not UTF-8. Save it as UTF-8.".into())
        }
        Err(error) => Err(format!("cannot read it: {error}. Check the path in --config or CODECELL_CONFIG.")),
    }
}

fn check_nesting(text: &str) -> Result<(), String> {
    let mut depth = 0_usize;
    for byte in text.bytes() {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_NESTING {
            return Err(format!(
                "brackets are nested more than {MAX_NESTING} deep. Check that this is the right file."
            ));
        }
    }
    Ok(())
}

/// Reads one part of the file, whose keys are shown after `prefix`.
fn section<T: DeserializeOwned>(prefix: &str, value: Value) -> Result<T, String> {
    let mut warn = |key: serde_ignored::Path| {
        // serde_ignored shows each `Option` on the way as `?`.
        tracing::warn!("unknown key {prefix}{} is ignored", key.to_string().replace("?.", ""));
    };
    serde_path_to_error::deserialize(serde_ignored::Deserializer::new(value, &mut warn)).map_err(|error| {
        let key = format!("{prefix}{}", error.path());
        format!("{}: {}. Correct that value, or remove it.", key.trim_end_matches('.'), error.inner())
    })
}
