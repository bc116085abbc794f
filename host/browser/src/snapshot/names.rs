//! Accessible names, descriptions and values, after the W3C's accname.

use std::collections::HashMap;

use codecell_js::strings::clip_utf16;

use super::aria_owns::AriaOwns;
use super::dom::{Dom, Id};
use super::roles::{self, input_type};

/// In UTF-16 units.
pub(super) const MAX_NAME: usize = 1000;
/// Where the gathering of text stops, in bytes, so that a page-sized label costs no more than a short one.
const MAX_GATHERED: usize = 16 * MAX_NAME;
/// Shows that a password has been entered, and not how long it is.
pub(super) const MASK: &str = "••••••••";

pub(super) struct Names<'a> {
    dom: &'a Dom,
    aria_owns: &'a AriaOwns<'a>,
    /// The `label` elements of each control.
    labels: HashMap<Id, Vec<Id>>,
}

#[derive(Clone, Copy)]
struct Gathering {
    /// The element being named, which is no part of its own label.
    subject: Id,
    /// An `aria-labelledby` has been followed, and no further one is.
    referenced: bool,
    /// Boxes are not looked for: a hidden label still names its control.
    unrendered: bool,
}

impl<'a> Names<'a> {
    pub fn new(dom: &'a Dom, aria_owns: &'a AriaOwns<'a>) -> Self {
        let mut labels = HashMap::<Id, Vec<Id>>::new();
        for label in dom.all().filter(|node| dom.tag(*node) == "label") {
            if let Some(control) = labelled_control(dom, label) {
                labels.entry(control).or_default().push(label);
            }
        }
        Self { dom, aria_owns, labels }
    }

    pub fn labels(&self, control: Id) -> impl Iterator<Item = Id> {
        self.labels.get(&control).into_iter().flatten().copied()
    }

    pub fn name(&self, node: Id, role: &str) -> String {
        self.name_or_content(node, role, roles::is_named_by_content(role))
    }

    /// The name by the letter of the standards, as locators match it. A snapshot names more, and repeats less.
    pub fn standard_name(&self, node: Id, role: &str) -> String {
        let dom = self.dom;
        let is_labelled = ["aria-labelledby", "aria-label"].iter().any(|name| dom.filled(node, name).is_some());
        let own = match dom.tag(node) {
            _ if roles::is_never_named(role) => return String::new(),
            _ if is_labelled => None,
            "figure" => self.text_of(node, dom.child_named(node, "figcaption").into_iter(), false),
            "input" if matches!(input_type(dom, node).as_str(), "button" | "reset" | "submit") => {
                Some(self.native_name(node).or_else(|| tidy(dom.attribute(node, "title")?)).unwrap_or_default())
            }
            _ => None,
        };
        own.unwrap_or_else(|| self.name_or_content(node, role, roles::may_be_named_by_content(role)))
    }

    fn name_or_content(&self, node: Id, role: &str, takes_content: bool) -> String {
        let dom = self.dom;
        let attribute = |name| dom.filled(node, name).and_then(tidy);
        let is_field = roles::holds_a_value(role);
        self.referenced_text(node, "aria-labelledby")
            .or_else(|| attribute("aria-label"))
            .or_else(|| self.text_of(node, self.labels(node), false))
            .or_else(|| self.native_name(node))
            .or_else(|| takes_content.then(|| self.content(node))?)
            .or_else(|| attribute("title"))
            .or_else(|| is_field.then(|| attribute("placeholder").or_else(|| attribute("aria-placeholder")))?)
            .unwrap_or_default()
    }

    pub fn description(&self, node: Id, name: &str) -> Option<String> {
        let attribute = |name| self.dom.filled(node, name).and_then(tidy);
        let described = self.referenced_text(node, "aria-describedby").or_else(|| attribute("aria-description"));
        described.or_else(|| attribute("title").filter(|title| title != name))
    }

    /// The text that an element holds, with the names of its images and the values of its fields.
    pub fn content(&self, node: Id) -> Option<String> {
        let mut text = String::new();
        // The browser draws the text of an option itself, so that has no box even in an open list.
        let unrendered = !self.dom.is_rendered(node) || self.dom.tag(node) == "option";
        self.gather_children(node, Gathering { subject: node, referenced: false, unrendered }, &mut text);
        tidy(&text)
    }

    /// The value of a form control, or the one that an ARIA widget declares.
    pub fn value(&self, node: Id, role: &str) -> Option<String> {
        let dom = self.dom;
        let value = match dom.tag(node) {
            "input" | "textarea" if dom.field_value(node).is_empty() => return None,
            "input" if input_type(dom, node) == "password" => MASK,
            "input" if input_type(dom, node) == "file" => dom.field_value(node).rsplit('\\').next()?,
            _ if !roles::holds_a_value(role) => return None,
            "input" | "textarea" => dom.field_value(node),
            "select" => {
                let selected = dom.descendants(node).filter(|option| dom.is_selected(*option));
                return tidy(&selected.map(|option| self.name(option, "option")).collect::<Vec<_>>().join(", "));
            }
            _ => ["aria-valuetext", "aria-valuenow", "value"].iter().find_map(|name| dom.filled(node, name))?,
        };
        Some(value.into())
    }

    fn native_name(&self, node: Id) -> Option<String> {
        let dom = self.dom;
        let caption = |tag| self.text_of(node, dom.child_named(node, tag).into_iter(), false);
        match dom.tag(node) {
            "img" | "area" => tidy(dom.attribute(node, "alt")?),
            "option" | "optgroup" => tidy(dom.attribute(node, "label")?),
            "fieldset" => caption("legend"),
            "table" => caption("caption"),
            tag if takes_svg_title(tag) => caption("title"),
            "input" => tidy(match input_type(dom, node).as_str() {
                "button" => dom.attribute(node, "value")?,
                "submit" => dom.attribute(node, "value").unwrap_or("Submit"),
                "reset" => dom.attribute(node, "value").unwrap_or("Reset"),
                "image" => ["alt", "value", "title"].iter().find_map(|name| dom.filled(node, name)).unwrap_or("Submit"),
                "file" => dom.filled(node, "title").unwrap_or("Choose File"),
                _ => return None,
            }),
            _ => None,
        }
    }

    fn referenced_text(&self, node: Id, attribute: &str) -> Option<String> {
        let ids = self.dom.attribute(node, attribute)?.split_ascii_whitespace();
        self.text_of(node, ids.filter_map(|id| self.dom.by_id(node, id)), true)
    }

    fn text_of(&self, subject: Id, sources: impl Iterator<Item = Id>, referenced: bool) -> Option<String> {
        let mut text = String::new();
        for source in sources {
            let unrendered = !self.dom.is_rendered(source)
                || self.dom.layout(source).is_some_and(|layout| layout.invisible)
                || (referenced && self.dom.attribute_is(source, "aria-hidden", "true"));
            self.gather_element(source, Gathering { subject, referenced, unrendered }, &mut text);
            text.push(' ');
        }
        tidy(&text)
    }

    fn gather_children(&self, node: Id, how: Gathering, text: &mut String) {
        let dom = self.dom;
        for child in self.aria_owns.children(node) {
            if text.len() > MAX_GATHERED {
                return;
            }
            let layout = dom.layout(child);
            let shown = how.unrendered || (dom.is_rendered(child) && !layout.is_some_and(|layout| layout.invisible));
            let is_block = dom.tag(child) == "br" || layout.is_some_and(|layout| !layout.inline);
            let gap = if is_block { " " } else { "" };
            match dom.text(child) {
                Some(own) if shown && matches!(dom.tag(child), "::before" | "::after") => text.extend([gap, own, gap]),
                // White space at the end of a line has no box, and still parts words.
                Some(own) if shown || own.trim().is_empty() => text.push_str(own),
                _ if child == how.subject || !dom.is_element(child) => {}
                _ if matches!(dom.tag(child), "script" | "style" | "template" | "noscript") => {}
                _ if self.is_left_out(child, how) => {}
                // Something invisible can hold something visible.
                _ if !shown && dom.is_rendered(child) => self.gather_children(child, how, text),
                _ if !shown => {}
                _ => {
                    text.push_str(gap);
                    self.gather_element(child, how, text);
                    text.push_str(gap);
                }
            }
        }
    }

    /// A hidden label counts whole. A submenu or a subtree is no part of the name of the item that opens it.
    fn is_left_out(&self, node: Id, how: Gathering) -> bool {
        let dom = self.dom;
        let is_hidden = dom.attribute_is(node, "aria-hidden", "true") || dom.has(node, "inert");
        match dom.filled(node, "role") {
            _ if is_hidden => !(how.referenced && how.unrendered),
            Some("menu") => !how.referenced,
            Some("group") => !how.referenced && dom.attribute_is(how.subject, "role", "treeitem"),
            _ => false,
        }
    }

    /// Whether an element's label has been gathered already, as an earlier part of the same name.
    fn repeats_earlier_text(&self, node: Id, subject: Id) -> bool {
        let ids = self.dom.attribute(node, "aria-labelledby").unwrap_or_default().split_ascii_whitespace();
        let is_earlier = |label: Id| label > subject && self.dom.descendants(label).end <= node;
        self.dom.descendants(subject).contains(&node) && ids.filter_map(|id| self.dom.by_id(node, id)).all(is_earlier)
    }

    fn gather_element(&self, node: Id, how: Gathering, text: &mut String) {
        let dom = self.dom;
        let role = roles::role(dom, node);
        let is_field = roles::holds_a_value(role) && node != how.subject;
        // The name of a selected option is not gathered further, as it could refer back to its own list.
        let value = match dom.tag(node) {
            "select" if is_field => dom.descendants(node).find(|o| dom.is_selected(*o)).map(|o| own_text(dom, o)),
            _ => is_field.then(|| self.value(node, role)).flatten(),
        };
        let replacement = value
            .or_else(|| {
                (!how.referenced && !self.repeats_earlier_text(node, how.subject))
                    .then(|| self.referenced_text(node, "aria-labelledby"))?
            })
            .or_else(|| dom.filled(node, "aria-label").map(str::to_owned))
            .or_else(|| match dom.tag(node) {
                "img" if roles::is_declared_away(dom, node) => None,
                "img" | "area" | "input" => self.native_name(node),
                tag if takes_svg_title(tag) => dom.child_named(node, "title").map(|title| own_text(dom, title)),
                _ => None,
            });
        if let Some(replacement) = replacement {
            return text.extend([" ", &replacement, " "]);
        }
        let before = text.len();
        self.gather_children(node, how, text);
        if let Some(title) = dom.filled(node, "title").filter(|_| text[before..].trim().is_empty()) {
            text.extend([" ", title, " "]);
        }
    }
}

fn takes_svg_title(tag: &str) -> bool {
    matches!(tag, "svg" | "a" | "g" | "circle" | "ellipse" | "image" | "path" | "polygon" | "rect" | "use")
}

fn own_text(dom: &Dom, node: Id) -> String {
    dom.descendants(node).filter_map(|below| dom.text(below)).collect()
}

/// The control that a `label` element stands for.
pub(super) fn labelled_control(dom: &Dom, label: Id) -> Option<Id> {
    let is_labelable = |node: &Id| match dom.tag(*node) {
        "input" => input_type(dom, *node) != "hidden",
        tag => matches!(tag, "button" | "meter" | "output" | "progress" | "select" | "textarea"),
    };
    match dom.attribute(label, "for") {
        // A custom element can take part in a form.
        Some(id) => dom.by_id(label, id).filter(|node| is_labelable(node) || dom.tag(*node).contains('-')),
        None => dom.descendants(label).find(is_labelable),
    }
}

/// One line with single spaces, and no characters that only mark where a word may break.
pub(super) fn collapse(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for word in text.split_whitespace() {
        if !line.is_empty() {
            line.push(' ');
        }
        line.extend(word.split(['\u{200b}', '\u{ad}']));
    }
    line
}

fn tidy(text: &str) -> Option<String> {
    Some(shorten(collapse(text), MAX_NAME)).filter(|name| !name.is_empty())
}

pub(super) fn shorten(text: String, max_units: usize) -> String {
    match clip_utf16(&text, max_units) {
        kept if kept.len() < text.len() => format!("{kept}…"),
        _ => text,
    }
}
