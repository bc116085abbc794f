//! One document of a `DOMSnapshot` reply, as a tree that can be walked. Shadow roots come flattened into it.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Deserialize;

/// The computed styles to ask for, in the order that `Layout` reads them.
pub(super) const STYLES: [&str; 4] = ["display", "visibility", "cursor", "content-visibility"];
/// Deeper nodes become siblings, as in the HTML parser, which bounds the recursion of every walk.
const MAX_DEPTH: u16 = 256;
const ELEMENT: u8 = 1;
const TEXT: u8 = 3;

/// An index into the reply's strings. The empty string is -1.
type Text = i32;
/// An index into a document's nodes, which are in tree order.
pub(super) type Id = usize;

#[derive(Deserialize)]
pub(super) struct Reply {
    documents: Vec<Document>,
    strings: Arc<[String]>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Document {
    frame_id: Text,
    title: Text,
    #[serde(rename = "baseURL")]
    base_url: Text,
    nodes: Columns,
    layout: LayoutColumns,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Columns {
    parent_index: Vec<i32>,
    node_type: Vec<u8>,
    node_name: Vec<Text>,
    node_value: Vec<Text>,
    backend_node_id: Vec<i64>,
    attributes: Vec<Vec<Text>>,
    shadow_root_type: Sparse,
    text_value: Sparse,
    input_value: Sparse,
    input_checked: Sparse,
    option_selected: Sparse,
    content_document_index: Sparse,
    pseudo_type: Sparse,
    is_clickable: Sparse,
}

/// A column that only some nodes have.
#[derive(Deserialize, Default)]
#[serde(default)]
struct Sparse {
    index: Vec<Id>,
    value: Vec<i32>,
}

impl Sparse {
    fn has(&self, node: Id) -> bool {
        self.index.binary_search(&node).is_ok()
    }

    fn get(&self, node: Id) -> Option<i32> {
        self.value.get(self.index.binary_search(&node).ok()?).copied()
    }
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct LayoutColumns {
    node_index: Vec<Id>,
    styles: Vec<Vec<Text>>,
    text: Vec<Text>,
}

/// What the styles of a node with a box say.
#[derive(Clone, Copy, Default)]
pub(super) struct Layout {
    pub inline: bool,
    pub invisible: bool,
    pub pointer: bool,
    /// `content-visibility: hidden`.
    pub hides_content: bool,
    /// `content-visibility: auto`: off screen, its content has no boxes yet.
    pub defers_content: bool,
}

#[derive(Clone, Default)]
struct Node {
    parent: Option<Id>,
    /// One past the last descendant.
    end: Id,
    tag: usize,
    layout: Option<Layout>,
    /// It has a box, or holds something that does, as with `display: contents`.
    rendered: bool,
}

pub(super) struct Dom {
    document: Document,
    strings: Arc<[String]>,
    nodes: Vec<Node>,
    /// Tag names in lower case.
    tags: Vec<String>,
    /// The text of `::before` and `::after`.
    generated: HashMap<Id, String>,
    ids: HashMap<String, Vec<Id>>,
}

impl Reply {
    pub fn into_documents(self) -> Vec<Dom> {
        self.documents.into_iter().map(|document| Dom::new(document, self.strings.clone())).collect()
    }
}

impl Dom {
    fn new(document: Document, strings: Arc<[String]>) -> Self {
        let nodes = vec![Node::default(); document.nodes.parent_index.len()];
        let mut dom = Self { document, strings, nodes, tags: vec![], generated: HashMap::new(), ids: HashMap::new() };
        dom.link();
        dom.read_layout();
        for node in (0..dom.nodes.len()).rev() {
            let Node { parent, end, rendered, .. } = dom.nodes[node];
            if let Some(parent) = parent.map(|parent| &mut dom.nodes[parent]) {
                parent.end = parent.end.max(end);
                parent.rendered |= rendered;
            }
        }
        dom
    }

    fn link(&mut self) {
        let mut depths = vec![0; self.nodes.len()];
        let mut tags = HashMap::new();
        for node in 0..self.nodes.len() {
            let parent = usize::try_from(self.document.nodes.parent_index[node]).ok().filter(|parent| *parent < node);
            let parent = parent.and_then(|p| if depths[p] < MAX_DEPTH { Some(p) } else { self.nodes[p].parent });
            depths[node] = parent.map_or(0, |parent| depths[parent] + 1);
            let name = self.document.nodes.node_name.get(node).copied().unwrap_or(-1);
            let tag = *tags.entry(name).or_insert_with(|| {
                self.tags.push(string(&self.strings, name).to_ascii_lowercase());
                self.tags.len() - 1
            });
            self.nodes[node] = Node { parent, end: node + 1, tag, ..Node::default() };
            if let Some(id) = self.attribute(node, "id").map(str::to_owned) {
                self.ids.entry(id).or_default().push(node);
            }
        }
    }

    fn read_layout(&mut self) {
        let columns = &self.document.layout;
        for ((&id, styles), &text) in columns.node_index.iter().zip(&columns.styles).zip(&columns.text) {
            let Some(node) = self.nodes.get_mut(id) else { continue };
            let style = |at: usize| styles.get(at).map_or("", |style| string(&self.strings, *style));
            node.rendered = true;
            node.layout.get_or_insert_with(|| Layout {
                inline: matches!(style(0), "inline" | "ruby"),
                invisible: matches!(style(1), "hidden" | "collapse"),
                pointer: style(2) == "pointer",
                hides_content: style(3) == "hidden",
                defers_content: style(3) == "auto",
            });
            if matches!(self.tags[node.tag].as_str(), "::before" | "::after") {
                // Private-use characters are the glyphs of icon fonts, and say nothing as text.
                let readable = string(&self.strings, text).chars().filter(|c| !('\u{e000}'..='\u{f8ff}').contains(c));
                self.generated.entry(id).or_default().extend(readable);
            }
        }
    }

    fn string(&self, text: Text) -> &str {
        string(&self.strings, text)
    }

    pub fn frame_id(&self) -> &str {
        self.string(self.document.frame_id)
    }

    pub fn title(&self) -> &str {
        self.string(self.document.title)
    }

    pub fn base_url(&self) -> &str {
        self.string(self.document.base_url)
    }

    pub fn all(&self) -> std::ops::Range<Id> {
        0..self.nodes.len()
    }

    pub fn backend_id(&self, node: Id) -> i64 {
        self.document.nodes.backend_node_id.get(node).copied().unwrap_or_default()
    }

    pub fn find(&self, backend_id: i64) -> Option<Id> {
        self.all().find(|node| self.backend_id(*node) == backend_id)
    }

    pub fn tag(&self, node: Id) -> &str {
        &self.tags[self.nodes[node].tag]
    }

    pub fn is_element(&self, node: Id) -> bool {
        self.document.nodes.node_type.get(node) == Some(&ELEMENT) && !self.document.nodes.pseudo_type.has(node)
    }

    /// The text of a text node, or the content of `::before` or `::after`.
    pub fn text(&self, node: Id) -> Option<&str> {
        match self.document.nodes.node_type.get(node) {
            Some(&TEXT) => Some(self.string(*self.document.nodes.node_value.get(node)?)),
            _ if self.tag(node).starts_with(':') => self.generated.get(&node).map(String::as_str),
            _ => None,
        }
    }

    pub fn attribute(&self, node: Id, name: &str) -> Option<&str> {
        let mut pairs = self.document.nodes.attributes.get(node)?.chunks_exact(2);
        pairs.find(|pair| self.string(pair[0]) == name).map(|pair| self.string(pair[1]))
    }

    /// An attribute's trimmed value, unless that is empty.
    pub fn filled(&self, node: Id, name: &str) -> Option<&str> {
        self.attribute(node, name).map(str::trim).filter(|value| !value.is_empty())
    }

    pub fn has(&self, node: Id, name: &str) -> bool {
        self.attribute(node, name).is_some()
    }

    pub fn attribute_is(&self, node: Id, name: &str, value: &str) -> bool {
        self.attribute(node, name).is_some_and(|found| found.trim().eq_ignore_ascii_case(value))
    }

    pub fn ancestors(&self, node: Id) -> impl Iterator<Item = Id> {
        std::iter::successors(self.nodes[node].parent, |node| self.nodes[*node].parent)
    }

    pub fn descendants(&self, node: Id) -> std::ops::Range<Id> {
        node + 1..self.nodes[node].end
    }

    /// In reading order. The reply lists `::after` ahead of the real children.
    pub fn children(&self, node: Id) -> impl Iterator<Item = Id> {
        let within = move |child: Id| Some(child).filter(|child| *child < self.nodes[node].end);
        let listed = std::iter::successors(within(node + 1), move |child| within(self.nodes[*child].end));
        let is_after = |child: &Id| self.tag(*child) == "::after";
        let after = listed.clone().take_while(|child| self.tag(*child).starts_with(':')).find(is_after);
        listed.filter(move |child| Some(*child) != after).chain(after)
    }

    pub fn child_named(&self, node: Id, tag: &str) -> Option<Id> {
        self.children(node).find(|child| self.tag(*child) == tag)
    }

    pub fn layout(&self, node: Id) -> Option<Layout> {
        self.nodes[node].layout
    }

    pub fn is_rendered(&self, node: Id) -> bool {
        self.nodes[node].rendered
    }

    /// The element that an id refers to. Each shadow root has ids of its own, and the reply does not say where
    /// one root ends, so from inside one the nearest match is taken.
    pub fn by_id(&self, from: Id, id: &str) -> Option<Id> {
        let in_shadow = |node: Id| self.document.nodes.shadow_root_type.has(node);
        let candidates = self.ids.get(id)?;
        if !in_shadow(from) {
            return candidates.iter().copied().find(|node| !in_shadow(*node));
        }
        std::iter::once(from).chain(self.ancestors(from)).find_map(|scope| {
            let inside = &candidates[candidates.partition_point(|node| *node < scope)..];
            inside.iter().copied().take_while(|node| *node < self.nodes[scope].end).find(|node| in_shadow(*node))
        })
    }

    /// The present value of an `input` or a `textarea`.
    pub fn field_value(&self, node: Id) -> &str {
        let columns = &self.document.nodes;
        columns.input_value.get(node).or(columns.text_value.get(node)).map_or("", |value| self.string(value))
    }

    pub fn is_checked(&self, node: Id) -> bool {
        self.document.nodes.input_checked.has(node)
    }

    pub fn is_selected(&self, node: Id) -> bool {
        self.document.nodes.option_selected.has(node)
    }

    /// It has a listener for clicks, or reacts to them by nature.
    pub fn takes_clicks(&self, node: Id) -> bool {
        self.document.nodes.is_clickable.has(node)
    }

    /// Each element that holds a document of the same reply, with that document's index.
    pub fn frame_elements(&self) -> impl Iterator<Item = (Id, usize)> {
        let iframes = &self.document.nodes.content_document_index;
        iframes.index.iter().zip(&iframes.value).map(|(node, document)| (*node, *document as usize))
    }
}

fn string(strings: &[String], text: Text) -> &str {
    usize::try_from(text).ok().and_then(|text| strings.get(text)).map_or("", String::as_str)
}
