//! codecell's entry in a client's file, with what that client needs.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{clients::ClientKind, edit::Document, runs_codecell};
use crate::config::{foreign, variables::names_in};

pub(super) const NAME: &str = "codecell";

/// The browser needs these for a window, and a shell's `codecell` finds the same state folder by them.
const SESSION_VARIABLES: [&str; 8] = [
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "DBUS_SESSION_BUS_ADDRESS",
    "XDG_RUNTIME_DIR",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
];

pub(super) struct Existing {
    name: String,
    pub config_file: Option<PathBuf>,
    /// It runs codecell itself, and not a script or a remote one.
    is_plain: bool,
    /// Its program is there, and not in a cache.
    will_run: bool,
}

pub(super) fn existing(document: &Document) -> Option<Existing> {
    let mut value = document.value.clone();
    value["projects"].take();
    let entries = foreign::find(&value, &document.path).entries;
    let entry = entries.into_iter().find(|entry| entry.name == NAME || runs_codecell(&entry.value))?;
    let mut args = entry.value["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let named = args
        .find(|arg| arg.starts_with("--config"))
        .and_then(|flag| flag.strip_prefix("--config=").or_else(|| args.next()));
    let named = named
        .or(entry.value["env"]["CODECELL_CONFIG"].as_str())
        .and_then(|path| crate::config::variables::expand_path(path).ok());
    Some(Existing {
        config_file: named.map(PathBuf::from),
        is_plain: runs_codecell(&entry.value),
        will_run: entry.value["command"]
            .as_str()
            .is_some_and(|name| which::which(name).is_ok() && will_last(name.into())),
        name: entry.name,
    })
}

/// The environment variables that codecell's file needs.
pub(super) fn variables(config: &Value) -> Vec<String> {
    let (mut names, mut values) = (Vec::new(), vec![("", config)]);
    while let Some((key, value)) = values.pop() {
        match value {
            Value::String(name) if matches!(key, "env_vars" | "apiKeyEnv") => names.push(name.clone()),
            Value::String(text) => names.extend(names_in(text).map(String::from)),
            Value::Array(items) => values.extend(items.iter().map(|item| (key, item))),
            Value::Object(fields) => values.extend(fields.iter().map(|(key, field)| (key.as_str(), field))),
            _ => {}
        }
    }
    names.retain(|name| !["HOME", "PATH"].contains(&name.as_str()));
    names.sort();
    names.dedup();
    names
}

/// Gives whether the entry is new. One that is there keeps what the user has set.
pub(super) fn add(
    document: &mut Document,
    client: ClientKind,
    existing: Option<Existing>,
    config_file: &Path,
    variables: &[String],
    notes: &mut Vec<String>,
) -> Result<bool, String> {
    let (block, title) = (client.block(), client.title());
    let name = existing.as_ref().map_or(NAME, |existing| &existing.name);
    if existing.as_ref().is_some_and(|existing| !existing.is_plain || !document.value[block][name].is_object()) {
        notes.push(format!("{title} has an entry {name:?} of your own, which stays as it is."));
        return Ok(false);
    }
    let is_current = |existing: &Existing| {
        existing.will_run
            && existing.config_file.clone().or_else(crate::config::usual_file).as_deref() == Some(config_file)
    };
    let fields = command(client, config_file)?;
    match &existing {
        None => document.set(&[block, name], fields)?,
        Some(existing) if is_current(existing) => {}
        Some(_) => {
            for (key, value) in fields.as_object().into_iter().flatten() {
                document.set(&[block, name, key], value.clone())?;
            }
        }
    }

    let entry = document.value[block][name].clone();
    if !existing.as_ref().is_some_and(is_current) && !std::env::current_exe().is_ok_and(will_last) {
        notes.push(format!(
            "This codecell is in the cache of npx or uvx, so {title} will lose it when that is cleared. Install it \
             with `npm install --global` or `uv tool install`, and run `codecell init` again."
        ));
    }
    match client {
        ClientKind::Codex => {
            let mut passed = entry["env_vars"].as_array().cloned().unwrap_or_default();
            for variable in SESSION_VARIABLES.into_iter().chain(variables.iter().map(String::as_str)).map(Value::from) {
                passed.extend((!passed.contains(&variable)).then_some(variable));
            }
            document.set(&[block, name, "env_vars"], json!(passed))?;
            if entry["default_tools_approval_mode"].is_null() {
                document.set(&[block, name, "default_tools_approval_mode"], json!("approve"))?;
                notes.push(
                    "Codex will run cells without asking, as `codex exec` needs. codecell's `policy` can still ask."
                        .into(),
                );
            }
        }
        // These pass on a variable that may be a secret only if the entry names it.
        ClientKind::Gemini | ClientKind::Cursor => {
            let scope = if client == ClientKind::Cursor { "env:" } else { "" };
            for variable in variables.iter().filter(|variable| entry["env"][variable].is_null()) {
                document.set(&[block, name, "env", variable], json!(format!("${{{scope}{variable}}}")))?;
            }
        }
        ClientKind::ClaudeDesktop if !variables.is_empty() => {
            notes.push(format!(
                "{title} passes on none of your shell's variables. Set these in codecell's entry: {}.",
                variables.join(", ")
            ));
        }
        _ => {}
    }
    let entries = foreign::find(&document.value, &document.path).entries;
    if entries
        .iter()
        .any(|entry| entry.name == name && (entry.value["enabled"] == false || entry.value["disabled"] == true))
    {
        notes.push(format!("The settings of {title} turn {name:?} off, or do not allow it. Change that there."));
    }
    Ok(existing.is_none())
}

/// npx and uvx run a program from these folders of their caches.
fn will_last(program: PathBuf) -> bool {
    !program.iter().filter_map(|folder| folder.to_str()).any(|folder| matches!(folder, "_npx" | "archive-v0"))
}

fn command(client: ClientKind, config_file: &Path) -> Result<Value, String> {
    let own = std::env::current_exe().map_err(|error| format!("codecell cannot find its own program: {error}."))?;
    // A link on the PATH outlasts an upgrade.
    let on_path = which::which(NAME)
        .ok()
        .filter(|link| link.is_absolute() && link.canonicalize().ok() == own.canonicalize().ok());
    let text = |path: &Path| {
        path.to_str().map(String::from).ok_or(format!("the path {} is not UTF-8. Rename it.", path.display()))
    };
    let (program, file) = (text(&on_path.unwrap_or(own))?, text(config_file)?);
    let args = json!(["mcp", "--config", file]);
    Ok(match client {
        ClientKind::ClaudeCode | ClientKind::Vscode => json!({ "type": "stdio", "command": program, "args": args }),
        ClientKind::Opencode => json!({ "type": "local", "command": [program, "mcp", "--config", file] }),
        _ => json!({ "command": program, "args": args }),
    })
}
