//! One tab: its sessions, and what their events have said about it.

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
use serde_json::{Map, Value, json};
use tokio::sync::watch;

use super::dialogs::Dialogs;
use super::frames::{DocumentId, Frame, FrameTree, Frames};
use super::guard::Guard;
use super::refs::{Label, Refs};
use super::targets::TargetInfo;
use crate::delivery::Revisions;
use crate::devtools::{Event, Session};
use crate::emulate::Emulation;
use crate::error::{Error, Result, within};
use crate::files::{Chooser, Downloads};
use crate::logs::Logs;
use crate::snapshot::Baselines;

const ATTACH_TIMEOUT: Duration = Duration::from_secs(20);

/// The fields that an action adds to `{ ok, targetId, url }`.
pub(crate) type Details = Map<String, Value>;

pub(crate) struct Tab {
    target_id: String,
    browser: Session,
    attach_sent: AtomicBool,
    state: watch::Sender<State>,
    refs: Mutex<Refs>,
    pub(super) guard: Guard,
    pub is_lightpanda: AtomicBool,
    pub revisions: Arc<Mutex<Revisions>>,
    pub baselines: Mutex<Baselines>,
    pub emulation: Mutex<Emulation>,
    pub logs: Logs,
    pub downloads: Downloads,
    pub chooser: Chooser,
    /// Held from an act's last check until its input is in, since a tab has one pointer and one focus.
    pub input: tokio::sync::Mutex<()>,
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

impl Tab {
    pub(super) fn new(browser: Session, target_id: String, guard: Guard) -> Self {
        Self {
            target_id,
            browser,
            attach_sent: AtomicBool::new(false),
            state: watch::Sender::default(),
            refs: Mutex::default(),
            guard,
            is_lightpanda: AtomicBool::new(false),
            revisions: Arc::default(),
            baselines: Mutex::default(),
            emulation: Mutex::default(),
            logs: Logs::default(),
            downloads: Downloads::default(),
            chooser: Chooser::default(),
            input: tokio::sync::Mutex::default(),
        }
    }

    pub fn target_id(&self) -> &str {
        &self.target_id
    }

    pub(super) fn begin_attaching(self: &Arc<Self>) {
        if !self.attach_sent.swap(true, Ordering::Relaxed) {
            let tab = self.clone();
            let attach = AttachToTargetParams { target_id: self.target_id.clone().into(), flatten: Some(true) };
            // The session itself arrives in an event, which leads to `adopt`.
            self.browser.send_then(attach, move |reply: Result<IgnoredAny>| {
                if let Err(error) = reply {
                    tab.end(error);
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

    pub(super) fn highest_ref(&self) -> u64 {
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

    /// Runs `work` unless a dialog is open or opens meanwhile, since the page would then never answer.
    async fn unless_blocked<T>(&self, work: impl Future<Output = Result<T>>) -> Result<Result<T, Error>> {
        let blocked = self.watch(|state| state.dialogs.obstacle().filter(|_| state.ended.is_none()));
        tokio::select! {
            biased;
            blocked = blocked => Ok(Err(blocked)),
            outcome = work => outcome.map(Ok).map_err(|error| match error.is_refusal() {
                true => self.state.borrow().failure().unwrap_or(error),
                false => error,
            }),
        }
    }

    /// Runs an action that rejects while a dialog is open, and adds its details to `{ ok, targetId, url }`.
    pub async fn answer(&self, work: impl Future<Output = Result<Details>>) -> Result<Value> {
        Ok(self.details(self.unless_blocked(work).await??))
    }

    /// `answer` for acts and snapshots, which resolve with `blockedByDialog` instead.
    pub async fn answer_or_report_dialog(&self, work: impl Future<Output = Result<Details>>) -> Result<Value> {
        let details = self.unless_blocked(work).await?.unwrap_or_else(|_| {
            [("blockedByDialog".into(), true.into())].into_iter().chain(self.browser_state()).collect()
        });
        Ok(self.details(details))
    }

    /// `answer` for an action that has taken effect by the time it meets a dialog, and so reports that one.
    pub async fn answer_or_report_new_dialog(&self, work: impl Future<Output = Result<Details>>) -> Result<Value> {
        self.answer(std::future::ready(Ok(Details::new()))).await?;
        self.answer_or_report_dialog(work).await
    }

    /// The field `browserState`, once the tab has had a dialog.
    pub fn browser_state(&self) -> Option<(String, Value)> {
        let dialogs = &self.state.borrow().dialogs;
        (dialogs.pending.len() + dialogs.recent.len() > 0)
            .then(|| ("browserState".into(), json!({ "dialogs": dialogs })))
    }

    pub(super) fn change_dialogs<T>(&self, change: impl FnOnce(&mut Dialogs) -> T) -> T {
        let mut outcome = None;
        self.state.send_modify(|state| outcome = Some(change(&mut state.dialogs)));
        outcome.expect("`send_modify` runs its closure")
    }

    pub fn details(&self, added: Details) -> Value {
        let mut details = Details::new();
        details.insert("ok".into(), true.into());
        details.insert("targetId".into(), self.target_id.as_str().into());
        details.insert("url".into(), self.url().into());
        details.extend(added);
        details.into()
    }

    /// Sets up the tab's own session, or that of a frame in another process.
    pub(super) fn adopt(self: &Arc<Self>, session: &Session, target: &TargetInfo) {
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
        let (tab, source) = (self.clone(), session.clone());
        session.send_then(GetFrameTreeParams {}, move |reply: Result<Tree>| {
            tab.state.send_modify(|state| {
                if let Ok(tree) = reply {
                    state.frames.merge(&source, tree.frame_tree);
                }
            });
        });
        self.emulation.lock().extend_to(session);
        Logs::subscribe(session);
        Downloads::subscribe(session);
        self.chooser.subscribe(session);
        // A tab in the background then has focus and animation frames, as input needs.
        session.post(SetFocusEmulationEnabledParams::new(true));
        session.post(SetAutoAttachParams { flatten: Some(true), ..SetAutoAttachParams::new(true, true) });
        let tab = self.clone();
        // This also repeats the load events that have passed.
        session.send_then(SetLifecycleEventsEnabledParams::new(true), move |_: Result<IgnoredAny>| {
            tab.state.send_modify(|state| state.attached |= is_own);
        });
    }

    pub(super) fn release(&self, session: &Session) {
        if self.session().is_ok_and(|own| own == *session) {
            self.end(Error::tab_closed());
            session.abandon(&Error::tab_closed());
        } else {
            self.state.send_modify(|state| state.frames.remove_session(session));
            session.abandon(&Error::document_gone());
        }
    }

    pub(super) fn end(&self, cause: Error) {
        self.state.send_modify(|state| {
            state.ended.get_or_insert(cause);
        });
    }

    pub(super) fn observe(&self, session: &Session, event: &Event<'_>) {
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
            "Page.fileChooserOpened" => self.chooser.opened(session, event.params()),
            "Runtime.bindingCalled" => self.downloads.expect(),
            _ => {
                Logs::observe(self, session, event);
                self.state.send_if_modified(|state| state.frames.observe(session, event).is_some());
            }
        }
    }
}
