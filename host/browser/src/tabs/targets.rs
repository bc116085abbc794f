//! Follows the browser's targets and sessions as they come and go, and passes each page event to its tab.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use chromiumoxide::cdp::browser_protocol::target::{
    CloseTargetParams, DetachFromTargetParams, FilterEntry, SetAutoAttachParams, TargetFilter,
};
use chromiumoxide::cdp::js_protocol::runtime::RunIfWaitingForDebuggerParams;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{BrowserMode, ListedTab, MAX_TABS, Tab, Tabs};
use crate::devtools::{Event, Listener, TargetInfo};
use crate::error::{Error, Result};
use crate::events::EventKind;
use crate::page::Page;

/// The fields of all the `Target` events that matter here.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct TargetEvent {
    target_info: TargetInfo,
    target_id: String,
    session_id: String,
}

impl Listener for Tabs {
    fn event(&self, event: &Event<'_>) {
        if event.method == "Fetch.requestPaused" {
            return self.check_paused_request(event);
        }
        if event.method == "Fetch.authRequired" {
            return self.answer_challenge(event);
        }
        if self.contexts.take(event) {
            return;
        }
        self.transfers.observe(self, event);
        let tab = event.session.and_then(|id| self.list.lock().by_session.get(id).cloned());
        let Some(name) = event.method.strip_prefix("Target.") else {
            if let (Some(tab), Some(session)) = (tab, event.session) {
                tab.dispatch(&self.browser.sibling(session), event);
            }
            return;
        };
        let Some(params) = event.params::<TargetEvent>() else { return };
        match name {
            "targetCreated" => self.add(&params.target_info),
            "targetDestroyed" => self.forget(&params.target_id),
            "attachedToTarget" => self.attached(event.session, tab, &params),
            "detachedFromTarget" => {
                let detached = self.list.lock().by_session.remove(&params.session_id);
                if let Some(tab) = detached {
                    tab.release(&self.browser.sibling(&params.session_id));
                    if tab.target_id() == params.target_id {
                        self.forget(&params.target_id);
                    }
                }
            }
            _ => {}
        }
    }

    fn disconnected(&self, cause: &Error) {
        self.contexts.all().iter().for_each(|tabs| tabs.disconnected(cause));
        self.transfers.abandon(cause);
        let list = std::mem::take(&mut *self.list.lock());
        list.entries.iter().for_each(|entry| entry.tab.end(cause.clone()));
    }
}

impl Tabs {
    /// Has each new tab wait until it is adopted, so that nothing a popup does first is missed.
    pub(super) async fn adopt_new_tabs(&self) -> Result<()> {
        let pages = TargetFilter::new(vec![FilterEntry { exclude: None, r#type: Some("page".into()) }]);
        let attach =
            SetAutoAttachParams { flatten: Some(true), filter: Some(pages), ..SetAutoAttachParams::new(true, true) };
        self.browser.run(attach).await.map(drop)
    }

    fn add(&self, target: &TargetInfo) {
        if self.contexts.has(&target.browser_context_id) {
            return;
        }
        let list = &mut *self.list.lock();
        if target.r#type != "page" || target.subtype.is_some() || list.find(&target.target_id).is_some() {
            return;
        }
        let opener = target.opener_id.as_ref().and_then(|id| list.find(id));
        if opener.is_some() && self.mode == BrowserMode::Launched && list.entries.len() > MAX_TABS {
            tracing::warn!("a popup was closed, since over {MAX_TABS} tabs are open");
            return self.browser.post(CloseTargetParams::new(target.target_id.clone()));
        }
        let awaiting =
            || list.entries.iter().find(|entry| entry.tab.popups.awaits_link() && target.url != "about:blank");
        let cause = opener.or_else(awaiting).inspect(|entry| {
            entry.tab.popups.opened(&target.target_id);
            entry.tab.events.push(EventKind::Popup, || json!({ "targetId": target.target_id }));
        });
        let is_ours = self.mode == BrowserMode::Launched || cause.is_some_and(|entry| entry.is_ours);
        let opener = opener.map(|entry| &entry.tab.page);
        let page = Page::new(self.browser.clone(), target.target_id.clone(), self.engine, self.policy.clone(), opener);
        let tab = Arc::new(Tab::new(page));
        if is_ours && self.mode != BrowserMode::Launched {
            tab.page.begin_attaching();
        }
        list.clock += 1;
        list.entries.push(ListedTab {
            tab,
            tab_id: format!("t{}", self.tab_count.fetch_add(1, Ordering::Relaxed) + 1),
            label: None,
            opened: list.clock,
            used: None,
            is_ours,
        });
    }

    pub(super) fn forget(&self, target_id: &str) {
        let mut list = self.list.lock();
        let Some(entry) = list.entries.extract_if(.., |entry| entry.tab.target_id() == target_id).next() else {
            return;
        };
        let sessions: Vec<_> = list.by_session.extract_if(|_, tab| Arc::ptr_eq(tab, &entry.tab)).collect();
        drop(list);
        entry.tab.end(Error::tab_closed());
        sessions.iter().for_each(|(id, _)| self.browser.sibling(id).abandon(&Error::tab_closed()));
    }

    /// A new session is a tab's own, or that of a frame or worker under `parent`.
    fn attached(&self, parent_session: Option<&str>, parent: Option<Arc<Tab>>, event: &TargetEvent) {
        let (session, target) = (self.browser.sibling(&event.session_id), &event.target_info);
        self.add(target);
        let tab = match target.r#type.as_str() {
            "iframe" => parent,
            _ => self.list.lock().find(&target.target_id).map(|entry| entry.tab.clone()),
        };
        if let Some(tab) = tab {
            self.list.lock().by_session.insert(event.session_id.clone(), tab.clone());
            self.intercept_if_attached(&session);
            tab.set_up(&session, target);
            session.post(RunIfWaitingForDebuggerParams {});
        } else {
            // A worker starts paused like a frame, and is of no further interest.
            let parent_session = parent_session.map_or_else(|| self.browser.clone(), |id| self.browser.sibling(id));
            let id = event.session_id.clone();
            session.send_then(RunIfWaitingForDebuggerParams {}, move |_: Result<IgnoredAny>| {
                parent_session.post(DetachFromTargetParams { session_id: Some(id.into()) });
            });
        }
    }
}
