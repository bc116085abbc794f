//! The accessibility tree of a page, whatever it was read from.

use codecell_js::strings::clip_utf16;

use crate::page::{Frame, Ref, Refs};

/// How much of a name is kept with its ref, in UTF-16 units.
const MAX_LABEL: usize = 200;
/// The role of a run of text.
pub(super) const TEXT: &str = "text";

pub(super) struct Tree {
    pub title: String,
    /// The page's root element.
    pub root: Option<Place>,
    pub nodes: Vec<Node>,
}

/// An element: which of the snapshot's frames it is in, and its `backendNodeId`.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub frame: usize,
    pub node: i64,
}

pub(super) struct Node {
    pub role: &'static str,
    /// For a run of text, the text.
    pub name: String,
    pub value: Option<String>,
    pub description: Option<String>,
    /// For a control with no name, what its markup calls it.
    pub hint: Option<String>,
    /// What goes in brackets, such as `checked` or `level=2`.
    pub states: Vec<String>,
    pub link: Option<Link>,
    /// The label of an element that takes clicks without being a control.
    pub clickable: Option<String>,
    pub pointer: bool,
    /// It stands for content that cannot be shown, so even a list of controls has it.
    pub is_always_listed: bool,
    /// For a run of text, the element that holds it.
    pub place: Place,
    pub children: Vec<Node>,
}

pub(super) struct Link {
    pub written: String,
    /// What `written` is relative to.
    pub base: std::sync::Arc<str>,
}

impl Node {
    pub fn new(role: &'static str, name: String, place: Place) -> Self {
        Self {
            role,
            name,
            place,
            value: None,
            description: None,
            hint: None,
            states: Vec::new(),
            link: None,
            clickable: None,
            pointer: false,
            is_always_listed: false,
            children: Vec::new(),
        }
    }

    /// Gives the node its ref, and has the registry remember what it is.
    pub fn assign_ref(&self, refs: &mut Refs, frames: &[Frame]) -> Ref {
        let name = self.clickable.as_ref().filter(|_| self.name.is_empty()).unwrap_or(&self.name);
        // A run of text shares its ref with the element that holds it.
        let role = (self.role != TEXT).then_some(self.role);
        refs.assign(&frames[self.place.frame], self.place.node, role, clip_utf16(name, MAX_LABEL))
    }

    /// The text of a node that holds nothing else.
    pub fn only_text(&self) -> Option<&str> {
        match self.children.as_slice() {
            [child] if child.role == TEXT => Some(&child.name),
            _ => None,
        }
    }

    pub fn holds_a_control(&self) -> bool {
        let is_one = |node: &Self| super::roles::is_control(node.role) || node.clickable.is_some();
        self.children.iter().any(|child| is_one(child) || child.holds_a_control())
    }
}

impl Link {
    pub fn absolute(&self) -> String {
        let joined = url::Url::parse(&self.base).and_then(|base| base.join(&self.written));
        joined.map_or_else(|_| self.written.clone(), String::from)
    }
}

/// Every node in reading order, with its depth.
pub(super) fn walk(nodes: &[Node]) -> impl Iterator<Item = (usize, &Node)> {
    let mut open = vec![nodes.iter()];
    std::iter::from_fn(move || {
        loop {
            let depth = open.len().checked_sub(1)?;
            match open[depth].next() {
                Some(node) => {
                    open.push(node.children.iter());
                    return Some((depth, node));
                }
                None => drop(open.pop()),
            }
        }
    })
}
