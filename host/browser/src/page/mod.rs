//! What a tab shows: its sessions, frames, dialogs and refs. Features import this, and it imports none of them.

mod details;
mod dialogs;
mod frames;
mod guard;
mod kept_functions;
mod refs;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::emulation::SetFocusEmulationEnabledParams;
use chromiumoxide::cdp::browser_protocol::page::{
    CreateIsolatedWorldParams, EnableParams, GetFrameTreeParams, SetLifecycleEventsEnabledParams,
};
use chromiumoxide::cdp::browser_protocol::target::{AttachToTargetParams, SetAutoAttachParams};
use parking_lot::{Mutex, MutexGuard};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::delivery::Revisions;
use crate::devtools::{Event, Session, TargetInfo};
use crate::error::{Error, Result, within};
use crate::policy::Policy;
pub(crate) use details::{Details, plain_value, warn};
pub(crate) use dialogs::DialogResponse;
use dialogs::Dialogs;
pub(crate) use frames::{DocumentId, Frame, LoadState, Navigation};
use frames::{FrameTree, Frames};
use guard::Guard;
pub(crate) use kept_functions::NOT_KEPT;
pub(crate) use refs::{Label, Ref, Refs, ref_number, with_refs_above};

const ATTACH_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Engine {
    Chromium,
    Lightpanda,
}

pub(crate) struct Page {
    target_id: String,
    browser: Session,
    attach_sent: AtomicBool,
    state: watch::Sender<State>,
    refs: Mutex<Refs>,
    guard: Guard,
    pub engine: Engine,
    pub revisions: Arc<Mutex<Revisions>>,
    /// Held from an act's last check until its input is in, since a tab has one pointer and one focus.
    pub input: tokio::sync::Mutex<()>,
    /// Where the last act left the mouse.
    pub pointer: Mutex<(f64, f64)>,
}

#[derive(Default)]
struct State {
    frames: Frames,
    dialogs: Dialogs,
    /// The tab's own session has reported its frames.
    attached: bool,
    crashed: bool,
    /// Why the tab is no more.
    ended: Option<Error>,
}

impl State {
    fn failure(&self) -> Option<Error> {
        self.ended.clone().or_else(|| self.crashed.then(Error::tab_crashed))
    }
}

impl Page {
    pub fn new(
        browser: Session,
        target_id: String,
        engine: Engine,
        policy: Policy,
        opener: Option<&Arc<Self>>,
    ) -> Arc<Self> {
        let page = Arc::new(Self {
            target_id,
            browser,
            attach_sent: AtomicBool::new(false),
            state: watch::Sender::default(),
            refs: Mutex::default(),
            guard: Guard::new(policy, opener),
            engine,
            revisions: Arc::default(),
            input: tokio::sync::Mutex::default(),
            pointer: Mutex::default(),
        });
        if let Some(opener) = opener {
            opener.guard.opened(&page);
        }
        page
    }

    pub fn target_id(&self) -> &str {
        &self.target_id
    }

    pub fn begin_attaching(self: &Arc<Self>) {
        if !self.attach_sent.swap(true, Ordering::Relaxed) {
            let page = self.clone();
            let attach = AttachToTargetParams { target_id: self.target_id.clone().into(), flatten: Some(true) };
            // The session itself arrives in an event, which leads to `adopt`.
            self.browser.send_then(attach, move |reply: Result<IgnoredAny>| {
                if let Err(error) = reply {
                    page.end(error);
                }
            });
        }
    }

    /// Attaches to the tab on its first use, and waits until its frames are known.
    pub async fn attach(self: &Arc<Self>) -> Result<()> {
        self.begin_attaching();
        let usable = |state: &State| state.attached || state.crashed || !state.dialogs.pending.is_empty();
        within(ATTACH_TIMEOUT, self.watch(|state| state.ended.clone().map(Err).or(usable(state).then_some(Ok(())))))
            .await
    }

    pub fn url(&self) -> String {
        self.state.borrow().frames.main().map(|frame| frame.url.clone()).unwrap_or_default()
    }

    /// The tab's own session, which takes input and navigation even after a crash.
    pub fn session(&self) -> Result<Session> {
        self.state.borrow().frames.main().map(|frame| frame.session.clone()).ok_or_else(Error::tab_closed)
    }

    pub fn main_frame(&self) -> Result<Frame> {
        let state = self.state.borrow();
        state.failure().map_or_else(|| state.frames.main().cloned().ok_or_else(Error::tab_closed), Err)
    }

    /// Every frame of any origin, the main one first.
    pub fn frames(&self) -> Vec<Frame> {
        self.state.borrow().frames.all().to_vec()
    }

    /// One for each process that shows a frame of the tab.
    pub fn sessions(&self) -> Vec<Session> {
        let mut sessions = Vec::new();
        for frame in self.state.borrow().frames.all() {
            sessions.extend((!sessions.contains(&frame.session)).then(|| frame.session.clone()));
        }
        sessions
    }

    pub fn frame(&self, id: &str) -> Option<Frame> {
        self.state.borrow().frames.get(id).cloned()
    }

    /// Whether a document is still shown. Asked after a reply, it tells whether that reply was about this document.
    pub fn shows(&self, document: DocumentId) -> bool {
        self.state.borrow().frames.showing(document).is_some()
    }

    /// The registry, in which a snapshot assigns its refs. It cannot be held across an await.
    pub fn refs(&self) -> MutexGuard<'_, Refs> {
        let mut refs = self.refs.lock();
        refs.forget_dead_documents(&self.state.borrow().frames);
        refs.serve_running_call();
        refs
    }

    pub fn label_of(&self, word: &str) -> Option<Label> {
        self.refs.lock().label(word)
    }

    pub fn highest_ref(&self) -> u64 {
        self.refs.lock().highest()
    }

    /// The frame and `backendNodeId` behind a ref, while its document lives.
    pub fn find_ref(&self, word: &str) -> Option<(Frame, i64)> {
        self.refs.lock().find(word, &self.state.borrow().frames)
    }

    /// The execution context of our own world in a frame: it shares the DOM, but nothing that a page can patch.
    pub async fn world(&self, frame: &Frame) -> Result<i64> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Created {
            execution_context_id: i64,
        }
        let known = self.state.borrow().frames.showing(frame.document).ok_or_else(Error::document_gone)?.world;
        if let Some(world) = known {
            return Ok(world);
        }
        let mut create = CreateIsolatedWorldParams::new(frame.id.clone());
        create.world_name = Some("codecell".into());
        let world = frame.session.send::<Created>(create).await?.execution_context_id;
        self.state.send_modify(|state| state.frames.set_world(frame.document, Some(world)));
        if self.shows(frame.document) { Ok(world) } else { Err(Error::document_gone()) }
    }

    /// For when Chromium no longer knows the world, as after a `javascript:` URL has replaced the document.
    pub fn forget_world(&self, frame: &Frame) {
        self.state.send_modify(|state| state.frames.set_world(frame.document, None));
    }

    /// Waits for the events after which `ready` holds. Fails if the tab closes or crashes first.
    pub async fn until(&self, mut ready: impl FnMut(&Frames) -> bool) -> Result<()> {
        self.watch(|state| state.failure().map(Err).or_else(|| ready(&state.frames).then_some(Ok(())))).await
    }

    /// Waits for a page that is still arriving. One that never ends is left as far as it has come by `deadline`.
    pub async fn until_parsed(&self, deadline: Instant) -> Result<()> {
        let parsed = self.until(|now| now.main().is_some_and(|main| main.load_state >= LoadState::DomContentLoaded));
        timeout_at(deadline, parsed).await.unwrap_or(Ok(()))
    }

    async fn watch<T>(&self, mut outcome: impl FnMut(&State) -> Option<T>) -> T {
        let mut states = self.state.subscribe();
        loop {
            if let Some(outcome) = outcome(&states.borrow_and_update()) {
                return outcome;
            }
            // `self` holds the sender, so this cannot fail.
            let _ = states.changed().await;
        }
    }

    fn change_dialogs<T>(&self, change: impl FnOnce(&mut Dialogs) -> T) -> T {
        let mut outcome = None;
        self.state.send_modify(|state| outcome = Some(change(&mut state.dialogs)));
        outcome.expect("`send_modify` runs its closure")
    }

    /// Sets up the tab's own session, or that of a frame in another process. `subscribe` adds what the features need.
    pub fn adopt(self: &Arc<Self>, session: &Session, target: &TargetInfo, subscribe: impl FnOnce()) {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Tree {
            frame_tree: FrameTree,
        }
        // A target has the id of its top frame.
        self.state.send_modify(|state| {
            let frame = state.frames.begin_document(session, &target.target_id, target.parent_frame_id.clone());
            frame.url.clone_from(&target.url);
        });
        self.attach_sent.store(true, Ordering::Relaxed);
        let is_own = target.target_id == self.target_id;
        session.post(EnableParams::default());
        let (page, source) = (self.clone(), session.clone());
        session.send_then(GetFrameTreeParams {}, move |reply: Result<Tree>| {
            page.state.send_modify(|state| {
                if let Ok(tree) = reply {
                    state.frames.merge(&source, tree.frame_tree);
                }
            });
        });
        subscribe();
        // A tab in the background then has focus and animation frames, as input needs.
        session.post(SetFocusEmulationEnabledParams::new(true));
        session.post(SetAutoAttachParams { flatten: Some(true), ..SetAutoAttachParams::new(true, true) });
        let page = self.clone();
        // This also repeats the load events that have passed.
        session.send_then(SetLifecycleEventsEnabledParams::new(true), move |_: Result<IgnoredAny>| {
            page.state.send_modify(|state| state.attached |= is_own);
        });
    }

    pub fn release(&self, session: &Session) {
        if self.session().is_ok_and(|own| own == *session) {
            self.end(Error::tab_closed());
            session.abandon(&Error::tab_closed());
        } else {
            self.state.send_modify(|state| state.frames.remove_session(session));
            session.abandon(&Error::document_gone());
        }
    }

    pub fn end(&self, cause: Error) {
        self.state.send_modify(|state| {
            state.ended.get_or_insert(cause);
        });
    }

    pub fn observe(&self, session: &Session, event: &Event<'_>) {
        self.guard.observe(event);
        match event.method {
            "Inspector.targetCrashed" if self.session().is_ok_and(|own| own == *session) => {
                self.state.send_modify(|state| {
                    state.crashed = true;
                    state.dialogs.closed();
                });
                session.abandon(&Error::tab_crashed());
            }
            "Inspector.targetCrashed" => self.release(session),
            "Inspector.targetReloadedAfterCrash" => self.state.send_modify(|state| state.crashed = false),
            "Page.javascriptDialogOpening" => {
                self.state.send_modify(|state| state.dialogs.opened(session, event.params().unwrap_or_default()));
            }
            "Page.javascriptDialogClosed" => self.state.send_modify(|state| state.dialogs.closed()),
            _ => {
                self.state.send_if_modified(|state| state.frames.observe(session, event).is_some());
            }
        }
    }
}
