//! Refs: short names for elements. A ref is stable while its element lives, and never comes to mean another.

use std::collections::HashMap;
use std::fmt;

use super::frames::{DocumentId, Frame, Frames};

/// The most refs that a tab remembers. Past it, the older half expire.
const MAX_REFS: usize = 1_000_000;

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

#[derive(Default)]
pub(crate) struct Refs {
    numbers: HashMap<Node, u64>,
    nodes: HashMap<u64, Node>,
    count: u64,
}

impl Refs {
    /// The ref of a node in the document that `frame` shows.
    pub fn assign(&mut self, frame: &Frame, backend_node_id: i64) -> Ref {
        if self.nodes.len() >= MAX_REFS {
            let oldest_kept = self.count - MAX_REFS as u64 / 2;
            self.retain(|number, _| number >= oldest_kept);
        }
        let node = (frame.document, backend_node_id);
        let number = *self.numbers.entry(node).or_insert_with(|| {
            self.count += 1;
            self.nodes.insert(self.count, node);
            self.count
        });
        Ref { frame: frame.number, number }
    }

    /// The frame and `backendNodeId` behind `e12`, `f1e12`, `ax12`, `@e12` or `ref=e12`, while its document lives.
    pub(super) fn find(&self, word: &str, frames: &Frames) -> Option<(Frame, i64)> {
        let word = word.strip_prefix('@').or(word.strip_prefix("ref=")).unwrap_or(word);
        let (prefix, digits) = word.split_at(word.rfind(['e', 'x'])? + 1);
        let number = digits.parse().ok()?;
        let (document, backend_node_id) = *self.nodes.get(&number)?;
        let frame = frames.showing(document)?;
        let is_as_issued = prefix == "ax" || Ref { frame: frame.number, number }.to_string() == word;
        is_as_issued.then(|| (frame.clone(), backend_node_id))
    }

    pub(super) fn forget_dead_documents(&mut self, frames: &Frames) {
        let live: Vec<_> = frames.all().iter().map(|frame| frame.document).collect();
        self.retain(|_, document| live.contains(&document));
    }

    fn retain(&mut self, keep: impl Fn(u64, DocumentId) -> bool) {
        self.numbers.retain(|node, number| keep(*number, node.0));
        self.nodes.retain(|number, node| keep(*number, node.0));
    }
}
