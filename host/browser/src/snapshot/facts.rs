//! The roles and names that a locator asks for. They are computed as a snapshot's are, from an outline of the page.

use serde::{Deserialize, Serialize};

use super::aria_owns::AriaOwns;
use super::build::MAX_LABEL;
use super::dom::{self, Id};
use super::names::{Names, shorten};
use super::roles::{self, GENERIC};

/// What the page function `outline` gives.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Question {
    snapshot: dom::Reply,
    nodes: Vec<Option<Id>>,
    needs_names: bool,
}

#[derive(Serialize, Default)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Fact {
    role: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    /// These two are set where a snapshot shows something else.
    #[serde(skip_serializing_if = "Option::is_none")]
    shown_role: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shown_name: Option<String>,
}

/// The roles whose name may be the text that they hold, in a snapshot or for a locator.
pub(crate) fn named_by_content() -> Vec<&'static str> {
    roles::all().filter(|role| *role == GENERIC || roles::may_be_named_by_content(role)).collect()
}

impl Question {
    pub fn answer(self) -> Vec<Option<Fact>> {
        let Some(dom) = &self.snapshot.into_documents().pop() else { return Vec::new() };
        let aria_owns = AriaOwns::new(dom, 0);
        let names = Names::new(dom, &aria_owns);
        let fact = |node: Id| {
            let (role, shown_role) = (roles::standard_role(dom, node), roles::role(dom, node));
            if !self.needs_names {
                return Fact { role, ..Fact::default() };
            }
            let name = names.standard_name(node, role);
            let shown_name = match names.name(node, shown_role) {
                unnamed if unnamed.is_empty() && shown_role == GENERIC => label(&names, node),
                unnamed if unnamed.is_empty() => name.clone(),
                shown => shown,
            };
            Fact {
                role,
                description: names.description(node, &name),
                shown_role: (shown_role != role).then_some(shown_role),
                shown_name: (shown_name != name).then_some(shown_name),
                name: Some(name),
            }
        };
        self.nodes.iter().map(|node| node.filter(|node| dom.all().contains(node)).map(fact)).collect()
    }
}

/// What a snapshot calls an element that takes clicks.
fn label(names: &Names<'_>, node: Id) -> String {
    shorten(names.content(node).unwrap_or_default(), MAX_LABEL)
}
