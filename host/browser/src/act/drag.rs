//! `drag`. Chromium turns real mouse input into HTML drag and drop where the page asks for that.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::input::MouseButton;
use codecell_js::page;
use serde::Deserialize;

use super::INPUT_TIMEOUT;
use super::aim::{Manner, Purpose, aim};
use super::attempts::{Attempt, Attempts, Obstacle, Target};
use super::mouse::{Mouse, Point};
use super::navigation_watch::NavigationWatch;
use crate::args::Args;
use crate::delivery::{self, Progress};
use crate::element::Element;
use crate::error::{Result, within};
use crate::page::Page;

/// The first moves, in pixels. Browsers and libraries begin a drag only past a threshold.
const LIFT: [f64; 3] = [2.0, 6.0, 12.0];
/// Libraries follow a drag by its moves, and miss one that jumps.
const STEPS: u8 = 5;
/// How many frames the browser gets to route the pointer into the end's frame after a scroll.
const ROUTING_FRAMES: usize = 10;

/// In pixels. A sortable list gives up an item's place only once the pointer is past its middle.
const OVERSHOOT: f64 = 3.0;
const MAX_NUDGES: usize = 5;
/// As a share of the end's size. A list that measured its items before the drag moved them may want more.
const FAR_OVERSHOOT: f64 = 0.45;

/// Chromium keeps scrolling while a drag rests near an edge of the viewport, so the end would never be still.
const AWAY_FROM_EDGES: Point = Point { x: 100.0, y: 100.0 };
const ATTEMPTS_IN_PLACE: usize = 4;

pub(crate) struct Drag {
    start: Target,
    end: Target,
    timeout: Duration,
    at_start: Manner,
    at_end: Manner,
}

/// What `restingLayout` gives.
#[derive(Deserialize, PartialEq)]
struct Layout {
    places: String,
    x: f64,
    y: f64,
    width: f64,
    height: f64,
}

impl Drag {
    pub fn parse(args: Args<'_>) -> Result<Self> {
        Ok(Self {
            start: Target::of_fields(args, "startRef", "startSelector")?,
            end: Target::of_fields(args, "endRef", "endSelector")?,
            timeout: super::element_timeout(args)?,
            at_start: Manner::of_approach(args, "startPosition")?,
            at_end: Manner::of_approach(args, "endPosition")?,
        })
    }

    pub async fn run(&self, page: &Page) -> Result<()> {
        let mut at_start = Attempts::new(&self.start, self.timeout);
        let mut at_end = Attempts::new(&self.end, self.timeout);
        delivery::set_progress(Progress::Part);
        let purpose = loop {
            let _input_lock = at_end.lock_input(page).await?;
            if let Some(purpose) = at_end.check(self.survey_end(page, at_end.failures())).await? {
                break purpose;
            }
        };
        let (_input_lock, mut mouse, mut from) = loop {
            let input_lock = at_start.lock_input(page).await?;
            let purpose = if self.at_start.trial { Purpose::Hover } else { Purpose::Press };
            let aimed = aim(page, &self.start, purpose, self.at_start, at_start.failures());
            let Some((element, point)) = at_start.check(aimed).await? else { continue };
            if self.at_start.trial {
                return Ok(());
            }
            let mut mouse = Mouse::new(page.session()?, MouseButton::Left, 0);
            match within(INPUT_TIMEOUT, lift(&mut mouse, &element, point)).await? {
                Some(miss) => at_start.failed(miss)?,
                None => break (input_lock, mouse, point),
            }
        };
        let (element, to) = loop {
            at_end.pause().await?;
            if let Some(aimed) = at_end.check(aim(page, &self.end, purpose, self.at_end, at_end.failures())).await? {
                break aimed;
            }
            if at_end.failures() == ATTEMPTS_IN_PLACE {
                from = AWAY_FROM_EDGES;
                within(INPUT_TIMEOUT, mouse.go(from)).await?;
            }
        };
        let navigation = NavigationWatch::of_input_to(page, &element.frame);
        let input = async {
            let first: Layout = element.call(page::RESTING_LAYOUT, &[]).await?;
            carry(&mut mouse, from, to, &element).await?;
            if !self.at_end.has_position() {
                let_list_catch_up(&mut mouse, from, to, &element, &first).await?;
            }
            delivery::set_progress(Progress::All);
            mouse.up(1).await?;
            element.call::<()>(page::AWAIT_FRAME, &[]).await
        };
        navigation.run_and_wait(input).await.map(drop)
    }

    /// Checks the end before anything is pressed. One that is not shown may be a zone that the drag brings up.
    async fn survey_end(&self, page: &Page, failures: usize) -> Result<Attempt<Purpose>> {
        Ok(match aim(page, &self.end, Purpose::Drop, self.at_end, failures).await? {
            Attempt::Ready(_) => Attempt::Ready(Purpose::DropThroughCover),
            Attempt::Blocked(Obstacle::Missing | Obstacle::Hidden) => Attempt::Ready(Purpose::Drop),
            Attempt::Blocked(obstacle) => Attempt::Blocked(obstacle),
        })
    }
}

/// Presses, and begins the drag before any scroll takes the element away. Gives what took the press, if it missed.
async fn lift(mouse: &mut Mouse, element: &Element, point: Point) -> Result<Option<Obstacle>> {
    tokio::try_join!(mouse.go(point), mouse.down(1))?;
    let miss: Option<Obstacle> = element.call(page::END_GUARD, &[]).await?;
    if miss.is_none() {
        for distance in LIFT {
            // To the left where there is room, since the viewport's width is not known here.
            let x = if point.x > LIFT[2] { point.x - distance } else { point.x + distance };
            mouse.go(Point { x, ..point }).await?;
        }
        // Libraries take up the drag in a timer.
        element.call::<()>(page::AWAIT_FRAME, &[]).await?;
    }
    Ok(miss)
}

async fn carry(mouse: &mut Mouse, from: Point, to: Point, end: &Element) -> Result<()> {
    for step in 1..=STEPS {
        let share = f64::from(step) / f64::from(STEPS);
        mouse.go(Point { x: from.x + (to.x - from.x) * share, y: from.y + (to.y - from.y) * share }).await?;
    }
    // The move that enters an element brings `dragenter`, and only the next one the `dragover` that allows a drop.
    for _ in 0..ROUTING_FRAMES {
        let has_arrived = end.frame.parent.is_none() || end.call(page::HAS_POINTER, &[]).await?;
        end.call::<()>(page::AWAIT_FRAME, &[]).await?;
        mouse.go(to).await?;
        if has_arrived {
            break;
        }
    }
    Ok(())
}

/// A sortable list ignores the pointer while its items slide, so the pointer keeps moving until that changes nothing.
async fn let_list_catch_up(mouse: &mut Mouse, from: Point, to: Point, end: &Element, first: &Layout) -> Result<()> {
    let (right, down) = (to.x - from.x, to.y - from.y);
    let mut layout: Layout = end.call(page::RESTING_LAYOUT, &[]).await?;
    for _ in 0..MAX_NUDGES {
        let share = match (layout.x, layout.y) == (first.x, first.y) {
            true => FAR_OVERSHOOT * (first.width / right.abs().max(1.0)).min(first.height / down.abs().max(1.0)),
            false => OVERSHOOT / right.hypot(down).max(OVERSHOOT),
        };
        let beyond = Point { x: to.x + right * share, y: to.y + down * share };
        mouse.go(beyond).await?;
        mouse.go(beyond).await?;
        let before = std::mem::replace(&mut layout, end.call(page::RESTING_LAYOUT, &[]).await?);
        mouse.go(to).await?;
        if layout == before {
            break;
        }
    }
    // On a small element, the way back is a new entry.
    mouse.go(to).await.map(drop)
}
