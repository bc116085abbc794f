//! Where elements are in the tab's viewport, through any frames around them.

use std::time::Duration;

use codecell_js::page;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::element::{Element, World, frame_element};
use crate::error::Result;
use crate::page::{Frame, Page};

/// How long a frame may take to answer before a picture goes without its labels.
pub(super) const FRAME_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Deserialize)]
pub(super) struct Rect {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

impl Rect {
    pub fn new(left: f64, top: f64, width: f64, height: f64) -> Self {
        Self { left, top, right: left + width, bottom: top + height }
    }

    pub fn width(self) -> f64 {
        self.right - self.left
    }

    pub fn height(self) -> f64 {
        self.bottom - self.top
    }

    pub fn area(self) -> f64 {
        self.width().max(0.0) * self.height().max(0.0)
    }

    pub fn within(self, other: Self) -> Self {
        Self {
            left: self.left.max(other.left),
            top: self.top.max(other.top),
            right: self.right.min(other.right),
            bottom: self.bottom.min(other.bottom),
        }
    }

    pub fn moved(self, x: f64, y: f64) -> Self {
        Self::new(self.left + x, self.top + y, self.width(), self.height())
    }

    pub fn scaled(self, x: f64, y: f64) -> Self {
        Self { left: self.left * x, top: self.top * y, right: self.right * x, bottom: self.bottom * y }
    }

    pub fn rounded(self) -> Self {
        Self { left: self.left.round(), top: self.top.round(), right: self.right.round(), bottom: self.bottom.round() }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
struct FrameViewport {
    edges: Rect,
    scale_x: f64,
    scale_y: f64,
}

#[derive(Clone, Copy, Deserialize)]
pub(super) struct Position {
    pub whole: Rect,
    /// What containers and frames leave of it.
    pub shown: Rect,
    /// The same of its first line.
    pub first: Rect,
    pub covered: bool,
    viewport: Option<FrameViewport>,
}

impl Position {
    pub fn map(self, change: impl Fn(Rect) -> Rect) -> Self {
        Self { whole: change(self.whole), shown: change(self.shown), first: change(self.first), ..self }
    }

    pub fn clipped(self, clip: Rect) -> Self {
        Self { shown: self.shown.within(clip), first: self.first.within(clip), ..self }
    }
}

/// The elements that hold a frame, from the innermost outwards.
pub(super) struct Holders(Vec<Position>);

impl Holders {
    /// Nothing, if one of them is not rendered.
    pub async fn of(page: &Page, frame: &Frame) -> Result<Option<Self>> {
        let (mut holders, mut frame) = (Vec::new(), frame.clone());
        while let Some((parent, node)) = frame_element(page, &frame).await? {
            let holder = Element::of_node(page, parent.clone(), node, World::Ours).await?;
            let Some(position) = holder.call(page::MEASURE, &[json!(true)]).await? else { return Ok(None) };
            holders.push(position);
            frame = parent;
        }
        Ok(Some(Self(holders)))
    }

    /// The position in the tab's viewport of an element of the frame, if it is rendered.
    pub async fn locate(&self, element: &Element) -> Result<Option<Position>> {
        let own: Option<Position> = element.call(page::MEASURE, &[json!(false)]).await?;
        Ok(own.and_then(|own| self.place(own)))
    }

    fn place(&self, own: Position) -> Option<Position> {
        self.0.iter().try_fold(own, |inner, holder| {
            let FrameViewport { edges, scale_x, scale_y } = holder.viewport?;
            let outer = inner.map(|rect| rect.scaled(scale_x, scale_y).moved(edges.left, edges.top));
            Some(Position { covered: inner.covered || holder.covered, ..outer.clipped(edges.within(holder.shown)) })
        })
    }
}

/// An element's border box in the tab's viewport, or null if it has none.
pub(crate) async fn bounding_box(page: &Page, element: &Element) -> Result<Value> {
    let own: Option<Rect> = element.call(page::BORDER_BOX, &[]).await?;
    let own = own.map(|whole| Position { whole, shown: whole, first: whole, covered: false, viewport: None });
    let placed = Holders::of(page, &element.frame).await?.zip(own).and_then(|(holders, own)| holders.place(own));
    let describe = |Position { whole, .. }| json!({ "x": whole.left, "y": whole.top, "width": whole.width(), "height": whole.height() });
    Ok(placed.map(describe).into())
}
