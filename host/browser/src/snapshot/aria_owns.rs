//! `aria-owns`, which moves an element under another one, as when a menu is drawn at the end of the page.

use std::collections::{HashMap, HashSet};

use super::dom::{Dom, Id};

/// An element is moved no deeper than this, which bounds the recursion of every walk and breaks cycles.
const MAX_OWNED_DEPTH: usize = 128;

pub(super) struct AriaOwns<'a> {
    dom: &'a Dom,
    moved: HashSet<Id>,
    owned: HashMap<Id, Vec<Id>>,
}

impl<'a> AriaOwns<'a> {
    /// Only moves between two shown elements under `root` count, so that none adds or loses an element.
    pub fn new(dom: &'a Dom, root: Id) -> Self {
        let is_shown = |node: Id| {
            let mut line = std::iter::once(node).chain(dom.ancestors(node)).take_while(|above| *above != root);
            (node == root || dom.descendants(root).contains(&node))
                && dom.is_rendered(node)
                && !line.any(|above| conceals(dom, above))
        };
        let mut owners = HashMap::new();
        let mut claims = Vec::new();
        for owner in std::iter::once(root).chain(dom.descendants(root)) {
            let Some(ids) = dom.attribute(owner, "aria-owns") else { continue };
            if matches!(dom.tag(owner), "input" | "textarea" | "img" | "iframe" | "frame" | "br") || !is_shown(owner) {
                continue;
            }
            for node in ids.split_ascii_whitespace().filter_map(|id| dom.by_id(owner, id)) {
                if node != root && !owners.contains_key(&node) && is_shown(node) {
                    owners.insert(node, owner);
                    claims.push((owner, node));
                }
            }
        }
        let parent = |node: &Id| owners.get(node).copied().or_else(|| dom.ancestors(*node).next());
        claims.retain(|(owner, _)| std::iter::successors(Some(*owner), parent).nth(MAX_OWNED_DEPTH).is_none());
        let mut aria_owns = Self { dom, moved: HashSet::new(), owned: HashMap::new() };
        for (owner, node) in claims {
            aria_owns.moved.insert(node);
            aria_owns.owned.entry(owner).or_default().push(node);
        }
        aria_owns
    }

    /// In reading order: an element's own children, then those that it has claimed.
    pub fn children(&self, node: Id) -> impl Iterator<Item = Id> {
        let own = self.dom.children(node).filter(|child| !self.moved.contains(child));
        own.chain(self.owned.get(&node).into_iter().flatten().copied())
    }
}

fn conceals(dom: &Dom, node: Id) -> bool {
    dom.has(node, "inert")
        || dom.attribute_is(node, "aria-hidden", "true")
        || (dom.tag(node) == "details" && !dom.has(node, "open"))
        || dom.layout(node).is_some_and(|layout| layout.hides_content)
}
