//! Remembers a server's listing between launches, so that the server need not start until it is called.
//!
//! The file is the listing's JSON, with a number between two NULs wherever it quoted a value of the server's entry.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{
    listing::Listing,
    secrets,
    settings::{ANCESTORS_VARIABLE, Endpoint, Program, ServerConfig},
};
use crate::{state_file, tool::to_json};

/// The number is the version of the format.
const FOLDER: &str = "known-tools-1";
/// A server that is never called still gets new tools.
const MAX_AGE: Duration = Duration::from_secs(7 * 24 * 3600);
const MIN_HIDDEN_BYTES: usize = 4;
const SCRIPT_EXTENSIONS: [&str; 9] = ["js", "mjs", "cjs", "ts", "py", "rb", "sh", "jar", "dll"];

#[derive(Clone)]
pub(super) struct KnownTools {
    file: PathBuf,
    /// What the entry says that may be a credential. The file's name depends on it all.
    hidden: Vec<String>,
}

impl KnownTools {
    pub fn new(config: &ServerConfig, state_dir: &Path) -> Option<Self> {
        let (key, values): (_, Vec<&String>) = match &config.endpoint {
            Endpoint::Stdio(program) => {
                let env: Vec<_> = program.env.iter().filter(|(name, _)| *name != ANCESTORS_VARIABLE).collect();
                let folder = std::env::current_dir().unwrap_or_default().join(program.cwd.clone().unwrap_or_default());
                let versions = file_versions(program, &folder);
                let key =
                    json!([program.command, program.args, env, program.unset, folder.to_string_lossy(), versions]);
                (key, env.into_iter().map(|(_, value)| value).chain(&program.args).collect())
            }
            Endpoint::Http(remote) => {
                (json!([remote.url, remote.headers]), remote.headers.values().chain([&remote.url]).collect())
            }
            Endpoint::Unusable(_) => return None,
        };
        let parts = values.iter().flat_map(|value| secrets::pieces(value).chain([(*value).clone()]));
        let forms: BTreeSet<_> = parts.filter(|part| part.len() >= MIN_HIDDEN_BYTES).collect();
        // The numbers in a file mean nothing with other forms.
        let digest = Sha256::digest(json!([config.name, config.protocol_version, key, forms]).to_string());
        let file = state_dir.join(FOLDER).join(format!("{digest:x}"));
        Some(Self { file, hidden: forms.iter().map(|form| in_json(form)).collect() })
    }

    /// A file that is old or damaged counts as none, and the server is asked.
    pub fn read(&self) -> Option<Listing> {
        let text = fs::read_to_string(&self.file).ok().filter(|_| !is_old(&self.file))?;
        serde_json::from_str(&restore(&text, &self.hidden)?).ok()
    }

    pub async fn write(&self, listing: &Listing) {
        let (known, json, is_empty) = (self.clone(), to_json(listing), listing.tools.is_empty());
        let write = move || {
            let markers: Vec<_> = (0..known.hidden.len()).map(|index| format!("\0{index}\0")).collect();
            // The default kind takes quadratic time to build for a long value that repeats itself.
            let kind = Some(AhoCorasickKind::ContiguousNFA);
            let finder = AhoCorasick::builder().kind(kind).match_kind(MatchKind::LeftmostLongest).build(&known.hidden);
            let text = finder.ok().map(|finder| finder.replace_all(json.get(), &markers));
            // No call would ever start a server with no tools.
            match text.filter(|text| !is_empty && !quotes_inherited_secret(text, &known.hidden)) {
                Some(text) => state_file::write_bytes(&known.file, text.as_bytes()).unwrap_or_else(|error| {
                    tracing::info!("a server's tools cannot be remembered in {}: {error}", known.file.display());
                }),
                None => drop(fs::remove_file(&known.file)),
            }
            let others = known.file.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten();
            others.flatten().filter(|other| is_old(&other.path())).for_each(|old| drop(fs::remove_file(old.path())));
        };
        let _ = tokio::task::spawn_blocking(write).await;
    }
}

/// As it stands between the quotes of a JSON string.
fn in_json(text: &str) -> String {
    let quoted = json!(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn is_old(file: &Path) -> bool {
    file.metadata().and_then(|facts| facts.modified()).is_ok_and(|time| time.elapsed().is_ok_and(|age| age > MAX_AGE))
}

/// A program or script that has been edited or upgraded may have other tools.
fn file_versions(program: &Program, folder: &Path) -> String {
    let is_script = |arg: &&String| arg.rsplit_once('.').is_some_and(|(_, end)| SCRIPT_EXTENSIONS.contains(&end));
    let files = program.args.iter().filter(is_script).chain([&program.command]);
    let versions = files.filter_map(|file| folder.join(file).metadata().ok().filter(fs::Metadata::is_file));
    versions.map(|facts| format!("{} {:?};", facts.len(), facts.modified().ok())).collect()
}

/// `text` has markers in place of `hidden`, and one may stand in the middle of a secret.
fn quotes_inherited_secret(text: &str, hidden: &[String]) -> bool {
    let restored = restore(text, hidden).unwrap_or_default();
    secrets::inherited().iter().map(|secret| in_json(secret)).any(|secret| {
        let is_hidden = hidden.iter().any(|form| form.contains(&secret));
        if is_hidden { text.contains(&secret) } else { restored.contains(&secret) }
    })
}

fn restore(text: &str, hidden: &[String]) -> Option<String> {
    let restore = |(index, part): (usize, _)| match index % 2 {
        0 => Some(part),
        _ => hidden.get(str::parse::<usize>(part).ok()?).map(String::as_str),
    };
    text.split('\0').enumerate().map(restore).collect()
}
