//! `select`: chooses options of a `<select>`, and reads the choice back.

use std::time::Duration;

use codecell_js::page;
use serde::Deserialize;
use serde_json::{Value, json};

use super::attempts::{Attempts, CheckResult, Target};
use crate::args::Args;
use crate::error::{Code, Result};
use crate::page::{Details, Page, plain_value, warn};

pub(crate) struct Select {
    target: Target,
    timeout: Duration,
    /// Strings, or from `page` also `{ value?, label?, index? }`.
    values: Vec<Value>,
    is_of_page: bool,
    force: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Answer {
    Unfit(String),
    Chosen {
        values: Vec<String>,
        /// The values that are selected, if the page has changed the choice.
        instead: Option<Vec<String>>,
    },
}

impl CheckResult for Answer {
    fn has_changed_page(&self) -> bool {
        matches!(self, Self::Chosen { .. })
    }
}

impl Select {
    pub(super) fn plain(target: Target, timeout: Duration, values: Vec<Value>) -> Self {
        Self { target, timeout, values, is_of_page: false, force: false }
    }

    pub fn parse(args: Args<'_>) -> Result<Self> {
        let is_of_page = args.is_of_page();
        let values: Vec<Value> = match is_of_page {
            true => args.shaped("values", "an array")?.unwrap_or_default(),
            false => args.strings("values")?.into_iter().map(Value::from).collect(),
        };
        if values.is_empty() && !is_of_page {
            return Err(args.invalid("`select` needs `values`: the values or labels of one or more options."));
        }
        let is_choice =
            |it: &Value| it.is_string() || it["value"].is_string() || it["label"].is_string() || it["index"].is_u64();
        if let Some(other) = values.iter().find(|value| !is_choice(value)) {
            return Err(args.invalid(format!(
                "{other} names no option. Give a string, or {{ value }}, {{ label }} or {{ index }}."
            )));
        }
        let plain = Self::plain(Target::parse(args)?, super::element_timeout(args)?, values);
        Ok(Self { is_of_page, force: args.flag("force")?, ..plain })
    }

    pub async fn run(&self, page: &Page) -> Result<Details> {
        let attempts = Attempts::new(&self.target, self.timeout);
        let arguments = [json!(self.values), json!({ "force": self.force, "isOfPage": self.is_of_page })];
        let ready = attempts.until_ready(page, page::CHOOSE_OPTIONS, &arguments).await?;
        let (values, instead) = match ready.answer {
            Answer::Unfit(reason) => return Err(Code::OperationFailed.error(format!("{} {reason}", self.target))),
            Answer::Chosen { values, instead } => (values, instead),
        };
        ready.navigation.run_and_wait(ready.navigation.flush()).await?;
        if !self.is_of_page {
            return Ok(instead.map(|values| ("values".into(), values.into())).into_iter().collect());
        }
        let mut details = plain_value(values);
        if let Some(instead) = instead {
            warn(&mut details, format!("{} was set, and then the page changed it to {instead:?}.", self.target));
        }
        Ok(details)
    }
}
