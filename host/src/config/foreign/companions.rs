//! The files in which a client keeps the restrictions on the servers of another file.

use std::{
    borrow::Cow,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::fields;
use crate::config::file;

/// The document, with the rules of those files added under the keys that the client has for them.
pub(super) fn with_rules<'a>(document: &'a Value, path: &Path, warnings: &mut Vec<String>) -> Cow<'a, Value> {
    let mut document = Cow::Borrowed(document);
    let mut read = |path: PathBuf| {
        let rules = path.exists().then(|| file::read(&path).and_then(|text| file::parse(&text, &path)))?;
        rules
            .inspect_err(|problem| warnings.push(format!("the rules in {} are not kept: {problem}", path.display())))
            .ok()
    };
    if path.ends_with(".claude.json") || path.ends_with(".mcp.json") {
        let own = std::env::var_os("CLAUDE_CONFIG_DIR")
            .map(PathBuf::from)
            .or_else(|| Some(dirs::home_dir()?.join(".claude")));
        let folders = own.into_iter().chain([path.with_file_name(".claude"), ".claude".into()]);
        let files = folders.flat_map(|folder| ["settings.json", "settings.local.json"].map(|name| folder.join(name)));
        for rules in files.filter_map(&mut read) {
            for key in ["deny", "ask"] {
                extend(document.to_mut(), &["permissions", key], fields::strings(&rules["permissions"][key]));
            }
            extend(document.to_mut(), &["disabledMcpjsonServers"], fields::strings(&rules["disabledMcpjsonServers"]));
        }
    }
    if path.ends_with(".gemini/settings.json") {
        let folders = [Some(path.with_file_name("")), dirs::home_dir().map(|home| home.join(".gemini"))];
        for switches in
            folders.into_iter().flatten().filter_map(|folder| read(folder.join("mcp-server-enablement.json")))
        {
            let off = switches.as_object().into_iter().flatten().filter(|(_, switch)| switch["enabled"] == false);
            extend(document.to_mut(), &["excludeMCPServers"], off.map(|(name, _)| name.as_str()));
        }
    }
    document
}

fn extend<'a>(document: &mut Value, keys: &[&str], names: impl Iterator<Item = &'a str>) {
    let list = keys.iter().fold(document, |value, key| {
        if !value.is_object() {
            *value = json!({});
        }
        &mut value[key]
    });
    *list = Value::from_iter(fields::strings(list).map(Value::from).chain(names.map(Value::from)));
}
