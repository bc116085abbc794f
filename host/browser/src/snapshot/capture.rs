//! Reads the documents of a tab's frames, in whichever processes they are.

use std::collections::HashMap;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::dom_snapshot::CaptureSnapshotParams;
use codecell_js::page;
use futures::future::{join_all, join3};
use serde_json::value::RawValue;
use tokio::time::timeout;

use super::dom::{self, Dom, Id};
use crate::element::{frame_owner, nodes_of};
use crate::error::{Error, Result};
use crate::tabs::{Frame, Tab};

/// How long a frame in another process may take before the snapshot goes on without it.
const FRAME_PATIENCE: Duration = Duration::from_secs(3);

/// What a `DOMSnapshot` lacks, as `backendNodeId`s.
#[derive(Default)]
pub(super) struct LiveState {
    pub focused: Option<i64>,
    pub modal: Option<i64>,
    /// Checkboxes that are half checked, and other fields whose value is refused.
    pub flagged: Vec<i64>,
}

/// The browser's replies, not yet parsed.
pub(super) struct Capture {
    /// The frame that was asked for, then those inside it.
    pub frames: Vec<Frame>,
    /// For each frame, whether it still shows the document that it did when the capture began.
    unchanged: Vec<bool>,
    replies: Vec<Box<RawValue>>,
    live: Vec<LiveState>,
    /// For each frame in another process than its parent: the parent's id, and the element in it.
    owners: Vec<Option<(String, i64)>>,
}

/// The documents that could be read, by the index of their frame.
pub(super) struct Page {
    pub documents: HashMap<usize, Captured>,
}

pub(super) struct Captured {
    pub dom: Dom,
    pub live: LiveState,
    /// The frame that each `iframe` element holds.
    pub frames: HashMap<Id, usize>,
}

impl Capture {
    pub async fn take(tab: &Tab, root: &Frame) -> Result<Self> {
        let all = tab.frames();
        let mut frames = vec![root.clone()];
        let mut next = 0;
        while let Some(parent) = frames.get(next).map(|frame| frame.id.clone()) {
            frames.extend(all.iter().filter(|frame| frame.parent.as_ref() == Some(&parent)).cloned());
            next += 1;
        }
        let starts_a_process = |frame: &Frame| {
            frames.iter().any(|parent| Some(&parent.id) == frame.parent.as_ref() && parent.session != frame.session)
        };
        let read = |frame: &Frame| {
            frame.session.send::<Box<RawValue>>(CaptureSnapshotParams::new(dom::STYLES.map(String::from).to_vec()))
        };
        // The small questions go first, so that their answers do not queue behind a large document.
        let live = join_all(frames.iter().map(|frame| async move {
            let state = nodes_of(tab, frame, page::LIVE_STATE);
            let nodes = if frame.session == root.session { state.await.ok() } else { patiently(state).await };
            nodes.map(LiveState::from).unwrap_or_default()
        }));
        let owners = join_all(frames.iter().map(|frame| async {
            let owner = starts_a_process(frame).then(|| patiently(frame_owner(tab, frame)))?.await??;
            Some((owner.0.id, owner.1))
        }));
        let documents = async {
            let others = frames.iter().filter(|frame| starts_a_process(frame)).map(|frame| patiently(read(frame)));
            let (own, others) = tokio::join!(read(root), join_all(others));
            Ok::<Vec<_>, Error>(std::iter::once(own?).chain(others.into_iter().flatten()).collect())
        };
        let (live, owners, replies) = join3(live, owners, documents).await;
        // Node ids start again in each process, so a ref into a replaced document could name a stranger.
        let unchanged: Vec<_> = frames.iter().map(|frame| tab.shows(frame.document)).collect();
        if !unchanged[0] {
            return Err(Error::document_gone());
        }
        Ok(Self { frames, unchanged, replies: replies?, live, owners })
    }

    pub fn is_whole(&self) -> bool {
        self.unchanged.iter().all(|unchanged| *unchanged)
    }

    /// This takes long for a large page, so it is not for the thread that serves calls.
    pub fn parse(&mut self) -> Result<Page> {
        let index_of = |id: &str| self.frames.iter().position(|frame| frame.id == id);
        let mut documents = HashMap::new();
        for reply in &self.replies {
            let reply: dom::Reply = serde_json::from_str(reply.get()).map_err(|error| {
                Error::new(format!("The page's snapshot could not be read ({error}). Use a current Chromium."))
            })?;
            let doms = reply.into_documents();
            let indexes: Vec<_> = doms.iter().map(|dom| index_of(dom.frame_id())).collect();
            for (dom, index) in doms.into_iter().zip(&indexes) {
                let Some(index) = index.filter(|index| self.unchanged[*index]) else { continue };
                let local = dom.frame_owners().filter_map(|(owner, held)| Some((owner, (*indexes.get(held)?)?)));
                let remote = self.owners.iter().enumerate().filter_map(|(held, owner)| {
                    let (_, owner) = owner.as_ref().filter(|(parent, _)| parent == dom.frame_id())?;
                    Some((dom.find(*owner)?, held))
                });
                let frames = local.chain(remote).collect();
                documents.insert(index, Captured { dom, frames, live: std::mem::take(&mut self.live[index]) });
            }
        }
        Ok(Page { documents })
    }
}

impl From<Vec<Option<i64>>> for LiveState {
    fn from(nodes: Vec<Option<i64>>) -> Self {
        let mut nodes = nodes.into_iter();
        Self { focused: nodes.next().flatten(), modal: nodes.next().flatten(), flagged: nodes.flatten().collect() }
    }
}

async fn patiently<T>(reply: impl Future<Output = Result<T>>) -> Option<T> {
    timeout(FRAME_PATIENCE, reply).await.ok()?.ok()
}
