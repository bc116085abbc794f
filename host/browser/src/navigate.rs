//! The actions `open` and `navigate`.

use std::sync::Arc;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::page::{NavigateParams, StopLoadingParams};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{Instant, timeout, timeout_at};
use url::Url;

use crate::args::Args;
use crate::delivery;
use crate::error::{Error, Result};
use crate::page::{Details, LoadState, Navigation};
use crate::policy::Policy;
use crate::tabs::{Tab, Tabs};

/// How long `open` waits for the server's answer before it returns a tab that is still loading.
const OPEN_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a frame may hold up the `load` event of a page that is otherwise there.
const FRAME_TIMEOUT: Duration = Duration::from_secs(2);

/// After these, the server may have had the request.
const UNANSWERED: [&str; 4] =
    ["net::ERR_EMPTY_RESPONSE", "net::ERR_CONNECTION_RESET", "net::ERR_CONNECTION_CLOSED", "net::ERR_TIMED_OUT"];

pub(crate) fn address<'a>(args: Args<'a>) -> Result<&'a str> {
    let url = args.string("url")?.or(args.string("targetUrl")?);
    url.ok_or_else(|| Error::new("`url` is missing. Give the address to load."))
}

/// The call's `url`, if the policy allows it.
pub(crate) async fn destination(args: Args<'_>, policy: &Policy) -> Result<Url> {
    Ok(policy.check(address(args)?).await?)
}

pub(crate) fn label<'a>(args: Args<'a>) -> Result<Option<&'a str>> {
    let is_valid =
        |label: &str| label.len() <= 64 && label.chars().all(|c| c.is_ascii_alphanumeric() || "_.:-".contains(c));
    match args.string("label")? {
        Some(label) if !is_valid(label) => Err(Error::new("`label` must be 1 to 64 letters, digits or any of _ . : -")),
        label => Ok(label),
    }
}

/// `tab` is new and blank, so that it is watched from its first request on.
pub(crate) async fn open(tabs: &Tabs, tab: Arc<Tab>, url: &Url, label: Option<&str>) -> Result<Value> {
    let mut opening = Opening { tabs, tab: Some(tab.clone()) };
    delivery::mark()?;
    if url.as_str() != "about:blank" {
        let load = async {
            if let Ok(committed) = timeout(OPEN_TIMEOUT, commit(&tab, url)).await {
                committed?;
                tab.check_address().await?;
            }
            Ok(Details::new())
        };
        tab.run_or_report_dialog(tab.guard_navigation(load)).await?;
    }
    opening.tab = None;
    if let Some(label) = label {
        tabs.label(&tab, label);
    }
    tabs.make_current(&tab);
    let described = tabs.describe().await?.into_iter().find(|listed| listed["targetId"] == tab.target_id());
    tabs.close_surplus();
    let mut described = described.ok_or_else(Error::tab_closed)?;
    // Chromium gives the blank page's title until the new page has one.
    if described["title"] == "about:blank" && described["url"] != "about:blank" {
        described["title"] = "".into();
    }
    Ok(described)
}

/// Closes the tab of an `open` that failed or was cancelled.
struct Opening<'a> {
    tabs: &'a Tabs,
    tab: Option<Arc<Tab>>,
}

impl Drop for Opening<'_> {
    fn drop(&mut self) {
        if let Some(tab) = &self.tab {
            self.tabs.close(tab);
        }
    }
}

/// Loads `url` in the tab, and waits for its `load` event.
pub(crate) async fn navigate(tab: &Tab, url: &Url, limit: Duration) -> Result<()> {
    let deadline = Instant::now() + limit;
    let late = |state: &str| {
        Error::new(format!("{url} did not load within {} ms: {state} Or try a larger `timeoutMs`.", limit.as_millis()))
    };
    let Ok(committed) = timeout_at(deadline, commit(tab, url)).await else {
        // Until a pending navigation ends, Chromium holds back every command to the page.
        tab.session()?.post(StopLoadingParams {});
        return Err(late("no answer came, and the tab stays where it was. Check the address; `close` a frozen tab."));
    };
    committed?;
    loop {
        let loaded = tab.until(|frames| frames.main().is_some_and(|main| main.load_state >= LoadState::Load));
        match timeout_at(deadline.min(Instant::now() + FRAME_TIMEOUT), loaded).await {
            Ok(loaded) => break loaded?,
            Err(_) if waits_for_a_frame(tab) => break,
            Err(_) if Instant::now() >= deadline => {
                return Err(late("the page is shown but still loading. Use `snapshot` to read what is there."));
            }
            Err(_) => {}
        }
    }
    // A script may have sent the tab elsewhere while it loaded.
    tab.check_address().await
}

fn waits_for_a_frame(tab: &Tab) -> bool {
    tab.frames().split_first().is_some_and(|(main, children)| {
        main.load_state >= LoadState::DomContentLoaded
            && children.iter().any(|child| child.navigation != Navigation::Idle || child.load_state < LoadState::Load)
    })
}

/// Starts a navigation, and waits until the tab shows its document.
async fn commit(tab: &Tab, url: &Url) -> Result<()> {
    #[derive(Deserialize, Default)]
    #[serde(default, rename_all = "camelCase")]
    struct Navigated {
        loader_id: Option<String>,
        error_text: String,
        is_download: bool,
    }
    let before = tab.frames().first().map(|main| main.document);
    let reply: Navigated = tab.session()?.send(NavigateParams::new(url.as_str())).await?;
    if reply.is_download {
        return Err(Error::not_a_page(url));
    }
    // An HTTP error with no body is reported like a network failure, but the server did answer.
    if !matches!(reply.error_text.as_str(), "" | "net::ERR_HTTP_RESPONSE_CODE_FAILURE") {
        let cause = reply.error_text;
        let advice = match cause.starts_with("net::ERR_CERT_") {
            true => "Its certificate is not trusted. Check the address, or install the authority that signed it.",
            false => "Check the address, and that its server is up.",
        };
        let message = format!("{url} could not be loaded: {cause}. {advice}");
        return Err(if UNANSWERED.contains(&cause.as_str()) {
            Error::new(message)
        } else {
            Error::not_loaded(message)
        });
    }
    // A navigation within the document has no loader.
    tab.until(|frames| {
        frames.main().is_some_and(|main| {
            Some(main.document) != before || (reply.loader_id.is_none() && main.navigation == Navigation::Idle)
        })
    })
    .await
}
