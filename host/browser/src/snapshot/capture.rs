//! Reads the documents of a tab's frames, in whichever processes they are.

use std::collections::HashMap;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::dom_snapshot::CaptureSnapshotParams;
use codecell_js::page;
use futures::future::{join_all, join3};
use serde_json::value::RawValue;
use tokio::time::timeout;

use super::dom::{self, Dom, Id};
use crate::element::{frame_element, nodes_of};
use crate::error::{Error, Result};
use crate::page::{Frame, Page};

/// How long a frame in another process may take before the snapshot goes on without it.
const FRAME_TIMEOUT: Duration = Duration::from_secs(3);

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
    iframes: Vec<Option<(String, i64)>>,
}

/// The documents that could be read, by the index of their frame.
pub(super) struct CapturedPage {
    pub documents: HashMap<usize, Captured>,
}

pub(super) struct Captured {
    pub dom: Dom,
    pub live: LiveState,
    /// The frame that each `iframe` element holds.
    pub frames: HashMap<Id, usize>,
    /// What to show in place of the document, if it is a PDF.
    pub pdf_note: Option<String>,
}

impl Capture {
    pub async fn take(page: &Page, root: &Frame) -> Result<Self> {
        let all = page.frames();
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
            let state = nodes_of(page, frame, page::LIVE_STATE);
            let nodes =
                if frame.session == root.session { state.await.ok() } else { within_frame_timeout(state).await };
            nodes.map(LiveState::from).unwrap_or_default()
        }));
        let iframes = join_all(frames.iter().map(|frame| async {
            let iframe = starts_a_process(frame).then(|| within_frame_timeout(frame_element(page, frame)))?.await??;
            Some((iframe.0.id, iframe.1))
        }));
        let documents = async {
            let others =
                frames.iter().filter(|frame| starts_a_process(frame)).map(|frame| within_frame_timeout(read(frame)));
            let (own, others) = tokio::join!(read(root), join_all(others));
            Ok::<Vec<_>, Error>(std::iter::once(own?).chain(others.into_iter().flatten()).collect())
        };
        let (live, iframes, replies) = join3(live, iframes, documents).await;
        // Node ids start again in each process, so a ref into a replaced document could name a stranger.
        let unchanged: Vec<_> = frames.iter().map(|frame| page.shows(frame.document)).collect();
        if !unchanged[0] {
            return Err(Error::document_gone());
        }
        Ok(Self { frames, unchanged, replies: replies?, live, iframes })
    }

    pub fn is_whole(&self) -> bool {
        self.unchanged.iter().all(|unchanged| *unchanged)
    }

    /// This takes long for a large page, so it is not for the thread that serves calls.
    pub fn parse(&mut self) -> Result<CapturedPage> {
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
                let local = dom.frame_elements().filter_map(|(iframe, held)| Some((iframe, (*indexes.get(held)?)?)));
                let remote = self.iframes.iter().enumerate().filter_map(|(held, iframe)| {
                    let (_, iframe) = iframe.as_ref().filter(|(parent, _)| parent == dom.frame_id())?;
                    Some((dom.find(*iframe)?, held))
                });
                let frames = local.chain(remote).collect();
                let (live, pdf_note) = (std::mem::take(&mut self.live[index]), self.frames[index].pdf_note());
                documents.insert(index, Captured { dom, frames, live, pdf_note });
            }
        }
        Ok(CapturedPage { documents })
    }
}

impl From<Vec<Option<i64>>> for LiveState {
    fn from(nodes: Vec<Option<i64>>) -> Self {
        let mut nodes = nodes.into_iter();
        Self { focused: nodes.next().flatten(), modal: nodes.next().flatten(), flagged: nodes.flatten().collect() }
    }
}

async fn within_frame_timeout<T>(reply: impl Future<Output = Result<T>>) -> Option<T> {
    timeout(FRAME_TIMEOUT, reply).await.ok()?.ok()
}
