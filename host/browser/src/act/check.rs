//! `check`: clicks a checkbox, radio button or switch if it lacks a state, and sees that it takes it.

use codecell_js::page;
use serde::Deserialize;
use serde_json::json;

use super::attempts::{Attempts, CheckResult};
use super::click::Click;
use crate::args::Args;
use crate::element::Element;
use crate::error::{Code, Result, within};
use crate::page::Page;

pub(crate) struct Check {
    pub(super) click: Click,
    pub(super) wanted: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Toggle {
    Unfit(String),
    /// How many clicks it may take to reach the wanted state.
    Clicks(u8),
}

impl CheckResult for Toggle {
    fn has_changed_page(&self) -> bool {
        false
    }
}

impl Check {
    pub fn parse(args: Args<'_>) -> Result<Self> {
        Ok(Self { click: Click::parse(args)?, wanted: args.boolean("checked")?.unwrap_or(true) })
    }

    pub async fn run(&self, page: &Page) -> Result<Element> {
        let (target, wanted) = (&self.click.target, [json!(self.wanted)]);
        let ready = Attempts::new(target, self.click.timeout).until_ready(page, page::PLAN_TOGGLE, &wanted).await?;
        drop(ready.input_lock);
        let clicks = match ready.answer {
            Toggle::Unfit(reason) => return Err(Code::OperationFailed.error(format!("{target} {reason}"))),
            Toggle::Clicks(0) => return Ok(ready.element),
            Toggle::Clicks(clicks) => clicks,
        };
        for _ in 0..clicks {
            self.click.run(page).await?;
            if self.click.manner.trial {
                return Ok(ready.element);
            }
            match within(super::INPUT_TIMEOUT, ready.element.call(page::BECOMES_CHECKED, &wanted)).await {
                Ok(false) => {}
                // The click took the document away, as with a filter that submits its form.
                Err(error) if error.is_refusal() => return Ok(ready.element),
                outcome => return outcome.map(|_| ready.element),
            }
        }
        Err(Code::OperationFailed
            .error(format!("{target} was clicked, but did not take the state. Take a snapshot to see why.")))
    }
}
