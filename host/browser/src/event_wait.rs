//! The action `waitforevent`, behind `waitForResponse`, `waitForEvent` and their like.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::timeout;

use crate::args::Args;
use crate::error::{Error, Result};
use crate::events::EventKind;
use crate::page::{Details, plain_value};
use crate::tabs::{Tab, Tabs};

/// How long a popup has to begin loading the address that it was opened for.
const FIRST_PAGE_TIMEOUT: Duration = Duration::from_millis(250);

pub(crate) struct EventWait<'a> {
    name: &'a str,
    kind: EventKind,
    /// A part of the address. The cell decides which of the events is the one that it wants.
    filter: &'a str,
    after: Option<u64>,
    timeout: Duration,
}

impl<'a> EventWait<'a> {
    pub fn parse(args: Args<'a>) -> Result<Self> {
        let name = args.string("event")?.unwrap_or_default();
        let unknown = || Error::new("`waitforevent` serves `page`. Use page.waitForEvent() or page.waitForResponse().");
        Ok(Self {
            name,
            kind: name.parse().ok().filter(|_| args.is_of_page()).ok_or_else(unknown)?,
            filter: args.text("filter")?.unwrap_or_default(),
            after: args.integer("after", 0..=u64::MAX)?,
            timeout: args.timeout(30_000, 1..=120_000)?,
        })
    }

    /// A dialog ends any wait, since the page stands still until the cell has answered it.
    pub async fn run(&self, tabs: &Tabs, tab: &Tab) -> Result<Value> {
        let after = self.after.unwrap_or_else(|| tab.events.cursor());
        let _watch = (self.kind == EventKind::FileChooser).then(|| tab.chooser.watch(tab));
        let next = async {
            tokio::select! {
                biased;
                next = self.next(tabs, tab, after) => next,
                Err(ended) = tab.until(|_| false) => Err(ended),
            }
        };
        let mut details = timeout(self.timeout, tab.run_or_report_dialog(next)).await.map_err(|_| self.late(tab))??;
        if details.get("cursor").is_none() {
            details["cursor"] = after.into();
        }
        Ok(details)
    }

    async fn next(&self, tabs: &Tabs, tab: &Tab, after: u64) -> Result<Details> {
        let (mut events, cursor) = tab.events.next(self.kind, self.filter, after).await?;
        for event in events.iter_mut().filter(|_| self.kind == EventKind::Popup) {
            let Some(popup) = event["targetId"].as_str().and_then(|id| tabs.find(id)) else { continue };
            // One that has closed again is given all the same, and says so when it is asked.
            if popup.page.attach().await.is_ok() && timeout(FIRST_PAGE_TIMEOUT, popup.until_first_page()).await.is_err()
            {
                let is_on_its_way =
                    popup.main_frame().is_ok_and(|main| main.navigations > 0 || main.url != "about:blank");
                if is_on_its_way {
                    let _ = popup.until_first_page().await;
                }
            }
            event["tabId"] = json!(tabs.tab_id(&popup));
        }
        Ok(plain_value(events).into_iter().chain([("cursor".into(), cursor.into())]).collect())
    }

    fn late(&self, tab: &Tab) -> Error {
        let seen: String = tab.events.latest_addresses(self.kind).iter().map(|url| format!("\n  {url}")).collect();
        Error::new(format!(
            "No {} came that matches. Begin the wait before the act that causes it, as in Promise.all([wait, act]).\n\
             The page is {}{}{seen}",
            self.name,
            tab.url(),
            if seen.is_empty() { "" } else { "\nThe latest of the tab:" }
        ))
        .timed_out()
    }
}
