//! A client's list of servers names codecell too. Pasted whole, it must not make codecell start itself without end.

use std::{
    env::split_paths,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

pub(super) use codecell_tools::upstream::ANCESTORS_VARIABLE as VARIABLE;

const MAX_ANCESTORS: usize = 4;

pub(super) struct Ancestors {
    file: PathBuf,
    /// The value of `VARIABLE` for this process's servers.
    files: String,
    /// Whether starting the file's servers would go round in a circle.
    pub is_circular: bool,
}

impl Ancestors {
    pub fn of(file: &Path) -> Self {
        let file = file.canonicalize().unwrap_or_else(|_| file.to_owned());
        let above: Vec<PathBuf> = std::env::var_os(VARIABLE).map_or_else(Vec::new, |list| split_paths(&list).collect());
        // The count also ends a circle through a path that cannot be listed.
        let is_circular = above.contains(&file) || above.len() >= MAX_ANCESTORS;
        let files = above.iter().chain([&file]).map(|file| file.to_string_lossy()).collect::<Vec<_>>().join(":");
        Self { file, files, is_circular }
    }

    /// Whether the entry plainly runs codecell, with no configuration of its own.
    pub fn is_self(&self, entry: &Value) -> bool {
        let mut args = entry["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let named = match args.find(|arg| arg.starts_with("--config")) {
            Some(flag) => flag.strip_prefix("--config=").or_else(|| args.next()),
            None => entry["env"]["CODECELL_CONFIG"].as_str(),
        };
        entry["command"].as_str().is_some_and(|command| Path::new(command).ends_with("codecell"))
            && named.is_none_or(|named| Path::new(named).canonicalize().is_ok_and(|named| named == self.file))
    }

    /// Lets a codecell that the entry starts in any other way, such as through a script, know what is above it.
    pub fn mark(&self, entry: &mut Value) {
        if entry["command"].is_string() && matches!(entry["env"], Value::Null | Value::Object(_)) {
            entry["env"][VARIABLE] = json!(self.files);
        }
    }
}
