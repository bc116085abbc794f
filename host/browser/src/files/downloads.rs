//! A tab's downloads, and which call each belongs to.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::page::AddScriptToEvaluateOnNewDocumentParams;
use chromiumoxide::cdp::js_protocol::runtime::AddBindingParams;
use codecell_js::page;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, timeout, timeout_at};

use super::Folder;
use crate::devtools::Session;
use crate::error::{Error, Result};
use crate::logs::field;

/// How long an act waits for the server to begin a download that the page has asked for.
const BEGIN_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REMEMBERED: usize = 100;
const BINDING: &str = "announceDownload";

pub(crate) struct Download {
    url: String,
    suggested_filename: String,
    /// Set once a call has taken this download as its own, with the path that it asked for.
    claim: OnceLock<Option<PathBuf>>,
    outcome: watch::Sender<Option<Result<PathBuf>>>,
}

impl Download {
    pub fn new(url: &str, suggested_filename: &str) -> Self {
        let (url, suggested_filename) = (field(url), field(suggested_filename));
        Self { url, suggested_filename, claim: OnceLock::new(), outcome: watch::Sender::default() }
    }

    pub fn save(&self, folder: &Folder, arrived: &Path) {
        let path = self.claim.get_or_init(|| None).as_deref();
        self.end(folder.keep(arrived, path, &self.suggested_filename));
    }

    pub fn end(&self, outcome: Result<PathBuf>) {
        self.claim.get_or_init(|| None);
        self.outcome.send_replace(Some(outcome));
    }

    pub async fn saved(&self, deadline: Instant) -> Result<Value> {
        let _ = timeout_at(deadline, self.outcome.subscribe().wait_for(Option::is_some)).await;
        let path = self.outcome.borrow().clone().unwrap_or_else(|| {
            let advice = match self.claim.get() {
                Some(_) => "It is saved when it ends; to wait for that, use a larger `timeoutMs`.",
                None => "Use `waitfordownload` to wait for its end.",
            };
            Err(Error::new(format!("The download of {:?} is still running. {advice}", self.suggested_filename))
                .timed_out())
        })?;
        Ok(self.describe("path", &path.to_string_lossy()))
    }

    pub fn describe(&self, key: &str, value: &str) -> Value {
        json!({ "url": self.url, "suggestedFilename": self.suggested_filename, key: value })
    }
}

#[derive(Default)]
pub(crate) struct Downloads {
    history: watch::Sender<History>,
    waiters: Mutex<VecDeque<Waiter>>,
}

#[derive(PartialEq)]
pub(crate) enum DownloadFilter {
    Next,
    /// One under way that no call has taken, or else the next.
    RunningOrNext,
}

struct Waiter {
    path: Option<PathBuf>,
    sender: oneshot::Sender<Arc<Download>>,
}

#[derive(Default)]
struct History {
    /// The newest is first.
    latest: VecDeque<Arc<Download>>,
    mark: Mark,
}

/// How many downloads a tab had asked for and begun at some moment.
#[derive(Default, Clone, Copy)]
pub(crate) struct Mark {
    expected: u64,
    begun: u64,
}

impl Downloads {
    /// Chromium says nothing of a link with `download` until its server answers, so a script in our world does.
    pub fn subscribe(session: &Session) {
        let world = Some(String::from("codecell"));
        session.post(AddBindingParams { execution_context_name: world.clone(), ..AddBindingParams::new(BINDING) });
        let source = format!("({})(() => {BINDING}(''))", page::WATCH_DOWNLOADS.source);
        session.post(AddScriptToEvaluateOnNewDocumentParams {
            world_name: world,
            run_immediately: Some(true),
            ..AddScriptToEvaluateOnNewDocumentParams::new(source)
        });
    }

    /// The page has done something that a download follows.
    pub fn expect(&self) {
        self.history.send_modify(|history| history.mark.expected += 1);
    }

    /// Gives the number of downloads that the tab has begun.
    pub fn began(&self, download: &Arc<Download>) -> u64 {
        let mut waiters = self.waiters.lock();
        waiters.retain(|waiter| !waiter.sender.is_closed());
        if let Some(waiter) = waiters.pop_front() {
            download.claim.get_or_init(|| waiter.path);
            let _ = waiter.sender.send(download.clone());
        }
        self.history.send_modify(|history| {
            history.latest.truncate(MAX_REMEMBERED - 1);
            history.latest.push_front(download.clone());
            history.mark.begun += 1;
        });
        self.mark().begun
    }

    pub fn mark(&self) -> Mark {
        self.history.borrow().mark
    }

    /// By the count that `began` gave.
    pub fn numbered(&self, number: u64) -> Option<Arc<Download>> {
        let history = self.history.borrow();
        history.latest.get(history.mark.begun.checked_sub(number)? as usize).cloned()
    }

    /// The downloads begun since `mark`, oldest first, once there are `count` of them or the wait times out.
    pub async fn since(&self, mark: Mark, count: u64) -> Vec<Arc<Download>> {
        let mut changes = self.history.subscribe();
        let _ = timeout(BEGIN_TIMEOUT, changes.wait_for(|now| now.mark.begun - mark.begun >= count)).await;
        let now = self.history.borrow();
        now.latest.iter().take((now.mark.begun - mark.begun) as usize).rev().cloned().collect()
    }

    /// Runs input, and waits for the downloads that it asked for to begin.
    pub async fn let_begin<T>(&self, input: impl Future<Output = Result<T>>) -> Result<T> {
        let mark = self.mark();
        let done = input.await?;
        self.since(mark, self.mark().expected - mark.expected).await;
        Ok(done)
    }

    /// Claims a download for a call.
    pub fn next(&self, path: Option<PathBuf>, filter: DownloadFilter) -> oneshot::Receiver<Arc<Download>> {
        let (sender, receiver) = oneshot::channel();
        let mut waiters = self.waiters.lock();
        waiters.retain(|waiter| !waiter.sender.is_closed());
        let history = self.history.borrow();
        let or_running = filter == DownloadFilter::RunningOrNext;
        match history.latest.iter().rfind(|download| or_running && download.claim.set(path.clone()).is_ok()) {
            Some(running) => drop(sender.send(running.clone())),
            None => waiters.push_back(Waiter { path, sender }),
        }
        receiver
    }

    pub fn none_began(&self, waited: Duration) -> Error {
        let last = self.history.borrow().latest.front().and_then(|last| last.outcome.borrow().clone()?.ok());
        let last = last.map(|path| format!(" An earlier one is saved as {path:?}.")).unwrap_or_default();
        Error::new(format!(
            "No download began in this tab within {} ms.{last} Take a snapshot to see what the page did.",
            waited.as_millis()
        ))
    }
}
