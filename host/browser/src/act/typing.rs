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
use super::text::{Text, enter_secret};
use crate::args::Args;
use crate::delivery::{self, Progress};
use crate::element::Element;
use crate::error::{Code, Error, Result, within};
use crate::page::{Details, Frame, Page};
use crate::settings::Settings;

const KEY_INTERVAL: Duration = Duration::from_millis(75);

pub(crate) struct Type {
    target: Target,
    timeout: Duration,
    text: Text,
    submit: bool,
    slowly: bool,
    /// `fill` reads its fields again at its end.
    is_read_again: bool,
    /// The field must end up with the text, as for `fill` of a locator.
    is_exact: bool,
    force: bool,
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

#[derive(Deserialize, Clone, Copy, PartialEq)]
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

/// What keys are added to.
#[derive(Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
enum FieldKind {
    Editor,
    Line,
    Lines,
}

/// What came of `replace`.
pub(super) enum Typed {
    Text(Box<Element>, ReadBack),
    /// Nothing was sent, since the element is a `<select>`.
    List(Box<Element>),
    /// Nothing was sent, since the element is a checkbox, a radio button or a switch.
    Toggle,
}

impl Typed {
    pub fn read_back(self, target: &Target) -> Result<ReadBack> {
        match self {
            Self::Text(_, read_back) => Ok(read_back),
            Self::List(_) => Err(unfit(target, "it is a <select>, which is not editable and takes `select`")),
            Self::Toggle => Err(unfit(target, "it is not editable, and takes `click`, or `fill` with true or false")),
        }
    }
}

fn unfit(target: &Target, reason: &str) -> Error {
    Code::OperationFailed.error(format!(
        "{target} cannot be typed into: {reason}. Check the element and the text against a new snapshot."
    ))
}

impl Type {
    pub fn parse(args: Args<'_>, settings: &Settings) -> Result<Self> {
        Ok(Self {
            target: Target::parse(args)?,
            timeout: super::element_timeout(args)?,
            text: Text::parse(args, settings)?,
            submit: args.flag("submit")?,
            slowly: args.flag("slowly")?,
            is_read_again: false,
            is_exact: args.is_of_page(),
            force: args.flag("force")?,
        })
    }

    pub(super) fn of_fill(target: Target, timeout: Duration, text: Text) -> Self {
        let is_read_again = matches!(text, Text::Plain(_));
        Self { target, timeout, text, submit: false, slowly: false, is_read_again, is_exact: false, force: false }
    }

    pub async fn run(&self, page: &Page) -> Result<Details> {
        if let (true, Text::Plain(text)) = (self.slowly, &self.text) {
            return self.key_after_key(page, text).await;
        }
        let read_back = match self.replace(page, None).await? {
            Typed::List(_) if self.is_exact => {
                return Err(unfit(&self.target, "it is a <select>, which takes `selectOption`"));
            }
            Typed::Toggle if self.is_exact => return Err(unfit(&self.target, "it takes `check` or `uncheck`")),
            typed => typed.read_back(&self.target)?,
        };
        Ok(read_back.into_details(&self.target))
    }

    /// `found` is the target's element, if the caller holds it already.
    pub(super) async fn replace(&self, page: &Page, found: Option<Element>) -> Result<Typed> {
        let attempts = Attempts::new(&self.target, self.timeout).starting_with(found);
        delivery::set_progress(Progress::Prepared);
        // A secret goes to no frame before that frame's origin has been checked.
        let arguments = |element: &Element| Ok(vec![json!(self.text.for_frame(&element.frame)?), json!(self.force)]);
        let Ready { input_lock: _input_lock, element, navigation, answer } =
            attempts.until_ready_with(page, page::PREPARE_FIELD, arguments).await?;
        delivery::set_progress(Progress::All);
        let text = self.text.for_frame(&element.frame)?;
        let input = match answer {
            Prepared::Send(input) => input,
            Prepared::Select => return Ok(Typed::List(Box::new(element))),
            Prepared::Toggle => return Ok(Typed::Toggle),
            Prepared::Unfit(reason) => return Err(unfit(&self.target, &reason)),
        };
        let replace = async {
            delivery::check()?;
            match (input, &self.text) {
                (Input::Nothing, _) => {}
                (Input::Boxes, Text::Secret(secret)) => enter_secret(page, &element.frame, secret, true).await?,
                (_, Text::Secret(secret)) => {
                    if input == Input::Paste {
                        select_all(page).await?;
                    }
                    enter_secret(page, &element.frame, secret, false).await?;
                }
                (Input::Text, _) => insert(page, text).await?,
                (Input::Delete, _) => tap(page, "Delete").await?,
                (Input::Paste, _) => paste(page, &element, text).await?,
                (Input::Boxes, _) => fill_boxes(page, &element).await?,
            }
            self.read_back(page, &element, text).await
        };
        let read_back = navigation.run_and_wait(replace).await?.unwrap_or_default();
        if self.is_exact {
            read_back.check_exact(&self.target)?;
        }
        read_back.check_taken(&self.target)?;
        if self.submit {
            self.press_enter(page, &element.frame, &read_back).await?;
        }
        Ok(Typed::Text(Box::new(element), read_back))
    }

    async fn read_back(&self, page: &Page, element: &Element, text: &str) -> Result<ReadBack> {
        let mut is_selected = false;
        loop {
            let arguments = [json!(text), json!(is_selected), json!(self.is_read_again)];
            let mut read: ReadBack = element.call(page::READ_FIELD, &arguments).await?;
            if let Text::Secret(_) = self.text {
                read = read.of_secret();
            }
            match read.needs {
                Some(Need::Boxes) => fill_boxes(page, element).await?,
                Some(Need::Selection) => {
                    select_all(page).await?;
                    is_selected = true;
                }
                None => {
                    if is_selected {
                        // The next key would otherwise replace the document.
                        tap(page, "ArrowRight").await?;
                    }
                    return Ok(read);
                }
            }
        }
    }

    async fn key_after_key(&self, page: &Page, text: &str) -> Result<Details> {
        let _input_lock = Click::plain(self.target.clone(), self.timeout).run_and_keep_lock(page).await?;
        // The click may have replaced the element, or its page.
        let watch = async {
            let element = self.target.find(page).await.ok()??;
            let kind = element.call::<Option<FieldKind>>(page::WATCH_FIELD, &[]).await.ok()?;
            Some((element, kind))
        };
        let (element, kind) = within(INPUT_TIMEOUT, watch.map(Ok)).await?.unzip();
        let kind = kind.flatten();
        let frame = element.as_ref().map_or_else(|| page.main_frame(), |element| Ok(element.frame.clone()))?;
        let whole = text.replace("\r\n", "\n");
        // A last Enter may send the text off, so it waits for the field to be read. Reading an editor moves its cursor.
        let before_enter = whole.strip_suffix('\n').filter(|_| kind != Some(FieldKind::Editor));
        let read =
            async |navigation: NavigationWatch<'_>, text: &str| match element.as_ref().filter(|_| !text.is_empty()) {
                Some(element) => navigation.run_and_wait(self.read_back(page, element, text)).await,
                None => Ok(None),
            };
        let (navigation, text) = (NavigationWatch::of_input_to(page, &frame), before_enter.unwrap_or(&whole));
        for (index, character) in text.chars().enumerate() {
            if index > 0 {
                tokio::time::sleep(KEY_INTERVAL).await;
            }
            within(INPUT_TIMEOUT, tap(page, &character.to_string())).await?;
        }
        let mut read_back = read(navigation, text).await?.unwrap_or_default();
        if before_enter.is_some() {
            self.press_enter(page, &frame, &read_back).await?;
            if kind == Some(FieldKind::Lines) && page.shows(frame.document) {
                let after = read(NavigationWatch::of_input_to(page, &frame), &whole).await?;
                read_back = after.filter(ReadBack::holds_all).unwrap_or(read_back);
            }
        }
        if self.submit {
            self.press_enter(page, &frame, &read_back).await?;
        }
        Ok(read_back.into_details(&self.target))
    }

    async fn press_enter(&self, page: &Page, frame: &Frame, read_back: &ReadBack) -> Result<()> {
        // If typing has navigated already, Enter would go to another page.
        if !page.shows(frame.document) {
            return Ok(());
        }
        read_back.check_whole(&self.target)?;
        let navigation = NavigationWatch::of_input_to(page, frame);
        let enter = async {
            tap(page, "Enter").await?;
            navigation.flush().await
        };
        navigation.run_and_wait(enter).await.map(drop)
    }
}

async fn paste(page: &Page, editor: &Element, text: &str) -> Result<()> {
    select_all(page).await?;
    if text.is_empty() {
        return tap(page, "Backspace").await;
    }
    if editor.call(page::PASTE_TEXT, &[json!(text)]).await? { Ok(()) } else { insert(page, text).await }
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
