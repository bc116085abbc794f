//! One tab: a page, and the state that each feature keeps for it.

use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;

use super::claims::Claims;
use super::popups::Popups;
use super::unanswered::Unanswered;
use crate::devtools::{Event, Session, TargetInfo};
use crate::emulate::Emulation;
use crate::events::{EventKind, Events};
use crate::files::{Chooser, Download, Downloads};
use crate::logs::Logs;
use crate::page::{DocumentId, Page};
use crate::page_tools::PageTools;
use crate::snapshot::Baselines;

pub(crate) struct Tab {
    pub page: Arc<Page>,
    pub baselines: Mutex<Baselines>,
    pub emulation: Mutex<Emulation>,
    pub logs: Logs,
    pub downloads: Downloads,
    pub chooser: Arc<Chooser>,
    pub popups: Popups,
    pub events: Events,
    pub tools: PageTools,
    pub unanswered: Unanswered,
    pub claims: Claims,
    /// The main document that a secret was last typed into. It may show the secret in pieces.
    pub secret_document: Mutex<Option<DocumentId>>,
    holds: Arc<()>,
}

/// Keeps a tab from being closed to make room.
pub(crate) struct Hold {
    _counted: Arc<()>,
}

impl Deref for Tab {
    type Target = Page;

    fn deref(&self) -> &Page {
        &self.page
    }
}

impl Tab {
    pub(super) fn new(page: Arc<Page>) -> Self {
        Self {
            page,
            baselines: Mutex::default(),
            emulation: Mutex::default(),
            logs: Logs::default(),
            downloads: Downloads::default(),
            chooser: Arc::default(),
            popups: Popups::default(),
            events: Events::default(),
            tools: PageTools::default(),
            unanswered: Unanswered::default(),
            claims: Claims::default(),
            secret_document: Mutex::default(),
            holds: Arc::default(),
        }
    }

    pub fn hold(&self) -> Hold {
        Hold { _counted: self.holds.clone() }
    }

    pub(super) fn is_held(&self) -> bool {
        Arc::strong_count(&self.holds) > 1 || self.claims.is_live()
    }

    /// Gives the number of downloads that the tab has begun.
    pub(super) fn download_began(&self, download: &Arc<Download>) -> u64 {
        let count = self.downloads.began(download);
        self.events.push(EventKind::Download, || download.describe("id", &count.to_string()));
        count
    }

    /// Sets up a new session for the page and for each feature.
    pub(super) fn set_up(&self, session: &Session, target: &TargetInfo) {
        self.page.adopt(session, target, || {
            self.emulation.lock().extend_to(session);
            Logs::subscribe(session);
            self.events.subscribe(session);
            Downloads::subscribe(session);
            self.chooser.subscribe(session);
        });
    }

    /// Passes an event to the features, and then to the page, whose waiters may read them.
    pub(super) fn dispatch(&self, session: &Session, event: &Event<'_>) {
        match event.method {
            "Page.fileChooserOpened" => self.chooser.opened(session, event.params()),
            "Runtime.bindingCalled" => self.downloads.expect(),
            method if method.starts_with("WebMCP.") => self.tools.observe(&self.page, session, event),
            _ => {
                self.logs.observe(session, event, || self.downloads.expect());
                self.popups.observe(event);
                self.page.observe(session, event);
            }
        }
        self.events.observe(&self.page, session, event);
    }
}
