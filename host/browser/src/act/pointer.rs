//! `mouse`: the mouse of `page`, which goes to points and not to elements.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::input::{DispatchMouseEventParams, DispatchMouseEventType, MouseButton};

use super::mouse::{self, Held, Mouse, Point};
use super::navigation_watch::NavigationWatch;
use crate::args::Args;
use crate::error::Result;
use crate::page::Page;

const MAX_STEPS: u64 = 1000;

pub(crate) struct Pointer {
    input: Input,
    button: MouseButton,
    count: i64,
    held: Held,
}

enum Input {
    Move { to: Point, steps: u64 },
    Click { at: Point, hold: Duration },
    Down,
    Up,
    Wheel(Point),
}

impl Pointer {
    pub fn parse(args: Args<'_>) -> Result<Self> {
        let number = |key| args.number(key)?.ok_or_else(|| args.invalid(format!("`{key}` must be CSS pixels.")));
        let point = |x, y| Ok::<_, crate::Error>(Point { x: number(x)?, y: number(y)? });
        let input = match args.string("mode")? {
            Some("move") => {
                Input::Move { to: point("x", "y")?, steps: args.integer("steps", 1..=MAX_STEPS)?.unwrap_or(1) }
            }
            Some("click") => Input::Click { at: point("x", "y")?, hold: super::hold(args)? },
            Some("down") => Input::Down,
            Some("up") => Input::Up,
            Some("wheel") => Input::Wheel(point("deltaX", "deltaY")?),
            _ => return Err(args.invalid("`mode` must be move, click, down, up or wheel.")),
        };
        Ok(Self { input, button: mouse::button(args)?, count: mouse::click_count(args)?, held: Held::parse(args)? })
    }

    pub async fn run(&self, page: &Page) -> Result<()> {
        let _input_lock = super::lock_input(page).await?;
        let navigation = NavigationWatch::of_input_to(page, &page.main_frame()?);
        let input = async {
            self.send(page).await?;
            navigation.flush().await
        };
        navigation.run_and_wait(input).await.map(drop)
    }

    async fn send(&self, page: &Page) -> Result<()> {
        use DispatchMouseEventType::*;
        let (session, (x, y)) = (page.session()?, *page.pointer.lock());
        let at_rest = |phase| self.held.event(phase, Point { x, y });
        let of_button = |phase, is_down: bool| {
            let (event, bit) = (at_rest(phase), mouse::bit_of(&self.button));
            let buttons = event.buttons.map(|held| if is_down { held | bit } else { held & !bit });
            let force = Some(if buttons == Some(0) { 0.0 } else { 0.5 });
            DispatchMouseEventParams {
                button: Some(self.button.clone()),
                buttons,
                force,
                click_count: Some(self.count),
                ..event
            }
        };
        let event = match self.input {
            Input::Move { to, steps } => {
                for step in 1..=steps {
                    let share = step as f64 / steps as f64;
                    let point = Point { x: x + (to.x - x) * share, y: y + (to.y - y) * share };
                    *page.pointer.lock() = (point.x, point.y);
                    // Moves that are sent together are merged into one.
                    session.run(self.held.event(MouseMoved, point)).await?;
                }
                return Ok(());
            }
            Input::Click { at, hold } => {
                *page.pointer.lock() = (at.x, at.y);
                let mut mouse = Mouse::new(session, self.button.clone(), self.held.modifiers);
                let moved = mouse.go(at);
                return mouse.click(self.count, hold, vec![moved]).await;
            }
            Input::Down => of_button(MousePressed, true),
            Input::Up => of_button(MouseReleased, false),
            Input::Wheel(by) => {
                DispatchMouseEventParams { delta_x: Some(by.x), delta_y: Some(by.y), ..at_rest(MouseWheel) }
            }
        };
        session.run(event).await.map(drop)
    }
}
