//! The `act` action. An act is parsed and checked whole before anything touches the page.

mod aim;
mod attempts;
mod batch;
mod click;
mod drag;
mod evaluate;
mod fill;
mod hover;
mod keyboard;
mod mouse;
mod resize;
mod select;
mod settle;
mod typing;
mod wait;

use std::time::Duration;

use serde_json::Value;

use crate::args::Args;
use crate::delivery;
use crate::error::{Code, Result};
use crate::settings::Settings;
use crate::tabs::{Details, Tab, Tabs};

pub(crate) const KINDS: &[&str] = &[
    "click",
    "clickCoords",
    "type",
    "press",
    "hover",
    "scrollIntoView",
    "drag",
    "select",
    "fill",
    "resize",
    "wait",
    "evaluate",
    "close",
    "batch",
];
/// How long a page may take over input that it has been sent.
const INPUT_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) enum Act {
    Click(click::Click),
    ClickCoords(click::ClickCoords),
    Hover(hover::Approach),
    ScrollIntoView(hover::Approach),
    Drag(drag::Drag),
    Select(select::Select),
    Fill(fill::Fill),
    Resize(resize::Resize),
    Close,
    Batch(batch::Batch),
    Type(typing::Type),
    Press(keyboard::Press),
    Wait(wait::Wait),
    Evaluate(evaluate::Evaluate),
}

impl Act {
    pub fn parse(args: Args<'_>, settings: &Settings) -> Result<Self> {
        let kind = args.string("kind").ok().flatten().unwrap_or_default();
        let instead_of_selector = match kind {
            "press" => Some("Keys go to the focused element, so `click` it first."),
            "evaluate" => Some("Pass a `ref`, or use document.querySelector in `fn`."),
            "clickCoords" => Some("Use `click` for an element."),
            "fill" => Some("Give each field a `ref`, or use `type`."),
            "resize" | "close" => Some("It applies to the whole tab, so leave that out."),
            _ => None,
        };
        if let Some(advice) = instead_of_selector
            && args.string("selector")?.is_some()
        {
            return Err(Code::SelectorUnsupported.error(format!("`{kind}` takes no `selector`. {advice}")));
        }
        if !settings.evaluate_enabled && (kind == "evaluate" || (kind == "wait" && args.string("fn")?.is_some())) {
            return Err(Code::EvaluateDisabled.error(
                "Page scripts are off (`browser.evaluateEnabled`). Read with `text` or `snapshot`, and wait for \
                 `text`, `selector` or `url`.",
            ));
        }
        Ok(match kind {
            "click" => Self::Click(click::Click::parse(args)?),
            "clickCoords" => Self::ClickCoords(click::ClickCoords::parse(args)?),
            "hover" => Self::Hover(hover::Approach::parse(args)?),
            "scrollIntoView" => Self::ScrollIntoView(hover::Approach::parse(args)?),
            "drag" => Self::Drag(drag::Drag::parse(args)?),
            "select" => Self::Select(select::Select::parse(args)?),
            "fill" => Self::Fill(fill::Fill::parse(args)?),
            "resize" => Self::Resize(resize::Resize::parse(args)?),
            "close" => Self::Close,
            "batch" => Self::Batch(batch::Batch::parse(args, settings)?),
            "type" => Self::Type(typing::Type::parse(args)?),
            "press" => Self::Press(keyboard::Press::parse(args)?),
            "wait" => Self::Wait(wait::Wait::parse(args)?),
            "evaluate" => Self::Evaluate(evaluate::Evaluate::parse(args)?),
            _ => {
                let kinds = KINDS.join(", ");
                return Err(Code::KindRequired.error(match kind {
                    "" => format!("`kind` is missing. Set it to one of: {kinds}."),
                    _ => format!("There is no act {kind:?}. Use one of: {kinds}."),
                }));
            }
        })
    }

    /// Refuses a batch with an entry for another tab.
    pub fn check_stays_in(&self, tabs: &Tabs, tab: &Tab) -> Result<()> {
        let Self::Batch(batch) = self else { return Ok(()) };
        let is_own = |handle: &str| tabs.resolve(handle).is_ok_and(|named| named.target_id() == tab.target_id());
        batch.handles.iter().find(|handle| !is_own(handle)).map_or(Ok(()), |other| {
            Err(Code::TargetIdMismatch.error(format!(
                "An entry's `targetId` {other:?} is not the batch's tab, so nothing ran. Send one batch for each tab."
            )))
        })
    }

    /// Adds to the details of a batch how far it got, which they lack if a dialog cut it short.
    pub fn with_progress(&self, mut details: Value) -> Value {
        if let Self::Batch(batch) = self {
            details["results"] = batch.results();
        }
        details
    }

    pub async fn run(&self, tabs: &Tabs, tab: &Tab) -> Result<Details> {
        let work = Box::pin(self.perform(tabs, tab));
        // Each entry of a batch answers for its own loads.
        if matches!(self, Self::Batch(_)) { work.await } else { tab.guard_act(tab.downloads.let_begin(work)).await }
    }

    async fn perform(&self, tabs: &Tabs, tab: &Tab) -> Result<Details> {
        delivery::check()?;
        // The other acts note their input as they send it, and `wait` has none.
        if matches!(self, Self::Evaluate(_) | Self::Resize(_) | Self::ScrollIntoView(_)) {
            tab.note_input();
        }
        match self {
            Self::Click(click) => click.run(tab).await.map(|()| Details::new()),
            Self::ClickCoords(click) => click.run(tab).await.map(|()| Details::new()),
            Self::Hover(approach) => approach.hover(tab).await.map(|()| Details::new()),
            Self::ScrollIntoView(approach) => approach.scroll_into_view(tab).await.map(|()| Details::new()),
            Self::Drag(drag) => drag.run(tab).await.map(|()| Details::new()),
            Self::Select(select) => select.run(tab).await,
            Self::Fill(fill) => fill.run(tab).await,
            Self::Resize(resize) => resize.run(tab).await.map(|()| Details::new()),
            Self::Close => {
                delivery::mark()?;
                tabs.close(tab);
                Ok(Details::new())
            }
            Self::Batch(batch) => batch.run(tabs, tab).await,
            Self::Type(typing) => typing.run(tab).await,
            Self::Press(press) => press.run(tab).await.map(|()| Details::new()),
            Self::Wait(wait) => wait.run(tab).await.map(|()| Details::new()),
            Self::Evaluate(evaluate) => evaluate.run(tab).await,
        }
    }
}

/// Waits for the tab's input, and fails if the tab has meanwhile ceased to be as the caller expects.
async fn take_turn(tab: &Tab) -> Result<tokio::sync::MutexGuard<'_, ()>> {
    let turn = tab.input.lock().await;
    delivery::check().map(|()| turn)
}

/// `timeoutMs` of an act that waits for an element.
fn element_timeout(args: Args<'_>) -> Result<Duration> {
    args.timeout(60_000, 500..=60_000)
}

/// `timeoutMs` of `wait` and `evaluate`.
fn long_timeout(args: Args<'_>) -> Result<Duration> {
    args.timeout(60_000, 500..=120_000)
}

fn delay(args: Args<'_>) -> Result<Duration> {
    Ok(Duration::from_millis(args.integer("delayMs", 0..=5000)?.unwrap_or(0)))
}
