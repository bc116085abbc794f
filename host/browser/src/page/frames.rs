//! A tab's frames, kept from the events of all its sessions, so that reading them asks the page nothing.

use serde::Deserialize;

use super::kept_functions::KeptFunctions;
use crate::devtools::{Event, Session};

/// One document in one frame. It is new after each navigation or reload, and never reused in a tab.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct DocumentId(u64);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LoadState {
    Committed,
    DomContentLoaded,
    Load,
}

/// How far a frame has got with replacing its document.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Navigation {
    Idle,
    /// The page has asked, and may yet cancel without a word.
    Requested,
    Started,
}

/// A frame as it was at one moment.
#[derive(Clone)]
pub(crate) struct Frame {
    pub id: String,
    pub parent: Option<String>,
    /// The tab's own session, or that of the nearest frame that runs in another process.
    pub session: Session,
    pub document: DocumentId,
    pub url: String,
    pub load_state: LoadState,
    pub navigation: Navigation,
    /// Counts the navigations that were asked for or begun.
    pub navigations: u64,
    /// Counts the navigations within this document, such as by `pushState`.
    pub routes: u64,
    /// The load that brought the document. Its request has the same id.
    pub loader: String,
    is_pdf: bool,
    /// The `1` of `f1e12`; 0 for the main frame.
    pub(super) number: u32,
    /// The execution context of our isolated world in this document, once it has been made.
    pub(super) world: Option<i64>,
    pub kept_functions: KeptFunctions,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct FrameInfo {
    id: String,
    parent_id: Option<String>,
    loader_id: String,
    url: String,
    url_fragment: String,
    mime_type: String,
    unreachable_url: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct FrameTree {
    frame: FrameInfo,
    #[serde(default)]
    child_frames: Vec<FrameTree>,
}

/// The fields of all the `Page` events that matter here.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct FrameEvent {
    frame: FrameInfo,
    frame_id: String,
    parent_frame_id: Option<String>,
    loader_id: String,
    url: String,
    name: String,
    reason: String,
    disposition: String,
}

#[derive(Default)]
pub(crate) struct Frames {
    /// The main frame is first.
    all: Vec<Frame>,
    frame_count: u32,
    document_count: u64,
}

impl Frames {
    pub fn all(&self) -> &[Frame] {
        &self.all
    }

    pub fn main(&self) -> Option<&Frame> {
        self.all.first()
    }

    pub fn get(&self, id: &str) -> Option<&Frame> {
        self.all.iter().find(|frame| frame.id == id)
    }

    pub fn showing(&self, document: DocumentId) -> Option<&Frame> {
        self.all.iter().find(|frame| frame.document == document)
    }

    pub(super) fn set_world(&mut self, document: DocumentId, world: Option<i64>) {
        self.all.iter_mut().filter(|frame| frame.document == document).for_each(|frame| frame.world = world);
    }

    fn position(&self, id: &str) -> Option<usize> {
        self.all.iter().position(|frame| frame.id == id)
    }

    /// Gives a frame, known or not, a new document that `session` serves.
    pub(super) fn begin_document(&mut self, session: &Session, id: &str, parent: Option<String>) -> &mut Frame {
        self.remove_children(id);
        self.document_count += 1;
        let index = self.position(id);
        let old = index.map(|index| &self.all[index]);
        let frame = Frame {
            id: id.into(),
            parent: parent.or_else(|| old?.parent.clone()),
            session: session.clone(),
            document: DocumentId(self.document_count),
            url: String::new(),
            load_state: LoadState::Committed,
            navigation: Navigation::Idle,
            navigations: old.map_or(0, |old| old.navigations),
            routes: 0,
            number: old.map_or(self.frame_count, |old| old.number),
            world: None,
            kept_functions: KeptFunctions::default(),
            loader: String::new(),
            is_pdf: false,
        };
        match index {
            Some(index) => self.all[index] = frame,
            None => {
                self.frame_count += 1;
                self.all.push(frame);
            }
        }
        let index = index.unwrap_or(self.all.len() - 1);
        &mut self.all[index]
    }

    /// Takes in the frames that a session had before it was attached.
    pub(super) fn merge(&mut self, session: &Session, tree: FrameTree) {
        match self.position(&tree.frame.id) {
            Some(index) if self.all[index].session == *session => self.all[index].identify(tree.frame),
            Some(_) => return,
            None => {
                // Frames in other processes may have been attached before this, their parent, was known.
                let is_child = |frame: &mut Frame| frame.parent.as_deref() == Some(&tree.frame.id);
                let children: Vec<_> = self.all.extract_if(.., is_child).collect();
                self.begin_document(session, &tree.frame.id, None).identify(tree.frame);
                self.all.extend(children);
            }
        }
        tree.child_frames.into_iter().for_each(|child| self.merge(session, child));
    }

    fn remove_children(&mut self, id: &str) {
        let children: Vec<_> = self.all.extract_if(.., |frame| frame.parent.as_deref() == Some(id)).collect();
        children.iter().for_each(|child| self.remove_children(&child.id));
    }

    /// Forgets the child frames that a session served.
    pub(super) fn remove_session(&mut self, session: &Session) {
        self.all.retain(|frame| frame.number == 0 || frame.session != *session);
    }

    pub(super) fn observe(&mut self, session: &Session, event: &Event<'_>) -> Option<()> {
        let name = event.method.strip_prefix("Page.")?;
        let params: FrameEvent = event.params()?;
        let id = params.frame_id.as_str();
        match name {
            "frameNavigated" => self.begin_document(session, &params.frame.id, None).identify(params.frame),
            "frameAttached" if self.get(id).is_none() => {
                self.begin_document(session, id, params.parent_frame_id);
            }
            // A frame that is swapped lives on in another process, whose session reports it.
            "frameDetached" if params.reason != "swap" => {
                self.remove_children(id);
                self.all.retain(|frame| frame.number == 0 || frame.id != id);
            }
            _ => self.all.iter_mut().find(|frame| frame.id == id)?.advance(name, params),
        }
        Some(())
    }
}

impl Frame {
    /// What a reader is told in place of a PDF, whose viewer has no text in the page.
    pub fn pdf_note(&self) -> Option<String> {
        let advice = match self.parent {
            None => "`download`, with no `ref`, saves it",
            Some(_) => "To save it, `navigate` there and `download`",
        };
        self.is_pdf.then(|| format!("[A PDF file, whose text cannot be read here: {} . {advice}.]", self.url))
    }

    /// Whether more of the document, or its successor, is on its way. A frame that waits to be scrolled to has no address.
    pub(super) fn is_loading(&self) -> bool {
        let is_arriving = self.load_state < LoadState::DomContentLoaded && self.url.starts_with("http");
        is_arriving || self.navigation == Navigation::Started
    }

    fn identify(&mut self, info: FrameInfo) {
        self.is_pdf = info.mime_type == "application/pdf";
        self.parent = info.parent_id.or(self.parent.take());
        self.url = info.unreachable_url.unwrap_or(info.url + &info.url_fragment);
        self.loader = info.loader_id;
    }

    fn advance(&mut self, event: &str, params: FrameEvent) {
        match event {
            "frameRequestedNavigation" if params.disposition == "currentTab" => {
                self.navigation = Navigation::Requested;
                self.navigations += 1;
            }
            "frameStartedNavigating" | "frameStartedLoading" => {
                self.navigation = Navigation::Started;
                self.navigations += 1;
            }
            "navigatedWithinDocument" => {
                self.url = params.url;
                self.routes += 1;
                self.navigation = Navigation::Idle;
            }
            "frameStoppedLoading" => {
                self.load_state = self.load_state.max(LoadState::Load);
                if self.navigation == Navigation::Started {
                    self.navigation = Navigation::Idle;
                }
            }
            "downloadWillBegin" => self.navigation = Navigation::Idle,
            "lifecycleEvent" if params.loader_id == self.loader => {
                self.load_state = self.load_state.max(match params.name.as_str() {
                    "DOMContentLoaded" => LoadState::DomContentLoaded,
                    "load" => LoadState::Load,
                    _ => LoadState::Committed,
                });
            }
            _ => {}
        }
    }
}
