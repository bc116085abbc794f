//! What the markup of a control with no name says of its purpose.

use super::dom::{Dom, Id};
use super::names::{collapse, shorten};

/// In UTF-16 units.
const MAX_HINT: usize = 80;
/// How many nodes of a control are searched for an icon.
const MAX_NODES: usize = 20;
/// Tooltip libraries move `title` into these.
const TOOLTIPS: [&str; 7] = [
    "data-tooltip",
    "data-tooltip-content",
    "data-tip",
    "data-title",
    "data-bs-title",
    "data-original-title",
    "data-bs-original-title",
];

/// The words that are likeliest to mean something come first.
pub(super) fn hint(dom: &Dom, node: Id) -> Option<String> {
    let attributes = |names: &'static [&str]| names.iter().filter_map(move |name| dom.filled(node, name));
    let parts = || std::iter::once(node).chain(dom.descendants(node).take(MAX_NODES));
    let all = attributes(&TOOLTIPS)
        .chain(parts().filter_map(|part| icon(dom, part)))
        .chain(parts().skip(1).flat_map(|part| classes(dom, part)))
        .chain(attributes(&["id", "name", "data-testid"]).filter(|id| id.len() > 2 && !id.contains([':', '«'])))
        .chain(classes(dom, node));
    let mut words = Vec::new();
    for word in all.take(MAX_HINT) {
        if !words.contains(&word) {
            words.push(word);
        }
    }
    Some(shorten(collapse(&words.join(" ")), MAX_HINT)).filter(|hint| !hint.is_empty())
}

fn icon(dom: &Dom, node: Id) -> Option<&str> {
    let address = match dom.tag(node) {
        "use" => dom.filled(node, "href").or(dom.filled(node, "xlink:href")),
        "img" => dom.filled(node, "src").and_then(|src| src.split('?').next()),
        _ => return ["data-icon", "data-lucide", "icon"].iter().find_map(|name| dom.filled(node, name)),
    };
    address.filter(|address| !address.starts_with("data:"))?.rsplit(['#', '/']).next()
}

/// Without those that only set a size or a state, or that a build has made up.
fn classes(dom: &Dom, node: Id) -> impl Iterator<Item = &str> {
    let says_nothing = |class: &str| {
        class.contains(|c: char| c.is_ascii_digit() || ":[".contains(c))
            || matches!(class, "btn" | "button" | "fa" | "fas" | "far" | "bi" | "icon" | "svg" | "ui" | "flex")
    };
    dom.attribute(node, "class").unwrap_or_default().split_ascii_whitespace().filter(move |class| !says_nothing(class))
}
