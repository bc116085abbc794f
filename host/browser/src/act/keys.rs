//! The keyboard of `page`: keys and text for the focused element, or for one that is given the focus first.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::input::{CancelDraggingParams, DispatchKeyEventParams, InsertTextParams};

use super::INPUT_TIMEOUT;
use super::focus::Focus;
use super::keyboard::{Key, chord, strike_over};
use super::mouse::Held;
use super::navigation_watch::NavigationWatch;
use super::text::{Text, enter_secret, focused_frame};
use crate::args::Args;
use crate::delivery::{self, Progress};
use crate::error::{Result, within};
use crate::page::Page;
use crate::settings::Settings;

pub(crate) struct Keys {
    focus: Option<Focus>,
    input: Input,
    /// How long each key stays down.
    hold: Duration,
    modifiers: i64,
    cancels_drag: bool,
}

enum Input {
    Chord(Vec<Key>),
    Event(Box<DispatchKeyEventParams>),
    EachKey(Text),
    Insert(Text),
}

impl Keys {
    /// Of a `press`.
    pub fn chord(args: Args<'_>) -> Result<Self> {
        let (keys, held) = (Vec::from_iter(chord(args)?.into_iter().map(Key::literal)), Held::parse(args)?.modifiers);
        let is_down = |key: &Key| {
            args.strings("heldKeys")
                .is_ok_and(|all| all.into_iter().any(|name| Key::named(name).is_some_and(|held| held.is_same_key(key))))
        };
        let input = match (args.string("mode")?, keys.as_slice()) {
            (None, _) => Input::Chord(keys),
            (Some("down"), [key]) => {
                Input::Event(DispatchKeyEventParams { auto_repeat: Some(is_down(key)), ..key.down_event(held) }.into())
            }
            (Some("up"), [key]) => Input::Event(key.up_event(held & !key.modifier_bit()).into()),
            _ => return Err(args.invalid("Only one key at a time goes down or up. For a chord, use `press`.")),
        };
        Self::of(args, input)
    }

    /// Of a `type`.
    pub fn text(args: Args<'_>, settings: &Settings) -> Result<Self> {
        let text = Text::parse(args, settings)?;
        Self::of(args, if args.word("mode") == Some("insert") { Input::Insert(text) } else { Input::EachKey(text) })
    }

    fn of(args: Args<'_>, input: Input) -> Result<Self> {
        let modifiers = Held::parse(args)?.modifiers;
        let cancels_drag = args.word("key") == Some("Escape") && args.get("heldButtons").is_some();
        Ok(Self { cancels_drag, focus: Focus::before_keys(args)?, input, hold: super::hold(args)?, modifiers })
    }

    pub async fn run(&self, page: &Page) -> Result<()> {
        delivery::set_progress(Progress::Prepared);
        let (_input_lock, frame) = match &self.focus {
            Some(focus) => focus.take(page).await.map(|ready| (ready.input_lock, ready.element.frame.clone()))?,
            None => (super::lock_input(page).await?, page.main_frame()?),
        };
        let navigation = NavigationWatch::of_input_to(page, &frame);
        let mut last = None;
        if let Input::EachKey(Text::Plain(text)) = &self.input {
            let mut characters = text.chars();
            last = characters.next_back();
            for (character, count) in characters.zip(1..) {
                delivery::set_progress(Progress::Keys(count));
                within(INPUT_TIMEOUT, self.tap(page, character)).await?;
            }
        }
        delivery::set_progress(Progress::All);
        let input = async {
            // Input that DevTools sends passes by the part of the browser that ends a drag at this key.
            if self.cancels_drag {
                page.session()?.run(CancelDraggingParams {}).await?;
            }
            match (&self.input, last) {
                (Input::Chord(keys), _) => strike_over(page, keys, self.hold, self.modifiers).await?,
                (Input::Event(event), _) => drop(page.session()?.run((**event).clone()).await?),
                (Input::EachKey(Text::Plain(_)), None) => {}
                (Input::EachKey(Text::Plain(_)), Some(last)) => self.tap(page, last).await?,
                (Input::Insert(Text::Plain(text)), _) => drop(page.session()?.run(InsertTextParams::new(text)).await?),
                (Input::EachKey(Text::Secret(secret)) | Input::Insert(Text::Secret(secret)), _) => {
                    let as_keys = matches!(self.input, Input::EachKey(_));
                    enter_secret(page, &focused_frame(page).await?, secret, as_keys).await?;
                }
            }
            navigation.flush().await
        };
        navigation.run_and_wait(input).await.map(drop)
    }

    /// A character that the keyboard lacks is inserted.
    async fn tap(&self, page: &Page, character: char) -> Result<()> {
        delivery::check()?;
        match Key::named(&character.to_string()).filter(Key::is_on_keyboard) {
            Some(key) => strike_over(page, &[key.literal()], self.hold, self.modifiers).await,
            None => page.session()?.run(InsertTextParams::new(character)).await.map(drop),
        }
    }
}
