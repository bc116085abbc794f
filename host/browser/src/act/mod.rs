//! The `act` action. An act is parsed and checked whole before anything touches the page.

mod aim;
mod attempts;
mod batch;
mod check;
mod click;
mod drag;
mod evaluate;
mod fill;
mod focus;
mod hover;
mod keyboard;
mod keys;
mod mouse;
mod navigation_watch;
mod page_wait;
mod pointer;
mod read_back;
mod resize;
mod script;
mod select;
mod text;
mod tool_call;
mod typing;
mod wait;

use std::time::Duration;

use serde_json::Value;

use crate::action::ActKind;
use crate::args::Args;
use crate::delivery;
use crate::error::{Code, Result};
use crate::locator::Locator;
use crate::page::{Details, Page};
use crate::settings::Settings;
use crate::tabs::{Tab, Tabs};
use attempts::Target;
pub(crate) use script::result_of_script;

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
    Check(check::Check),
    Focus(focus::Focus),
    Keys(keys::Keys),
    Pointer(pointer::Pointer),
    PageWait(page_wait::PageWait),
    Script(script::Script),
    ToolCall(tool_call::ToolCall),
}

impl Act {
    pub fn parse(args: Args<'_>, settings: &Settings) -> Result<Self> {
        let kind = ActKind::parse(args)?;
        let instead_of_selector = match kind {
            ActKind::Press => Some("Keys go to the focused element, so `click` it first."),
            ActKind::Evaluate => Some("Pass a `ref`, or use document.querySelector in `fn`."),
            ActKind::ClickCoords => Some("Use `click` for an element."),
            ActKind::Fill => Some("Give each field a `ref`, or use `type`."),
            ActKind::Resize | ActKind::Close | ActKind::Mouse | ActKind::CallTool => {
                Some("It applies to the whole tab, so leave that out.")
            }
            ActKind::Click
            | ActKind::Type
            | ActKind::Hover
            | ActKind::ScrollIntoView
            | ActKind::Drag
            | ActKind::Select
            | ActKind::Wait
            | ActKind::Check
            | ActKind::Focus
            | ActKind::Batch => None,
        };
        if let Some(advice) = instead_of_selector
            && args.string("selector")?.is_some()
        {
            return Err(Code::SelectorUnsupported.error(format!("`{kind}` takes no `selector`. {advice}")));
        }
        if !settings.evaluate_enabled
            && (kind == ActKind::Evaluate || (kind == ActKind::Wait && args.string("fn")?.is_some()))
        {
            let instead = match args.is_of_page() {
                true => "Read with locators, `table()` or `markdown()`, and wait with `waitFor()`.",
                false => "Read with `text` or `snapshot`, and wait for `text`, `selector` or `url`.",
            };
            return Err(
                Code::EvaluateDisabled.error(format!("Page scripts are off (`browser.evaluateEnabled`). {instead}"))
            );
        }
        let (is_of_page, has_locator) = (args.is_of_page(), Locator::in_field(args, "ref")?.is_some());
        Ok(match kind {
            ActKind::Type if is_of_page && args.string("mode")?.is_some() => {
                Self::Keys(keys::Keys::text(args, settings)?)
            }
            ActKind::Press if is_of_page || has_locator => Self::Keys(keys::Keys::chord(args)?),
            ActKind::Wait
                if has_locator || (is_of_page && ["urlNot", "fn"].iter().any(|key| args.get(key).is_some())) =>
            {
                Self::PageWait(page_wait::PageWait::parse(args, settings)?)
            }
            ActKind::Evaluate if is_of_page => Self::Script(script::Script::parse(args)?),
            ActKind::Check => Self::Check(check::Check::parse(args)?),
            ActKind::Focus => Self::Focus(focus::Focus::parse(args)?),
            ActKind::Mouse => Self::Pointer(pointer::Pointer::parse(args)?),
            ActKind::CallTool => Self::ToolCall(tool_call::ToolCall::parse(args)?),
            ActKind::Click => Self::Click(click::Click::parse(args)?),
            ActKind::ClickCoords => Self::ClickCoords(click::ClickCoords::parse(args)?),
            ActKind::Hover => Self::Hover(hover::Approach::parse(args)?),
            ActKind::ScrollIntoView => Self::ScrollIntoView(hover::Approach::parse(args)?),
            ActKind::Drag => Self::Drag(drag::Drag::parse(args)?),
            ActKind::Select => Self::Select(select::Select::parse(args)?),
            ActKind::Fill => Self::Fill(fill::Fill::parse(args, settings)?),
            ActKind::Resize => Self::Resize(resize::Resize::parse(args)?),
            ActKind::Close => Self::Close,
            ActKind::Batch => Self::Batch(batch::Batch::parse(args, settings)?),
            ActKind::Type => Self::Type(typing::Type::parse(args, settings)?),
            ActKind::Press => Self::Press(keyboard::Press::parse(args)?),
            ActKind::Wait => Self::Wait(wait::Wait::parse(args)?),
            ActKind::Evaluate => Self::Evaluate(evaluate::Evaluate::parse(args)?),
        })
    }

    /// The click with which `upload` and `download` begin.
    pub fn click_on(args: Args<'_>, timeout: Duration) -> Result<Option<Self>> {
        Ok(Target::in_field(args, "ref")?
            .map(|target| Self::Click(click::Click::plain(target, timeout.min(Duration::from_secs(60))))))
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

    /// What to answer in place of `details`, if a dialog came only once the act had its result.
    pub fn despite_dialog(&self, tab: &Tab, details: Value) -> Result<Value> {
        let is_blocked = details["blockedByDialog"] == true && delivery::has_sent();
        match self {
            Self::Script(script) if is_blocked => {
                script.result_so_far(tab).map_or(Ok(details), |result| Ok(tab.details(result?)))
            }
            _ => Ok(details),
        }
    }

    pub async fn run(&self, tabs: &Tabs, tab: &Tab) -> Result<Details> {
        let work = Box::pin(self.perform(tabs, tab));
        // Each act of a batch is guarded by itself.
        if matches!(self, Self::Batch(_)) { work.await } else { tab.guard_act(tab.downloads.let_begin(work)).await }
    }

    async fn perform(&self, tabs: &Tabs, tab: &Tab) -> Result<Details> {
        delivery::check()?;
        // The other acts note their input as they send it, and `wait` has none.
        if matches!(
            self,
            Self::Evaluate(_) | Self::Script(_) | Self::ToolCall(_) | Self::Resize(_) | Self::ScrollIntoView(_)
        ) {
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
            Self::Check(check) => check.run(tab).await.map(|_| Details::new()),
            Self::Focus(focus) => focus.run(tab).await.map(|()| Details::new()),
            Self::Keys(keys) => keys.run(tab).await.map(|()| Details::new()),
            Self::Pointer(pointer) => pointer.run(tab).await.map(|()| Details::new()),
            Self::PageWait(wait) => wait.run(tab).await,
            Self::Script(script) => script.run(tab).await,
            Self::ToolCall(call) => call.run(tab).await,
            Self::Evaluate(evaluate) => {
                // What the script itself sets off is no reason to doubt its result.
                let mut details = tab.qualify(async { Ok(Details::new()) }).await?;
                details.extend(evaluate.run(tab).await?);
                Ok(details)
            }
        }
    }
}

/// Waits for the tab's input, and fails if the tab has meanwhile ceased to be as the caller expects.
async fn lock_input(page: &Page) -> Result<tokio::sync::MutexGuard<'_, ()>> {
    let input_lock = page.input.lock().await;
    delivery::check().map(|()| input_lock)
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

/// How long a button stays down.
fn hold(args: Args<'_>) -> Result<Duration> {
    Ok(Duration::from_millis(args.integer("holdMs", 0..=20_000)?.unwrap_or(0)))
}
