//! `navigate` as `page` has it: to an address or through the history, until a chosen state, giving the response.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::page::{
    GetNavigationHistoryParams, NavigateToHistoryEntryParams, ReloadParams, StopLoadingParams,
};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};
use url::Url;

use crate::args::Args;
use crate::error::{Error, Result};
use crate::page::{Details, Frame, LoadState, Navigation, plain_value};
use crate::tabs::Tab;
use crate::{delivery, navigate};

pub(crate) struct Goto<'a> {
    /// How many entries of the history to move by, if no address is given.
    pub offset: Option<i64>,
    until: &'a str,
    referrer: Option<&'a str>,
    timeout: Duration,
}

impl<'a> Goto<'a> {
    pub fn parse(args: Args<'a>) -> Result<Self> {
        let offset = match args.string("history")? {
            None => navigate::address(args).map(|_| None)?,
            Some("back") => Some(-1),
            Some("reload") => Some(0),
            Some("forward") => Some(1),
            Some(_) => return Err(Error::new("`history` must be back, forward or reload.")),
        };
        let until = args.string("waitUntil")?.unwrap_or("load");
        if !["commit", "domcontentloaded", "load", "networkidle"].contains(&until) {
            return Err(Error::new("`waitUntil` must be load, domcontentloaded, networkidle or commit."));
        }
        Ok(Self { offset, until, referrer: args.string("referer")?, timeout: args.timeout(30_000, 1..=120_000)? })
    }

    pub async fn run(&self, tab: &Tab, url: Option<&Url>) -> Result<Details> {
        let (deadline, waited) = (Instant::now() + self.timeout, self.timeout.as_millis());
        let (before, mark) = (tab.frames().first().map(|main| main.document), tab.downloads.mark());
        let commit = async {
            match url {
                Some(url) => navigate::commit(tab, url, self.referrer).await,
                None => traverse(tab, self.offset.unwrap_or(0)).await,
            }
        };
        match timeout_at(deadline, commit).await {
            Ok(Err(error)) if error.is_download() => {
                let download = tab.downloads.since(mark, 1).await.pop().ok_or(error)?.saved(deadline).await?;
                let message = format!(
                    "Download is starting: the address is a file, not a page. It is saved as {}.",
                    download["path"]
                );
                return Err(Error::new(message));
            }
            Ok(committed) => committed?,
            Err(_) => {
                // Until a pending navigation ends, Chromium holds back every command to the page.
                tab.session()?.post(StopLoadingParams {});
                return Err(Error::new(format!(
                    "No answer came within {waited} ms, and the tab stays at {}.",
                    tab.url()
                ))
                .timed_out());
            }
        }
        let main = tab.main_frame()?;
        let response = tab.events.response_to(&main.loader).filter(|_| Some(main.document) != before);
        if let Some(cause) = navigate::load_details(tab).get("loadError") {
            return Err(Error::new(format!("{} could not be loaded: {cause}.", main.url)));
        }
        timeout_at(deadline, self.loaded(tab)).await.map_err(|_| {
            let advice = "The page is shown, so go on with it, or pass { waitUntil: \"domcontentloaded\" }.";
            Error::new(format!("{} did not reach {} within {waited} ms. {advice}", tab.url(), self.until)).timed_out()
        })??;
        // A script may have sent the tab elsewhere while it loaded.
        tab.check_address().await?;
        Ok(plain_value(response))
    }

    async fn loaded(&self, tab: &Tab) -> Result<()> {
        let state = match self.until {
            "networkidle" => return tab.logs.traffic.idle(tab).await,
            "commit" => LoadState::Committed,
            "domcontentloaded" => LoadState::DomContentLoaded,
            _ => LoadState::Load,
        };
        tab.until(|frames| frames.main().is_some_and(|main| main.load_state >= state)).await
    }
}

/// With no entry to go to, nothing happens.
async fn traverse(tab: &Tab, offset: i64) -> Result<()> {
    let (session, before) = (tab.session()?, tab.frames().first().cloned().ok_or_else(Error::tab_closed)?);
    if offset == 0 {
        delivery::mark_and_send(|| session.run(ReloadParams::default()))?.1.await?;
    } else {
        let history: Value = session.send(GetNavigationHistoryParams {}).await?;
        let index = history["currentIndex"].as_i64().and_then(|index| usize::try_from(index + offset).ok());
        let Some(entry) = index.and_then(|index| history["entries"][index]["id"].as_i64()) else { return Ok(()) };
        delivery::mark_and_send(|| session.run(NavigateToHistoryEntryParams::new(entry)))?.1.await?;
    }
    let has_moved = |main: &Frame| main.document != before.document || (offset != 0 && main.routes != before.routes);
    let has_ended = |main: &Frame| main.navigations > before.navigations && main.navigation == Navigation::Idle;
    tab.until(|frames| frames.main().is_some_and(|main| has_moved(main) || has_ended(main))).await?;
    match has_moved(&tab.main_frame()?) {
        true => Ok(()),
        false => Err(Error::new(format!("The navigation was given up, and the tab stays at {}.", tab.url()))),
    }
}
