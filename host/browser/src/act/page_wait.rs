//! The waits of `page`: for a locator's state, for another address, or for a script to give something truthy.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::evaluate::stop_runaway_script;
use super::script::Script;
use crate::args::Args;
use crate::error::{Error, Result};
use crate::locator::{Locator, MISSING};
use crate::page::{Details, plain_value};
use crate::secrets::Secrets;
use crate::settings::Settings;
use crate::tabs::Tab;

const POLL_PAUSE: Duration = Duration::from_millis(15);

pub(crate) struct PageWait {
    condition: Condition,
    timeout: Duration,
}

enum Condition {
    /// What `visible` may read as, where `None` is no element; and what the element is until then.
    State(Locator, &'static [Option<bool>], &'static str),
    /// The cell knows the address with its secrets replaced.
    UrlNot(String, Secrets),
    Truthy(Script, Duration),
}

impl PageWait {
    pub fn parse(args: Args<'_>, settings: &Settings) -> Result<Self> {
        let condition = match (Locator::in_field(args, "ref")?, args.text("urlNot")?) {
            (Some(locator), _) => match args.string("state")?.unwrap_or("visible") {
                "visible" => Condition::State(locator, &[Some(true)], "not visible"),
                "hidden" => Condition::State(locator, &[Some(false), None], "visible"),
                "attached" => Condition::State(locator, &[Some(true), Some(false)], MISSING),
                "detached" => Condition::State(locator, &[None], "in the page"),
                _ => return Err(args.invalid("`state` must be visible, hidden, attached or detached.")),
            },
            (None, Some(url)) => Condition::UrlNot(url.into(), settings.secrets.clone()),
            (None, None) => Condition::Truthy(Script::parse(args)?, super::hold(args)?.max(POLL_PAUSE)),
        };
        Ok(Self { condition, timeout: super::long_timeout(args)? })
    }

    pub async fn run(&self, tab: &Tab) -> Result<Details> {
        let late = |what: &str| {
            Error::new(format!("{what} after {} ms. The page is {}", self.timeout.as_millis(), tab.url())).timed_out()
        };
        match &self.condition {
            Condition::State(locator, wanted, unmet) => {
                let attempt = || async {
                    let is_visible = locator.read(tab, "visible", None).await?.and_then(|read| read.as_bool());
                    Ok(wanted.contains(&is_visible).then(Details::new))
                };
                locator.wait(self.timeout, unmet, attempt).await
            }
            Condition::UrlNot(url, secrets) => {
                let moved =
                    tab.until(|frames| frames.main().is_some_and(|main| secrets.redacted(main.url.clone()) != *url));
                timeout(self.timeout, moved).await.map_err(|_| late("The address had not changed"))??;
                Ok(Details::new())
            }
            Condition::Truthy(script, pause) => {
                let tries = async {
                    loop {
                        match script.test(tab).await {
                            Ok(Some(value)) => return Ok(plain_value(value)),
                            Err(error) if !error.is_refusal() => return Err(error),
                            _ => sleep(*pause).await,
                        }
                    }
                };
                let Ok(outcome) = timeout(self.timeout, tries).await else {
                    stop_runaway_script(&tab.main_frame()?).await;
                    return Err(late("The function still gave nothing truthy"));
                };
                outcome
            }
        }
    }
}
