//! Keeps a caller from using the tab ids and refs that an earlier browser gave it, since each counts from 1.

use serde_json::{Map, Value};

use crate::args::REF_KEYS;
use crate::contract::IssuedIds;
use crate::error::{Code, Error, Result};
use crate::page::ref_number;
use crate::tabs::{Tabs, tab_number};

/// Taken for a run that was stored before ids were counted.
const UNCOUNTED: [u64; 2] = [1000, 1_000_000];

/// The highest ids that earlier browsers of a profile may have given a caller.
#[derive(Clone, Copy, Default)]
pub(super) struct EarlierIds {
    pub tab: u64,
    pub element: u64,
}

impl EarlierIds {
    pub fn new(issued: &[IssuedIds], profile: &str, running: Option<&Tabs>) -> Self {
        let counts = issued.iter().filter_map(|ids| match ids.source.as_str() {
            "" if ids.counts.is_empty() => Some(&UNCOUNTED[..]),
            source if source == profile && running.is_none_or(|tabs| tabs.instance() != ids.instance) => {
                Some(&ids.counts[..])
            }
            _ => None,
        });
        let highest = |index: usize| counts.clone().filter_map(|counts| counts.get(index).copied()).max().unwrap_or(0);
        Self { tab: highest(0), element: highest(1) }
    }

    pub fn has_tab(self, word: &str) -> bool {
        tab_number(word).is_some_and(|number| (1..=self.tab).contains(&number))
    }

    /// Refuses input that holds such an id, however it is nested.
    pub fn check(self, input: &Map<String, Value>, running: Option<&Tabs>) -> Result<()> {
        let mut objects = vec![input];
        while let Some(fields) = objects.pop() {
            let word = |key: &str| Some(fields.get(key)?.as_str()?.trim());
            // A label may look like a tab id, and then comes first.
            let is_label = |word: &str| running.is_some_and(|tabs| tabs.has_label(word));
            if let Some(word) = word("targetId").or(word("tabId")).filter(|word| self.has_tab(word) && !is_label(word))
            {
                return Err(Error::new(format!(
                    "The tab id {word:?} is from an earlier browser, so nothing was sent. `navigate` and take a new \
                     snapshot, or use the tab's `targetId` from `tabs`."
                )));
            }
            let is_earlier = |word: &&str| ref_number(word).is_some_and(|number| (1..=self.element).contains(&number));
            let in_locator =
                |key: &str| fields.get(key)?["locator"][0][1].as_str()?.strip_prefix("aria-ref=")?.split(' ').next();
            if let Some(word) =
                REF_KEYS.into_iter().filter_map(|key| word(key).or_else(|| in_locator(key))).find(is_earlier)
            {
                return Err(Code::OperationFailed.error(format!(
                    "The ref {word:?} is stale: it is from an earlier browser, so nothing was sent. `navigate` and \
                     take a new snapshot, and use the ref that it gives."
                )));
            }
            let lists = ["actions", "fields"].into_iter().filter_map(|key| fields.get(key)?.as_array());
            objects.extend(lists.flatten().chain(fields.get("request")).filter_map(Value::as_object));
        }
        Ok(())
    }
}
