//! `select`: chooses options of a `<select>`, and reads the choice back.

use std::time::Duration;

use codecell_js::page;
use serde::Deserialize;
use serde_json::json;

use super::attempts::{Attempts, CheckResult, Target};
use crate::args::Args;
use crate::error::{Code, Result};
use crate::page::{Details, Page};

pub(crate) struct Select {
    pub(super) target: Target,
    pub(super) timeout: Duration,
    pub(super) values: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Chosen {
    Unfit(String),
    /// The values that are selected, if the page has changed the choice.
    Instead(Option<Vec<String>>),
}

impl CheckResult for Chosen {
    fn has_changed_page(&self) -> bool {
        matches!(self, Self::Instead(_))
    }
}

impl Select {
    pub fn parse(args: Args<'_>) -> Result<Self> {
        let values: Vec<_> = args.strings("values")?.into_iter().map(String::from).collect();
        if values.is_empty() {
            return Err(args.invalid("`select` needs `values`: the values or labels of one or more options."));
        }
        Ok(Self { target: Target::parse(args)?, timeout: super::element_timeout(args)?, values })
    }

    pub async fn run(&self, page: &Page) -> Result<Details> {
        let attempts = Attempts::new(&self.target, self.timeout);
        let ready = attempts.until_ready(page, page::CHOOSE_OPTIONS, &[json!(self.values)]).await?;
        match ready.answer {
            Chosen::Unfit(reason) => Err(Code::OperationFailed.error(format!("{} {reason}", self.target))),
            Chosen::Instead(values) => {
                ready.navigation.run_and_wait(ready.navigation.flush()).await?;
                Ok(values.map(|values| ("values".into(), values.into())).into_iter().collect())
            }
        }
    }
}
