//! A tree from the browser's own accessibility tree, for Lightpanda, which has no `DOMSnapshot`.

use std::collections::HashMap;

use chromiumoxide::cdp::browser_protocol::accessibility::GetFullAxTreeParams;
use serde::Deserialize;
use serde_json::Value;

use super::names::{MASK, MAX_NAME, collapse, shorten};
use super::roles;
use super::tree::{Link, Node, Place, TEXT, Tree};
use crate::error::{Error, Result};
use crate::page::{Frame, LoadState, Page};

/// Bounds the recursion here and in the formatter.
const MAX_DEPTH: usize = 256;
/// What Lightpanda reports in place of a password.
const REPORTED_MASK: &str = "*****";

#[derive(Deserialize)]
struct Reply {
    nodes: Vec<Reported>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Reported {
    node_id: String,
    #[serde(rename = "backendDOMNodeId")]
    backend_id: i64,
    ignored: bool,
    role: Value,
    name: Value,
    value: Value,
    properties: Vec<Value>,
    child_ids: Vec<String>,
}

/// The text of an `AXValue` of any type.
fn text(value: &Value) -> String {
    match &value["value"] {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

impl Reported {
    fn property(&self, name: &str) -> Option<String> {
        self.properties.iter().find(|property| property["name"] == name).map(|property| text(&property["value"]))
    }

    fn states(&self) -> Vec<String> {
        let state = |name: &str| match self.property(name)?.as_str() {
            "false" | "" => None,
            "true" => Some(name.to_owned()),
            value => Some(format!("{name}={value}")),
        };
        ["checked", "disabled", "expanded", "pressed", "selected", "invalid", "level"]
            .into_iter()
            .filter_map(state)
            .collect()
    }
}

pub(super) async fn read(page: &Page) -> Result<(Tree, Vec<Frame>)> {
    page.until(|frames| frames.main().is_some_and(|main| main.load_state >= LoadState::DomContentLoaded)).await?;
    let frame = page.main_frame()?;
    let reply: Reply = frame.session.send(GetFullAxTreeParams::default()).await?;
    let root = reply.nodes.first().filter(|_| page.shows(frame.document)).ok_or_else(Error::document_gone)?;
    let mut unread = reply.nodes.iter().map(|node| (node.node_id.as_str(), node)).collect();
    let mut nodes = Vec::new();
    add_children(root, &mut unread, 0, &mut nodes)?;
    Ok((Tree { title: text(&root.name), root: None, nodes }, vec![frame]))
}

fn add_children(
    parent: &Reported,
    unread: &mut HashMap<&str, &Reported>,
    depth: usize,
    nodes: &mut Vec<Node>,
) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(Error::new(format!("The page nests more than {MAX_DEPTH} elements deep. Use `text` instead.")));
    }
    for id in &parent.child_ids {
        let Some(reported) = unread.remove(id.as_str()) else { continue };
        let place = Place { frame: 0, node: reported.backend_id };
        let (role, name) = (text(&reported.role), collapse(&text(&reported.name)).trim().to_owned());
        let role = match role.as_str() {
            _ if reported.ignored => None,
            "StaticText" => Some(TEXT),
            "Iframe" => Some("iframe"),
            "image" => Some("img"),
            role => roles::known(role).filter(|role| *role != roles::GENERIC),
        };
        match (role, nodes.last_mut()) {
            (None, _) => add_children(reported, unread, depth + 1, nodes)?,
            (Some(TEXT), _) if name.is_empty() => {}
            // Lightpanda trims each run, so where the spaces were is not known.
            (Some(TEXT), Some(last)) if last.role == TEXT => last.name.extend([" ", &name]),
            (Some(TEXT), _) => nodes.push(Node::new(TEXT, name, place)),
            (Some(role), _) => {
                let mut node = Node::new(role, shorten(name, MAX_NAME), place);
                node.states = reported.states();
                node.value = Some(text(&reported.value))
                    .filter(|value| !value.is_empty() && roles::holds_a_value(role))
                    .map(|value| if value == REPORTED_MASK { MASK.into() } else { value });
                let address = reported.property("url").filter(|_| role == "link");
                node.link = address.map(|written| Link { written, base: "".into() });
                add_children(reported, unread, depth + 1, &mut node.children)?;
                if node.only_text() == Some(node.name.as_str()) {
                    node.children.clear();
                }
                nodes.push(node);
            }
        }
    }
    Ok(())
}
