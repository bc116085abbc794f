//! The ARIA role of an element: the one it declares, else the one that HTML gives it.

use std::num::NonZeroU32;

use super::dom::{Dom, Id};

pub(super) const GENERIC: &str = "generic";

const CONTROLS: &[&str] = &[
    "button",
    "checkbox",
    "combobox",
    "link",
    "listbox",
    "menuitem",
    "menuitemcheckbox",
    "menuitemradio",
    "option",
    "radio",
    "searchbox",
    "slider",
    "spinbutton",
    "switch",
    "tab",
    "textbox",
    "treeitem",
];

const OTHER_ROLES: &[&str] = &[
    "alert",
    "alertdialog",
    "application",
    "article",
    "banner",
    "blockquote",
    "caption",
    "cell",
    "columnheader",
    "complementary",
    "contentinfo",
    "definition",
    "dialog",
    "document",
    "feed",
    "figure",
    "form",
    GENERIC,
    "grid",
    "gridcell",
    "group",
    "heading",
    "img",
    "list",
    "listitem",
    "log",
    "main",
    "marquee",
    "math",
    "menu",
    "menubar",
    "meter",
    "navigation",
    "note",
    "paragraph",
    "progressbar",
    "radiogroup",
    "region",
    "row",
    "rowgroup",
    "rowheader",
    "scrollbar",
    "search",
    "separator",
    "status",
    "table",
    "tablist",
    "tabpanel",
    "term",
    "timer",
    "toolbar",
    "tooltip",
    "tree",
    "treegrid",
];

/// The roles of runs of text, each with its element. A snapshot shows only their text.
const TEXT_ROLES: [(&str, &str); 9] = [
    ("code", "code"),
    ("deletion", "del"),
    ("emphasis", "em"),
    ("insertion", "ins"),
    ("mark", "mark"),
    ("strong", "strong"),
    ("subscript", "sub"),
    ("superscript", "sup"),
    ("time", "time"),
];

pub(super) fn all() -> impl Iterator<Item = &'static str> {
    CONTROLS.iter().chain(OTHER_ROLES).copied()
}

pub(super) fn known(role: &str) -> Option<&'static str> {
    all().find(|known| *known == role)
}

pub(super) fn is_control(role: &str) -> bool {
    CONTROLS.contains(&role)
}

/// Whether what an element holds is its name.
pub(super) fn is_named_by_content(role: &str) -> bool {
    matches!(role, "heading" | "tooltip") || (is_control(role) && !holds_a_value(role))
}

/// A snapshot shows what a row holds under it, and so does not repeat that as its name.
pub(super) fn may_be_named_by_content(role: &str) -> bool {
    is_named_by_content(role) || is_cell(role) || role == "row"
}

pub(super) fn is_never_named(role: &str) -> bool {
    matches!(role, "caption" | "definition" | GENERIC | "paragraph" | "presentation" | "term")
        || TEXT_ROLES.iter().any(|(own, _)| *own == role)
}

pub(super) fn holds_a_value(role: &str) -> bool {
    matches!(role, "textbox" | "searchbox" | "combobox" | "listbox" | "slider" | "spinbutton" | "progressbar" | "meter")
}

pub(super) fn is_cell(role: &str) -> bool {
    matches!(role, "cell" | "gridcell" | "columnheader" | "rowheader")
}

pub(super) fn role(dom: &Dom, node: Id) -> &'static str {
    let native = native_role(dom, node);
    let declared = dom.attribute(node, "role").unwrap_or_default().split_ascii_whitespace().find_map(|word| {
        match word.to_ascii_lowercase().as_str() {
            // What takes the focus cannot be declared away.
            "none" | "presentation" => {
                Some(if is_control(native) || dom.has(node, "tabindex") { native } else { GENERIC })
            }
            "region" if !is_labelled(dom, node) => None,
            "image" => Some("img"),
            word => known(word),
        }
    });
    declared.filter(|_| native != "iframe").unwrap_or(native)
}

/// `role`, with those that a snapshot leaves out as noise, and without those that it adds to show what can be used.
pub(super) fn standard_role(dom: &Dom, node: Id) -> &'static str {
    let (shown, tag) = (role(dom, node), dom.tag(node));
    let declared = dom.filled(node, "role").map(str::to_ascii_lowercase);
    let of_text = |is_it: &dyn Fn(&(&str, &str)) -> bool| TEXT_ROLES.iter().find(|it| is_it(it)).map(|it| it.0);
    match (declared.as_deref(), shown, tag) {
        (Some("none"), GENERIC, _) => "none",
        (None, GENERIC, "img")
            if ["aria-hidden", "aria-describedby", "tabindex"].iter().any(|name| dom.has(node, name)) =>
        {
            "img"
        }
        (None, "form" | "region", _) if !dom.has(node, "aria-label") && !dom.has(node, "aria-labelledby") => GENERIC,
        (Some("presentation"), GENERIC, _) | (None, GENERIC, "img") => "presentation",
        (Some("region"), ..) => "region",
        (Some(word), ..) => of_text(&|(role, _)| *role == word).unwrap_or(shown),
        (None, _, "address" | "hgroup" | "summary") => GENERIC,
        (None, _, "input") if input_type(dom, node) == "hidden" => GENERIC,
        (None, _, "aside") => "complementary",
        (None, _, "datalist") => "listbox",
        (None, _, "dfn") => "term",
        (None, _, "html") => "document",
        (None, _, "svg") => "img",
        (None, _, "tbody" | "tfoot" | "thead") if table_part_role(dom, node) != GENERIC => "rowgroup",
        _ => of_text(&|(_, element)| *element == tag).unwrap_or(shown),
    }
}

fn is_labelled(dom: &Dom, node: Id) -> bool {
    ["aria-label", "aria-labelledby", "title"].iter().any(|name| dom.filled(node, name).is_some())
}

pub(super) fn is_declared_away(dom: &Dom, node: Id) -> bool {
    matches!(dom.filled(node, "role"), Some("none" | "presentation"))
}

fn native_role(dom: &Dom, node: Id) -> &'static str {
    let when = |holds: bool, role: &'static str| if holds { role } else { GENERIC };
    let is_labelled = || is_labelled(dom, node);
    let is_inside = |kinds: &[&str]| {
        dom.ancestors(node).any(|above| kinds.contains(&dom.filled(above, "role").unwrap_or(dom.tag(above))))
    };
    let in_section = || is_inside(&["article", "aside", "complementary", "nav", "navigation", "section"]);
    let spans_the_page = || !in_section() && !is_inside(&["main"]);
    match dom.tag(node) {
        "a" | "area" => when(dom.has(node, "href") || dom.has(node, "xlink:href"), "link"),
        "article" => "article",
        "aside" => when(is_labelled() || !in_section(), "complementary"),
        "blockquote" => "blockquote",
        "button" | "summary" => "button",
        "caption" => "caption",
        "dd" => "definition",
        "address" | "details" | "fieldset" | "hgroup" | "optgroup" => "group",
        "dialog" => "dialog",
        "dt" => "term",
        "figure" => "figure",
        "footer" => when(spans_the_page(), "contentinfo"),
        "form" => when(is_labelled(), "form"),
        "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => "heading",
        "header" => when(spans_the_page(), "banner"),
        "hr" => "separator",
        "iframe" | "frame" => "iframe",
        "img" => when(dom.attribute(node, "alt") != Some("") || is_labelled(), "img"),
        "input" => input_role(dom, node),
        "li" => when(!dom.ancestors(node).next().is_some_and(|list| is_declared_away(dom, list)), "listitem"),
        "main" => "main",
        "math" => "math",
        "menu" | "ol" | "ul" => "list",
        "meter" => "meter",
        "nav" => "navigation",
        "option" => "option",
        "output" => "status",
        "p" => "paragraph",
        "progress" => "progressbar",
        "search" => "search",
        "section" => when(is_labelled(), "region"),
        "select" => {
            let rows = dom.filled(node, "size").and_then(|size| size.parse::<NonZeroU32>().ok());
            if rows.map_or(dom.has(node, "multiple"), |rows| rows.get() > 1) { "listbox" } else { "combobox" }
        }
        "svg" => when(is_labelled() || dom.child_named(node, "title").is_some(), "img"),
        "table" => "table",
        "td" | "th" | "tr" => table_part_role(dom, node),
        "textarea" => "textbox",
        _ => GENERIC,
    }
}

pub(super) fn input_type(dom: &Dom, node: Id) -> String {
    dom.filled(node, "type").unwrap_or("text").to_ascii_lowercase()
}

fn input_role(dom: &Dom, node: Id) -> &'static str {
    let suggestions = || dom.by_id(node, dom.attribute(node, "list")?);
    match input_type(dom, node).as_str() {
        "button" | "file" | "image" | "reset" | "submit" => "button",
        "checkbox" => "checkbox",
        "radio" => "radio",
        "range" => "slider",
        "number" => "spinbutton",
        "text" | "search" | "email" | "tel" | "url" if suggestions().is_some() => "combobox",
        "search" => "searchbox",
        _ => "textbox",
    }
}

fn table_part_role(dom: &Dom, node: Id) -> &'static str {
    let table = dom.ancestors(node).find(|above| dom.tag(*above) == "table").map_or("table", |table| role(dom, table));
    let heads_a_row = || match dom.filled(node, "scope") {
        Some(scope) => scope.to_ascii_lowercase().starts_with("row"),
        None => {
            let row = dom.ancestors(node).next().and_then(|row| dom.child_named(row, "td"));
            row.is_some_and(|cell| !dom.descendants(cell).is_empty())
        }
    };
    match (table, dom.tag(node)) {
        (GENERIC, _) => GENERIC,
        (_, "tr") => "row",
        (_, "th") if heads_a_row() => "rowheader",
        (_, "th") => "columnheader",
        ("grid" | "treegrid", _) => "gridcell",
        _ => "cell",
    }
}
