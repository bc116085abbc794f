//! `click`: real pointer input, sent only to a point where it reaches its element.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::input::{DispatchMouseEventParams, DispatchMouseEventType, MouseButton};
use codecell_js::page;
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::attempts::{Attempt, Attempts, Obstacle, Target};
use super::keyboard::{HeldKeys, Key};
use super::settle::Aftermath;
use crate::args::Args;
use crate::element::{Element, World, frame_owner};
use crate::error::Result;
use crate::tabs::Tab;

/// Each attempt scrolls in the next way, to get out from under fixed headers and footers.
const ALIGNMENTS: [&str; 4] = ["nearest", "center", "end", "start"];

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Point {
    x: f64,
    y: f64,
}

pub(crate) struct Click {
    target: Target,
    timeout: Duration,
    button: MouseButton,
    count: i64,
    modifiers: Vec<Key>,
    hover: Duration,
}

impl Click {
    pub(super) fn plain(target: Target, timeout: Duration) -> Self {
        Self { target, timeout, button: MouseButton::Left, count: 1, modifiers: Vec::new(), hover: Duration::ZERO }
    }

    pub fn parse(args: Args<'_>) -> Result<Self> {
        let modifier = |name| {
            Key::named(name).filter(Key::is_modifier).ok_or_else(|| {
                args.invalid(format!("{name:?} is not a modifier. Use Alt, Control, ControlOrMeta, Meta or Shift."))
            })
        };
        Ok(Self {
            target: Target::parse(args)?,
            timeout: super::element_timeout(args)?,
            button: match args.string("button")? {
                None | Some("left") => MouseButton::Left,
                Some("right") => MouseButton::Right,
                Some("middle") => MouseButton::Middle,
                Some(_) => return Err(args.invalid("`button` must be left, right or middle.")),
            },
            count: if args.flag("doubleClick")? { 2 } else { 1 },
            modifiers: args.strings("modifiers")?.into_iter().map(modifier).collect::<Result<_>>()?,
            hover: super::delay(args)?,
        })
    }

    pub async fn run(&self, tab: &Tab) -> Result<()> {
        self.run_and_keep_turn(tab).await.map(drop)
    }

    /// Clicks, and keeps other acts from the tab's input until the result is dropped.
    pub(super) async fn run_and_keep_turn<'t>(&self, tab: &'t Tab) -> Result<tokio::sync::MutexGuard<'t, ()>> {
        let mut attempts = Attempts::new(&self.target, self.timeout + self.hover);
        let mut hover = self.hover;
        loop {
            let turn = attempts.turn(tab).await?;
            let alignment = ALIGNMENTS[attempts.failures() % ALIGNMENTS.len()];
            let Some((element, point)) = attempts.check(aim(tab, &self.target, alignment)).await? else { continue };
            if !hover.is_zero() {
                // Hovering may change the page, so the aim is taken again afterwards.
                tab.session()?.post(move_to(point));
                tokio::time::sleep(std::mem::take(&mut hover)).await;
                continue;
            }
            let aftermath = Aftermath::of_input_to(tab, &element.frame);
            match aftermath.settle(self.press(tab, &element, point)).await?.flatten() {
                Some(miss) => attempts.failed(miss)?,
                None => return Ok(turn),
            }
        }
    }

    /// Sends the click. If something else came under the pointer, the page never sees it, and that is returned.
    async fn press(&self, tab: &Tab, element: &Element, point: Point) -> Result<Option<Obstacle>> {
        let session = tab.session()?;
        let mut held = HeldKeys::new(session.clone());
        let mut sent: Vec<_> = self.modifiers.iter().map(|key| held.down(key)).collect();
        let modifiers = Some(held.modifiers());
        sent.push(session.run(DispatchMouseEventParams { modifiers, ..move_to(point) }));
        let pressed_buttons = match self.button {
            MouseButton::Right => 2,
            MouseButton::Middle => 4,
            _ => 1,
        };
        for count in 1..=self.count {
            use DispatchMouseEventType::{MousePressed, MouseReleased};
            for (phase, buttons, force) in [(MousePressed, pressed_buttons, 0.5), (MouseReleased, 0, 0.0)] {
                sent.push(session.run(DispatchMouseEventParams {
                    modifiers,
                    button: Some(self.button.clone()),
                    buttons: Some(buttons),
                    click_count: Some(count),
                    force: Some(force),
                    ..DispatchMouseEventParams::new(phase, point.x, point.y)
                }));
            }
        }
        try_join_all(sent).await?;
        held.release().await?;
        element.call(page::END_GUARD, &[]).await
    }
}

fn move_to(point: Point) -> DispatchMouseEventParams {
    DispatchMouseEventParams::new(DispatchMouseEventType::MouseMoved, point.x, point.y)
}

/// Finds the element, and a point of the tab's viewport where a press reaches it through every frame around it.
async fn aim(tab: &Tab, target: &Target, alignment: &str) -> Result<Attempt<(Element, Point)>> {
    let Some(element) = target.find(tab).await? else { return Ok(Attempt::Blocked(Obstacle::Missing)) };
    let mut aimed: Attempt<Point> = element.call(page::AIM, &[json!(alignment)]).await?;
    let mut frame = element.frame.clone();
    let point = loop {
        let point = match aimed {
            Attempt::Ready(point) => point,
            Attempt::Blocked(obstacle) => return Ok(Attempt::Blocked(obstacle)),
        };
        let Some((parent, iframe)) = frame_owner(tab, &frame).await? else { break point };
        let iframe = Element::of_node(tab, parent.clone(), iframe, World::Ours).await?;
        aimed = iframe.call(page::AIM_THROUGH_FRAME, &[json!(point)]).await?;
        frame = parent;
    };
    if element.frame.parent.is_some() {
        // The browser routes input to frames by what it last drew, which lags behind a scroll.
        tab.session()?.run(move_to(point)).await?;
        if !element.call::<bool>(page::HAS_POINTER, &[]).await? {
            return Ok(Attempt::Blocked(Obstacle::Moving));
        }
    }
    Ok(Attempt::Ready((element, point)))
}
