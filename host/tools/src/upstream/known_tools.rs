//! Remembers a server's listing between launches, so that the server need not start until it is called.
//!
//! The file is the listing's JSON, with a number between two NULs wherever it quoted a value of the server's entry.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use aho_corasick::{AhoCorasick, MatchKind};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{
    listing::Listing,
    settings::{ANCESTORS_VARIABLE, Endpoint, Program, ServerConfig},
};
use crate::{state_file, tool::to_json};

/// The number is the version of the format.
const FOLDER: &str = "known-tools-1";
/// A server that is never called still gets new tools.
const MAX_AGE: Duration = Duration::from_secs(7 * 24 * 3600);
const MIN_HIDDEN_BYTES: usize = 4;
const MIN_INHERITED_SECRET_BYTES: usize = 8;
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
        let parts = values.iter().flat_map(|value| value.split([' ', ';', '/', '?', '&', '=', ':', '@', '#']));
        let forms =
            values.iter().map(|value| value.as_str()).chain(parts).filter(|part| part.len() >= MIN_HIDDEN_BYTES);
        let file = state_dir.join(FOLDER).join(format!("{:x}", Sha256::digest(json!([config.name, key]).to_string())));
        Some(Self { file, hidden: forms.map(in_json).collect() })
    }

    /// A file that is old or damaged counts as none, and the server is asked.
    pub fn read(&self) -> Option<Listing> {
        let text = fs::read_to_string(&self.file).ok().filter(|_| !is_old(&self.file))?;
        let restore = |(index, part): (usize, _)| match index % 2 {
            0 => Some(part),
            _ => self.hidden.get(str::parse::<usize>(part).ok()?).map(String::as_str),
        };
        serde_json::from_str(&text.split('\0').enumerate().map(restore).collect::<Option<String>>()?).ok()
    }

    pub async fn write(&self, listing: &Listing) {
        let (known, json, is_empty) = (self.clone(), to_json(listing), listing.tools.is_empty());
        let write = move || {
            let markers: Vec<_> = (0..known.hidden.len()).map(|index| format!("\0{index}\0")).collect();
            let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&known.hidden);
            let text = finder.ok().map(|finder| finder.replace_all(json.get(), &markers));
            // No call would ever start a server with no tools.
            match text.filter(|text| !is_empty && !quotes_inherited_secret(text)) {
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

/// A program gets codecell's own variables too.
fn quotes_inherited_secret(text: &str) -> bool {
    std::env::vars_os().any(|(name, value)| {
        let (name, value) = (name.to_string_lossy().to_uppercase(), value.to_string_lossy());
        let is_secret = ["TOKEN", "KEY", "SECRET", "PASS", "CREDENTIAL"].iter().any(|word| name.contains(word));
        is_secret && value.len() >= MIN_INHERITED_SECRET_BYTES && text.contains(&in_json(&value))
    })
}
