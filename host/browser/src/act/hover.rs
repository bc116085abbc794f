//! `hover` and `scrollIntoView`: getting to an element without pressing it.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::input::DispatchMouseEventType;
use codecell_js::page;
use serde::Deserialize;

use super::aim::{Manner, Purpose, aim};
use super::attempts::{Attempts, CheckResult, Target};
use super::keyboard::modifier_keys;
use super::mouse::Held;
use super::navigation_watch::NavigationWatch;
use crate::args::Args;
use crate::error::Result;
use crate::page::Page;

pub(crate) struct Approach {
    target: Target,
    timeout: Duration,
    manner: Manner,
    held: Held,
    is_of_page: bool,
}

#[derive(Deserialize)]
struct Revealed(bool);

impl CheckResult for Revealed {
    fn has_changed_page(&self) -> bool {
        self.0
    }
}

impl Approach {
    pub fn parse(args: Args<'_>) -> Result<Self> {
        let mut held = Held::parse(args)?;
        held.modifiers = modifier_keys(args)?.iter().fold(held.modifiers, |bits, key| bits | key.modifier_bit());
        Ok(Self {
            target: Target::parse(args)?,
            timeout: super::element_timeout(args)?,
            manner: Manner::of_approach(args, "position")?,
            held,
            is_of_page: args.is_of_page(),
        })
    }

    pub async fn hover(&self, page: &Page) -> Result<()> {
        let mut attempts = Attempts::new(&self.target, self.timeout);
        loop {
            let _input_lock = attempts.lock_input(page).await?;
            let aimed = aim(page, &self.target, Purpose::Hover, self.manner, attempts.failures());
            let Some((element, point)) = attempts.check(aimed).await? else { continue };
            if self.manner.trial {
                return Ok(());
            }
            let navigation = NavigationWatch::of_input_to(page, &element.frame);
            let input = async {
                page.session()?.run(self.held.event(DispatchMouseEventType::MouseMoved, point)).await?;
                navigation.flush().await
            };
            return navigation.run_and_wait(input).await.map(drop);
        }
    }

    pub async fn scroll_into_view(&self, page: &Page) -> Result<()> {
        let attempts = Attempts::new(&self.target, self.timeout);
        attempts.until_ready::<Revealed>(page, page::REVEAL, &[self.is_of_page.into()]).await.map(drop)
    }
}
