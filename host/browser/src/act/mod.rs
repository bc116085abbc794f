//! The `act` action. An act is parsed and checked whole before anything touches the page.

mod attempts;
mod click;
mod evaluate;
mod keyboard;
mod settle;
mod typing;
mod wait;

use std::time::Duration;

use crate::args::Args;
use crate::error::{Code, Result};
use crate::settings::Settings;
use crate::tabs::{Details, Tab};

const KINDS: &str = "click, type, press, wait, evaluate";
/// How long a page may take over input that it has been sent.
const INPUT_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) enum Act {
    Click(click::Click),
    Type(typing::Type),
    Press(keyboard::Press),
    Wait(wait::Wait),
    Evaluate(evaluate::Evaluate),
}

impl Act {
    pub fn parse(args: Args<'_>, settings: &Settings) -> Result<Self> {
        let kind = args.string("kind").ok().flatten().unwrap_or_default();
        if matches!(kind, "press" | "evaluate") && args.string("selector")?.is_some() {
            let advice = match kind {
                "press" => "Keys go to the focused element, so `click` it first.",
                _ => "Pass a `ref`, or use document.querySelector in `fn`.",
            };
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
            "type" => Self::Type(typing::Type::parse(args)?),
            "press" => Self::Press(keyboard::Press::parse(args)?),
            "wait" => Self::Wait(wait::Wait::parse(args)?),
            "evaluate" => Self::Evaluate(evaluate::Evaluate::parse(args)?),
            "" => return Err(Code::KindRequired.error(format!("`kind` is missing. Set it to one of: {KINDS}."))),
            _ => return Err(Code::KindRequired.error(format!("There is no act {kind:?}. Use one of: {KINDS}."))),
        })
    }

    pub async fn run(&self, tab: &Tab) -> Result<Details> {
        match self {
            Self::Click(click) => click.run(tab).await.map(|()| Details::new()),
            Self::Type(typing) => typing.run(tab).await,
            Self::Press(press) => press.run(tab).await.map(|()| Details::new()),
            Self::Wait(wait) => wait.run(tab).await.map(|()| Details::new()),
            Self::Evaluate(evaluate) => evaluate.run(tab).await,
        }
    }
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
