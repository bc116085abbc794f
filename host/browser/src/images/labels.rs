//! Chooses the refs that a picture shows, and describes them.

use std::collections::hash_map::{Entry, HashMap};

use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::geometry::{FRAME_TIMEOUT, Holders, Position, Rect};
use crate::element::{Element, World};
use crate::page::{Details, Page};
use crate::snapshot::Mark;

const MAX_LABELS: usize = 150;
/// How many elements are asked for their position together.
const MEASURED_AT_ONCE: usize = 64;

pub(super) struct Label {
    pub mark: Mark,
    /// In CSS pixels from the picture's corner.
    pub position: Position,
}

/// The first marks that can be seen in `region`, which counts from the corner of the viewport.
pub(super) async fn choose(page: &Page, marks: &[Mark], region: Rect) -> Vec<Label> {
    let mut frames = HashMap::new();
    for mark in marks {
        if let Entry::Vacant(entry) = frames.entry(mark.frame.id.clone()) {
            let holders = timeout(FRAME_TIMEOUT, Holders::of(page, &mark.frame)).await;
            entry.insert(holders.ok().and_then(Result::ok).flatten());
        }
    }
    let frames = &frames;
    // An element that has gone since the snapshot just gets no label.
    let label = |index: usize| async move {
        let mark = &marks[index];
        let holders = frames[&mark.frame.id].as_ref()?;
        let element = Element::of_node(page, mark.frame.clone(), mark.node, World::Ours).await.ok()?;
        let position = holders.locate(&element).await.ok()??.clipped(region);
        (position.shown.area() > 0.0 && !position.covered)
            .then(|| Label { mark: mark.clone(), position: position.map(|rect| rect.moved(-region.left, -region.top)) })
    };
    let labels = stream::iter(0..marks.len()).map(label).buffered(MEASURED_AT_ONCE);
    labels.filter_map(std::future::ready).take(MAX_LABELS).collect().await
}

/// `scale` is the picture's pixels for each CSS pixel.
pub(super) fn details(labels: &[Label], mark_count: usize, scale: f64) -> Details {
    let annotation = |Label { mark, position }: &Label| {
        let rect = position.whole.scaled(scale, scale).rounded();
        let [x, y, width, height] = [rect.left, rect.top, rect.width(), rect.height()].map(|pixels| pixels as i64);
        let mut annotation =
            json!({ "ref": mark.element.to_string(), "number": mark.element.number, "role": mark.role });
        if !mark.name.is_empty() {
            annotation["name"] = mark.name.as_str().into();
        }
        annotation["box"] = json!({ "x": x, "y": y, "width": width.max(1), "height": height.max(1) });
        annotation
    };
    let mut details = Details::from_iter([
        ("labels".into(), true.into()),
        ("labelsCount".into(), labels.len().into()),
        ("labelsSkipped".into(), (mark_count - labels.len()).into()),
    ]);
    if !labels.is_empty() {
        details.insert("annotations".into(), labels.iter().map(annotation).collect::<Value>());
    }
    details
}
