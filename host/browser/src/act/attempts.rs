//! Waiting for an element to be ready. One attempt names what is in the way, and this decides whether to try again.

use std::fmt;
use std::time::Duration;

use codecell_js::page::Function;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::navigation_watch::NavigationWatch;
use crate::args::Args;
use crate::delivery;
use crate::element::{Element, World, stale_ref};
use crate::error::{Code, Error, Result};
use crate::locator::Locator;
use crate::page::Page;

/// The pauses before the second and later attempts. No event says that an element has become ready.
const PAUSES_MS: [u64; 5] = [0, 0, 10, 25, 50];
/// How long past the deadline a page function may answer. Without its answer, the act's effect would be unknown.
const LAST_ANSWER_TIMEOUT: Duration = Duration::from_secs(2);

/// The element that an act is about.
#[derive(Clone)]
pub(super) enum Target {
    Ref(String),
    Selector(String),
    Locator(Locator),
}

impl Target {
    pub fn parse(args: Args<'_>) -> Result<Self> {
        Self::of_fields(args, "ref", "selector")
    }

    /// The ref or the locator in a field.
    pub fn in_field(args: Args<'_>, key: &str) -> Result<Option<Self>> {
        Ok(match Locator::in_field(args, key)? {
            Some(locator) => Some(Self::Locator(locator)),
            None => args.string(key)?.map(|word| Self::Ref(word.into())),
        })
    }

    /// A ref as it is, or a locator as its code.
    pub fn key(&self) -> String {
        if let Self::Ref(word) = self { word.clone() } else { self.to_string() }
    }

    pub fn of_fields(args: Args<'_>, ref_key: &str, selector_key: &str) -> Result<Self> {
        match (Self::in_field(args, ref_key)?, args.string(selector_key)?) {
            (Some(target), _) => Ok(target),
            (None, Some(selector)) => Ok(Self::Selector(selector.into())),
            (None, None) => Err(args.invalid(format!(
                "This act needs an element: `{ref_key}` from a snapshot, or CSS in `{selector_key}`."
            ))),
        }
    }

    pub async fn find(&self, page: &Page) -> Result<Option<Element>> {
        match self {
            Self::Ref(word) => Element::of_ref(page, word, World::Ours).await.map(Some),
            Self::Selector(selector) => Element::only(page, &page.main_frame()?, selector).await,
            Self::Locator(locator) => Box::pin(locator.find(page)).await,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ref(word) => write!(f, "The element {word}"),
            Self::Selector(selector) => write!(f, "The element {selector:?}"),
            Self::Locator(locator) => locator.fmt(f),
        }
    }
}

#[derive(Deserialize)]
#[serde(tag = "obstacle", rename_all = "lowercase")]
pub(super) enum Obstacle {
    Missing,
    Detached,
    Hidden,
    Disabled,
    Moving,
    Offscreen,
    Covered {
        by: String,
    },
    Readonly,
    Unfocusable,
    /// An option of a closed list.
    Listed,
    Optionless {
        wanted: String,
        offered: Vec<String>,
    },
}

impl Obstacle {
    fn explain(&self) -> (String, &'static str) {
        let (state, advice) = match self {
            Self::Missing | Self::Detached => ("not in the page", "Take a snapshot to see what is there."),
            Self::Hidden => ("not visible", "Open the menu or section that holds it first."),
            Self::Disabled => ("disabled", "Take a snapshot to see what the page needs first."),
            Self::Moving => ("moving", "Wait for the page to settle."),
            Self::Offscreen => ("outside the viewport", "Scrolling does not reach it; act on its label or container."),
            Self::Covered { by } => return (format!("covered by {by}"), "Dismiss that first."),
            Self::Optionless { wanted, offered } => {
                let state = format!("without an enabled option {wanted:?} (it offers {offered:?})");
                return (state, "Give an option's value or label exactly.");
            }
            Self::Listed => ("an option of a closed list", "Choose it with `select`."),
            Self::Readonly => ("read-only", "Take a snapshot to see how the page sets it."),
            Self::Unfocusable => ("unable to take focus", "Close any modal first, or use `slowly`."),
        };
        (state.into(), advice)
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum Attempt<T> {
    Blocked(Obstacle),
    Ready(T),
}

/// What a page function answers when nothing is in the way. One that meets an obstacle changes nothing.
pub(super) trait CheckResult: DeserializeOwned {
    fn has_changed_page(&self) -> bool;
}

/// An element whose page function found nothing in the way.
pub(super) struct Ready<'t, T> {
    pub input_lock: tokio::sync::MutexGuard<'t, ()>,
    pub element: Element,
    /// From before the function ran, since it may fire events that navigate.
    pub navigation: NavigationWatch<'t>,
    pub answer: T,
}

/// The deadline of an act, and the last thing that stood in its way.
pub(super) struct Attempts<'a> {
    target: &'a Target,
    limit: Duration,
    deadline: Instant,
    failures: usize,
    obstacle: Option<Obstacle>,
    found: Option<Element>,
}

impl<'a> Attempts<'a> {
    pub fn new(target: &'a Target, limit: Duration) -> Self {
        Self { target, limit, deadline: Instant::now() + limit, failures: 0, obstacle: None, found: None }
    }

    /// Spares the first attempt of `until_ready` the search for an element that is held already.
    pub fn starting_with(self, found: Option<Element>) -> Self {
        Self { found, ..self }
    }

    pub fn failures(&self) -> usize {
        self.failures
    }

    /// Calls a page function on the element until it answers with something other than an obstacle.
    pub async fn until_ready<'t, T: CheckResult>(
        self,
        page: &'t Page,
        function: Function,
        arguments: &[Value],
    ) -> Result<Ready<'t, T>> {
        self.until_ready_with(page, function, |_| Ok(arguments.to_vec())).await
    }

    /// `until_ready`, with arguments that depend on the element.
    pub async fn until_ready_with<'t, T: CheckResult>(
        mut self,
        page: &'t Page,
        function: Function,
        arguments: impl Fn(&Element) -> Result<Vec<Value>>,
    ) -> Result<Ready<'t, T>> {
        let target = self.target;
        loop {
            let input_lock = self.lock_input(page).await?;
            let found = self.found.take();
            let attempt = async {
                let found = if found.is_some() { found } else { target.find(page).await? };
                let Some(element) = found else { return Ok(Attempt::Blocked(Obstacle::Missing)) };
                let arguments = arguments(&element)?;
                let navigation = NavigationWatch::of_input_to(page, &element.frame);
                let mark = delivery::mark()?;
                let answer: Attempt<T> = element.call(function, &arguments).await?;
                if !matches!(&answer, Attempt::Ready(answer) if answer.has_changed_page()) {
                    mark.withdraw();
                }
                Ok(match answer {
                    Attempt::Blocked(obstacle) => Attempt::Blocked(obstacle),
                    Attempt::Ready(answer) => Attempt::Ready(Ready { input_lock, element, navigation, answer }),
                })
            };
            let grace = if self.obstacle.is_some() { LAST_ANSWER_TIMEOUT } else { Duration::ZERO };
            if let Some(ready) = self.check_until(self.deadline + grace, attempt).await? {
                return Ok(ready);
            }
        }
    }

    /// Runs checks under the deadline. Gives nothing if they are to be tried again.
    pub async fn check<T>(&mut self, checks: impl Future<Output = Result<Attempt<T>>>) -> Result<Option<T>> {
        self.check_until(self.deadline, checks).await
    }

    async fn check_until<T>(
        &mut self,
        deadline: Instant,
        checks: impl Future<Output = Result<Attempt<T>>>,
    ) -> Result<Option<T>> {
        let obstacle = match timeout_at(deadline, checks).await.map_err(|_| self.timed_out())? {
            Ok(Attempt::Ready(ready)) => return Ok(Some(ready)),
            Ok(Attempt::Blocked(obstacle)) => obstacle,
            // The page navigated. The next attempt finds a ref stale, and looks a selector up afresh.
            Err(error) if error.is_refusal() => Obstacle::Missing,
            Err(error) => return Err(error),
        };
        self.failed(obstacle).map(|()| None)
    }

    pub fn failed(&mut self, obstacle: Obstacle) -> Result<()> {
        if let (Obstacle::Detached, Target::Ref(word)) = (&obstacle, self.target) {
            return Err(stale_ref(word));
        }
        self.failures += 1;
        self.obstacle = Some(obstacle);
        Ok(())
    }

    /// Locks the page's input for one attempt. Other acts may send theirs between attempts.
    pub async fn lock_input<'t>(&self, page: &'t Page) -> Result<tokio::sync::MutexGuard<'t, ()>> {
        self.pause().await?;
        timeout_at(self.deadline, super::lock_input(page)).await.map_err(|_| self.timed_out())?
    }

    /// Waits until the next attempt is due, or fails at the deadline.
    pub async fn pause(&self) -> Result<()> {
        let pause = Duration::from_millis(PAUSES_MS[self.failures.min(PAUSES_MS.len() - 1)]);
        if Instant::now() + pause >= self.deadline {
            sleep_until(self.deadline).await;
            return Err(self.timed_out());
        }
        if !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
        Ok(())
    }

    fn timed_out(&self) -> Error {
        let Some(obstacle) = &self.obstacle else { return Error::unresponsive(self.limit).about(self.target) };
        let ((state, advice), waited) = (obstacle.explain(), self.limit.as_millis());
        // The failure of a locator goes on to show the page.
        let is_shown = matches!(self.target, Target::Locator(_)) && advice.starts_with("Take a snapshot");
        let message =
            format!("{} was still {state} after {waited} ms. {}", self.target, if is_shown { "" } else { advice });
        Code::OperationFailed.error(message.trim_end()).timed_out().about(self.target)
    }
}
