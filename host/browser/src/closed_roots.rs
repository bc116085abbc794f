//! Finds closed shadow roots, which DevTools can see and scripts cannot.

use chromiumoxide::cdp::browser_protocol::dom::{BackendNodeId, DescribeNodeParams};
use codecell_js::page;
use futures::future::try_join_all;
use serde::Deserialize;

use crate::element::{Element, World};
use crate::error::Result;
use crate::page::{Frame, Page};

/// A level of the DOM is up to four of JSON, and serde_json reads at most 128.
const LEVELS_PER_REQUEST: i64 = 24;

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Node {
    backend_node_id: i64,
    child_node_count: usize,
    children: Vec<Node>,
    shadow_roots: Vec<Node>,
    shadow_root_type: String,
}

#[derive(Deserialize)]
struct Described {
    node: Node,
}

/// Hands the closed roots under an element to our page functions, and says whether there are any.
pub(crate) async fn reveal(page: &Page, element: &Element) -> Result<bool> {
    let remember = async |root: i64| {
        let root = Element::of_node(page, element.frame.clone(), root, World::Ours).await?;
        root.call::<()>(page::REMEMBER_CLOSED_ROOT, &[]).await
    };
    Ok(!try_join_all(under(element).await?.into_iter().map(remember)).await?.is_empty())
}

/// `reveal`, for a frame's whole document.
pub(crate) async fn reveal_all(page: &Page, frame: &Frame) -> Result<bool> {
    match Element::first(page, frame, ":root").await? {
        Some(root) => reveal(page, &root).await,
        None => Ok(false),
    }
}

/// The `backendNodeId` of each closed root in an element's subtree, frames aside.
async fn under(element: &Element) -> Result<Vec<i64>> {
    let session = &element.frame.session;
    // Few pages have any, and markup is far cheaper to fetch than a tree of nodes.
    if !element.markup().await?.contains("shadowrootmode=\"closed\"") {
        return Ok(Vec::new());
    }
    let (mut closed, mut unread) = (Vec::new(), vec![element.describe().await?.backend_node_id]);
    while !unread.is_empty() {
        let requests = unread.drain(..).map(|id| {
            session.send::<Described>(DescribeNodeParams {
                backend_node_id: Some(BackendNodeId::new(id)),
                depth: Some(LEVELS_PER_REQUEST),
                pierce: Some(true),
                ..Default::default()
            })
        });
        let mut nodes: Vec<_> = try_join_all(requests).await?.into_iter().map(|reply| reply.node).collect();
        while let Some(node) = nodes.pop() {
            if node.children.is_empty() && node.child_node_count > 0 {
                unread.push(node.backend_node_id);
            } else if node.shadow_root_type != "user-agent" {
                closed.extend((node.shadow_root_type == "closed").then_some(node.backend_node_id));
                nodes.extend(node.children.into_iter().chain(node.shadow_roots));
            }
        }
    }
    Ok(closed)
}
