//! Files that go into a page or come out of one, and the two folders that they are confined to.

mod download;
mod folder;
mod transfers;
mod upload;

pub(crate) use download::{Downloads, Fetch, or_download, with_downloads};
pub(crate) use folder::Folder;
use serde_json::{Map, json};
pub(crate) use transfers::Transfers;
pub(crate) use upload::{Chooser, Upload};

use crate::act::Act;
use crate::args::Args;
use crate::error::Result;
use crate::settings::Settings;

/// The click with which `upload` and `download` begin.
fn click(word: &str, timeout: std::time::Duration, settings: &Settings) -> Result<Act> {
    let fields = [("kind", json!("click")), ("ref", json!(word)), ("timeoutMs", json!(timeout.as_millis() as u64))];
    Act::parse(Args::new(&Map::from_iter(fields.map(|(key, value)| (key.into(), value)))), settings)
}
