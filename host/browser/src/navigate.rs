//! The actions `open` and `navigate`.

use std::sync::Arc;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::page::{NavigateParams, ReferrerPolicy, StopLoadingParams};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{Instant, timeout, timeout_at};
use url::Url;

use crate::args::Args;
use crate::delivery;
use crate::error::{Error, Result};
use crate::logs::Load;
use crate::page::{Details, LoadState, Navigation, warn};
use crate::policy::Policy;
use crate::tabs::{Tab, Tabs};

/// How long `open` waits for the server's answer before it returns a tab that is still loading.
const OPEN_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a frame may hold up the `load` event of a page that is otherwise there.
const FRAME_TIMEOUT: Duration = Duration::from_secs(2);

/// After these, the server may have had the request.
const UNANSWERED: [&str; 4] =
    ["net::ERR_EMPTY_RESPONSE", "net::ERR_CONNECTION_RESET", "net::ERR_CONNECTION_CLOSED", "net::ERR_TIMED_OUT"];

const ABORTED: &str = "net::ERR_ABORTED";
const EMPTY_ERROR_PAGE: &str = "net::ERR_HTTP_RESPONSE_CODE_FAILURE";
const NO_CREDENTIALS: &str = "net::ERR_INVALID_AUTH_CREDENTIALS";
const WANTS_CREDENTIALS: &str = "The site wants HTTP authentication (401), a user name and password that no page asks \
                                 for. Tell the user, who can set them in `browser.httpCredentials`.";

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
pub(crate) async fn open(tabs: &Tabs, tab: Arc<Tab>, url: &Url, label: Option<&str>, max_tabs: usize) -> Result<Value> {
    let mut opening = Opening { tabs, tab: Some(tab.clone()) };
    delivery::mark()?;
    if url.as_str() != "about:blank" {
        let load = async {
            if let Ok(committed) = timeout(OPEN_TIMEOUT, commit(&tab, url, None)).await {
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
    let Some(Value::Object(mut described)) = described else { return Err(Error::tab_closed()) };
    described.extend(load_details(&tab));
    described
        .extend((url.as_str() != "about:blank" && tab.url() == "about:blank").then(|| ("loading".into(), true.into())));
    described.extend(tabs.close_surplus(max_tabs, &[]).await);
    // Chromium gives the blank page's title until the new page has one.
    if described["title"] == "about:blank" && described["url"] != "about:blank" {
        described["title"] = "".into();
    }
    Ok(described.into())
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
    let Ok(committed) = timeout_at(deadline, commit(tab, url, None)).await else {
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
pub(crate) async fn commit(tab: &Tab, url: &Url, referrer: Option<&str>) -> Result<()> {
    #[derive(Deserialize, Default)]
    #[serde(default, rename_all = "camelCase")]
    struct Navigated {
        loader_id: Option<String>,
        error_text: String,
        is_download: bool,
    }
    let before = tab.frames().first().map(|main| main.document);
    let (referrer_policy, referrer) = (referrer.map(|_| ReferrerPolicy::UnsafeUrl), referrer.map(String::from));
    let navigate = NavigateParams { referrer, referrer_policy, ..NavigateParams::new(url.as_str()) };
    let reply: Navigated = tab.session()?.send(navigate).await?;
    if reply.is_download {
        return Err(Error::not_a_page(url));
    }
    // An HTTP error with no body is reported like a network failure, but the server did answer.
    if !matches!(reply.error_text.as_str(), "" | EMPTY_ERROR_PAGE) {
        return Err(explain(tab, url, &reply.error_text, &tab.logs.load(&reply.loader_id.unwrap_or_default())));
    }
    // A navigation within the document has no loader.
    tab.until(|frames| {
        frames.main().is_some_and(|main| {
            Some(main.document) != before || (reply.loader_id.is_none() && main.navigation == Navigation::Idle)
        })
    })
    .await
}

fn explain(tab: &Tab, url: &Url, cause: &str, load: &Load) -> Error {
    let advice = match (cause, load.status) {
        (ABORTED, Some(status @ (204 | 205))) => {
            return Error::not_loaded(format!(
                "{url} has no page to show (HTTP {status}, {cause}), so the tab stays where it was. Check the address."
            ));
        }
        (ABORTED, _) => {
            return Error::new(format!(
                "The navigation to {url} was interrupted ({cause}): the page in the tab, or another call, stopped it \
                 or began another. The tab is at {}. Let that page settle, and navigate again.",
                tab.url()
            ));
        }
        (NO_CREDENTIALS, _) => WANTS_CREDENTIALS,
        _ if cause.starts_with("net::ERR_CERT_") => {
            "Its certificate is not trusted. Check the address, or install the authority that signed it."
        }
        _ => "Check the address, and that its server is up.",
    };
    let message = format!("{url} could not be loaded: {cause}. {advice}");
    if UNANSWERED.contains(&cause) { Error::new(message) } else { Error::not_loaded(message) }
}

/// The fields that say how the tab's document was answered: `status`, and `loadError` if it is the browser's own.
pub(crate) fn load_details(tab: &Tab) -> Details {
    let load = tab.main_frame().map(|main| tab.logs.load(&main.loader)).unwrap_or_default();
    let mut details = Details::from_iter(load.status.map(|status| ("status".into(), status.into())));
    match load.error.as_deref() {
        None | Some(ABORTED | EMPTY_ERROR_PAGE) => {}
        Some(cause) => {
            let advice = if cause == NO_CREDENTIALS { WANTS_CREDENTIALS } else { "" };
            warn(&mut details, format!("{} could not be loaded: {cause}. {advice}", tab.url()).trim_end());
            details.insert("loadError".into(), cause.into());
        }
    }
    details
}

/// Runs a read, and adds the fields that say if the page did not arrive whole.
pub(crate) async fn qualify(tab: &Tab, read: impl Future<Output = Result<Details>>) -> Result<Details> {
    let mut details = tab.qualify(read).await?;
    details.extend(load_details(tab).into_iter().filter(|(key, _)| key != "status"));
    Ok(details)
}
