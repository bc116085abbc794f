//! A tab's downloads, and the calls that wait for them: `download`, `waitfordownload`, acts and `navigate`.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::page::AddScriptToEvaluateOnNewDocumentParams;
use chromiumoxide::cdp::js_protocol::runtime::AddBindingParams;
use codecell_js::page;
use futures::future::join_all;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, timeout, timeout_at};

use super::Folder;
use crate::act::Act;
use crate::args::Args;
use crate::devtools::Session;
use crate::error::{Error, Result};
use crate::logs::field;
use crate::settings::Settings;
use crate::tabs::{Details, Tab, Tabs};

/// How long an act waits for the server to begin a download that the page has asked for.
const BEGIN_PATIENCE: Duration = Duration::from_secs(5);
/// How long an act waits for the downloads that it began.
const END_PATIENCE: Duration = Duration::from_secs(30);
const MAX_REMEMBERED: usize = 100;
const BINDING: &str = "announceDownload";

pub(super) struct Download {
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

    async fn saved(&self, deadline: Instant) -> Result<Value> {
        let _ = timeout_at(deadline, self.outcome.subscribe().wait_for(Option::is_some)).await;
        let path = self.outcome.borrow().clone().unwrap_or_else(|| {
            let advice = match self.claim.get() {
                Some(_) => "It is saved when it ends; to wait for that, use a larger `timeoutMs`.",
                None => "Use `waitfordownload` to wait for its end.",
            };
            Err(Error::new(format!("The download of {:?} is still running. {advice}", self.suggested_filename)))
        })?;
        Ok(self.describe("path", &path.to_string_lossy()))
    }

    fn describe(&self, key: &str, value: &str) -> Value {
        json!({ "url": self.url, "suggestedFilename": self.suggested_filename, key: value })
    }
}

#[derive(Default)]
pub(crate) struct Downloads {
    history: watch::Sender<History>,
    waiters: Mutex<VecDeque<Waiter>>,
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
struct Mark {
    expected: u64,
    begun: u64,
}

impl Downloads {
    /// Chromium says nothing of a link with `download` until its server answers, so a script in our world does.
    pub fn subscribe(session: &Session) {
        let world = Some(String::from("codecell"));
        session.post(AddBindingParams { execution_context_name: world.clone(), ..AddBindingParams::new(BINDING) });
        let source = format!("({})(() => {BINDING}(''))", page::WATCH_DOWNLOADS);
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
    pub(super) fn began(&self, download: &Arc<Download>) -> u64 {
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

    fn mark(&self) -> Mark {
        self.history.borrow().mark
    }

    /// The downloads begun since `mark`, oldest first, once there are `count` of them or patience ends.
    async fn since(&self, mark: Mark, count: u64) -> Vec<Arc<Download>> {
        let mut changes = self.history.subscribe();
        let _ = timeout(BEGIN_PATIENCE, changes.wait_for(|now| now.mark.begun - mark.begun >= count)).await;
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

    /// The next download to begin or, with `or_running`, one under way that no call has taken.
    fn next(&self, path: Option<PathBuf>, or_running: bool) -> oneshot::Receiver<Arc<Download>> {
        let (sender, receiver) = oneshot::channel();
        let mut waiters = self.waiters.lock();
        waiters.retain(|waiter| !waiter.sender.is_closed());
        let history = self.history.borrow();
        match history.latest.iter().rfind(|download| or_running && download.claim.set(path.clone()).is_ok()) {
            Some(running) => drop(sender.send(running.clone())),
            None => waiters.push_back(Waiter { path, sender }),
        }
        receiver
    }

    fn none_began(&self, waited: Duration) -> Error {
        let last = self.history.borrow().latest.front().and_then(|last| last.outcome.borrow().clone()?.ok());
        let last = last.map(|path| format!(" An earlier one is saved as {path:?}.")).unwrap_or_default();
        Error::new(format!(
            "No download began in this tab within {} ms.{last} Take a snapshot to see what the page did.",
            waited.as_millis()
        ))
    }
}

/// Adds to the details of a call the downloads that it began, even if it then met a dialog. One
/// that began none waits for nothing.
pub(crate) async fn with_downloads(tab: &Tab, act: impl Future<Output = Result<Value>>) -> Result<Value> {
    let mark = tab.downloads.mark();
    let mut details = tab.chooser.check(act).await?;
    let begun = tab.downloads.since(mark, 0).await;
    if !begun.is_empty() {
        let deadline = Instant::now() + END_PATIENCE;
        let described = begun.iter().map(|download| async move {
            download.saved(deadline).await.unwrap_or_else(|error| download.describe("error", &error.to_string()))
        });
        details["downloads"] = join_all(described).await.into();
    }
    Ok(details)
}

/// Runs a navigation. If its address turns out to be a file, the details are that download.
pub(crate) async fn or_download(
    tab: &Tab,
    limit: Duration,
    navigation: impl Future<Output = Result<Details>>,
) -> Result<Details> {
    let (mark, deadline) = (tab.downloads.mark(), Instant::now() + limit);
    match navigation.await {
        Err(error) if error.is_download() => {
            let missing = || Error::new("The address is a file, but its download did not begin. Try again.");
            let download = tab.downloads.since(mark, 1).await.pop().ok_or_else(missing)?;
            Ok(Details::from_iter([("download".into(), download.saved(deadline).await?)]))
        }
        outcome => outcome,
    }
}

/// The actions `download`, which has a click, and `waitfordownload`.
pub(crate) struct Fetch {
    click: Option<Act>,
    path: Option<PathBuf>,
    timeout: Duration,
}

impl Fetch {
    pub fn parse(action: &str, args: Args<'_>, folder: &Folder, settings: &Settings) -> Result<Self> {
        let timeout = args.timeout(120_000, 500..=3_600_000)?;
        let path = args.string("path")?.map(|path| folder.destination(path.as_ref())).transpose()?;
        let click = match (action, args.string("ref")?) {
            ("download", Some(word)) => Some(super::click(word, timeout, settings)?),
            ("download", None) => {
                return Err(Error::new("`download` needs the `ref` to click. For an address, use `navigate`."));
            }
            _ => None,
        };
        Ok(Self { click, path, timeout })
    }

    pub async fn run(self, tabs: &Tabs, tab: &Tab) -> Result<Value> {
        let deadline = Instant::now() + self.timeout;
        let next = tab.downloads.next(self.path, self.click.is_none());
        let begun = async {
            let download = tokio::select! {
                biased;
                begun = timeout_at(deadline, next) => begun.ok().and_then(Result::ok),
                Err(ended) = tab.until(|_| false) => return Err(ended),
            };
            download.ok_or_else(|| tab.downloads.none_began(self.timeout))
        };
        let saved = |download: Arc<Download>| async move {
            Ok::<_, Error>(Details::from_iter([("download".into(), download.saved(deadline).await?)]))
        };
        match self.click {
            Some(click) => {
                let clicked = async {
                    Box::pin(click.run(tabs, tab)).await?;
                    begun.await
                };
                tab.answer(async { saved(tab.guard_pages(clicked).await?).await }).await
            }
            // A dialog does not end the wait: the download may come of its answer.
            None => Ok(tab.details(saved(begun.await?).await?)),
        }
    }
}
