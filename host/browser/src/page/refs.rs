//! Refs: short names for elements. A ref is stable while its element lives, and never comes to mean another
//! in this process.

use std::collections::HashMap;
use std::fmt;

use super::frames::{DocumentId, Frame, Frames};

/// The most refs that a tab remembers. Past it, the older half expire.
const MAX_REFS: usize = 1_000_000;

tokio::task_local! {
    static FLOOR: u64;
}

/// Written `e12` in the main frame and `f1e12` in another. Its number alone is unique in the tab.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Ref {
    frame: u32,
    pub number: u64,
}

impl fmt::Display for Ref {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.frame {
            0 => write!(f, "e{}", self.number),
            frame => write!(f, "f{frame}e{}", self.number),
        }
    }
}

/// A `backendNodeId`, which is unique only within its document's process.
type Node = (DocumentId, i64);

/// What an element was in the last snapshot that showed it.
#[derive(Clone)]
pub(crate) struct Label {
    pub role: &'static str,
    pub name: Box<str>,
}

#[derive(Default)]
pub(crate) struct Refs {
    /// The number that each node is shown with. One that was renumbered is in `nodes` under both.
    numbers: HashMap<Node, u64>,
    nodes: HashMap<u64, (Node, Label)>,
    count: u64,
    /// The running call is given only numbers above this.
    floor: u64,
}

impl Refs {
    /// The ref of a node in the document that `frame` shows. With no `role`, the node keeps the label that it has.
    pub fn assign(&mut self, frame: &Frame, backend_node_id: i64, role: Option<&'static str>, name: &str) -> Ref {
        if self.nodes.len() >= MAX_REFS {
            let oldest_kept = self.count - MAX_REFS as u64 / 2;
            self.retain(|number, _| number >= oldest_kept);
        }
        let node = (frame.document, backend_node_id);
        let number = self.numbers.entry(node).or_insert(0);
        if *number <= self.floor {
            self.count = self.count.max(self.floor) + 1;
            *number = self.count;
            self.nodes.insert(*number, (node, Label { role: role.unwrap_or("text"), name: name.into() }));
        } else if let Some(role) = role
            && let Some((_, label)) = self.nodes.get_mut(number)
            && (label.role != role || *label.name != *name)
        {
            *label = Label { role, name: name.into() };
        }
        Ref { frame: frame.number, number: *number }
    }

    pub(super) fn highest(&self) -> u64 {
        self.count
    }

    pub(super) fn serve_running_call(&mut self) {
        self.floor = FLOOR.try_get().unwrap_or(0);
    }

    /// The frame and `backendNodeId` behind `e12`, `f1e12`, `ax12`, `@e12` or `ref=e12`, while its document lives.
    pub(super) fn find(&self, word: &str, frames: &Frames) -> Option<(Frame, i64)> {
        let (prefix, number) = split(word)?;
        let ((document, backend_node_id), _) = *self.nodes.get(&number)?;
        let frame = frames.showing(document)?;
        let is_as_issued = prefix == "ax" || Ref { frame: frame.number, number }.to_string() == bare(word);
        is_as_issued.then(|| (frame.clone(), backend_node_id))
    }

    pub(super) fn label(&self, word: &str) -> Option<Label> {
        self.nodes.get(&ref_number(word)?).map(|(_, label)| label.clone())
    }

    pub(super) fn forget_dead_documents(&mut self, frames: &Frames) {
        let live: Vec<_> = frames.all().iter().map(|frame| frame.document).collect();
        self.retain(|_, document| live.contains(&document));
    }

    fn retain(&mut self, keep: impl Fn(u64, DocumentId) -> bool) {
        self.numbers.retain(|node, number| keep(*number, node.0));
        self.nodes.retain(|number, (node, _)| keep(*number, node.0));
        self.numbers.shrink_to(2 * self.numbers.len());
        self.nodes.shrink_to(2 * self.nodes.len());
    }
}

/// Runs a call whose caller may hold refs up to `floor` from an earlier browser, so that it is given higher ones.
pub(crate) fn with_refs_above<F: Future>(floor: u64, work: F) -> impl Future<Output = F::Output> {
    FLOOR.scope(floor, work)
}

pub(crate) fn ref_number(word: &str) -> Option<u64> {
    split(word).map(|(_, number)| number)
}

fn bare(word: &str) -> &str {
    word.strip_prefix('@').or(word.strip_prefix("ref=")).unwrap_or(word)
}

fn split(word: &str) -> Option<(&str, u64)> {
    let word = bare(word);
    let (prefix, digits) = word.split_at(word.rfind(['e', 'x'])? + 1);
    Some((prefix, digits.parse().ok()?))
}
