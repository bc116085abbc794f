//! Real mouse events.

use chromiumoxide::cdp::browser_protocol::input::{
    CancelDraggingParams, DispatchMouseEventParams, DispatchMouseEventType, MouseButton,
};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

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

pub(super) fn button(args: Args<'_>) -> Result<MouseButton> {
    match args.string("button")? {
        None | Some("left") => Ok(MouseButton::Left),
        Some("right") => Ok(MouseButton::Right),
        Some("middle") => Ok(MouseButton::Middle),
        Some(_) => Err(args.invalid("`button` must be left, right or middle.")),
    }
}

pub(super) fn click_count(args: Args<'_>) -> Result<i64> {
    Ok(if args.flag("doubleClick")? { 2 } else { 1 })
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

    fn send(&self, phase: DispatchMouseEventType, count: i64) -> Reply<IgnoredAny> {
        let bit = match self.button {
            MouseButton::Right => 2,
            MouseButton::Middle => 4,
            _ => 1,
        };
        self.session.run(DispatchMouseEventParams {
            modifiers: Some(self.modifiers),
            button: (self.is_down || phase == DispatchMouseEventType::MouseReleased).then(|| self.button.clone()),
            buttons: Some(if self.is_down { bit } else { 0 }),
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
