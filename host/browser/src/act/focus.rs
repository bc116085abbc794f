//! `focus`: gives an element the focus or takes it away, or selects its text.

use std::time::Duration;

use codecell_js::page;
use serde::Deserialize;

use super::attempts::{Attempts, CheckResult, Ready, Target};
use crate::args::Args;
use crate::error::Result;
use crate::page::Page;

pub(crate) struct Focus {
    target: Target,
    timeout: Duration,
    /// As the page function `moveFocus` names it.
    how: &'static str,
    force: bool,
}

#[derive(Deserialize)]
pub(super) struct Moved(bool);

impl CheckResult for Moved {
    fn has_changed_page(&self) -> bool {
        self.0
    }
}

impl Focus {
    pub fn parse(args: Args<'_>) -> Result<Self> {
        let mode = args.string("mode")?.unwrap_or("focus");
        let how = ["focus", "blur", "select"].into_iter().find(|how| *how == mode);
        let how = how.ok_or_else(|| args.invalid("`mode` must be focus, blur or select."))?;
        Ok(Self {
            target: Target::parse(args)?,
            timeout: super::element_timeout(args)?,
            how,
            force: args.flag("force")?,
        })
    }

    /// For the element that keys are meant for, if the call names one.
    pub(super) fn before_keys(args: Args<'_>) -> Result<Option<Self>> {
        let timeout = super::element_timeout(args)?;
        Ok(Target::in_field(args, "ref")?.map(|target| Self { target, timeout, how: "keys", force: false }))
    }

    pub(super) async fn take<'t>(&self, page: &'t Page) -> Result<Ready<'t, Moved>> {
        let arguments = [self.how.into(), self.force.into()];
        Attempts::new(&self.target, self.timeout).until_ready(page, page::MOVE_FOCUS, &arguments).await
    }

    pub async fn run(&self, page: &Page) -> Result<()> {
        let ready = self.take(page).await?;
        ready.navigation.run_and_wait(ready.navigation.flush()).await.map(drop)
    }
}
