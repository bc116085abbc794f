//! The elements of a snapshot that a picture may label.

use std::collections::HashSet;
use std::time::Duration;

use super::roles::{GENERIC, is_control};
use super::tree::{Node, TEXT, Tree, walk};
use super::{Options, read_steadily};
use crate::error::Result;
use crate::page::{Frame, Page, Ref, Refs};

#[derive(Clone)]
pub(crate) struct Mark {
    pub element: Ref,
    pub frame: Frame,
    pub node: i64,
    pub role: &'static str,
    pub name: String,
}

/// Every control of the tab. No baseline moves, since the caller sees no snapshot.
pub(crate) async fn controls(page: &Page, limit: Duration) -> Result<Vec<Mark>> {
    let (tree, frames) = read_steadily(page, &Options::efficient(), limit).await?;
    Ok(marks(&mut page.refs(), &tree, &frames, takes_input))
}

/// The controls that a snapshot shows, then its headings and images. Boxes around boxes would bury the picture.
pub(super) fn among(refs: &mut Refs, tree: &Tree, frames: &[Frame], shown: &HashSet<Ref>) -> Vec<Mark> {
    let mut all = marks(refs, tree, frames, takes_input);
    all.extend(marks(refs, tree, frames, |node| {
        !takes_input(node) && matches!(node.role, "heading" | "img" | "image")
    }));
    all.retain(|mark| shown.contains(&mark.element));
    all
}

fn takes_input(node: &Node) -> bool {
    is_control(node.role) || (node.clickable.is_some() && !matches!(node.role, "iframe" | TEXT))
}

fn marks(refs: &mut Refs, tree: &Tree, frames: &[Frame], wanted: fn(&Node) -> bool) -> Vec<Mark> {
    let mark = |node: &Node| {
        let frame = frames[node.place.frame].clone();
        let name = node.clickable.as_ref().filter(|_| node.role == GENERIC || node.name.is_empty());
        let name = name.unwrap_or(&node.name).clone();
        Mark { element: node.assign_ref(refs, frames), frame, node: node.place.node, role: node.role, name }
    };
    walk(&tree.nodes).map(|(_, node)| node).filter(|node| wanted(node)).map(mark).collect()
}
