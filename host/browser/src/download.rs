//! The calls that wait for downloads: `download`, `waitfordownload`, acts and `navigate`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use codecell_js::page;
use futures::future::join_all;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use crate::act::Act;
use crate::action::Action;
use crate::args::Args;
use crate::error::{Error, Result};
use crate::files::{Download, DownloadFilter, Folder};
use crate::page::Details;
use crate::tabs::{Tab, Tabs};
use crate::{delivery, element};

/// How long an act waits for the downloads that it began.
const END_TIMEOUT: Duration = Duration::from_secs(30);

/// Adds to the details of a call the downloads that it began, even if it then met a dialog. One
/// that began none waits for nothing.
pub(crate) async fn with_downloads(tab: &Tab, act: impl Future<Output = Result<Value>>) -> Result<Value> {
    let mark = tab.downloads.mark();
    let mut details = tab.chooser.check(act).await?;
    let begun = tab.downloads.since(mark, 0).await;
    if !begun.is_empty() {
        let deadline = Instant::now() + END_TIMEOUT;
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
    trigger: Trigger,
    path: Option<PathBuf>,
    timeout: Duration,
}

enum Trigger {
    Click(Box<Act>),
    /// The PDF that the tab shows is fetched again, as a file.
    Document,
    None,
}

impl Fetch {
    pub fn parse(action: Action, args: Args<'_>, folder: &Folder) -> Result<Self> {
        let timeout = args.timeout(120_000, 500..=3_600_000)?;
        let path = args.string("path")?.map(|path| folder.destination(path.as_ref())).transpose()?;
        let trigger = match (action, Act::click_on(args, timeout)?) {
            (Action::Download, Some(click)) => Trigger::Click(click.into()),
            (Action::Download, None) => Trigger::Document,
            _ => Trigger::None,
        };
        Ok(Self { trigger, path, timeout })
    }

    pub async fn run(self, tabs: &Tabs, tab: &Tab) -> Result<Value> {
        let deadline = Instant::now() + self.timeout;
        let filter =
            if let Trigger::None = self.trigger { DownloadFilter::RunningOrNext } else { DownloadFilter::Next };
        let next = tab.downloads.next(self.path, filter);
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
        match self.trigger {
            Trigger::Document => {
                let main = tab.main_frame()?;
                if main.pdf_note().is_none() {
                    return Err(Error::new("`download` needs the `ref` to click. For an address, use `navigate`."));
                }
                tab.run_action(async {
                    delivery::mark()?;
                    element::call::<()>(tab, &main, page::DOWNLOAD_DOCUMENT, &[]).await?;
                    saved(begun.await?).await
                })
                .await
            }
            Trigger::Click(click) => {
                let clicked = async {
                    Box::pin(click.run(tabs, tab)).await?;
                    begun.await
                };
                tab.run_action(async { saved(tab.guard_pages(clicked).await?).await }).await
            }
            // A dialog does not end the wait: the download may come of its answer.
            Trigger::None => Ok(tab.details(saved(begun.await?).await?)),
        }
    }
}
