//! What the calls of a cell's `page` have in common: which tab the global means, and the fields of every reply.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::scope::Scope;
use super::{Invocation, intent};
use crate::action::Action;
use crate::contract::Expected;
use crate::error::{Error, Result};
use crate::page::Details;
use crate::tabs::{Claim, Tab, Tabs};

/// The `targetId` of the global `page`. No label can be written so.
pub(super) const GLOBAL_PAGE: &str = "@page";

impl Invocation<'_> {
    pub(super) fn is_of_global_page(&self) -> bool {
        intent::target_id(self.args).is_ok_and(|handle| handle == Some(GLOBAL_PAGE))
    }

    fn run_name(&self) -> &str {
        self.caller.run.as_deref().unwrap_or_default()
    }

    pub(super) fn claim(&self, tab: &Tab) {
        let claim = match self.action {
            _ if self.is_of_global_page() => Claim::Global,
            Action::Open => Claim::Opened,
            _ => Claim::Named,
        };
        tab.claims.add(self.run_name(), self.caller.life.clone(), claim);
        tab.events.start(tab);
    }

    /// The tab that the run's `page` has meant so far. At first that is the current one, unless the run has opened it.
    pub(super) async fn tab_of_global_page(&self, tabs: &Tabs) -> Result<Arc<Tab>> {
        let known = self.caller.expected.as_ref().map(|expected| match expected {
            Expected::Instance { scope } | Expected::Scope { scope } | Expected::Unchanged { scope, .. } => {
                Scope::parse(scope)
            }
        });
        let _choosing = tabs.choosing.lock().await;
        let run = self.run_name();
        let claimed = || tabs.all().into_iter().find(|tab| tab.claims.has(run, Claim::Global));
        let chosen = match known {
            None => claimed().or_else(|| tabs.current_among(|tab| !tab.claims.has(run, Claim::Opened))),
            Some(scope) => match scope.tab(tabs) {
                None if self.action != Action::Navigate => return Err(Error::tab_closed()),
                // In place of one that is gone, the current tab would be someone else's.
                tab => tab.or_else(claimed),
            },
        };
        let tab = match chosen {
            Some(tab) => tab,
            None => tabs.open_blank().await?,
        };
        tab.claims.add(run, self.caller.life.clone(), Claim::Global);
        Ok(tab)
    }

    /// A dialog is reported, for the cell's handlers to answer, with how much of the call's input went out before it.
    pub(super) fn reply_to_page(&self, outcome: Result<Value>, waited: Duration) -> Result<Value> {
        let Some((tabs, used)) = self.tabs.get().zip(self.used.get()) else {
            return outcome.map_err(Error::with_timeout_code);
        };
        let tab = &used.tab;
        let mut details = match outcome {
            Err(error) if error.is_blocked() => tab.details(tab.blocked_details()),
            outcome => outcome.map_err(Error::with_timeout_code)?,
        };
        let Value::Object(fields) = &mut details else { return Ok(details) };
        if fields.contains_key("blockedByDialog") {
            fields.insert("progress".into(), json!(self.delivery.progress()));
        }
        // One dialog's answer may bring the next.
        fields.extend(tab.browser_state().filter(|_| self.action == Action::Dialog));
        fields.entry("cursor").or_insert(tab.events.cursor().into());
        fields.extend(Details::from_iter([
            ("targetId".into(), tab.target_id().into()),
            ("tabId".into(), tabs.tab_id(tab).into()),
            ("url".into(), tab.url().into()),
            ("waitedMs".into(), (waited.as_millis() as u64).into()),
        ]));
        Ok(details)
    }
}
