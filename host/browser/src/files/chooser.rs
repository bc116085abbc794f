//! A tab's file chooser, which takes the files that an `upload` has armed it with.

use std::sync::Arc;

use chromiumoxide::cdp::browser_protocol::dom::{BackendNodeId, SetFileInputFilesParams};
use chromiumoxide::cdp::browser_protocol::page::SetInterceptFileChooserDialogParams;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::sync::oneshot;

use crate::devtools::{Reply, Session};
use crate::error::{Code, Error, Result};
use crate::page::Page;

pub(crate) fn set_files(
    session: &Session,
    node: i64,
    takes_several: bool,
    files: Vec<String>,
) -> Result<Reply<IgnoredAny>> {
    if files.len() > 1 && !takes_several {
        let count = files.len();
        return Err(Code::OperationFailed
            .error(format!("The file input takes one file, not {count}, so none was set. Upload them one by one.")));
    }
    let backend_node_id = Some(BackendNodeId::new(node));
    Ok(session.run(SetFileInputFilesParams { backend_node_id, ..SetFileInputFilesParams::new(files) }))
}

/// The files that wait for a tab's next chooser. At other times choosers are left to the person at the window.
#[derive(Default)]
pub(crate) struct Chooser {
    armed: Mutex<Option<Armed>>,
    /// Why the last chooser got no files.
    failure: Mutex<Option<Error>>,
    /// Each call that waits for a chooser holds a reference.
    watchers: Arc<()>,
}

struct Armed {
    files: Vec<String>,
    answer: oneshot::Sender<Result<Reply<IgnoredAny>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Opened {
    mode: String,
    backend_node_id: Option<i64>,
}

impl Chooser {
    pub fn subscribe(&self, session: &Session) {
        if self.armed.lock().is_some() || self.is_watched() {
            session.post(SetInterceptFileChooserDialogParams::new(true));
        }
    }

    fn is_watched(&self) -> bool {
        Arc::strong_count(&self.watchers) > 1
    }

    /// Intercepts the tab's choosers until the result is dropped, and leaves them unanswered.
    pub fn watch<'a>(&'a self, page: &'a Page) -> Watch<'a> {
        intercept(page, true);
        Watch { page, chooser: self, counted: Some(self.watchers.clone()) }
    }

    pub fn opened(&self, session: &Session, opened: Option<Opened>) {
        let Some((opened, armed)) = opened.zip(self.armed.lock().take()) else { return };
        let setting = match opened.backend_node_id {
            Some(node) => set_files(session, node, opened.mode == "selectMultiple", armed.files),
            None => Err(Code::OperationFailed
                .error("The page's chooser belongs to no file input, so it cannot be answered. Look for an input.")),
        };
        *self.failure.lock() = setting.as_ref().err().cloned();
        let _ = armed.answer.send(setting);
    }

    /// Runs an act, which fails if it opened a chooser that could not take the armed files.
    pub async fn check<T>(&self, act: impl Future<Output = Result<T>>) -> Result<T> {
        self.failure.lock().take();
        let outcome = act.await?;
        self.failure.lock().take().map_or(Ok(outcome), Err)
    }
}

pub(crate) struct Watch<'a> {
    page: &'a Page,
    chooser: &'a Chooser,
    counted: Option<Arc<()>>,
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        self.counted = None;
        intercept(self.page, self.chooser.armed.lock().is_some() || self.chooser.is_watched());
    }
}

/// Intercepts a tab's choosers until it is dropped. A later one takes its place.
pub(crate) struct Arming {
    page: Arc<Page>,
    chooser: Arc<Chooser>,
    pub answer: oneshot::Receiver<Result<Reply<IgnoredAny>>>,
}

impl Arming {
    pub fn new(page: &Arc<Page>, chooser: &Arc<Chooser>, files: Vec<String>) -> Self {
        let (sender, answer) = oneshot::channel();
        let mut armed = chooser.armed.lock();
        *armed = Some(Armed { files, answer: sender });
        intercept(page, true);
        Self { page: page.clone(), chooser: chooser.clone(), answer }
    }
}

impl Drop for Arming {
    fn drop(&mut self) {
        self.answer.close();
        let mut armed = self.chooser.armed.lock();
        if armed.as_ref().is_none_or(|armed| armed.answer.is_closed()) {
            *armed = None;
            intercept(&self.page, self.chooser.is_watched());
        }
    }
}

fn intercept(page: &Page, enabled: bool) {
    page.sessions().iter().for_each(|session| session.post(SetInterceptFileChooserDialogParams::new(enabled)));
}
