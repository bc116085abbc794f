//! `hover` and `scrollIntoView`: getting to an element without pressing it.

use std::time::Duration;

use codecell_js::page;
use serde::Deserialize;

use super::aim::{Purpose, aim};
use super::attempts::{Answer, Attempts, Target};
use super::mouse::move_to;
use super::settle::Aftermath;
use crate::args::Args;
use crate::error::Result;
use crate::tabs::Tab;

pub(crate) struct Approach {
    target: Target,
    timeout: Duration,
}

#[derive(Deserialize)]
struct Revealed(bool);

impl Answer for Revealed {
    fn has_changed_page(&self) -> bool {
        self.0
    }
}

impl Approach {
    pub fn parse(args: Args<'_>) -> Result<Self> {
        Ok(Self { target: Target::parse(args)?, timeout: super::element_timeout(args)? })
    }

    pub async fn hover(&self, tab: &Tab) -> Result<()> {
        let mut attempts = Attempts::new(&self.target, self.timeout);
        loop {
            let _turn = attempts.turn(tab).await?;
            let aimed = aim(tab, &self.target, Purpose::Hover, attempts.failures());
            let Some((element, point)) = attempts.check(aimed).await? else { continue };
            let aftermath = Aftermath::of_input_to(tab, &element.frame);
            let input = async {
                tab.session()?.run(move_to(point)).await?;
                aftermath.flush().await
            };
            return aftermath.settle(input).await.map(drop);
        }
    }

    pub async fn scroll_into_view(&self, tab: &Tab) -> Result<()> {
        Attempts::new(&self.target, self.timeout).until_ready::<Revealed>(tab, page::REVEAL, &[]).await.map(drop)
    }
}
