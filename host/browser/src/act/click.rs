//! `click`: real pointer input, sent only to a point where it reaches its element. `clickCoords`: to any point.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::input::MouseButton;
use codecell_js::page;
use futures::TryFutureExt;

use super::aim::{Manner, Purpose, aim};
use super::attempts::{Attempt, Attempts, Obstacle, Target};
use super::keyboard::{HeldKeys, Key, modifier_keys};
use super::mouse::{self, Held, Mouse, Point, move_to};
use super::navigation_watch::NavigationWatch;
use super::select::Select;
use crate::args::Args;
use crate::delivery::{self, Progress};
use crate::element::Element;
use crate::error::{Code, Result};
use crate::page::Page;

pub(crate) struct Click {
    pub(super) target: Target,
    pub(super) timeout: Duration,
    button: MouseButton,
    count: i64,
    modifiers: Vec<Key>,
    hover: Duration,
    hold: Duration,
    pub(super) manner: Manner,
    held: Held,
    /// A cell's next call comes within a millisecond, and would overtake what the click has put off.
    awaits_timers: bool,
}

impl Click {
    pub(super) fn plain(target: Target, timeout: Duration) -> Self {
        let (hover, hold, manner, held, modifiers) = Default::default();
        Self {
            target,
            timeout,
            button: MouseButton::Left,
            count: 1,
            modifiers,
            hover,
            hold,
            manner,
            held,
            awaits_timers: false,
        }
    }

    pub fn parse(args: Args<'_>) -> Result<Self> {
        Ok(Self {
            target: Target::parse(args)?,
            timeout: super::element_timeout(args)?,
            button: mouse::button(args)?,
            count: mouse::click_count(args)?,
            modifiers: modifier_keys(args)?,
            hover: super::delay(args)?,
            hold: super::hold(args)?,
            manner: Manner::parse(args, "position")?,
            held: Held::parse(args)?,
            awaits_timers: args.is_of_page(),
        })
    }

    pub async fn run(&self, page: &Page) -> Result<()> {
        self.run_and_keep_lock(page).await.map(drop)
    }

    /// Clicks, and keeps other acts from the tab's input until the result is dropped.
    pub(super) async fn run_and_keep_lock<'t>(&self, page: &'t Page) -> Result<tokio::sync::MutexGuard<'t, ()>> {
        let mut attempts = Attempts::new(&self.target, self.timeout + self.hover);
        let mut hover = self.hover;
        delivery::set_progress(Progress::Prepared);
        loop {
            let input_lock = attempts.lock_input(page).await?;
            let purpose = if hover.is_zero() && !self.manner.trial { Purpose::Press } else { Purpose::Hover };
            let aimed =
                aim(page, &self.target, purpose, self.manner, attempts.failures()).map_ok(|aimed| match aimed {
                    Attempt::Blocked(Obstacle::Listed) => Attempt::Ready(None),
                    Attempt::Blocked(obstacle) => Attempt::Blocked(obstacle),
                    Attempt::Ready(aimed) => Attempt::Ready(Some(aimed)),
                });
            let Some(aimed) = attempts.check(aimed).await? else { continue };
            if self.manner.trial {
                return Ok(input_lock);
            }
            delivery::set_progress(if hover.is_zero() { Progress::All } else { Progress::Prepared });
            let Some((element, point)) = aimed else {
                drop(input_lock);
                self.choose_option(page).await?;
                return super::lock_input(page).await;
            };
            if !hover.is_zero() {
                // Hovering may change the page, so the aim is taken again afterwards.
                page.session()?.post(move_to(point));
                tokio::time::sleep(std::mem::take(&mut hover)).await;
                continue;
            }
            let navigation = NavigationWatch::of_input_to(page, &element.frame);
            match navigation.run_and_wait(self.press(page, &element, point)).await?.flatten() {
                Some(miss) => attempts.failed(miss)?,
                None => return Ok(input_lock),
            }
            delivery::set_progress(Progress::Prepared);
        }
    }

    /// The browser draws the options of a list itself, where no pointer input reaches.
    async fn choose_option(&self, page: &Page) -> Result<()> {
        let select = Select::plain(self.target.clone(), self.timeout, Vec::new());
        select.run(page).await?.get("values").map_or(Ok(()), |values| {
            Err(Code::OperationFailed
                .error(format!("{} was chosen, but the page set its list to {values}.", self.target)))
        })
    }

    /// Sends the click. If something else came under the pointer, the page never sees it, and that is returned.
    async fn press(&self, page: &Page, element: &Element, point: Point) -> Result<Option<Obstacle>> {
        let session = page.session()?;
        let mut held = HeldKeys::over(session.clone(), self.held.modifiers);
        let mut sent: Vec<_> = self.modifiers.iter().map(|key| held.down(key)).collect();
        let mut mouse = Mouse::new(session, self.button.clone(), held.modifiers());
        sent.push(mouse.go(point));
        mouse.click(self.count, self.hold, sent).await?;
        held.release().await?;
        element.call(page::END_GUARD, &[self.awaits_timers.into()]).await
    }
}

pub(crate) struct ClickCoords {
    point: Point,
    button: MouseButton,
    count: i64,
    hold: Duration,
}

impl ClickCoords {
    pub fn parse(args: Args<'_>) -> Result<Self> {
        let coordinate = |key| {
            let number = args.get(key).and_then(|value| value.as_f64()).filter(|number| *number >= 0.0);
            number.ok_or_else(|| args.invalid(format!("`{key}` must be CSS pixels of the viewport, 0 or more.")))
        };
        Ok(Self {
            point: Point { x: coordinate("x")?, y: coordinate("y")? },
            button: mouse::button(args)?,
            count: mouse::click_count(args)?,
            hold: super::delay(args)?,
        })
    }

    pub async fn run(&self, page: &Page) -> Result<()> {
        let _input_lock = super::lock_input(page).await?;
        let navigation = NavigationWatch::of_input_to(page, &page.main_frame()?);
        let input = async {
            let mut mouse = Mouse::new(page.session()?, self.button.clone(), 0);
            let moved = mouse.go(self.point);
            *page.pointer.lock() = (self.point.x, self.point.y);
            mouse.click(self.count, self.hold, vec![moved]).await?;
            navigation.flush().await
        };
        navigation.run_and_wait(input).await.map(drop)
    }
}
