//! What an act led to besides its own effect: a new page, new tabs, and tabs that were closed to make room.

use std::time::Duration;

use futures::future::join_all;
use serde_json::Value;
use tokio::time::timeout;

use crate::error::Result;
use crate::navigate::load_details;
use crate::page::warn;
use crate::tabs::{Tab, Tabs};

/// How long the server of a new tab has to answer before the tab is reported as loading.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(3);

/// Runs an act, and adds those to its details.
pub(crate) async fn with_consequences(
    tabs: &Tabs,
    tab: &Tab,
    max_tabs: usize,
    act: impl Future<Output = Result<Value>>,
) -> Result<Value> {
    let (mark, document) = (tab.popups.mark(), tab.main_frame().map(|main| main.document));
    let mut done = act.await?;
    let Value::Object(details) = &mut done else { return Ok(done) };
    if document.is_ok_and(|document| !tab.shows(document)) {
        for (key, value) in load_details(tab) {
            match value {
                Value::Array(warnings) => warnings.into_iter().for_each(|warning| warn(details, warning)),
                value => drop(details.insert(key, value)),
            }
        }
    }
    let opened = tab.popups.since(mark).await;
    if !opened.is_empty() {
        let is_addressed = tab.popups.mark().addressed > mark.addressed;
        let listed = describe_when_there(tabs, &opened, is_addressed).await;
        details.extend((!listed.is_empty()).then(|| ("openedTabs".into(), listed.into())));
    }
    details.extend(tabs.close_surplus(max_tabs, &opened).await);
    Ok(done)
}

/// A tab that has closed again, as one does that was opened for a download, is left out.
async fn describe_when_there(tabs: &Tabs, target_ids: &[String], is_addressed: bool) -> Vec<Value> {
    let is_late = async |id: &String| match tabs.find(id).filter(|_| is_addressed) {
        Some(popup) => timeout(COMMIT_TIMEOUT, popup.until_first_page()).await.is_err(),
        None => false,
    };
    let late = join_all(target_ids.iter().map(is_late)).await;
    let mut listed = tabs.describe_some(target_ids).await.unwrap_or_default();
    for tab in &mut listed {
        if target_ids.iter().zip(&late).any(|(id, is_late)| *is_late && tab["targetId"] == **id) {
            tab["loading"] = true.into();
        }
    }
    listed
}
