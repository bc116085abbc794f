//! Reads the sections of the file, under whichever names the program that they were pasted from gives them.

use std::collections::HashSet;

use serde::de::DeserializeOwned;
use serde_ignored::Path;
use serde_json::{Map, Value};

use super::{Limits, ServerConfig, foreign::Entry, keys, limits, nesting::Ancestors, server};

/// Each suggestion takes time, and a file with more than this is the wrong file.
const MAX_WARNINGS: usize = 100;

pub(super) struct Reader {
    pub warnings: Vec<String>,
    /// The file is plainly another program's, so the keys beside its servers are that program's too.
    pub is_foreign: bool,
}

impl Reader {
    pub fn warn(&mut self, warning: String) {
        tracing::warn!("{warning}");
        self.warnings.push(warning);
    }

    /// Reads the part of the file that stands under the keys `place`.
    pub fn section<T: DeserializeOwned>(&mut self, place: &[&str], value: Value) -> Result<T, String> {
        let read = self.read(place, value);
        read.map_err(|(key, problem)| format!("{key}: {problem}. Correct that, or remove it."))
    }

    /// An error has the key's path, and the problem.
    fn read<T: DeserializeOwned>(&mut self, place: &[&str], value: Value) -> Result<T, (String, String)> {
        let mut unknown = |key: Path| {
            if self.warnings.len() < MAX_WARNINGS
                && let Some(warning) = keys::warning(&keys_to(&key, place), self.is_foreign)
            {
                self.warn(warning);
            }
        };
        serde_path_to_error::deserialize(serde_ignored::Deserializer::new(value, &mut unknown)).map_err(|error| {
            let key = format!("{}.{}", place.join("."), error.path());
            (key.trim_matches('.').to_owned(), error.inner().to_string())
        })
    }

    /// An entry that cannot be used gives a server that stays down, and says why.
    pub fn servers(&mut self, entries: Vec<Entry>, ancestors: &Ancestors) -> Vec<ServerConfig> {
        if ancestors.is_circular {
            self.warn(
                "no servers are started, because this codecell is a server of one with the same file, or is nested \
                 too deep. Remove codecell's own entry from the file."
                    .into(),
            );
            return Vec::new();
        }
        let (mut servers, mut names) = (Vec::new(), HashSet::new());
        for Entry { block, name, mut value } in entries {
            let place = format!("{}.{name}", block.join("."));
            if !names.insert(name.clone()) {
                self.warn(format!("{place} is ignored: another block has a server of that name. Rename one."));
            } else if ancestors.is_self(&value) {
                tracing::info!("{place} is codecell itself, and is left out");
            } else if value["enabled"] != false {
                ancestors.mark(&mut value);
                let is_disabled = value["disabled"] == true;
                let read = self.server(&[block, &[name.as_str()]].concat(), value);
                servers.extend((!is_disabled).then(|| match read {
                    Ok(written) => written.resolve(name),
                    Err(problem) => server::unusable(name, problem),
                }));
            }
        }
        servers
    }

    fn server(&mut self, place: &[&str], entry: Value) -> Result<server::Written, String> {
        if let Some(key) =
            entry.as_object().into_iter().flat_map(Map::keys).find(|key| keys::is_unknown_restriction(key))
        {
            return Err(format!(
                "its {key:?} looks like a restriction that codecell cannot keep. Write it as \"toolFilter\", or remove it"
            ));
        }
        // A model reads the message, and serde's would quote the value.
        self.read(place, entry).map_err(|(key, problem)| {
            let expected = problem.rsplit_once("expected ").map_or("another value", |(_, expected)| expected);
            format!("{key} is not valid. Write {expected} there")
        })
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
