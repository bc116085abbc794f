//! `hover` and `scrollIntoView`: getting to an element without pressing it.

use std::time::Duration;

use codecell_js::page;
use serde::Deserialize;

use super::aim::{Purpose, aim};
use super::attempts::{Attempts, CheckResult, Target};
use super::mouse::move_to;
use super::navigation_watch::NavigationWatch;
use crate::args::Args;
use crate::error::Result;
use crate::page::Page;

pub(crate) struct Approach {
    target: Target,
    timeout: Duration,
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
        Ok(Self { target: Target::parse(args)?, timeout: super::element_timeout(args)? })
    }

    pub async fn hover(&self, page: &Page) -> Result<()> {
        let mut attempts = Attempts::new(&self.target, self.timeout);
        loop {
            let _input_lock = attempts.lock_input(page).await?;
            let aimed = aim(page, &self.target, Purpose::Hover, attempts.failures());
            let Some((element, point)) = attempts.check(aimed).await? else { continue };
            let navigation = NavigationWatch::of_input_to(page, &element.frame);
            let input = async {
                page.session()?.run(move_to(point)).await?;
                navigation.flush().await
            };
            return navigation.run_and_wait(input).await.map(drop);
        }
    }

    pub async fn scroll_into_view(&self, page: &Page) -> Result<()> {
        Attempts::new(&self.target, self.timeout).until_ready::<Revealed>(page, page::REVEAL, &[]).await.map(drop)
    }
}
