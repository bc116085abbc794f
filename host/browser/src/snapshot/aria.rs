//! The details of a snapshot in the `aria` format: a flat list of nodes.

use serde::Serialize;
use serde_json::json;

use super::options::Options;
use super::tree::{Node, TEXT, Tree, walk};
use crate::page::{Details, Page, Ref};
use crate::untrusted::{self, units};

#[derive(Serialize)]
struct ListedNode<'a> {
    r#ref: String,
    role: &'a str,
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<&'a str>,
    depth: usize,
}

impl ListedNode<'_> {
    fn line(&self) -> String {
        let value = self.value.map(|value| format!(" value={}", json!(value))).unwrap_or_default();
        format!("- {} {} [ref={}]{value}", self.role, json!(self.name), self.r#ref)
    }
}

pub(super) fn details(page: &Page, tree: &Tree, options: &Options, ref_of: &mut dyn FnMut(&Node) -> Ref) -> Details {
    let root = tree.root.map(|place| Node::new("RootWebArea", tree.title.clone(), place));
    let nodes = root.iter().map(|root| (0, root)).chain(walk(&tree.nodes).map(|(depth, node)| (depth + 1, node)));
    let entries = nodes.map(|(depth, node)| ListedNode {
        r#ref: format!("ax{}", ref_of(node).number),
        role: if node.role == TEXT { "StaticText" } else { node.role },
        name: &node.name,
        value: node.value.as_deref(),
        description: node.description.as_deref(),
        hint: node.hint.as_deref(),
        depth,
    });
    let mut details = Details::from_iter([("format".into(), "aria".into())]);
    let (content, node_count, found) = if options.query.is_empty() {
        let mut entries: Vec<_> = entries.take(options.limit + 1).collect();
        let found = entries.len();
        entries.truncate(options.limit);
        let listing =
            json!({ "ok": true, "format": "aria", "targetId": page.target_id(), "url": page.url(), "nodes": entries });
        (format!("{listing:#}"), entries.len(), found)
    } else {
        let matches: Vec<_> = entries.map(|entry| entry.line()).filter(|line| options.matches_query(line)).collect();
        let mut used = 0;
        let fitting = matches.iter().take(options.limit).take_while(|line| {
            used += units(line) + 1;
            used <= options.max_chars
        });
        let kept = fitting.count();
        details.insert("matchCount".into(), matches.len().into());
        (matches[..kept].join("\n"), kept, matches.len())
    };
    let truncated = node_count < found;
    details.extend(untrusted::details("snapshot", super::notice(options, found, truncated).as_deref(), &content));
    details.extend([("nodeCount".into(), node_count.into()), ("refs".into(), node_count.into())]);
    details.extend(truncated.then(|| ("truncated".into(), true.into())));
    details
}
