//! Where the pointer must go to reach an element, through every frame around it.

use codecell_js::page;
use serde::Serialize;
use serde_json::json;

use super::attempts::{Attempt, Obstacle, Target};
use super::mouse::{Point, move_to};
use crate::args::Args;
use crate::delivery;
use crate::element::{Element, World, frame_element};
use crate::error::Result;
use crate::page::Page;

/// Each attempt scrolls in the next way, to get out from under fixed headers and footers.
const ALIGNMENTS: [&str; 4] = ["nearest", "center", "end", "start"];

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Purpose {
    /// The page is guarded against a press that misses, until `END_GUARD`.
    Press,
    Hover,
    /// The end of a drag. The pointer is not moved.
    Drop,
    /// `Drop` on an element that was uncovered before the drag, so that what covers it now belongs to the drag.
    DropThroughCover,
}

/// How a call of `page` wants its element reached.
#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Manner {
    position: Option<Point>,
    pub force: bool,
    may_be_disabled: bool,
    only_centres: bool,
    /// Only the checks are made.
    #[serde(skip)]
    pub trial: bool,
}

impl Manner {
    pub fn parse(args: Args<'_>, position_key: &str) -> Result<Self> {
        let position = args.shaped(position_key, "{ x, y }, in CSS pixels")?;
        Ok(Self {
            position,
            force: args.flag("force")?,
            may_be_disabled: false,
            only_centres: args.is_of_page(),
            trial: args.flag("trial")?,
        })
    }

    /// For an act that presses no control, which Playwright lets a disabled element have.
    pub fn of_approach(args: Args<'_>, position_key: &str) -> Result<Self> {
        Ok(Self { may_be_disabled: args.is_of_page(), ..Self::parse(args, position_key)? })
    }

    pub fn has_position(self) -> bool {
        self.position.is_some()
    }
}

/// Finds the element, scrolls to it, and gives a point of the tab's viewport where the pointer reaches it.
pub(super) async fn aim(
    page: &Page,
    target: &Target,
    purpose: Purpose,
    manner: Manner,
    failures: usize,
) -> Result<Attempt<(Element, Point)>> {
    let Some(element) = target.find(page).await? else { return Ok(Attempt::Blocked(Obstacle::Missing)) };
    let alignment = ALIGNMENTS[failures % ALIGNMENTS.len()];
    let mut aimed: Attempt<Point> = element.call(page::AIM, &[json!(alignment), json!(purpose), json!(manner)]).await?;
    let mut frame = element.frame.clone();
    let point = loop {
        let point = match aimed {
            Attempt::Ready(point) => point,
            Attempt::Blocked(obstacle) => return give_up(&element, obstacle).await,
        };
        let Some((parent, iframe)) = frame_element(page, &frame).await? else { break point };
        let iframe = Element::of_node(page, parent.clone(), iframe, World::Ours).await?;
        aimed = iframe.call(page::AIM_THROUGH_FRAME, &[json!(point), json!(purpose), json!(manner)]).await?;
        frame = parent;
    };
    if element.frame.parent.is_some() && matches!(purpose, Purpose::Press | Purpose::Hover) && !manner.force {
        // The browser routes input to frames by what it last drew, which lags behind a scroll.
        page.session()?.run(move_to(point)).await?;
        if !element.call::<bool>(page::HAS_POINTER, &[]).await? {
            return give_up(&element, Obstacle::Moving).await;
        }
    }
    if let Err(changed) = delivery::check() {
        // The guard would swallow a later press that is meant for something else.
        let _ = element.call::<Option<Obstacle>>(page::END_GUARD, &[]).await;
        return Err(changed);
    }
    if !manner.trial {
        *page.pointer.lock() = (point.x, point.y);
    }
    Ok(Attempt::Ready((element, point)))
}

/// In a frame the guard may be up already, and would swallow a later press that is meant for something else.
async fn give_up<T>(element: &Element, obstacle: Obstacle) -> Result<Attempt<T>> {
    if element.frame.parent.is_some() {
        element.call::<Option<Obstacle>>(page::END_GUARD, &[]).await?;
    }
    Ok(Attempt::Blocked(obstacle))
}
