//! `type`: replaces a field's content with real input, and reads it back.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::input::InsertTextParams;
use codecell_js::page;
use serde::Deserialize;
use serde_json::json;

use super::INPUT_TIMEOUT;
use super::attempts::{Attempts, CheckResult, Ready, Target};
use super::click::Click;
use super::keyboard::{Key, strike};
use super::navigation_watch::NavigationWatch;
use super::select::Select;
use crate::args::Args;
use crate::delivery;
use crate::element::Element;
use crate::error::{Code, Error, Result, within};
use crate::page::{Details, Frame, Page};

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

impl CheckResult for Prepared {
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

    pub async fn run(&self, page: &Page) -> Result<Details> {
        self.run_on(page, None).await
    }

    /// `found` is the target's element, if the caller holds it already.
    pub(super) async fn run_on(&self, page: &Page, found: Option<Element>) -> Result<Details> {
        if self.slowly {
            return self.key_after_key(page).await.map(|()| Details::new());
        }
        let attempts = Attempts::new(&self.target, self.timeout).starting_with(found);
        let Ready { input_lock, element, navigation, answer } =
            attempts.until_ready(page, page::PREPARE_FIELD, &[json!(self.text)]).await?;
        let input = match answer {
            Prepared::Send(input) => input,
            Prepared::Select if self.may_select => {
                drop(input_lock);
                let values = vec![self.text.clone()];
                return Select { target: self.target.clone(), timeout: self.timeout, values }.run(page).await;
            }
            Prepared::Select => return Err(self.unfit("it is a <select>, which is not editable and takes `select`")),
            Prepared::Unfit(reason) => return Err(self.unfit(&reason)),
        };
        let replace = async {
            match input {
                Input::Text => {
                    delivery::check()?;
                    insert(page, &self.text).await?;
                }
                Input::Delete => tap(page, "Delete").await?,
                Input::Nothing => {}
            }
            element.call::<ReadBack>(page::READ_FIELD, &[json!(self.text)]).await
        };
        let read_back = navigation.run_and_wait(replace).await?.unwrap_or_default();
        if read_back.ignored {
            return Err(Code::OperationFailed.error(format!(
                "{} ignored the text, and holds what it did before. Try `slowly: true`.",
                self.target
            )));
        }
        self.submit(page, &element.frame).await?;
        Ok(read_back.value.map(|value| ("value".into(), value.into())).into_iter().collect())
    }

    fn unfit(&self, reason: &str) -> Error {
        Code::OperationFailed.error(format!(
            "{} cannot be typed into: {reason}. Check the element and the text against a new snapshot.",
            self.target
        ))
    }

    async fn key_after_key(&self, page: &Page) -> Result<()> {
        let _input_lock = Click::plain(self.target.clone(), self.timeout).run_and_keep_lock(page).await?;
        for (index, character) in self.text.replace("\r\n", "\n").chars().enumerate() {
            if index > 0 {
                tokio::time::sleep(KEY_INTERVAL).await;
            }
            within(INPUT_TIMEOUT, tap(page, &character.to_string())).await?;
        }
        self.submit(page, &page.main_frame()?).await
    }

    async fn submit(&self, page: &Page, frame: &Frame) -> Result<()> {
        // If typing has navigated already, Enter would go to another page.
        if !self.submit || !page.shows(frame.document) {
            return Ok(());
        }
        let navigation = NavigationWatch::of_input_to(page, frame);
        let enter = async {
            tap(page, "Enter").await?;
            navigation.flush().await
        };
        navigation.run_and_wait(enter).await.map(drop)
    }
}

async fn insert(page: &Page, text: &str) -> Result<()> {
    page.session()?.run(InsertTextParams::new(text)).await.map(drop)
}

/// Presses one key. A control character, which has none, is inserted.
async fn tap(page: &Page, name: &str) -> Result<()> {
    delivery::check()?;
    match Key::named(name) {
        Some(key) => strike(page, &[key], Duration::ZERO).await,
        None => insert(page, name).await,
    }
}
