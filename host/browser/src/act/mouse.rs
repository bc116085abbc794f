//! Real mouse events.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::input::{
    CancelDraggingParams, DispatchMouseEventParams, DispatchMouseEventType, MouseButton,
};
use futures::future::try_join_all;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::keyboard::Key;
use crate::args::Args;
use crate::devtools::{Reply, Session};
use crate::error::Result;

/// In CSS pixels, from the corner of a viewport.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Point {
    pub x: f64,
    pub y: f64,
}

pub(super) fn move_to(point: Point) -> DispatchMouseEventParams {
    DispatchMouseEventParams::new(DispatchMouseEventType::MouseMoved, point.x, point.y)
}

fn button_named(args: Args<'_>, name: &str) -> Result<MouseButton> {
    match name {
        "left" => Ok(MouseButton::Left),
        "right" => Ok(MouseButton::Right),
        "middle" => Ok(MouseButton::Middle),
        _ => Err(args.invalid("`button` must be left, right or middle.")),
    }
}

pub(super) fn button(args: Args<'_>) -> Result<MouseButton> {
    button_named(args, args.string("button")?.unwrap_or("left"))
}

pub(super) fn bit_of(button: &MouseButton) -> i64 {
    match button {
        MouseButton::Right => 2,
        MouseButton::Middle => 4,
        _ => 1,
    }
}

pub(super) fn click_count(args: Args<'_>) -> Result<i64> {
    let given = args.integer("clickCount", 0..=100)?.map(|count| count as i64);
    Ok(given.unwrap_or(if args.flag("doubleClick")? { 2 } else { 1 }))
}

/// What earlier calls of a cell have left down. The cell keeps track, so that nothing stays stuck for the next one.
#[derive(Default)]
pub(super) struct Held {
    pub modifiers: i64,
    buttons: Vec<MouseButton>,
}

impl Held {
    pub fn parse(args: Args<'_>) -> Result<Self> {
        let keys = args.strings("heldKeys")?.into_iter().filter_map(Key::named);
        let buttons = args.strings("heldButtons")?.into_iter().map(|name| button_named(args, name));
        Ok(Self {
            modifiers: keys.fold(0, |bits, key| bits | key.modifier_bit()),
            buttons: buttons.collect::<Result<_>>()?,
        })
    }

    pub fn event(&self, phase: DispatchMouseEventType, point: Point) -> DispatchMouseEventParams {
        DispatchMouseEventParams {
            modifiers: Some(self.modifiers),
            button: self.buttons.last().cloned(),
            buttons: Some(self.buttons.iter().fold(0, |bits, button| bits | bit_of(button))),
            force: Some(if self.buttons.is_empty() { 0.0 } else { 0.5 }),
            ..DispatchMouseEventParams::new(phase, point.x, point.y)
        }
    }
}

/// The pointer and one of its buttons. If that is down when this is dropped, it comes up with no click and no drop.
pub(super) struct Mouse {
    session: Session,
    button: MouseButton,
    modifiers: i64,
    at: Point,
    is_down: bool,
}

impl Mouse {
    pub fn new(session: Session, button: MouseButton, modifiers: i64) -> Self {
        Self { session, button, modifiers, at: Point { x: 0.0, y: 0.0 }, is_down: false }
    }

    pub fn go(&mut self, point: Point) -> Reply<IgnoredAny> {
        self.at = point;
        self.send(DispatchMouseEventType::MouseMoved, 0)
    }

    /// `count` is 2 for the second press of a double click.
    pub fn down(&mut self, count: i64) -> Reply<IgnoredAny> {
        self.is_down = true;
        self.send(DispatchMouseEventType::MousePressed, count)
    }

    pub fn up(&mut self, count: i64) -> Reply<IgnoredAny> {
        self.is_down = false;
        self.send(DispatchMouseEventType::MouseReleased, count)
    }

    /// Clicks `count` times, and waits for that and for what was `sent` before it.
    pub async fn click(&mut self, count: i64, hold: Duration, mut sent: Vec<Reply<IgnoredAny>>) -> Result<()> {
        for count in 1..=count {
            sent.push(self.down(count));
            if !hold.is_zero() {
                try_join_all(std::mem::take(&mut sent)).await?;
                tokio::time::sleep(hold).await;
            }
            sent.push(self.up(count));
        }
        try_join_all(sent).await.map(drop)
    }

    fn send(&self, phase: DispatchMouseEventType, count: i64) -> Reply<IgnoredAny> {
        self.session.run(DispatchMouseEventParams {
            modifiers: Some(self.modifiers),
            button: (self.is_down || phase == DispatchMouseEventType::MouseReleased).then(|| self.button.clone()),
            buttons: Some(if self.is_down { bit_of(&self.button) } else { 0 }),
            click_count: Some(count),
            force: Some(if self.is_down { 0.5 } else { 0.0 }),
            ..DispatchMouseEventParams::new(phase, self.at.x, self.at.y)
        })
    }
}

impl Drop for Mouse {
    fn drop(&mut self) {
        if self.is_down {
            self.session.post(CancelDraggingParams {});
            drop(self.up(0));
        }
    }
}
