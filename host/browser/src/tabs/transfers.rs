//! The downloads of one browser. Chromium writes each under a random name, and only a whole file gets a real one.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;

use chromiumoxide::cdp::browser_protocol::browser::{SetDownloadBehaviorBehavior, SetDownloadBehaviorParams};
use parking_lot::Mutex;
use serde::Deserialize;

use super::{BrowserMode, Tab, Tabs};
use crate::devtools::Event;
use crate::error::Error;
use crate::files::{Download, Folder};
use crate::folders::create_private;

const MAX_BYTES: u64 = 4 << 30;
const MAX_RUNNING: usize = 100;
/// Stops a page that downloads in a loop.
const MAX_PER_TAB: u64 = 1000;
const MAX_POPUPS: usize = 64;

pub(super) struct Transfers {
    folder: Arc<Folder>,
    mode: BrowserMode,
    /// Inside the folder, so that a file moves to its place without a copy.
    incoming: PathBuf,
    running: Mutex<HashMap<String, Arc<Download>>>,
    /// The latest popups. One that was opened for a file closes itself, so its opener gets the download.
    popups: Mutex<VecDeque<Popup>>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Popup {
    target_id: String,
    opener_id: String,
}

/// The fields of all the events that matter here.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct TransferEvent {
    guid: String,
    frame_id: String,
    url: String,
    suggested_filename: String,
    state: String,
    file_path: PathBuf,
    total_bytes: f64,
    received_bytes: f64,
    target_info: Popup,
}

impl Transfers {
    pub fn new(folder: Arc<Folder>, mode: BrowserMode) -> Self {
        let incoming = folder.root().join(format!(".incoming-{}", uuid::Uuid::new_v4().simple()));
        Self { folder, mode, incoming, running: Mutex::default(), popups: Mutex::default() }
    }

    /// Without this, any page could write into the user's Downloads folder.
    pub fn subscribe(&self, tabs: &Tabs) {
        let browser = tabs.browser();
        if self.mode != BrowserMode::Launched {
            // The folder can be set only for all tabs at once, so an attached browser keeps its own.
            let unchanged = SetDownloadBehaviorParams::new(SetDownloadBehaviorBehavior::Default);
            return browser.post(SetDownloadBehaviorParams { events_enabled: Some(true), ..unchanged });
        }
        browser.post(SetDownloadBehaviorParams {
            browser_context_id: tabs.context_id(),
            download_path: Some(self.incoming.to_string_lossy().into()),
            events_enabled: Some(true),
            ..SetDownloadBehaviorParams::new(SetDownloadBehaviorBehavior::AllowAndName)
        });
    }

    pub fn observe(&self, tabs: &Tabs, event: &Event<'_>) -> Option<()> {
        match event.method {
            "Browser.downloadWillBegin" => self.begin(tabs, event.params()?),
            "Browser.downloadProgress" => self.advance(tabs, event.params()?)?,
            "Target.targetCreated" => {
                let popup = Some(event.params::<TransferEvent>()?.target_info).filter(|it| !it.opener_id.is_empty())?;
                let mut popups = self.popups.lock();
                popups.truncate(MAX_POPUPS - 1);
                popups.push_front(popup);
            }
            _ => {}
        }
        Some(())
    }

    pub fn had_popup(&self, target_id: &str) -> bool {
        self.popups.lock().iter().any(|popup| popup.target_id == target_id)
    }

    fn begin(&self, tabs: &Tabs, event: TransferEvent) {
        let download = Arc::new(Download::new(&event.url, &event.suggested_filename));
        let source = tabs.with_frame(&event.frame_id);
        let shows_a_page = source.as_ref().is_some_and(|tab| !matches!(tab.url().as_str(), "" | ":" | "about:blank"));
        let opener = self.popups.lock().iter().find(|it| it.target_id == event.frame_id).map(|it| it.opener_id.clone());
        let opener = opener.filter(|_| !shows_a_page).and_then(|id| tabs.with_frame(&id));
        let is_watched = |tab: &Arc<Tab>| self.mode == BrowserMode::Launched || tab.session().is_ok();
        let watchers = [opener, source].into_iter().flatten().filter(is_watched);
        let count = watchers.map(|tab| tab.download_began(&download)).max();
        if count.is_none() && self.mode != BrowserMode::Launched {
            return;
        }
        if self.mode == (BrowserMode::Attached { is_remote: true }) {
            return download.end(Err(Error::new(
                "The browser is on another machine, and saves the file there. Use a managed profile to get it here.",
            )));
        }
        let mut running = self.running.lock();
        let refusal = if count > Some(MAX_PER_TAB) {
            format!("This tab has started {MAX_PER_TAB} downloads, which is the limit. Use a new tab.")
        } else if running.len() >= MAX_RUNNING {
            format!("{MAX_RUNNING} downloads are running, which is the limit. Try again when some have ended.")
        } else if let Err(error) = create_private(&self.incoming) {
            format!("{} cannot be written: {error}. Check `browser.downloadDir`.", self.folder.root().display())
        } else {
            running.insert(event.guid, download);
            return;
        };
        tabs.cancel_download(&event.guid);
        download.end(Err(Error::new(refusal)));
    }

    fn advance(&self, tabs: &Tabs, event: TransferEvent) -> Option<()> {
        let is_too_large = event.total_bytes.max(event.received_bytes) > MAX_BYTES as f64;
        if event.state == "inProgress" && !is_too_large {
            return None;
        }
        let arrived = self.incoming.join(&event.guid);
        let Some(download) = self.running.lock().remove(&event.guid) else {
            // A refused download may have finished before Chromium heard of the refusal.
            return std::fs::remove_file(arrived).ok();
        };
        if event.state == "completed" {
            let (folder, original) =
                (self.folder.clone(), (self.mode != BrowserMode::Launched).then_some(event.file_path));
            tokio::task::spawn_blocking(move || match original.map(|original| std::fs::copy(original, &arrived)) {
                Some(Err(error)) => download.end(Err(Error::new(format!(
                    "The browser saved the file in its own download folder, which cannot be read from here: {error}. \
                     Look there, or use a managed profile."
                )))),
                _ => download.save(&folder, &arrived),
            });
        } else if is_too_large {
            tabs.cancel_download(&event.guid);
            let limit = MAX_BYTES >> 30;
            download.end(Err(Error::new(format!("The file is over the limit of {limit} GiB. Fetch it another way."))));
        } else {
            download.end(Err(Error::new(
                "The download failed: the server refused it or broke off, its address is not allowed, or the disk is \
                 full. Check the address, and try again.",
            )));
        }
        Some(())
    }

    pub fn abandon(&self, cause: &Error) {
        self.running.lock().drain().for_each(|(_, download)| download.end(Err(cause.clone())));
    }
}

impl Drop for Transfers {
    fn drop(&mut self) {
        self.abandon(&Error::new("The browser stopped during the download. Start it again."));
        let _ = std::fs::remove_dir_all(&self.incoming);
    }
}
