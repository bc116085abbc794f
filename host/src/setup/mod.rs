//! What `codecell init` does: it finds the clients' servers, and works out and makes the changes to two files.

mod changes;
mod clients;
mod edit;
mod entry;
mod import;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use self::edit::Document;
pub(crate) use self::{
    changes::{Change, ChangeLog},
    clients::ClientKind,
    import::{Found, discover},
};
use crate::config::{self, foreign};

/// What would be done. No line of it holds a secret.
pub(crate) struct Plan {
    pub changes: Vec<Change>,
    pub notes: Vec<String>,
    /// Whether codecell's file will say if runs are kept.
    pub has_history: bool,
}

pub(crate) fn plan(
    client: ClientKind,
    found: &[Found],
    explicit: Option<&Path>,
    keeps_history: bool,
) -> Result<Plan, String> {
    let mut theirs = Document::open(client.user_file()?)?;
    let existing = entry::existing(&theirs);
    let path =
        config::named_file(explicit).or_else(|| existing.as_ref()?.config_file.clone()).or_else(config::usual_file);
    let path: PathBuf = path.and_then(|path| std::path::absolute(path).ok()).ok_or(clients::NO_HOME)?;
    let mut ours = Document::open(path)?;
    let (mut changes, mut notes) = (Vec::new(), Vec::new());

    let mut added = Vec::new();
    if ours.path != theirs.path {
        let present =
            Vec::from_iter(foreign::find(&ours.value, &ours.path).entries.into_iter().map(|entry| entry.name));
        for (name, server) in import::choose(found, client, &present, &mut notes) {
            ours.set(&["mcpServers", &name], server)?;
            added.push(name);
        }
        added.extend(import::restrict(found, client, &mut ours)?);
        if ours.original.is_none() && added.is_empty() {
            ours.set(&["mcpServers"], json!({}))?;
        }
    }
    let adds_history = keeps_history && ours.path != theirs.path && !ours.value["history"].is_object();
    if adds_history {
        ours.set(&["history"], json!({ "days": 7 }))?;
    }
    let has_history = !ours.value["history"].is_null();
    let variables = entry::variables(&ours.value);
    let added_entry = entry::add(&mut theirs, client, existing, &ours.path, &variables, &mut notes)?;

    if !added.is_empty() {
        notes.push(format!(
            "{} keeps its own servers. Turn off there those that it should reach only through codecell.",
            client.title()
        ));
    }
    added.extend(adds_history.then(|| "a week of history".into()));
    if ours.is_changed() {
        let summary = if added.is_empty() { "no servers yet".into() } else { format!("add {}", added.join(", ")) };
        changes.push(Change {
            summary: format!("{summary}; only you can read it"),
            client: None,
            added_entry: false,
            document: ours,
        });
    }
    if theirs.is_changed() {
        let summary = if added_entry { "add codecell" } else { "complete codecell's entry" }.into();
        changes.push(Change { summary, client: Some(client), added_entry, document: theirs });
    }
    changes.iter().try_for_each(Change::check)?;
    Ok(Plan { changes, notes, has_history })
}

fn runs_codecell(entry: &Value) -> bool {
    let command = entry["command"].as_str().map(Path::new);
    command.is_some_and(|command| {
        command.ends_with("codecell") || Some(command) == std::env::current_exe().ok().as_deref()
    })
}
