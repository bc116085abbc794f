//! What happens in a tab that `page` has used, in order, for the calls that wait for an event.

mod network;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};

use codecell_js::strings::clip_utf16;
use serde::Deserialize;
use serde_json::{Value, json};
use strum::EnumString;
use tokio::sync::watch;

use crate::devtools::{Event, Session};
use crate::error::{Error, Result};
use crate::page::Page;
use network::Network;

const MAX_EVENTS: usize = 5000;
const MAX_BYTES: usize = 32 << 20;
/// The most events that one call is given.
const BATCH: usize = 50;

#[derive(Clone, Copy, PartialEq, EnumString)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum EventKind {
    Request,
    Response,
    Navigation,
    Popup,
    Download,
    FileChooser,
    /// It is never recorded, since it stays open until it is answered.
    Dialog,
    /// Nor is this, which fails every call that waits.
    Close,
}

#[derive(Default)]
pub(crate) struct Events {
    is_recording: AtomicBool,
    log: watch::Sender<Log>,
    pub network: Network,
}

#[derive(Default)]
struct Log {
    /// Each with its size.
    latest: VecDeque<(EventKind, Value, usize)>,
    count: u64,
    bytes: usize,
}

impl Events {
    /// A tab that `page` never uses keeps nothing.
    pub fn start(&self, page: &Page) {
        if !self.is_recording.swap(true, Ordering::Relaxed) {
            page.sessions().iter().for_each(Network::subscribe);
        }
    }

    pub fn subscribe(&self, session: &Session) {
        if self.is_recording.load(Ordering::Relaxed) {
            Network::subscribe(session);
        }
    }

    /// How many events there have been.
    pub fn cursor(&self) -> u64 {
        self.log.borrow().count
    }

    pub fn push(&self, kind: EventKind, fields: impl FnOnce() -> Value) {
        if !self.is_recording.load(Ordering::Relaxed) {
            return;
        }
        let fields = fields();
        let bytes = fields.to_string().len();
        self.log.send_modify(|log| {
            log.latest.push_back((kind, fields, bytes));
            (log.count, log.bytes) = (log.count + 1, log.bytes + bytes);
            while log.latest.len() > MAX_EVENTS || log.bytes > MAX_BYTES {
                log.bytes -= log.latest.pop_front().map_or(0, |(.., bytes)| bytes);
            }
        });
    }

    /// Takes an event that the page has had already.
    pub fn observe(&self, page: &Page, session: &Session, event: &Event<'_>) {
        #[derive(Deserialize, Default)]
        #[serde(default, rename_all = "camelCase")]
        struct Params {
            frame: Value,
            frame_id: String,
            mode: String,
            backend_node_id: Option<i64>,
        }
        if !self.is_recording.load(Ordering::Relaxed) {
            return;
        }
        match event.method {
            "Page.frameNavigated" | "Page.navigatedWithinDocument" => {
                let Params { frame, frame_id, .. } = event.params().unwrap_or_default();
                if frame_id == page.target_id() || frame["id"] == page.target_id() {
                    let response = frame["loaderId"].as_str().and_then(|loader| self.response_to(loader));
                    self.push(EventKind::Navigation, || json!({ "url": page.url(), "response": response }));
                }
            }
            "Page.fileChooserOpened" => {
                let Params { frame_id, mode, backend_node_id, .. } = event.params().unwrap_or_default();
                let input = page.frame(&frame_id).zip(backend_node_id);
                let word = input.map(|(frame, node)| page.refs().assign(&frame, node, Some("button"), "").to_string());
                self.push(EventKind::FileChooser, || json!({ "ref": word, "isMultiple": mode == "selectMultiple" }));
            }
            _ => self.network.observe(session, event, |kind, fields| self.push(kind, || fields)),
        }
    }

    /// The last response to a request, which for a document is named as its loader.
    pub fn response_to(&self, id: &str) -> Option<Value> {
        let log = self.log.borrow();
        let found = log.latest.iter().rfind(|(kind, fields, _)| *kind == EventKind::Response && fields["id"] == id);
        found.map(|(_, fields, _)| fields.clone())
    }

    /// What a wait that ran out may have been meant for. Pictures, styles and their like are left out.
    pub fn latest_addresses(&self, kind: EventKind) -> Vec<String> {
        let is_data = |fields: &Value| {
            let resource = fields.get("request").unwrap_or(fields)["resourceType"].as_str();
            matches!(resource, None | Some("fetch" | "xhr" | "document"))
        };
        let log = self.log.borrow();
        let own = log.latest.iter().rev().filter(|(own, fields, _)| *own == kind && is_data(fields));
        own.filter_map(|(_, fields, _)| Some(shortened(fields["url"].as_str()?))).take(5).collect()
    }

    /// The next events of a kind whose address holds `filter`, once there is one, and the cursor after them.
    pub async fn next(&self, kind: EventKind, filter: &str, mut after: u64) -> Result<(Vec<Value>, u64)> {
        let mut changes = self.log.subscribe();
        loop {
            {
                let log = changes.borrow_and_update();
                let Some(skipped) = after.checked_sub(log.count - log.latest.len() as u64) else {
                    return Err(Error::new(format!(
                        "The tab has had over {MAX_EVENTS} events since, so the wait may have missed its own."
                    )));
                };
                let mut found = Vec::new();
                for (own, fields, _) in log.latest.iter().skip(skipped as usize) {
                    after += 1;
                    if *own == kind && fields["url"].as_str().unwrap_or_default().contains(filter) {
                        found.push(fields.clone());
                    }
                    if found.len() == BATCH {
                        break;
                    }
                }
                if !found.is_empty() {
                    return Ok((found, after));
                }
            }
            // `self` holds the sender, so this cannot fail.
            let _ = changes.changed().await;
        }
    }
}

fn shortened(url: &str) -> String {
    let kept = clip_utf16(url, 200);
    format!("{kept}{}", if kept.len() < url.len() { "…" } else { "" })
}
