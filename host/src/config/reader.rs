//! Reads the sections of the file, under whichever names the program that they were pasted from gives them.

use std::collections::HashSet;

use serde::de::DeserializeOwned;
use serde_ignored::Path;
use serde_json::{Map, Value};

use super::{Limits, ServerConfig, Servers, keys, limits, nesting::Ancestors, server};

/// Each suggestion takes time, and a file with more than this is the wrong file.
const MAX_WARNINGS: usize = 100;

#[derive(Default)]
pub(super) struct Reader {
    pub warnings: Vec<String>,
}

impl Reader {
    pub fn warn(&mut self, warning: String) {
        tracing::warn!("{warning}");
        self.warnings.push(warning);
    }

    /// Reads the part of the file that stands under the keys `place`.
    pub fn section<T: DeserializeOwned>(&mut self, place: &[&str], value: Value) -> Result<T, String> {
        let mut unknown = |key: Path| {
            if self.warnings.len() < MAX_WARNINGS
                && let Some(warning) = keys::warning(&keys_to(&key, place))
            {
                self.warn(warning);
            }
        };
        serde_path_to_error::deserialize(serde_ignored::Deserializer::new(value, &mut unknown)).map_err(|error| {
            let key = format!("{}.{}", place.join("."), error.path());
            format!("{}: {}. Correct that value, or remove it.", key.trim_matches('.'), error.inner())
        })
    }

    pub fn servers(
        &mut self,
        blocks: [(&[&str], Servers); 4],
        ancestors: &Ancestors,
    ) -> Result<Vec<ServerConfig>, String> {
        if ancestors.is_circular {
            self.warn(
                "no servers are started, because this codecell is a server of one with the same file, or is nested \
                 too deep. Remove codecell's own entry from the file."
                    .into(),
            );
            return Ok(Vec::new());
        }
        let (mut servers, mut names) = (Vec::new(), HashSet::new());
        for (place, entries) in blocks {
            let block = place.join(".");
            for (name, mut entry) in entries.unwrap_or_default() {
                if !names.insert(name.clone()) {
                    self.warn(format!(
                        "{block}.{name} is ignored: another block has a server of that name. Rename one."
                    ));
                } else if ancestors.is_self(&entry) {
                    tracing::info!("{block}.{name} is codecell itself, and is left out");
                } else if entry["enabled"] != false {
                    ancestors.mark(&mut entry);
                    let written: server::Written = self.section(&[place, &[name.as_str()]].concat(), entry)?;
                    servers.extend(written.resolve(name).map_err(|problem| problem.replacen("mcpServers", &block, 1))?);
                }
            }
        }
        Ok(servers)
    }

    /// A key of `codeMode` wins over the same key of `tools.codeMode`.
    pub fn limits(&mut self, under_tools: Option<Value>, own: Option<Value>) -> Result<Limits, String> {
        // OpenClaw's switch means nothing here: there is no other mode.
        let under_tools = under_tools.filter(|section| !section.is_boolean() && *section != "auto");
        let mut merged = Map::new();
        for (place, section) in [(&["tools", "codeMode"][..], under_tools), (&["codeMode"], own)] {
            let Some(section) = section else { continue };
            self.section::<limits::Written>(place, section.clone())?;
            let Value::Object(keys) = section else {
                return Err(format!("{} is not an object. Write it as {{ timeoutMs: 30000 }}.", place.join(".")));
            };
            merged.extend(keys);
        }
        serde_json::from_value::<limits::Written>(merged.into())
            .map(Limits::from)
            .map_err(|error| format!("codeMode: {error}"))
    }
}

fn keys_to(path: &Path, place: &[&str]) -> Vec<String> {
    match path {
        Path::Root => place.iter().map(|key| key.to_string()).collect(),
        Path::Map { parent, key } => [keys_to(parent, place), vec![key.clone()]].concat(),
        Path::Seq { parent, index } => [keys_to(parent, place), vec![index.to_string()]].concat(),
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => {
            keys_to(parent, place)
        }
    }
}
