//! `type`: replaces a field's content with real input, and reads it back.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::input::InsertTextParams;
use codecell_js::page;
use futures::FutureExt;
use serde::Deserialize;
use serde_json::json;

use super::INPUT_TIMEOUT;
use super::attempts::{Attempts, CheckResult, Ready, Target};
use super::click::Click;
use super::keyboard::{Key, strike};
use super::navigation_watch::NavigationWatch;
use super::read_back::{Need, ReadBack};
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
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Prepared {
    Unfit(String),
    Select,
    Toggle,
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
    /// To a code editor, over all of its document.
    Paste,
    /// To each box of a code.
    Boxes,
}

/// What came of `replace`.
pub(super) enum Typed {
    Text(Details),
    /// Nothing was sent, since the element is a `<select>`.
    List,
    /// Nothing was sent, since the element is a checkbox, a radio button or a switch.
    Toggle,
}

impl Type {
    pub fn parse(args: Args<'_>) -> Result<Self> {
        Ok(Self {
            target: Target::parse(args)?,
            timeout: super::element_timeout(args)?,
            text: args.text("text")?.ok_or_else(|| args.invalid("`type` needs `text`; \"\" clears the field."))?.into(),
            submit: args.flag("submit")?,
            slowly: args.flag("slowly")?,
        })
    }

    pub(super) fn of_fill(target: Target, timeout: Duration, text: &str) -> Self {
        Self { target, timeout, text: text.into(), submit: false, slowly: false }
    }

    pub async fn run(&self, page: &Page) -> Result<Details> {
        if self.slowly {
            return self.key_after_key(page).await;
        }
        match self.replace(page, None).await? {
            Typed::Text(details) => Ok(details),
            Typed::List => Err(self.unfit("it is a <select>, which is not editable and takes `select`")),
            Typed::Toggle => Err(self.unfit("it is not editable, and takes `click`, or `fill` with true or false")),
        }
    }

    /// `found` is the target's element, if the caller holds it already.
    pub(super) async fn replace(&self, page: &Page, found: Option<Element>) -> Result<Typed> {
        let attempts = Attempts::new(&self.target, self.timeout).starting_with(found);
        let Ready { input_lock: _input_lock, element, navigation, answer } =
            attempts.until_ready(page, page::PREPARE_FIELD, &[json!(self.text)]).await?;
        let input = match answer {
            Prepared::Send(input) => input,
            Prepared::Select => return Ok(Typed::List),
            Prepared::Toggle => return Ok(Typed::Toggle),
            Prepared::Unfit(reason) => return Err(self.unfit(&reason)),
        };
        let replace = async {
            delivery::check()?;
            match input {
                Input::Text => insert(page, &self.text).await?,
                Input::Delete => tap(page, "Delete").await?,
                Input::Nothing => {}
                Input::Paste => self.paste(page, &element).await?,
                Input::Boxes => fill_boxes(page, &element).await?,
            }
            self.read_back(page, &element).await
        };
        let read_back = navigation.run_and_wait(replace).await?.unwrap_or_default();
        read_back.check_taken(&self.target)?;
        self.finish(page, &element.frame, read_back).await.map(Typed::Text)
    }

    async fn paste(&self, page: &Page, editor: &Element) -> Result<()> {
        select_all(page).await?;
        if self.text.is_empty() {
            return tap(page, "Backspace").await;
        }
        if editor.call(page::PASTE_TEXT, &[json!(self.text)]).await? { Ok(()) } else { insert(page, &self.text).await }
    }

    async fn read_back(&self, page: &Page, element: &Element) -> Result<ReadBack> {
        let read = async |is_selected: bool| {
            element.call::<ReadBack>(page::READ_FIELD, &[json!(self.text), json!(is_selected)]).await
        };
        let first = read(false).await?;
        match first.needs {
            None => Ok(first),
            Some(Need::Boxes) => {
                fill_boxes(page, element).await?;
                read(false).await
            }
            Some(Need::Selection) => {
                select_all(page).await?;
                let second = read(true).await?;
                // The next key would otherwise replace the document.
                tap(page, "ArrowRight").await?;
                Ok(second)
            }
        }
    }

    fn unfit(&self, reason: &str) -> Error {
        Code::OperationFailed.error(format!(
            "{} cannot be typed into: {reason}. Check the element and the text against a new snapshot.",
            self.target
        ))
    }

    async fn key_after_key(&self, page: &Page) -> Result<Details> {
        let _input_lock = Click::plain(self.target.clone(), self.timeout).run_and_keep_lock(page).await?;
        // The click may have replaced the element, or its page.
        let watch = async {
            let element = self.target.find(page).await.ok()??;
            element.call::<()>(page::WATCH_FIELD, &[]).await.ok().map(|()| element)
        };
        let element = within(INPUT_TIMEOUT, watch.map(Ok)).await?;
        let frame = element.as_ref().map_or_else(|| page.main_frame(), |element| Ok(element.frame.clone()))?;
        let navigation = NavigationWatch::of_input_to(page, &frame);
        for (index, character) in self.text.replace("\r\n", "\n").chars().enumerate() {
            if index > 0 {
                tokio::time::sleep(KEY_INTERVAL).await;
            }
            within(INPUT_TIMEOUT, tap(page, &character.to_string())).await?;
        }
        // A last Enter has sent the text off, and the field may well be empty.
        let read_back = match element.filter(|_| !self.text.is_empty() && !self.text.ends_with('\n')) {
            Some(element) => navigation.run_and_wait(self.read_back(page, &element)).await?,
            None => None,
        };
        self.finish(page, &frame, read_back.unwrap_or_default()).await
    }

    async fn finish(&self, page: &Page, frame: &Frame, read_back: ReadBack) -> Result<Details> {
        // If typing has navigated already, Enter would go to another page.
        if self.submit && page.shows(frame.document) {
            read_back.check_whole(&self.target)?;
            let navigation = NavigationWatch::of_input_to(page, frame);
            let enter = async {
                tap(page, "Enter").await?;
                navigation.flush().await
            };
            navigation.run_and_wait(enter).await?;
        }
        Ok(read_back.into_details(&self.target))
    }
}

async fn fill_boxes(page: &Page, first: &Element) -> Result<()> {
    while let Some(keys) = first.call::<Option<String>>(page::NEXT_BOX, &[]).await? {
        if keys.is_empty() {
            tap(page, "Delete").await?;
        }
        for key in keys.chars() {
            tap(page, &key.to_string()).await?;
        }
    }
    Ok(())
}

/// By the keys, since only the editor knows all of its document.
async fn select_all(page: &Page) -> Result<()> {
    let keys: Vec<_> = ["ControlOrMeta", "a"].into_iter().filter_map(Key::named).collect();
    strike(page, &keys, Duration::ZERO).await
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
