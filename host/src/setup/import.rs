//! The servers that the clients on this machine have.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde_json::{Value, json};

use super::{clients::ClientKind, edit::Document, runs_codecell};
use crate::config::foreign::{self, Entry, restrictions};

/// One file of a client.
pub(crate) struct Found {
    pub client: ClientKind,
    pub path: PathBuf,
    /// Or why the file cannot be read.
    pub servers: Result<Vec<Server>, String>,
    pub warnings: Vec<String>,
}

pub(crate) struct Server {
    pub name: String,
    /// In codecell's form, with its variables not replaced.
    entry: Value,
}

impl Server {
    fn url(&self) -> Option<&str> {
        ["httpUrl", "url", "serverUrl"].iter().find_map(|key| self.entry[key].as_str())
    }

    fn has_endpoint(&self) -> bool {
        self.entry["command"].is_string() || self.url().is_some()
    }

    fn why_left_out(&self) -> Option<&'static str> {
        if runs_codecell(&self.entry) || self.name == "codecell" {
            Some("codecell itself")
        } else if self.entry["enabled"] == false || self.entry["disabled"] == true {
            Some("turned off")
        } else if !self.has_endpoint() {
            Some("it has no command or url")
        } else {
            None
        }
    }

    /// Arguments and the rest of an address may hold a secret.
    pub fn describe(&self) -> String {
        let program = || {
            Some(
                Path::new(self.entry["command"].as_str()?.split(' ').find(|word| !word.contains('='))?)
                    .file_name()?
                    .to_string_lossy()
                    .into_owned(),
            )
        };
        let host = || Some(url::Url::parse(self.url()?).ok()?.host_str()?.to_owned());
        self.why_left_out().map(String::from).or_else(program).or_else(host).unwrap_or("remote".into())
    }
}

pub(crate) fn discover() -> Result<Vec<Found>, String> {
    let mut found = Vec::new();
    for &client in ClientKind::value_variants() {
        for path in client.files()? {
            let mut warnings = Vec::new();
            found.push(Found { client, servers: read(client, &path, &mut warnings), path, warnings });
        }
    }
    Ok(found)
}

fn read(client: ClientKind, path: &Path, warnings: &mut Vec<String>) -> Result<Vec<Server>, String> {
    let document = Document::open(path.to_owned())?.value;
    let mut entries;
    foreign::Found { entries, warnings: *warnings, .. } = foreign::find(&document, path);
    // A rule in one of a client's files holds for the servers in its others.
    for other in client.files()?.into_iter().filter(|other| other != path) {
        let mut rules = Document::open(other)?.value;
        if let Some(projects) = rules["projects"].as_object_mut() {
            projects
                .values_mut()
                .filter_map(Value::as_object_mut)
                .for_each(|project| drop(project.shift_remove("mcpServers")));
        }
        let own = &document[client.block()];
        match (&mut rules[client.block()], own) {
            (block, Value::Object(_)) => *block = own.clone(),
            _ => continue,
        }
        for restricted in foreign::find(&rules, path).entries {
            let Some(entry) = entries.iter_mut().find(|entry| entry.name == restricted.name && entry.value.is_object())
            else {
                continue;
            };
            restrictions::merge(&mut entry.value, &restricted.value);
            if restricted.value["enabled"] == false {
                entry.value["enabled"] = json!(false);
            }
        }
    }
    Ok(entries.into_iter().map(|Entry { name, value, .. }| Server { name, entry: value }).collect())
}

/// The entries to add beside those that are `present`. Of two with one name, that of `client` wins, with the
/// restrictions of both.
pub(super) fn choose(
    found: &[Found],
    client: ClientKind,
    present: &[String],
    notes: &mut Vec<String>,
) -> Vec<(String, Value)> {
    let mut files = Vec::from_iter(found);
    files.sort_by_key(|file| file.client != client);
    let mut chosen: Vec<(&Server, Value)> = Vec::new();
    for file in files {
        for server in file.servers.iter().flatten().filter(|server| !present.contains(&server.name)) {
            let Some((first, entry)) = chosen.iter_mut().find(|(first, _)| first.name == server.name) else {
                chosen.push((server, server.entry.clone()));
                continue;
            };
            // A project's entry may only change some keys of the user's.
            if !first.has_endpoint() && server.has_endpoint() {
                let changes = std::mem::replace(entry, server.entry.clone());
                entry
                    .as_object_mut()
                    .into_iter()
                    .for_each(|entry| entry.extend(changes.as_object().cloned().unwrap_or_default()));
                *first = server;
            }
            restrictions::merge(entry, &server.entry);
            let is_same = first.url() == server.url()
                && ["command", "args", "env", "headers"].iter().all(|key| first.entry[key] == server.entry[key]);
            if !is_same && server.why_left_out().is_none() {
                notes.push(format!(
                    "{:?} of {} is left out: another entry has that name.",
                    server.name,
                    file.path.display()
                ));
            }
        }
    }
    chosen.retain(|(server, entry)| server.why_left_out().is_none() && entry["enabled"] != false);
    for (Server { name, .. }, entry) in &chosen {
        if entry.to_string().contains("${input:") {
            notes.push(format!(
                "{name:?} stays down until you replace its ${{input:…}} with an environment variable, as ${{NAME}}."
            ));
        }
        if entry["cwd"]
            .as_str()
            .is_some_and(|folder| std::env::current_dir().is_ok_and(|current| current == Path::new(folder)))
        {
            notes.push(format!(
                "{name:?} is this project's, and will run in all projects. Take it out unless you trust its command."
            ));
        }
        if entry["sandboxEnabled"] == true {
            notes.push(format!("{name:?} stays down, because codecell does not have VS Code's sandbox."));
        }
    }
    chosen.into_iter().map(|(server, entry)| (server.name.clone(), entry)).collect()
}

/// Gives the entries that codecell has already the restrictions that `client` has for them, and says which changed.
pub(super) fn restrict(found: &[Found], client: ClientKind, ours: &mut Document) -> Result<Vec<String>, String> {
    let mut changed = Vec::new();
    for Server { name, entry } in
        found.iter().filter(|file| file.client == client).flat_map(|file| file.servers.iter().flatten())
    {
        let (before, mut after) = (ours.value["mcpServers"][name].clone(), ours.value["mcpServers"][name].clone());
        restrictions::merge(&mut after, entry);
        for key in ["toolFilter", "approveTools"].into_iter().filter(|key| after[key] != before[key]) {
            ours.set(&["mcpServers", name, key], after[key].clone())?;
            changed.push(format!("the {key} of {name}"));
        }
    }
    Ok(changed)
}
