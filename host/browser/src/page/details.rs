//! The result of an action on a page, and what becomes of the action when a dialog stops the page.

use serde_json::{Map, Value, json};

use super::{Frame, Page};
use crate::error::{Error, Result};

/// The fields that an action adds to `{ ok, targetId, url }`.
pub(crate) type Details = Map<String, Value>;

impl Page {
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
    pub async fn run_action(&self, work: impl Future<Output = Result<Details>>) -> Result<Value> {
        Ok(self.details(self.unless_blocked(work).await??))
    }

    /// `run_action` for acts and snapshots, which resolve with `blockedByDialog` instead.
    pub async fn run_or_report_dialog(&self, work: impl Future<Output = Result<Details>>) -> Result<Value> {
        Ok(self.details(self.unless_blocked(work).await?.unwrap_or_else(|_| self.blocked_details())))
    }

    pub fn blocked_details(&self) -> Details {
        [("blockedByDialog".into(), true.into())].into_iter().chain(self.browser_state()).collect()
    }

    /// `run_action` for an action that has taken effect by the time it meets a dialog, and so reports that one.
    pub async fn run_or_report_new_dialog(&self, work: impl Future<Output = Result<Details>>) -> Result<Value> {
        self.run_action(std::future::ready(Ok(Details::new()))).await?;
        self.run_or_report_dialog(work).await
    }

    /// Runs a read, and adds the fields that say if it shows less than the page has.
    pub async fn qualify(&self, read: impl Future<Output = Result<Details>>) -> Result<Details> {
        let mut details = read.await?;
        let frames = self.frames();
        let is_pdf = |frame: &Frame| frame.pdf_note().is_some();
        if frames.first().is_some_and(is_pdf) {
            details.insert("contentType".into(), "application/pdf".into());
        } else if frames.iter().any(Frame::is_loading) {
            details.insert("loading".into(), true.into());
        }
        Ok(details)
    }

    /// The field `browserState`, once the tab has had a dialog.
    pub fn browser_state(&self) -> Option<(String, Value)> {
        let dialogs = &self.state.borrow().dialogs;
        (dialogs.pending.len() + dialogs.recent.len() > 0)
            .then(|| ("browserState".into(), json!({ "dialogs": dialogs })))
    }

    pub fn details(&self, added: Details) -> Value {
        let mut details = Details::new();
        details.insert("ok".into(), true.into());
        details.insert("targetId".into(), self.target_id.as_str().into());
        details.insert("url".into(), self.url().into());
        details.extend(added);
        details.into()
    }
}

/// The details of a call that gives a member of `page` its result.
pub(crate) fn plain_value(value: impl Into<Value>) -> Details {
    Details::from_iter([("value".into(), value.into())])
}

/// Adds to `warnings`, which the result of the cell repeats.
pub(crate) fn warn(details: &mut Details, warning: impl Into<Value>) {
    if let Value::Array(warnings) = details.entry("warnings").or_insert_with(|| json!([])) {
        warnings.push(warning.into());
    }
}
