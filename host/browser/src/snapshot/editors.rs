//! Code editors, which draw only the lines in view.

use super::dom::{Dom, Id};

fn has_class(dom: &Dom, node: Id, names: &[&str]) -> bool {
    dom.attribute(node, "class").is_some_and(|list| list.split_ascii_whitespace().any(|class| names.contains(&class)))
}

/// Whether this is the textbox of an editor that may hold more than it shows.
pub(super) fn is_partial(dom: &Dom, textbox: Id) -> bool {
    if has_class(dom, textbox, &["cm-content"]) {
        return dom.descendants(textbox).any(|node| has_class(dom, node, &["cm-gap"]));
    }
    let is_editor = |node| has_class(dom, node, &["CodeMirror", "monaco-editor", "ace_editor"]);
    // An `input` in an editor is its search box.
    dom.tag(textbox) != "input" && dom.ancestors(textbox).take(3).any(is_editor)
}

/// The lines that CodeMirror 6 has drawn, with their indentation.
pub(super) fn drawn_lines(dom: &Dom, textbox: Id) -> Option<String> {
    if !has_class(dom, textbox, &["cm-content"])
        || dom.descendants(textbox).any(|node| has_class(dom, node, &["cm-placeholder"]))
    {
        return None;
    }
    let text_of = |line: Id| dom.descendants(line).filter_map(|node| dom.text(node)).collect::<String>();
    let lines: Vec<_> = dom.children(textbox).filter(|line| has_class(dom, *line, &["cm-line"])).map(text_of).collect();
    Some(lines.join("\n")).filter(|text| !text.is_empty())
}
