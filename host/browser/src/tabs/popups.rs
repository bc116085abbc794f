//! The tabs that a tab's page has opened.

use std::collections::VecDeque;
use std::time::Duration;

use serde::Deserialize;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::devtools::Event;

/// A tab that the page has asked for was blocked if it has not come by then.
const OPEN_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_REMEMBERED: usize = 100;

#[derive(Default)]
pub(crate) struct Popups(watch::Sender<History>);

#[derive(Default)]
struct History {
    /// Target ids. The newest is first.
    latest: VecDeque<String>,
    mark: Mark,
    /// A link was opened with a modifier key or the middle button. Chromium names no opener for its tab.
    awaits_link: bool,
}

/// How many tabs a page had asked for and got at some moment.
#[derive(Default, Clone, Copy)]
pub(crate) struct Mark {
    asked: u64,
    /// Those of `asked` that have an address to load.
    pub addressed: u64,
    opened: u64,
}

impl Popups {
    pub(super) fn observe(&self, event: &Event<'_>) {
        #[derive(Deserialize, Default)]
        #[serde(default)]
        struct Asked {
            url: String,
            disposition: String,
        }
        if matches!(event.method, "Page.windowOpen" | "Page.frameRequestedNavigation")
            && let Some(Asked { url, disposition }) = event.params()
            && matches!(disposition.as_str(), "" | "newTab" | "newWindow")
        {
            self.0.send_modify(|history| {
                history.mark.asked += 1;
                history.mark.addressed += u64::from(url.starts_with("http") || url.starts_with("blob:"));
                history.awaits_link = !disposition.is_empty();
            });
        }
    }

    pub(super) fn awaits_link(&self) -> bool {
        self.0.borrow().awaits_link
    }

    pub(super) fn opened(&self, target_id: &str) {
        self.0.send_modify(|history| {
            history.latest.truncate(MAX_REMEMBERED - 1);
            history.latest.push_front(target_id.into());
            history.mark.opened += 1;
            history.awaits_link = false;
        });
    }

    pub fn mark(&self) -> Mark {
        self.0.borrow().mark
    }

    /// The target ids of the tabs opened since `mark`, oldest first, once all that were asked for have come.
    pub async fn since(&self, mark: Mark) -> Vec<String> {
        let have_come = |now: &History| now.mark.opened - mark.opened >= now.mark.asked - mark.asked;
        if timeout(OPEN_TIMEOUT, self.0.subscribe().wait_for(have_come)).await.is_err() {
            self.0.send_modify(|history| history.awaits_link = false);
        }
        let now = self.0.borrow();
        now.latest.iter().take((now.mark.opened - mark.opened) as usize).rev().cloned().collect()
    }
}
