//! The states of an element, such as `checked` and `disabled`.

use super::capture::LiveState;
use super::dom::{Dom, Id};
use super::roles;

pub(super) fn states(dom: &Dom, node: Id, role: &str, live: &LiveState) -> Vec<String> {
    let declares = |name, value| dom.attribute_is(node, name, value);
    let (tag, backend_id) = (dom.tag(node), dom.backend_id(node));
    let is_box = tag == "input" && matches!(roles::input_type(dom, node).as_str(), "checkbox" | "radio");
    let is_flagged = matches!(tag, "input" | "textarea") && live.flagged.contains(&backend_id);
    let is_checkbox = is_box && roles::input_type(dom, node) == "checkbox";
    let may_be_mixed = matches!(role, "checkbox" | "menuitemcheckbox" | "option" | "treeitem");
    let may_be_checked = may_be_mixed || matches!(role, "menuitemradio" | "radio" | "switch");
    let may_be_selected = roles::is_cell(role) || matches!(role, "option" | "row" | "tab" | "treeitem");
    let mixed = if is_box { is_checkbox && is_flagged } else { may_be_mixed && declares("aria-checked", "mixed") };
    let checked = if is_box { dom.is_checked(node) } else { may_be_checked && declares("aria-checked", "true") };
    let selected =
        if tag == "option" { dom.is_selected(node) } else { may_be_selected && declares("aria-selected", "true") };
    let declares_invalid = dom.filled(node, "aria-invalid").map(|_| !declares("aria-invalid", "false"));
    let popover = dom.attribute(node, "popovertarget").and_then(|id| dom.by_id(node, id));
    let opens_popover =
        popover.is_some_and(|popover| dom.is_rendered(popover) && !dom.descendants(popover).contains(&node));
    let opens_details = tag == "summary" && dom.ancestors(node).next().is_some_and(|details| dom.has(details, "open"));
    let flags = [
        ("checked", checked && !mixed),
        ("checked=mixed", mixed),
        ("disabled", if roles::is_control(role) { is_disabled(dom, node) } else { declares("aria-disabled", "true") }),
        ("expanded", opens_details || opens_popover || declares("aria-expanded", "true")),
        ("pressed", role == "button" && declares("aria-pressed", "true")),
        ("pressed=mixed", role == "button" && declares("aria-pressed", "mixed")),
        ("selected", selected),
        ("invalid", declares_invalid.unwrap_or(is_flagged && !is_checkbox)),
        ("active", live.focused == Some(backend_id)),
    ];
    let level = dom.filled(node, "aria-level").and_then(|level| level.parse::<u32>().ok()).or_else(|| {
        (role == "heading").then(|| tag.strip_prefix('h').and_then(|digit| digit.parse().ok()).unwrap_or(2))
    });
    let set = flags.into_iter().filter(|(_, holds)| *holds).map(|(state, _)| state.to_owned());
    set.chain(level.map(|level| format!("level={level}"))).collect()
}

fn is_disabled(dom: &Dom, node: Id) -> bool {
    let is_native = matches!(dom.tag(node), "button" | "input" | "option" | "select" | "textarea");
    std::iter::once(node).chain(dom.ancestors(node)).any(|above| {
        let by_attribute = is_native
            && dom.has(above, "disabled")
            && match dom.tag(above) {
                "fieldset" => {
                    !dom.child_named(above, "legend").is_some_and(|legend| dom.descendants(legend).contains(&node))
                }
                tag => above == node || matches!(tag, "optgroup" | "select"),
            };
        by_attribute || dom.attribute_is(above, "aria-disabled", "true")
    })
}
