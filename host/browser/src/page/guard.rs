//! Reports a load that the navigation policy refused to the call that caused it.

use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::broadcast::error::{RecvError, TryRecvError};
use tokio::sync::broadcast::{Receiver, Sender};
use tokio::time::timeout;

use super::frames::Frames;
use super::{Frame, Navigation, Page};
use crate::devtools::Event;
use crate::error::{Code, Error, Result};
use crate::policy::{AddressRefusal, Policy};

/// A call that falls further behind than this misses the oldest. Their loads are refused all the same.
const MAX_LOAD_EVENTS: usize = 256;
/// How long an act waits to see where a page, frame or popup that it sent somewhere is redirected.
const ARRIVAL_TIMEOUT: Duration = Duration::from_secs(1);
/// How long an act has to finish its input once it is bound to fail.
const FINISH_TIMEOUT: Duration = Duration::from_secs(1);
const PAGE_NOT_LOADED: &str = "The page was not loaded.";

/// Identifies one of the calls that overlap on a tab.
#[derive(Clone, Copy, PartialEq)]
struct CallId(u64);

tokio::task_local! {
    static CALL: CallId;
}

impl CallId {
    /// A guard within a guard, as for the click of a `download`, serves the same call.
    fn current_or_new() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        CALL.try_get().unwrap_or_else(|_| Self(COUNT.fetch_add(1, Ordering::Relaxed)))
    }
}

/// Which call each load is attributed to.
#[derive(Default)]
struct Causes {
    last_input: Option<CallId>,
    /// The frame whose load is under way, and the call whose input asked for it.
    loading: Option<(String, Option<CallId>)>,
}

#[derive(Clone)]
enum LoadEvent {
    /// The tab's page, or the first one of its popup.
    RefusedPage(Error),
    RefusedFrame(Error),
    /// The page has asked for an address, which request interception may not have seen yet. No frame means a new tab.
    Asked {
        frame: Option<String>,
        url: String,
    },
    Popup(Weak<Page>),
}

pub(super) struct Guard {
    policy: Policy,
    load_events: Sender<(Option<CallId>, LoadEvent)>,
    causes: Mutex<Causes>,
    opener: Weak<Page>,
}

impl Guard {
    pub fn new(policy: Policy, opener: Option<&Arc<Page>>) -> Self {
        Self {
            policy,
            load_events: Sender::new(MAX_LOAD_EVENTS),
            causes: Mutex::default(),
            opener: opener.map(Arc::downgrade).unwrap_or_default(),
        }
    }

    fn notify(&self, load: LoadEvent) {
        // This fails when no call is watching.
        let _ = self.load_events.send((self.causes.lock().last_input, load));
    }

    /// Tells the call that asked for the frame's load, whatever input has come since.
    fn notify_for_frame(&self, frame_id: &str, load: LoadEvent) {
        let mut causes = self.causes.lock();
        let asker = causes.loading.take_if(|(frame, _)| frame == frame_id);
        let _ = self.load_events.send((asker.map_or(causes.last_input, |(_, call)| call), load));
    }

    pub fn opened(&self, popup: &Arc<Page>) {
        self.notify(LoadEvent::Popup(Arc::downgrade(popup)));
    }

    pub fn observe(&self, event: &Event<'_>) {
        #[derive(Deserialize, Default)]
        #[serde(default, rename_all = "camelCase")]
        struct Asked {
            frame_id: Option<String>,
            url: String,
            disposition: String,
        }
        if matches!(event.method, "Page.windowOpen" | "Page.frameRequestedNavigation")
            && let Some(asked) = event.params::<Asked>().filter(|asked| asked.url.starts_with("http"))
        {
            let frame = asked.frame_id.filter(|_| asked.disposition == "currentTab");
            if let Some(frame) = &frame {
                let mut causes = self.causes.lock();
                causes.loading = Some((frame.clone(), causes.last_input));
            }
            self.notify(LoadEvent::Asked { frame, url: asked.url });
        } else if matches!(event.method, "Page.frameStoppedLoading" | "Page.downloadWillBegin")
            && let Some(ended) = event.params::<Asked>().and_then(|ended| ended.frame_id)
        {
            self.causes.lock().loading.take_if(|(frame, _)| *frame == ended);
        }
    }
}

/// Chromium reports a document that nothing was loaded into in any of these ways.
fn is_blank(url: &str) -> bool {
    matches!(url, "" | ":" | "about:blank")
}

/// A frame whose name does not resolve is only a dead link in someone's page.
fn frame_failure(refusal: AddressRefusal) -> Option<Error> {
    (refusal.code() == Code::NavigationBlocked).then(|| refusal.explained("A frame was not loaded."))
}

impl Page {
    pub fn is_new_popup(&self) -> bool {
        self.guard.opener.strong_count() > 0 && is_blank(&self.url())
    }

    /// Waits until a new tab shows a page, or has given up on it.
    pub async fn until_first_page(&self) -> Result<()> {
        self.until(|now| now.main().is_some_and(|main| !is_blank(&main.url)) || first_load_is_over(now)).await
    }

    pub fn note_refusal(&self, frame_id: &str, refusal: AddressRefusal) {
        if frame_id != self.target_id() {
            return frame_failure(refusal)
                .into_iter()
                .for_each(|error| self.guard.notify_for_frame(frame_id, LoadEvent::RefusedFrame(error)));
        }
        let error = refusal.explained(PAGE_NOT_LOADED);
        if let Some(opener) = self.guard.opener.upgrade().filter(|_| self.is_new_popup()) {
            opener.guard.notify(LoadEvent::RefusedPage(error.clone()));
        }
        self.guard.notify_for_frame(frame_id, LoadEvent::RefusedPage(error));
    }

    /// Attributes the loads that the page asks for from now on to the running call.
    pub fn note_input(&self) {
        if let Ok(call) = CALL.try_get() {
            self.guard.causes.lock().last_input = Some(call);
        }
    }

    /// Attributes the load under way to the running call too, which replaces it or lets it through.
    pub fn take_over_loads(&self) {
        *self.guard.causes.lock() = Causes { last_input: CALL.try_get().ok(), loading: None };
    }

    /// Fails if the tab is at an address that the policy refuses.
    pub async fn check_address(&self) -> Result<()> {
        let checked = self.guard.policy.check_shown(&self.url()).await;
        checked.map_err(|refusal| refusal.explained("The tab is at a refused address: `navigate` away, or `close` it."))
    }

    /// Runs a navigation, which fails if the policy refuses a page that it leads to.
    pub async fn guard_navigation<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let navigation = async {
            self.take_over_loads();
            work.await
        };
        self.watch_loads(Attribution::AnyLoad, navigation).await.map(|(done, _)| done)
    }

    /// Runs an act and a wait for its effect, which fail if the policy refuses a page that the act leads to.
    pub async fn guard_pages<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.watch_loads(Attribution::OwnInput, work).await.map(|(done, _)| done)
    }

    /// Runs an act, which fails if the policy refuses a page, frame or popup that it leads to.
    pub async fn guard_act<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let document = self.main_frame().map(|main| main.document);
        let (done, mut watch) = self.watch_loads(Attribution::OwnInput, work).await?;
        if self.guard.policy.allows_every_host() {
            return Ok(done);
        }
        // The frames that a new page embeds are not the act's doing.
        let owns_frames = document.is_ok_and(|document| self.shows(document));
        let mut frames = Vec::new();
        let mut expects_popup = false;
        let mut foreseen = None;
        for load in &watch.earlier {
            let LoadEvent::Asked { frame, url } = load else { continue };
            let is_page = frame.as_ref().is_none_or(|id| id == self.target_id());
            if !is_page && !owns_frames {
                continue;
            }
            expects_popup |= frame.is_none();
            frames.extend(frame.clone());
            if let Err(refusal) = self.guard.policy.check_request(url, true).await {
                let error = if is_page { Some(refusal.explained(PAGE_NOT_LOADED)) } else { frame_failure(refusal) };
                foreseen = foreseen.or(error);
            }
        }
        // A load that is bound to be refused is awaited too, so that the next call finds the tab at rest.
        let arrivals = async {
            let is_under_way = |frame: &Frame| frames.contains(&frame.id) && frame.navigation != Navigation::Idle;
            let _ = self.until(|now| !now.all().iter().any(is_under_way)).await;
            for load in watch.earlier.iter().filter(|_| expects_popup) {
                if let LoadEvent::Popup(popup) = load
                    && let Some(popup) = popup.upgrade()
                {
                    let _ = popup.until(first_load_is_over).await;
                }
            }
        };
        let _ = timeout(ARRIVAL_TIMEOUT, arrivals).await;
        watch.read_pending()?;
        let refused_frame = watch.earlier.into_iter().find_map(|load| match load {
            LoadEvent::RefusedFrame(error) if owns_frames => Some(error),
            _ => None,
        });
        foreseen.or(refused_frame).map_or(Ok(done), Err)
    }

    async fn watch_loads<T>(
        &self,
        attribution: Attribution,
        work: impl Future<Output = Result<T>>,
    ) -> Result<(T, LoadWatch)> {
        let call = CallId::current_or_new();
        let mut watch = LoadWatch { call, attribution, later: self.guard.load_events.subscribe(), earlier: Vec::new() };
        let mut work = pin!(CALL.scope(call, work));
        tokio::select! {
            outcome = &mut work => {
                // A refusal is the cause of whatever else went wrong.
                watch.read_pending()?;
                Ok((outcome?, watch))
            }
            refusal = watch.refused_page() => {
                let _ = timeout(FINISH_TIMEOUT, work).await;
                Err(refusal)
            }
        }
    }
}

fn first_load_is_over(popup: &Frames) -> bool {
    popup.main().is_some_and(|main| main.navigations > 0 && main.navigation == Navigation::Idle)
}

/// Which loads can fail a call.
#[derive(PartialEq)]
enum Attribution {
    OwnInput,
    AnyLoad,
}

/// What one call has seen of its tab's loads.
struct LoadWatch {
    call: CallId,
    attribution: Attribution,
    earlier: Vec<LoadEvent>,
    later: Receiver<(Option<CallId>, LoadEvent)>,
}

impl LoadWatch {
    fn keep(&mut self, (cause, load): (Option<CallId>, LoadEvent)) -> Result<()> {
        match load {
            _ if self.attribution == Attribution::OwnInput && cause != Some(self.call) => {}
            LoadEvent::RefusedPage(error) => return Err(error),
            _ if self.earlier.len() < MAX_LOAD_EVENTS => self.earlier.push(load),
            _ => {}
        }
        Ok(())
    }

    fn read_pending(&mut self) -> Result<()> {
        loop {
            match self.later.try_recv() {
                Ok(load) => self.keep(load)?,
                Err(TryRecvError::Lagged(_)) => {}
                Err(_) => return Ok(()),
            }
        }
    }

    async fn refused_page(&mut self) -> Error {
        loop {
            match self.later.recv().await.map(|load| self.keep(load)) {
                Ok(Err(refusal)) => return refusal,
                Err(RecvError::Closed) => return Error::tab_closed(),
                _ => {}
            }
        }
    }
}
