//! Keys of a US keyboard, real key events, and `press`.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::input::{DispatchKeyEventParams, DispatchKeyEventType};
use chromiumoxide::keys::{KeyDefinition, USKEYBOARD_LAYOUT};
use futures::future::try_join_all;
use serde::de::IgnoredAny;

use super::navigation_watch::NavigationWatch;
use crate::args::Args;
use crate::devtools::{Reply, Session};
use crate::error::Result;
use crate::page::Page;

const ALT: i64 = 1;
const CONTROL: i64 = 2;
const META: i64 = 4;
const SHIFT: i64 = 8;

const ALIASES: &[(&str, &str)] = &[
    ("Esc", "Escape"),
    ("Return", "Enter"),
    ("Del", "Delete"),
    ("Ctrl", "Control"),
    ("Cmd", "Meta"),
    ("ControlOrMeta", if cfg!(target_os = "macos") { "Meta" } else { "Control" }),
];

static LAYOUT: &[KeyDefinition] = &USKEYBOARD_LAYOUT;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Key {
    key: String,
    code: &'static str,
    key_code: i64,
    shift: Shift,
}

/// What a held Shift does to a key.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Shift {
    ChangesCode,
    ChangesCharacter,
    Nothing,
}

impl Key {
    /// A key by its value (`a`, `Enter`), its code (`KeyA`) or an alias. Any one character is a key.
    pub fn named(name: &str) -> Option<Self> {
        let name = ALIASES.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(name)).map_or(name, |(_, key)| key);
        let name = if matches!(name, "\n" | "\r") { "Enter" } else { name };
        let is_character = name.chars().count() == 1;
        let is_it = |candidate: &str| candidate == name || (!is_character && candidate.eq_ignore_ascii_case(name));
        let by_value = LAYOUT.iter().filter(|key| is_it(key.key)).min_by_key(|key| key.code.starts_with("Numpad"));
        let shift = if is_character { Shift::ChangesCharacter } else { Shift::ChangesCode };
        // The layout has these only on the number pad, or not at all.
        let missing = [("+", "+", "Equal", 187), ("*", "*", "Digit8", 56), ("NumpadEnter", "Enter", "NumpadEnter", 13)];
        if let Some((_, key, code, key_code)) = missing.into_iter().find(|(own, ..)| is_it(own)) {
            return Some(Self { key: key.into(), code, key_code, shift });
        }
        match by_value.or_else(|| LAYOUT.iter().find(|key| is_it(key.code))) {
            Some(key) => Some(Self { key: key.key.into(), code: key.code, key_code: key.key_code, shift }),
            None => (is_character && !name.contains(char::is_control)).then(|| Self {
                key: name.into(),
                code: "",
                key_code: 0,
                shift,
            }),
        }
    }

    pub fn is_modifier(&self) -> bool {
        self.modifier_bit() != 0
    }

    /// Playwright types a character as it is named, whether or not Shift is down.
    pub fn literal(self) -> Self {
        Self { shift: if self.shift == Shift::ChangesCharacter { Shift::Nothing } else { self.shift }, ..self }
    }

    pub fn is_same_key(&self, other: &Self) -> bool {
        self.code == other.code
    }

    /// Whether a US keyboard has it.
    pub fn is_on_keyboard(&self) -> bool {
        !self.code.is_empty()
    }

    pub fn modifier_bit(&self) -> i64 {
        match self.key.as_str() {
            "Alt" => ALT,
            "Control" => CONTROL,
            "Meta" => META,
            "Shift" => SHIFT,
            _ => 0,
        }
    }

    /// The key as it reads with Shift held. The layout lists that after the plain one, but lacks two.
    fn shifted(&self) -> Self {
        let key = match self.code {
            _ if self.shift == Shift::Nothing => &self.key,
            "Digit8" => "*",
            "Equal" => "+",
            code if self.key.len() == 1 => {
                LAYOUT.iter().rfind(|key| key.code == code).map_or(&*self.key, |key| key.key)
            }
            _ => &self.key,
        };
        Self { key: key.into(), ..*self }
    }

    fn text(&self) -> Option<&str> {
        match self.key.as_str() {
            "Enter" => Some("\r"),
            key => (key.chars().count() == 1 && key != "\0").then_some(key),
        }
    }

    /// On macOS editing shortcuts belong to the menu bar, which DevTools input passes by.
    fn editing_command(&self, modifiers: i64) -> Option<&'static str> {
        let commands = [("KeyA", "selectAll"), ("KeyC", "copy"), ("KeyV", "paste"), ("KeyX", "cut"), ("KeyZ", "undo")];
        let (_, command) = commands.into_iter().find(|(code, _)| *code == self.code)?;
        (cfg!(target_os = "macos") && modifiers == META).then_some(command)
    }

    /// `held` are the modifiers that are down already.
    pub fn down_event(&self, held: i64) -> DispatchKeyEventParams {
        let modifiers = held | self.modifier_bit();
        let key = if modifiers & SHIFT == 0 { self.clone() } else { self.shifted() };
        let text = key.text().filter(|_| modifiers & !SHIFT == 0).map(String::from);
        let phase = if text.is_some() { DispatchKeyEventType::KeyDown } else { DispatchKeyEventType::RawKeyDown };
        let commands = key.editing_command(modifiers).map(|command| vec![command.into()]);
        DispatchKeyEventParams { unmodified_text: text.clone(), text, commands, ..key.event(phase, modifiers) }
    }

    /// `held` are the modifiers that stay down.
    pub fn up_event(&self, held: i64) -> DispatchKeyEventParams {
        if held & SHIFT == 0 { self.clone() } else { self.shifted() }.event(DispatchKeyEventType::KeyUp, held)
    }

    fn event(&self, phase: DispatchKeyEventType, modifiers: i64) -> DispatchKeyEventParams {
        DispatchKeyEventParams {
            modifiers: Some(modifiers),
            key: Some(self.key.clone()),
            code: Some(self.code.into()),
            windows_virtual_key_code: Some(self.key_code),
            is_keypad: self.code.starts_with("Numpad").then_some(true),
            location: self.is_modifier().then_some(if self.code.ends_with("Right") { 2 } else { 1 }),
            ..DispatchKeyEventParams::new(phase)
        }
    }
}

/// The keys that are down. They come up when this is dropped, so a cancelled act leaves none stuck.
pub(super) struct HeldKeys {
    session: Session,
    keys: Vec<Key>,
    /// The modifiers that were down before, and stay so.
    base: i64,
}

impl HeldKeys {
    pub fn over(session: Session, base: i64) -> Self {
        Self { session, keys: Vec::new(), base }
    }

    pub fn modifiers(&self) -> i64 {
        self.keys.iter().fold(self.base, |bits, key| bits | key.modifier_bit())
    }

    pub fn down(&mut self, key: &Key) -> Reply<IgnoredAny> {
        let event = key.down_event(self.modifiers());
        self.keys.push(key.clone());
        self.session.run(event)
    }

    fn all_up(&mut self) -> Vec<Reply<IgnoredAny>> {
        let up = || Some(self.keys.pop()?.up_event(self.modifiers()));
        let events: Vec<_> = std::iter::from_fn(up).collect();
        events.into_iter().map(|event| self.session.run(event)).collect()
    }

    pub async fn release(mut self) -> Result<()> {
        try_join_all(self.all_up()).await.map(drop)
    }
}

impl Drop for HeldKeys {
    fn drop(&mut self) {
        self.all_up();
    }
}

/// Presses keys together, holds them for `hold`, and lets them go.
pub(super) async fn strike(page: &Page, keys: &[Key], hold: Duration) -> Result<()> {
    strike_over(page, keys, hold, 0).await
}

/// `strike`, while the modifiers in `base` are down.
pub(super) async fn strike_over(page: &Page, keys: &[Key], hold: Duration, base: i64) -> Result<()> {
    let mut held = HeldKeys::over(page.session()?, base);
    let downs = try_join_all(keys.iter().map(|key| held.down(key)).collect::<Vec<_>>());
    if hold.is_zero() {
        return tokio::try_join!(downs, held.release()).map(drop);
    }
    downs.await?;
    tokio::time::sleep(hold).await;
    held.release().await
}

pub(crate) struct Press {
    keys: Vec<Key>,
    hold: Duration,
}

impl Press {
    pub fn parse(args: Args<'_>) -> Result<Self> {
        Ok(Self { keys: chord(args)?, hold: super::delay(args)? })
    }

    pub async fn run(&self, page: &Page) -> Result<()> {
        let _input_lock = super::lock_input(page).await?;
        let navigation = NavigationWatch::of_input_to(page, &page.main_frame()?);
        let input = async {
            strike(page, &self.keys, self.hold).await?;
            navigation.flush().await
        };
        navigation.run_and_wait(input).await.map(drop)
    }
}

pub(super) fn chord(args: Args<'_>) -> Result<Vec<Key>> {
    let chord = args.text("key")?.filter(|chord| !chord.is_empty());
    let chord = chord.ok_or_else(|| args.invalid("`press` needs a `key`, such as Enter, a or Control+Shift+T."))?;
    parse_chord(chord).ok_or_else(|| {
        args.invalid(format!(
            "{chord:?} is not a key. Use one such as Enter, a or Control+Shift+T; for text use `type`."
        ))
    })
}

pub(super) fn modifier_keys(args: Args<'_>) -> Result<Vec<Key>> {
    let modifier = |name| {
        Key::named(name).filter(Key::is_modifier).ok_or_else(|| {
            args.invalid(format!("{name:?} is not a modifier. Use Alt, Control, ControlOrMeta, Meta or Shift."))
        })
    };
    args.strings("modifiers")?.into_iter().map(modifier).collect()
}

/// `+` joins keys, except where it is a key itself, as in `Control++`.
fn parse_chord(mut chord: &str) -> Option<Vec<Key>> {
    const MAX_KEYS: usize = 8;
    let mut keys = Vec::new();
    while keys.len() < MAX_KEYS {
        let end = chord.char_indices().skip(1).find(|(_, c)| *c == '+').map(|(at, _)| at);
        let name = &chord[..end.unwrap_or(chord.len())];
        keys.push(Key::named(name).or_else(|| Key::named(name.trim()))?);
        let Some(end) = end else { return Some(keys) };
        chord = &chord[end + 1..];
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chords_are_read_by_value_code_and_alias() {
        for (chord, expected) in [
            ("Control+Shift+T", Some("Control/ControlLeft Shift/ShiftLeft T/KeyT")),
            ("Ctrl++", Some("Control/ControlLeft +/Equal")),
            ("cmd + KeyA", Some("Meta/MetaLeft a/KeyA")),
            ("Space", Some(" /Space")),
            (" ", Some(" /Space")),
            ("ArrowUp", Some("ArrowUp/ArrowUp")),
            ("-", Some("-/Minus")),
            ("한", Some("한/")),
            ("Control+", None),
            ("hello", None),
        ] {
            let names =
                |keys: Vec<Key>| keys.iter().map(|k| format!("{}/{}", k.key, k.code)).collect::<Vec<_>>().join(" ");
            assert_eq!(parse_chord(chord).map(names).as_deref(), expected, "{chord}");
        }
    }
}
