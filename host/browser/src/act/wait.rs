//! `wait`: for time, text, an element, an address, a load state or a script, each in turn.

use std::time::Duration;

use codecell_js::page;
use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use regex::Regex;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout_at};

use super::evaluate::{Script, stop_runaway_script};
use crate::args::Args;
use crate::closed_roots;
use crate::element::{self, Element, World, frame_element, invalid_selector};
use crate::error::{Error, Result, within};
use crate::page::{Frame, LoadState};
use crate::tabs::Tab;

/// Between two checks, so that a page which changes all the time still gets to run.
const POLL_PAUSE: Duration = Duration::from_millis(15);

const FRAMES_POLL_PAUSE: Duration = Duration::from_millis(40);
/// Between two searches for closed shadow roots, each of which fetches the whole page.
const REVEAL_PAUSE: Duration = Duration::from_millis(500);
/// How long one frame may hold up a look at the others.
const FRAME_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) struct Wait {
    time: Duration,
    /// Each with the field that asked for it and that field's value.
    conditions: Vec<(&'static str, String, Condition)>,
    timeout: Duration,
}

enum Condition {
    /// `text`, `textGone` or `selector`.
    InPage,
    Url(Regex),
    Loaded(LoadState),
    NetworkIdle,
    Truthy {
        script: Script,
        last_thrown: Mutex<Option<String>>,
    },
}

impl Wait {
    pub fn parse(args: Args<'_>) -> Result<Self> {
        let time = args.integer("timeMs", 0..=30_000)?;
        let mut conditions = Vec::new();
        for field in ["text", "textGone", "selector", "url", "loadState", "fn"] {
            let Some(value) = args.string(field)? else { continue };
            let condition = match (field, value) {
                ("url", _) => Condition::Url(glob(value).map_err(|_| args.invalid("`url` is too long. Use `**`."))?),
                ("loadState", "domcontentloaded") => Condition::Loaded(LoadState::DomContentLoaded),
                ("loadState", "load") => Condition::Loaded(LoadState::Load),
                ("loadState", "networkidle") => Condition::NetworkIdle,
                ("loadState", _) => {
                    return Err(args.invalid("`loadState` must be load, domcontentloaded or networkidle."));
                }
                ("fn", _) => Condition::Truthy { script: Script::condition(value), last_thrown: Mutex::default() },
                _ => Condition::InPage,
            };
            conditions.push((field, value.into(), condition));
        }
        if time.is_none() && conditions.is_empty() {
            return Err(
                args.invalid("`wait` needs one of `timeMs`, `text`, `textGone`, `selector`, `url`, `loadState`, `fn`.")
            );
        }
        Ok(Self { time: Duration::from_millis(time.unwrap_or(0)), conditions, timeout: super::long_timeout(args)? })
    }

    pub async fn run(&self, tab: &Tab) -> Result<()> {
        if !self.time.is_zero() {
            // Only the tab's closing ends this early.
            tokio::time::timeout(self.time, tab.until(|_| false)).await.unwrap_or(Ok(()))?;
        }
        let deadline = Instant::now() + self.timeout;
        for (field, value, condition) in &self.conditions {
            if let Ok(held) = timeout_at(deadline, condition.holds(tab, field, value)).await {
                held?;
                continue;
            }
            let mut thrown = String::new();
            if let Condition::Truthy { last_thrown, .. } = condition {
                stop_runaway_script(&tab.main_frame()?).await;
                thrown.extend(last_thrown.lock().take().map(|message| format!(" It last threw {message}.")));
            }
            return Err(Error::new(format!(
                "The wait for `{field}` {value:?} ran out after {} ms, with the tab at {}.{thrown} Take a snapshot to \
                 see what the page shows.",
                self.timeout.as_millis(),
                tab.url()
            ))
            .timed_out());
        }
        Ok(())
    }
}

impl Condition {
    /// Returns once the condition holds, in whatever document the tab shows by then.
    async fn holds(&self, tab: &Tab, field: &str, value: &str) -> Result<()> {
        let mut revealed_at: Option<Instant> = None;
        loop {
            let frame = tab.main_frame()?;
            let checked = match self {
                Self::Url(pattern) => {
                    return tab.until(|frames| frames.main().is_some_and(|main| pattern.is_match(&main.url))).await;
                }
                Self::Loaded(state) => {
                    return tab.until(|frames| frames.main().is_some_and(|main| main.load_state >= *state)).await;
                }
                Self::NetworkIdle => return tab.logs.traffic.idle(tab).await,
                Self::InPage if field != "selector" && tab.frames().len() > 1 => {
                    let holds = is_shown_in_a_frame(tab, value).await == Some(field == "text");
                    if !holds {
                        sleep(FRAMES_POLL_PAUSE).await;
                    }
                    Ok(holds)
                }
                Self::InPage => {
                    let arguments = [json!(field), json!(value)];
                    let held = element::call::<Option<bool>>(tab, &frame, page::CHECK_CONDITION, &arguments).await;
                    held.and_then(|held| held.ok_or_else(|| invalid_selector(value)))
                }
                Self::Truthy { script, last_thrown } => script.run(&frame, None).await.map(|outcome| {
                    *last_thrown.lock() = outcome.thrown;
                    outcome.json.as_deref() == Some("true")
                }),
            };
            let is_reveal_due = revealed_at.is_none_or(|at| at.elapsed() > REVEAL_PAUSE);
            match checked {
                // Text that was not found may be in a closed shadow root.
                Ok(true) if field == "textGone" => {
                    if !reveal_closed_roots(tab).await || is_shown_in_a_frame(tab, value).await == Some(false) {
                        return Ok(());
                    }
                }
                Ok(false) if field == "text" && is_reveal_due => {
                    reveal_closed_roots(tab).await;
                    revealed_at = Some(Instant::now());
                }
                Ok(true) => return Ok(()),
                Err(error) if !error.is_refusal() => return Err(error),
                _ => sleep(POLL_PAUSE).await,
            }
        }
    }
}

/// Says whether there are any.
async fn reveal_closed_roots(tab: &Tab) -> bool {
    let frames = tab.frames();
    let revealed = join_all(frames.iter().map(|frame| within(FRAME_TIMEOUT, closed_roots::reveal_all(tab, frame))));
    revealed.await.into_iter().any(|found| found.unwrap_or_default())
}

/// Whether the page or one of its visible frames shows the text. It is unknown if such a frame does not answer.
async fn is_shown_in_a_frame(tab: &Tab, text: &str) -> Option<bool> {
    let look = async |frame: Frame| {
        let arguments = [json!(text)];
        let shows = within(FRAME_TIMEOUT, element::call(tab, &frame, page::SHOWS_TEXT, &arguments)).await.ok();
        if shows == Some(false) {
            return shows;
        }
        if within(FRAME_TIMEOUT, is_visible(tab, frame)).await.ok()? { shows } else { Some(false) }
    };
    let mut looks: FuturesUnordered<_> = tab.frames().into_iter().map(look).collect();
    let mut shown = Some(false);
    while let Some(shows) = looks.next().await {
        match shows {
            Some(true) => return shows,
            Some(false) => {}
            None => shown = None,
        }
    }
    shown
}

async fn is_visible(tab: &Tab, mut frame: Frame) -> Result<bool> {
    while let Some((parent, iframe)) = frame_element(tab, &frame).await? {
        if !Element::of_node(tab, parent.clone(), iframe, World::Ours).await?.call(page::IS_SHOWN, &[]).await? {
            return Ok(false);
        }
        frame = parent;
    }
    Ok(true)
}

/// `*` stops at a slash and `**` does not. All else is literal, `?` included.
fn glob(pattern: &str) -> Result<Regex, regex::Error> {
    let segment = |part: &str| part.split('*').map(regex::escape).collect::<Vec<_>>().join("[^/]*");
    let as_written = pattern.split("**").map(segment).collect::<Vec<_>>().join(".*");
    // The browser shows "https://example.com" as "https://example.com/".
    let as_shown = url::Url::parse(pattern).map_or_else(|_| pattern.into(), String::from);
    Regex::new(&format!("^(?:{as_written}|{})$", regex::escape(&as_shown)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn globs_match_whole_addresses() {
        for (pattern, url, expected) in [
            ("**/done", "http://a.test/x/done", true),
            ("http://a.test/*", "http://a.test/x/done", false),
            ("http://a.test/*/done?n=*", "http://a.test/x/done?n=1", true),
            ("http://a.test", "http://a.test/", true),
            ("http://a.test/x?y", "http://a.test/xzy", false),
            ("done", "http://a.test/done", false),
        ] {
            assert_eq!(super::glob(pattern).unwrap().is_match(url), expected, "{pattern} on {url}");
        }
    }
}
