//! The states of an element, such as `checked` and `disabled`.

use super::capture::LiveState;
use super::dom::{Dom, Id};
use super::roles;

pub(super) fn states(dom: &Dom, node: Id, role: &str, live: &LiveState) -> Vec<String> {
    let declares = |name, value| dom.attribute_is(node, name, value);
    let (tag, backend_id) = (dom.tag(node), dom.backend_id(node));
    let is_box = tag == "input" && matches!(roles::input_type(dom, node).as_str(), "checkbox" | "radio");
    let mixed = if is_box { live.indeterminate.contains(&backend_id) } else { declares("aria-checked", "mixed") };
    let opens_details = tag == "summary" && dom.ancestors(node).next().is_some_and(|details| dom.has(details, "open"));
    let flags = [
        ("checked", !mixed && if is_box { dom.is_checked(node) } else { declares("aria-checked", "true") }),
        ("checked=mixed", mixed),
        ("disabled", roles::is_control(role) && is_disabled(dom, node)),
        ("expanded", opens_details || declares("aria-expanded", "true")),
        ("pressed", declares("aria-pressed", "true")),
        ("pressed=mixed", declares("aria-pressed", "mixed")),
        ("selected", if tag == "option" { dom.is_selected(node) } else { declares("aria-selected", "true") }),
        ("invalid", dom.filled(node, "aria-invalid").is_some() && !declares("aria-invalid", "false")),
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
