//! Writes a tree as the indented lines of the `ai` format.

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::ControlFlow;

use serde_json::json;

use super::names::shorten;
use super::options::{Options, RefScheme};
use super::roles::{GENERIC, is_control};
use super::tree::{Node, TEXT};
use crate::page::Ref;

/// The longest link target shown, in UTF-16 units. A `data:` address can be a whole file.
const MAX_URL: usize = 2000;

#[derive(Clone)]
pub(super) struct Line {
    pub text: String,
    pub element: Option<Ref>,
    pub is_control: bool,
}

/// Hands each line to `take`, until that has had enough.
pub(super) fn write(
    nodes: &[Node],
    options: &Options,
    ref_of: &mut dyn FnMut(&Node) -> Ref,
    take: &mut dyn FnMut(Line) -> ControlFlow<()>,
) {
    let _ = Writer { options, ref_of, take, seen: HashMap::new() }.nodes(nodes, 0, 0);
}

struct Writer<'a, 'tree> {
    options: &'a Options,
    ref_of: &'a mut dyn FnMut(&Node) -> Ref,
    take: &'a mut dyn FnMut(Line) -> ControlFlow<()>,
    /// How many controls have had each role and name.
    seen: HashMap<(&'static str, &'tree str), usize>,
}

impl<'tree> Writer<'_, 'tree> {
    fn nodes(&mut self, nodes: &'tree [Node], depth: usize, indent: usize) -> ControlFlow<()> {
        if self.options.depth.is_some_and(|deepest| depth > deepest) {
            return ControlFlow::Continue(());
        }
        for node in nodes {
            if !self.lists(node) {
                self.nodes(&node.children, depth + 1, indent)?;
            } else if node.role == TEXT {
                self.plain(indent, TEXT, &node.name)?;
            } else {
                self.element(node, depth, indent)?;
            }
        }
        ControlFlow::Continue(())
    }

    fn lists(&self, node: &Node) -> bool {
        if self.options.interactive {
            let is_extra = node.role == "iframe" || node.clickable.is_some();
            return is_control(node.role)
                || node.is_always_listed
                || (is_extra && self.options.refs == RefScheme::Role);
        }
        let is_structure = matches!(node.role, GENERIC | "group" | "list" | "row" | "rowgroup" | "separator" | "table");
        !(self.options.compact && is_structure && node.name.is_empty() && node.clickable.is_none())
    }

    fn start(&self, indent: usize) -> String {
        // The matches of a query are a list, not a tree.
        "  ".repeat(if self.options.query.is_empty() { indent } else { 0 }) + "- "
    }

    fn plain(&mut self, indent: usize, key: &str, text: &str) -> ControlFlow<()> {
        let text = format!("{}{key}: {text}", self.start(indent));
        (self.take)(Line { text, element: None, is_control: false })
    }

    fn element(&mut self, node: &'tree Node, depth: usize, indent: usize) -> ControlFlow<()> {
        let options = self.options;
        let element = (self.ref_of)(node);
        let mut line = self.start(indent);
        self.describe(node, element, &mut line);
        let link = node.link.as_ref().filter(|link| !options.urls && !options.interactive && !link.written.is_empty());
        let inline_text = node.only_text().filter(|_| !options.interactive && link.is_none() && node.value.is_none());
        let has_children = !node.children.is_empty() && options.depth != Some(depth);
        let _ = match (node.value.as_deref(), inline_text) {
            (Some(value), _) if options.refs == RefScheme::Role => write!(line, " value={}", json!(value)),
            (Some(value), _) if value.contains(char::is_control) || value.trim() != value => {
                write!(line, ": {}", json!(value))
            }
            (Some(text), _) | (_, Some(text)) => write!(line, ": {text}"),
            _ if (has_children || link.is_some()) && !options.interactive && options.query.is_empty() => {
                write!(line, ":")
            }
            _ => Ok(()),
        };
        (self.take)(Line { text: line, element: Some(element), is_control: is_control(node.role) })?;
        if let Some(link) = link {
            self.plain(indent + 1, "/url", &shorten(link.written.clone(), MAX_URL))?;
        }
        if inline_text.is_none() {
            self.nodes(&node.children, depth + 1, indent + 1)?;
        }
        ControlFlow::Continue(())
    }

    /// The role, the name and the attributes.
    fn describe(&mut self, node: &'tree Node, element: Ref, line: &mut String) {
        let (role, name) = match &node.clickable {
            Some(label) if self.options.interactive && node.role != "iframe" => (GENERIC, label),
            _ => (node.role, &node.name),
        };
        line.push_str(role);
        if !name.is_empty() {
            let _ = write!(line, " {}", json!(name));
        }
        node.states.iter().for_each(|state| line.extend([" [", state, "]"]));
        let _ = write!(line, " [ref={element}]");
        if self.options.refs == RefScheme::Role && is_control(role) {
            let earlier = self.seen.entry((role, name)).and_modify(|count| *count += 1).or_insert(0);
            if *earlier > 0 {
                let _ = write!(line, " [nth={earlier}]");
            }
        }
        if node.pointer && !(self.options.interactive && is_control(role)) {
            line.push_str(" [cursor=pointer]");
        }
        if let Some(hint) = &node.hint {
            let _ = write!(line, " [hint={}]", json!(hint));
        }
        if let Some(link) = node.link.as_ref().filter(|_| self.options.urls) {
            let _ = write!(line, " [url={}]", shorten(link.absolute(), MAX_URL));
        }
    }
}
