//! The tabs of one running browser: their handles, which one is current, and the routing of events to them.

mod claims;
mod contexts;
mod interception;
mod popups;
mod tab;
mod targets;
mod transfers;
mod unanswered;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::browser::CancelDownloadParams;
use chromiumoxide::cdp::browser_protocol::target::{
    ActivateTargetParams, CloseTargetParams, CreateTargetParams, GetTargetsParams, SetDiscoverTargetsParams,
};
use futures::{Sink, Stream};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::devtools::{Incoming, Session, TargetInfo};
use crate::error::{Error, Result, within};
use crate::files::Folder;
use crate::page::Engine;
use crate::policy::Policy;
pub(crate) use claims::Claim;
pub(crate) use contexts::Context;
use contexts::Contexts;
pub(crate) use tab::{Hold, Tab};
use transfers::Transfers;
pub(crate) use unanswered::Unanswered;

/// Bounds the tabs that are never closed to make room, and `browser.maxTabs`.
pub(crate) const MAX_TABS: usize = 200;
/// Bounds the commands that the browser answers without asking a page.
const BROWSER_TIMEOUT: Duration = Duration::from_secs(30);

/// Whether codecell launched the browser or attached to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BrowserMode {
    Launched,
    /// Other people's tabs are in it, so nothing is set for the browser as a whole.
    Attached {
        is_remote: bool,
    },
}

pub(crate) struct Tabs {
    /// Random, and new with each launch, connection or context.
    instance: String,
    /// The highest ref number that a call has been answered with, in any tab.
    highest_ref: AtomicU64,
    mode: BrowserMode,
    engine: Engine,
    browser: Session,
    /// The browser context that these tabs are in, unless it is the default one.
    context: Option<String>,
    contexts: Contexts,
    tab_count: Arc<AtomicU64>,
    policy: Policy,
    ready: AtomicBool,
    list: Mutex<List>,
    transfers: Transfers,
    /// The latest requests that were sent credentials.
    sign_ins: Mutex<VecDeque<String>>,
    /// Held while a run's `page` is given its tab, since its first calls may overlap.
    pub choosing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct List {
    /// In the order of their opening.
    entries: Vec<ListedTab>,
    by_session: HashMap<String, Arc<Tab>>,
    /// Counts openings and uses, to order them.
    clock: u64,
}

struct ListedTab {
    tab: Arc<Tab>,
    tab_id: String,
    label: Option<String>,
    opened: u64,
    used: Option<u64>,
    /// codecell opened it, or one of its tabs did.
    is_ours: bool,
}

impl ListedTab {
    fn handle(&self) -> &str {
        self.label.as_deref().unwrap_or(&self.tab_id)
    }

    fn describe(&self, target: &TargetInfo) -> Value {
        // Just after a navigation, Chromium's list may have no address for a page that has already reported one.
        let url = if target.url.is_empty() { self.tab.url() } else { target.url.clone() };
        let mut tab = json!({
            "suggestedTargetId": self.handle(),
            "tabId": self.tab_id,
            "title": target.title,
            "url": url,
            "type": "page",
            "targetId": target.target_id,
        });
        if let Some(label) = &self.label {
            tab["label"] = label.as_str().into();
        }
        tab
    }
}

impl List {
    fn find(&self, target_id: &str) -> Option<&ListedTab> {
        self.entries.iter().find(|entry| entry.tab.target_id() == target_id)
    }

    fn claim(&mut self, target_id: &str) -> Option<Arc<Tab>> {
        let entry = self.entries.iter_mut().find(|entry| entry.tab.target_id() == target_id)?;
        entry.is_ours = true;
        Some(entry.tab.clone())
    }

    fn resolve(&self, handle: &str) -> Result<&ListedTab> {
        let labelled = self.entries.iter().find(|entry| entry.label.as_deref() == Some(handle));
        if let Some(entry) = labelled.or_else(|| self.entries.iter().find(|entry| entry.tab_id == handle)) {
            return Ok(entry);
        }
        // "2" is meant as a position, even when some raw id happens to start with it.
        let is_position = handle.len() <= 2 && handle.bytes().all(|byte| byte.is_ascii_digit());
        let mut matches = self.entries.iter().filter(|entry| !is_position && entry.tab.target_id().starts_with(handle));
        let problem = match (matches.next(), matches.next()) {
            (Some(entry), None) => return Ok(entry),
            (Some(_), Some(_)) => "Several tabs match",
            (None, _) => "No tab matches",
        };
        let handles: Vec<_> = self.entries.iter().map(ListedTab::handle).collect();
        let advice = match handles.is_empty() {
            true => "None is open: use `open`.".into(),
            false => format!("Use a label or tabId of an open tab: {}.", handles.join(", ")),
        };
        Err(Error::new(format!("{problem} the targetId {handle:?}. {advice}")))
    }
}

fn new_instance() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// The 3 of `t3`.
pub(crate) fn tab_number(word: &str) -> Option<u64> {
    word.strip_prefix('t')?.parse().ok()
}

impl Tabs {
    pub fn connect(
        incoming: impl Stream<Item = Incoming> + Send + 'static,
        sink: impl Sink<Vec<u8>> + Send + 'static,
        tab_count: Arc<AtomicU64>,
        policy: Policy,
        download_dir: Arc<Folder>,
        mode: BrowserMode,
        engine: Engine,
    ) -> Arc<Self> {
        Arc::new_cyclic(|tabs| Self {
            instance: new_instance(),
            highest_ref: AtomicU64::new(0),
            mode,
            engine,
            browser: Session::connect(incoming, sink, tabs.clone()),
            context: None,
            contexts: Contexts::default(),
            tab_count,
            policy,
            ready: AtomicBool::new(false),
            list: Mutex::default(),
            sign_ins: Mutex::default(),
            choosing: Default::default(),
            transfers: Transfers::new(download_dir, mode),
        })
    }

    /// Subscribes to the browser's targets. Its answer shows that the browser is up.
    pub async fn discover(&self) -> Result<()> {
        self.transfers.subscribe(self);
        let discovered = self.browser.run(SetDiscoverTargetsParams::new(true));
        if self.mode == BrowserMode::Launched {
            tokio::try_join!(discovered, self.intercept_requests(&self.browser), self.adopt_new_tabs())?;
        } else {
            discovered.await?;
        }
        self.ready.store(true, Ordering::Relaxed);
        Ok(())
    }

    pub fn browser(&self) -> &Session {
        &self.browser
    }

    pub fn instance(&self) -> &str {
        &self.instance
    }

    /// The highest tab number and ref number so far. `used` is the tab of the call that is being answered.
    pub fn highest_ids(&self, used: Option<&Tab>) -> [u64; 2] {
        let in_tab = used.map_or(0, |tab| tab.highest_ref());
        [self.tab_count.load(Ordering::Relaxed), self.highest_ref.fetch_max(in_tab, Ordering::Relaxed).max(in_tab)]
    }

    pub fn count(&self) -> usize {
        self.list.lock().entries.len()
    }

    pub fn is_ready(&self) -> bool {
        self.ready.load(Ordering::Relaxed)
    }

    /// The tab that a label, `tabId`, raw id or prefix of one names.
    pub fn resolve(&self, handle: &str) -> Result<Arc<Tab>> {
        Ok(self.list.lock().resolve(handle)?.tab.clone())
    }

    pub fn find(&self, target_id: &str) -> Option<Arc<Tab>> {
        self.list.lock().find(target_id).map(|entry| entry.tab.clone())
    }

    pub fn tab_id(&self, tab: &Tab) -> Option<String> {
        self.list.lock().find(tab.target_id()).map(|entry| entry.tab_id.clone())
    }

    pub fn has_label(&self, label: &str) -> bool {
        self.list.lock().entries.iter().any(|entry| entry.label.as_deref() == Some(label))
    }

    /// Each `targetId` that means `tab` now, and "" if it is the current tab. `given` may be a prefix of its raw id.
    pub fn handles_of(&self, tab: &Tab, given: Option<&str>) -> Vec<String> {
        let is_current = self.current().is_some_and(|current| current.target_id() == tab.target_id());
        let list = self.list.lock();
        let Some(entry) = list.find(tab.target_id()) else { return Vec::new() };
        let mut handles = Vec::from_iter(is_current.then(String::new));
        for word in
            [Some(entry.tab_id.as_str()), entry.label.as_deref(), Some(tab.target_id()), given].into_iter().flatten()
        {
            if list.resolve(word).is_ok_and(|named| std::ptr::eq(named, entry))
                && !handles.iter().any(|known| known == word)
            {
                handles.push(word.into());
            }
        }
        handles
    }

    /// The tab that holds a frame. A tab's top frame has the tab's own id.
    pub fn with_frame(&self, id: &str) -> Option<Arc<Tab>> {
        self.all().into_iter().find(|tab| tab.target_id() == id || tab.frame(id).is_some())
    }

    pub fn all(&self) -> Vec<Arc<Tab>> {
        self.list.lock().entries.iter().map(|entry| entry.tab.clone()).collect()
    }

    pub fn cancel_download(&self, guid: &str) {
        self.browser.post(CancelDownloadParams { guid: guid.into(), browser_context_id: self.context_id() });
    }

    /// The tab last used, or else the newest of ours. Someone else's tab has to be named first.
    pub fn current(&self) -> Option<Arc<Tab>> {
        self.current_among(|_| true)
    }

    pub fn current_among(&self, is_candidate: impl Fn(&Tab) -> bool) -> Option<Arc<Tab>> {
        let list = self.list.lock();
        let candidates =
            list.entries.iter().filter(|entry| (entry.is_ours || entry.used.is_some()) && is_candidate(&entry.tab));
        candidates.max_by_key(|entry| (entry.used, entry.opened)).map(|entry| entry.tab.clone())
    }

    pub fn make_current(&self, tab: &Tab) {
        let list = &mut *self.list.lock();
        list.clock += 1;
        if let Some(entry) = list.entries.iter_mut().find(|entry| entry.tab.target_id() == tab.target_id()) {
            entry.used = Some(list.clock);
        }
    }

    /// Gives `tab` the label, which any other tab loses.
    pub fn label(&self, tab: &Tab, label: &str) {
        for entry in &mut self.list.lock().entries {
            if entry.tab.target_id() == tab.target_id() {
                entry.label = Some(label.into());
            } else if entry.label.as_deref() == Some(label) {
                entry.label = None;
            }
        }
    }

    /// Every tab as the `tabs` action lists it. No page is asked, so a frozen one holds nothing up.
    pub async fn describe(&self) -> Result<Vec<Value>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Targets {
            target_infos: Vec<TargetInfo>,
        }
        let targets: Targets = within(BROWSER_TIMEOUT, self.browser.send(GetTargetsParams::default())).await?;
        let target_of = |entry: &ListedTab| targets.target_infos.iter().find(|t| t.target_id == entry.tab.target_id());
        let tabs: Vec<_> =
            self.list.lock().entries.iter().filter_map(|entry| Some(entry.describe(target_of(entry)?))).collect();
        Ok(futures::future::join_all(tabs.into_iter().map(|tab| self.hide_if_refused(tab))).await)
    }

    async fn hide_if_refused(&self, mut tab: Value) -> Value {
        if let Err(refusal) = self.policy.check_shown(tab["url"].as_str().unwrap_or_default()).await {
            (tab["url"], tab["title"]) = ("".into(), "".into());
            tab["urlUnavailableReason"] = refusal.code().as_str().into();
        }
        tab
    }

    pub async fn open_blank(&self) -> Result<Arc<Tab>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Created {
            target_id: String,
        }
        if self.list.lock().entries.iter().filter(|entry| entry.is_ours).count() > MAX_TABS {
            return Err(Error::new(format!(
                "Over {MAX_TABS} tabs are open, which is the limit. `close` some of them."
            )));
        }
        let blank =
            CreateTargetParams { browser_context_id: self.context_id(), ..CreateTargetParams::new("about:blank") };
        let created: Created = within(BROWSER_TIMEOUT, self.browser.send(blank)).await?;
        // Chromium announces a target before it answers the command that made it.
        let tab = self.list.lock().claim(&created.target_id).ok_or_else(Error::tab_closed)?;
        tab.page.attach().await?;
        // Were the blank page still to come, it would be taken for the one that is loaded next.
        within(BROWSER_TIMEOUT, tab.until(|frames| frames.main().is_some_and(|main| main.url == "about:blank")))
            .await?;
        Ok(tab)
    }

    pub async fn focus(&self, tab: &Tab) -> Result<()> {
        within(BROWSER_TIMEOUT, self.browser.run(ActivateTargetParams::new(tab.target_id().to_owned()))).await?;
        self.make_current(tab);
        Ok(())
    }

    /// Closes a tab without asking its page. Its handles die at once, though a busy page takes a moment to go.
    pub fn close(&self, tab: &Tab) {
        self.browser.post(CloseTargetParams::new(tab.target_id().to_owned()));
        self.forget(tab.target_id());
    }

    /// As `describe`, for these tabs alone.
    pub async fn describe_some(&self, target_ids: &[String]) -> Result<Vec<Value>> {
        let mut listed = self.describe().await?;
        listed.retain(|tab| target_ids.iter().any(|id| tab["targetId"] == **id));
        Ok(listed)
    }

    /// Closes the tabs that have gone longest without use, down to the cap, and gives the field `closedTabs`.
    pub async fn close_surplus(&self, cap: usize, spared: &[String]) -> Option<(String, Value)> {
        if self.mode != BrowserMode::Launched || self.count() <= cap {
            return None;
        }
        // Which tabs are in use may change while the browser answers, so they are chosen afterwards.
        let mut listed = self.describe().await.ok()?;
        let current = self.current()?;
        let surplus: Vec<_> = {
            let list = self.list.lock();
            let is_spared =
                |tab: &Arc<Tab>| Arc::ptr_eq(tab, &current) || spared.iter().any(|id| id == tab.target_id());
            let is_idle = |entry: &&ListedTab| entry.label.is_none() && !entry.tab.is_held() && !is_spared(&entry.tab);
            let mut idle: Vec<_> = list.entries.iter().filter(is_idle).collect();
            idle.sort_by_key(|entry| entry.used.unwrap_or(entry.opened));
            idle.iter().take(list.entries.len().saturating_sub(cap)).map(|entry| entry.tab.clone()).collect()
        };
        listed.retain(|tab| {
            surplus.iter().find(|it| tab["targetId"] == it.target_id()).inspect(|it| self.close(it)).is_some()
        });
        (!listed.is_empty()).then(|| ("closedTabs".into(), listed.into()))
    }
}
