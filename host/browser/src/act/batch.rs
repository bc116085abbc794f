//! `batch`: several acts on one tab, up to the first navigation.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::page::GetNavigationHistoryParams;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Act;
use super::navigation_watch::NavigationWatch;
use crate::action::{ActKind, Action};
use crate::args::Args;
use crate::error::{Error, Result};
use crate::page::{Details, Frame, warn};
use crate::settings::Settings;
use crate::snapshot::page_state;
use crate::tabs::{Tab, Tabs};

/// Counted through every level, the nested batches themselves included.
const MAX_ENTRIES: usize = 100;
const MAX_DEPTH: usize = 5;
/// How long a new page gets to be parsed before `pageState` shows what there is of it.
const PARSE_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Batch {
    entries: Vec<Act>,
    stop_on_error: bool,
    /// The `targetId`s of the entries, at every level.
    pub(super) handles: Vec<String>,
    /// Kept here because a dialog ends the run from outside.
    results: Mutex<Vec<Details>>,
}

/// Why a batch cannot go on, whatever its entries did.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Navigation,
    Closed,
}

/// Where the tab was when the batch began.
struct Start {
    main: Frame,
    place: Option<Place>,
}

impl Start {
    async fn ending(&self, tab: &Tab) -> Option<Ending> {
        let now = match tab.main_frame() {
            Ok(now) => now,
            Err(error) => return error.is_tab_closed().then_some(Ending::Closed),
        };
        // Chromium reports `replaceState` and `pushState` alike, so only the history tells them apart.
        let has_moved = now.document != self.main.document
            || (now.routes != self.main.routes && (now.url != self.main.url || Place::of(&now).await != self.place));
        has_moved.then_some(Ending::Navigation)
    }
}

/// A place in a tab's history. It is known by the entry before it, since indexes stop growing in a full history.
#[derive(PartialEq)]
struct Place {
    previous_entry: Option<i64>,
}

impl Place {
    async fn of(main: &Frame) -> Option<Self> {
        let history: Value = main.session.send(GetNavigationHistoryParams {}).await.ok()?;
        let previous = (history["currentIndex"].as_u64()? as usize).checked_sub(1);
        Some(Self { previous_entry: previous.and_then(|index| history["entries"][index]["id"].as_i64()) })
    }
}

impl Batch {
    pub fn parse(args: Args<'_>, settings: &Settings) -> Result<Self> {
        Self::parse_level(args, settings, 0, &mut 0)
    }

    fn parse_level(args: Args<'_>, settings: &Settings, depth: usize, count: &mut usize) -> Result<Self> {
        let actions = args.objects("actions")?;
        *count += actions.len();
        if actions.is_empty() || *count > MAX_ENTRIES {
            return Err(args.invalid(format!("`actions` must hold 1 to {MAX_ENTRIES} acts, nested ones included.")));
        }
        if depth > MAX_DEPTH {
            return Err(args.invalid(format!("Batches nest at most {MAX_DEPTH} deep. Put the acts in one list.")));
        }
        let mut handles = Vec::new();
        let mut parse = |entry: Args<'_>| {
            if let Some(action) = entry.string("action")?.filter(|action| action.parse() != Ok(Action::Act)) {
                return Err(entry.invalid(format!("A batch holds acts only. Send {action:?} as a call of its own.")));
            }
            handles.extend(entry.string("targetId")?.map(String::from));
            if ActKind::named_in(entry) != Some(ActKind::Batch) {
                return Act::parse(entry, settings);
            }
            let mut nested = Self::parse_level(entry, settings, depth + 1, count)?;
            handles.append(&mut nested.handles);
            Ok(Act::Batch(nested))
        };
        let entries = actions
            .into_iter()
            .enumerate()
            .map(|(index, entry)| parse(entry.within(args)?).map_err(|error| error.at(&format!("actions[{index}]"))))
            .collect::<Result<_>>()?;
        let stop_on_error = args.boolean("stopOnError")?.unwrap_or(true);
        Ok(Self { entries, stop_on_error, handles, results: Mutex::default() })
    }

    pub async fn run(&self, tabs: &Tabs, tab: &Tab) -> Result<Details> {
        let main = tab.main_frame()?;
        let start = Start { place: Place::of(&main).await, main };
        let ending = self.run_entries(tabs, tab, &start).await;
        let mut details = Details::from_iter([("results".into(), self.results())]);
        details.extend(self.warnings());
        let Some(ending) = ending else { return Ok(details) };
        if let skipped @ 1.. = self.skipped() {
            let reason = if ending == Ending::Closed { "closed" } else { "navigation" };
            let after = self.results.lock().len();
            let aborted = json!({ "reason": reason, "afterAction": after, "url": tab.url(), "skipped": skipped });
            details.insert("aborted".into(), aborted);
        }
        if ending == Ending::Navigation {
            let _ = tab.until_parsed(Instant::now() + PARSE_TIMEOUT).await;
            details.extend(page_state(tab, &tab.baselines).await);
        }
        Ok(details)
    }

    /// The results of the entries that have finished.
    pub(super) fn results(&self) -> Value {
        self.results.lock().clone().into()
    }

    /// The entries left. If the last one is a batch that was cut short, those left of that one.
    fn skipped(&self) -> usize {
        match (self.entries.len() - self.results.lock().len(), self.entries.last()) {
            (0, Some(Act::Batch(nested))) => nested.skipped(),
            (left, _) => left,
        }
    }

    fn first_failure(&self) -> Option<Error> {
        let results = self.results.lock();
        let (index, error) = results.iter().enumerate().find_map(|(i, r)| Some((i, r.get("error")?.as_str()?)))?;
        Some(Error::new(error).at(&format!("actions[{index}]")))
    }

    fn warnings(&self) -> Details {
        let mut details = Details::new();
        let results = self.results.lock();
        let warnings = results.iter().filter_map(|result| result.get("warnings")?.as_array()).flatten();
        warnings.for_each(|warning| warn(&mut details, warning.clone()));
        details
    }

    async fn run_entries(&self, tabs: &Tabs, tab: &Tab, start: &Start) -> Option<Ending> {
        for entry in &self.entries {
            let outcome = match entry {
                Act::Batch(nested) => {
                    Box::pin(nested.run_entries(tabs, tab, start)).await;
                    nested.first_failure().map_or_else(|| Ok(nested.warnings()), Err)
                }
                _ => run_and_await_navigation(entry, tabs, tab, &start.main).await,
            };
            let stops = outcome.is_err() && self.stop_on_error;
            let mut result = Details::from_iter([("ok".into(), outcome.is_ok().into())]);
            match outcome {
                // What was read back stays, but a batch gives no script's result, nor what qualifies that.
                Ok(details) => {
                    result.extend(details.into_iter().filter(|(key, _)| key != "result" && key != "loading"))
                }
                Err(error) => {
                    result.insert("error".into(), error.to_string().into());
                    result.extend(error.code().map(|code| ("browserCode".into(), code.as_str().into())));
                }
            }
            let ending = start.ending(tab).await;
            if ending == Some(Ending::Navigation) {
                result.extend([("navigated".into(), true.into()), ("url".into(), tab.url().into())]);
            }
            self.results.lock().push(result);
            if stops || ending.is_some() {
                return ending;
            }
        }
        None
    }
}

/// Input waits for the navigation that it starts. Other entries must too, or the next would run on a dying page.
async fn run_and_await_navigation(entry: &Act, tabs: &Tabs, tab: &Tab, main: &Frame) -> Result<Details> {
    let navigation = NavigationWatch::of_input_to(tab, main);
    let outcome = Box::pin(entry.run(tabs, tab)).await;
    if matches!(entry, Act::Evaluate(_) | Act::Wait(_) | Act::Resize(_) | Act::ScrollIntoView(_)) {
        navigation.run_and_wait(async { Ok(()) }).await?;
    }
    outcome
}
