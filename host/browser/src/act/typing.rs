//! `type`: replaces a field's content with real input, and reads it back.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::input::InsertTextParams;
use codecell_js::page;
use serde::Deserialize;
use serde_json::json;

use super::INPUT_TIMEOUT;
use super::attempts::{Answer, Attempts, Ready, Target};
use super::click::Click;
use super::keyboard::{Key, strike};
use super::select::Select;
use super::settle::Aftermath;
use crate::args::Args;
use crate::delivery;
use crate::element::Element;
use crate::error::{Code, Error, Result, within};
use crate::tabs::{Details, Frame, Tab};

const KEY_INTERVAL: Duration = Duration::from_millis(75);

pub(crate) struct Type {
    target: Target,
    timeout: Duration,
    text: String,
    submit: bool,
    slowly: bool,
    /// In a `fill`, the text may name an option of a `<select>`.
    may_select: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Prepared {
    Unfit(String),
    Select,
    Send(Input),
}

impl Answer for Prepared {
    fn has_changed_page(&self) -> bool {
        matches!(self, Self::Send(_))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Input {
    Text,
    Delete,
    Nothing,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct ReadBack {
    ignored: bool,
    value: Option<String>,
}

impl Type {
    pub fn parse(args: Args<'_>) -> Result<Self> {
        Ok(Self {
            target: Target::parse(args)?,
            timeout: super::element_timeout(args)?,
            text: args.text("text")?.ok_or_else(|| args.invalid("`type` needs `text`; \"\" clears the field."))?.into(),
            submit: args.flag("submit")?,
            slowly: args.flag("slowly")?,
            may_select: false,
        })
    }

    pub(super) fn of_fill(target: Target, timeout: Duration, text: &str) -> Self {
        Self { target, timeout, text: text.into(), submit: false, slowly: false, may_select: true }
    }

    pub async fn run(&self, tab: &Tab) -> Result<Details> {
        self.run_on(tab, None).await
    }

    /// `found` is the target's element, if the caller holds it already.
    pub(super) async fn run_on(&self, tab: &Tab, found: Option<Element>) -> Result<Details> {
        if self.slowly {
            return self.key_after_key(tab).await.map(|()| Details::new());
        }
        let attempts = Attempts::new(&self.target, self.timeout).starting_with(found);
        let Ready { turn, element, aftermath, answer } =
            attempts.until_ready(tab, page::PREPARE_FIELD, &[json!(self.text)]).await?;
        let input = match answer {
            Prepared::Send(input) => input,
            Prepared::Select if self.may_select => {
                drop(turn);
                let values = vec![self.text.clone()];
                return Select { target: self.target.clone(), timeout: self.timeout, values }.run(tab).await;
            }
            Prepared::Select => return Err(self.unfit("it is a <select>, which is not editable and takes `select`")),
            Prepared::Unfit(reason) => return Err(self.unfit(&reason)),
        };
        let replace = async {
            match input {
                Input::Text => {
                    delivery::check()?;
                    insert(tab, &self.text).await?;
                }
                Input::Delete => tap(tab, "Delete").await?,
                Input::Nothing => {}
            }
            element.call::<ReadBack>(page::READ_FIELD, &[json!(self.text)]).await
        };
        let read_back = aftermath.settle(replace).await?.unwrap_or_default();
        if read_back.ignored {
            return Err(Code::OperationFailed.error(format!(
                "{} ignored the text, and holds what it did before. Try `slowly: true`.",
                self.target
            )));
        }
        self.submit(tab, &element.frame).await?;
        Ok(read_back.value.map(|value| ("value".into(), value.into())).into_iter().collect())
    }

    fn unfit(&self, reason: &str) -> Error {
        Code::OperationFailed.error(format!(
            "{} cannot be typed into: {reason}. Check the element and the text against a new snapshot.",
            self.target
        ))
    }

    async fn key_after_key(&self, tab: &Tab) -> Result<()> {
        let _turn = Click::plain(self.target.clone(), self.timeout).run_and_keep_turn(tab).await?;
        for (index, character) in self.text.replace("\r\n", "\n").chars().enumerate() {
            if index > 0 {
                tokio::time::sleep(KEY_INTERVAL).await;
            }
            within(INPUT_TIMEOUT, tap(tab, &character.to_string())).await?;
        }
        self.submit(tab, &tab.main_frame()?).await
    }

    async fn submit(&self, tab: &Tab, frame: &Frame) -> Result<()> {
        // If typing has navigated already, Enter would go to another page.
        if !self.submit || !tab.shows(frame.document) {
            return Ok(());
        }
        let aftermath = Aftermath::of_input_to(tab, frame);
        let enter = async {
            tap(tab, "Enter").await?;
            aftermath.flush().await
        };
        aftermath.settle(enter).await.map(drop)
    }
}

async fn insert(tab: &Tab, text: &str) -> Result<()> {
    tab.session()?.run(InsertTextParams::new(text)).await.map(drop)
}

/// Presses one key. A control character, which has none, is inserted.
async fn tap(tab: &Tab, name: &str) -> Result<()> {
    delivery::check()?;
    match Key::named(name) {
        Some(key) => strike(tab, &[key], Duration::ZERO).await,
        None => insert(tab, name).await,
    }
}
