//! Turns captured documents into one accessibility tree. This is a pure function of the capture.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::sync::Arc;

use super::aria_owns::AriaOwns;
use super::capture::{Captured, CapturedPage};
use super::dom::{Dom, Id};
use super::editors;
use super::hints::hint;
use super::names::{Names, collapse, labelled_control, shorten};
use super::roles::{self, GENERIC};
use super::states::states;
use super::tree::{Link, Node, Place, TEXT, Tree, walk};

/// The longest label of a clickable element, in UTF-16 units.
pub(super) const MAX_LABEL: usize = 100;
/// Frames are not entered below this many elements, so that nesting them cannot exhaust the stack.
const MAX_FRAME_DEPTH: usize = 256;

/// The tree of one frame of a page, or of one element in that frame.
pub(super) fn tree(page: &CapturedPage, frame: usize, element: Option<i64>) -> Option<Tree> {
    let dom = &page.documents.get(&frame)?.dom;
    let nodes = frame_nodes(page, frame, element, 0)?;
    let root = dom.all().find(|node| dom.is_element(*node)).map(|root| Place { frame, node: dom.backend_id(root) });
    Some(Tree { title: dom.title().into(), root, nodes })
}

/// There are none if the frame could not be read.
fn frame_nodes(page: &CapturedPage, frame: usize, element: Option<i64>, depth: usize) -> Option<Vec<Node>> {
    let captured = page.documents.get(&frame)?;
    let dom = &captured.dom;
    let scope = match element {
        Some(element) => dom.find(element),
        None => dom.all().find(|node| dom.is_element(*node)),
    };
    let Some(scope) = scope else { return Some(Vec::new()) };
    if let Some(note) = &captured.pdf_note {
        let document = Node::new("document", note.clone(), Place { frame, node: dom.backend_id(scope) });
        return Some(vec![Node { is_always_listed: true, ..document }]);
    }
    // While a modal dialog is open, everything around it is inert.
    let modal = captured.live.modal.and_then(|dialog| dom.find(dialog));
    let root = modal.filter(|modal| dom.descendants(scope).contains(modal)).unwrap_or(scope);
    let aria_owns = &AriaOwns::new(dom, root);
    let builder = Builder {
        page,
        frame,
        captured,
        dom,
        aria_owns,
        names: Names::new(dom, aria_owns),
        base_url: dom.base_url().into(),
        focused: captured.live.focused.and_then(|focused| dom.find(focused)),
        used_maps: OnceCell::new(),
    };
    let mut siblings = Siblings::new(builder.place(root));
    builder.visit(root, Context { depth, ..Context::default() }, &mut siblings);
    Some(siblings.finish())
}

struct Builder<'a> {
    page: &'a CapturedPage,
    frame: usize,
    captured: &'a Captured,
    dom: &'a Dom,
    aria_owns: &'a AriaOwns<'a>,
    names: Names<'a>,
    base_url: Arc<str>,
    focused: Option<Id>,
    used_maps: OnceCell<HashSet<&'a str>>,
}

/// What an element inherits from those around it.
#[derive(Clone, Copy, Default)]
struct Context {
    depth: usize,
    pointer: bool,
    /// Inside a button, a link or an editor, whose parts are not clickable on their own.
    in_control: bool,
    /// Inside content that is there to be shown but has no boxes, such as the options of a closed list.
    boxless: bool,
}

/// The children of one node, with adjacent text gathered into runs.
struct Siblings {
    nodes: Vec<Node>,
    run: String,
    holder: Place,
}

impl Siblings {
    fn new(holder: Place) -> Self {
        Self { nodes: Vec::new(), run: String::new(), holder }
    }

    fn end_run(&mut self) {
        let text = collapse(&self.run);
        self.run.clear();
        if !text.is_empty() {
            self.nodes.push(Node::new(TEXT, text, self.holder));
        }
    }

    fn extend(&mut self, nodes: impl IntoIterator<Item = Node>) {
        self.end_run();
        self.nodes.extend(nodes);
    }

    fn finish(mut self) -> Vec<Node> {
        self.end_run();
        self.nodes
    }
}

impl Builder<'_> {
    fn place(&self, node: Id) -> Place {
        Place { frame: self.frame, node: self.dom.backend_id(node) }
    }

    fn visit(&self, node: Id, context: Context, out: &mut Siblings) {
        let dom = self.dom;
        let layout = dom.layout(node);
        let invisible = layout.is_some_and(|layout| layout.invisible);
        if let Some(text) = dom.text(node) {
            if (!invisible && (layout.is_some() || context.boxless)) || text.trim().is_empty() {
                out.run.push_str(text);
            }
            return;
        }
        if !self.is_exposed(node, context) {
            return;
        }
        if let Some(input) = self.input_drawn_by(node).filter(|_| !invisible && !context.boxless) {
            let (role, mut children) = (roles::role(dom, input), Siblings::new(self.place(node)));
            self.visit_children(node, self.context_within(node, role, context), &mut children);
            return out.extend([self.element(input, role, self.names.name(input, role), children.finish(), context)]);
        }
        let role = roles::role(dom, node);
        let inner = self.context_within(node, role, context);
        let name = if invisible { String::new() } else { self.names.name(node, role) };
        let is_scaffold = matches!(dom.tag(node), "html" | "body" | "frameset" | "thead" | "tbody" | "tfoot")
            && !is_editor(dom, node);
        let is_plain = role == GENERIC && name.is_empty() && self.clickability(node, context).is_none();
        let is_inline = layout.is_none_or(|layout| layout.inline) && !self.captured.frames.contains_key(&node);
        if dom.tag(node) == "br" {
            out.run.push(' ');
        } else if invisible || is_scaffold || (is_plain && is_inline && !(context.boxless && dom.tag(node) == "div")) {
            self.visit_children(node, inner, out);
        } else {
            let mut children = Siblings::new(self.place(node));
            self.visit_children(node, inner, &mut children);
            let element = self.element(node, role, name, children.finish(), context);
            // A box that only wraps says nothing. One that holds text, or groups several nodes, does.
            let only_wraps = element.role == GENERIC
                && element.name.is_empty()
                && element.clickable.is_none()
                && (element.children.len() < 2 && element.only_text().is_none() || inner.in_control);
            if only_wraps { out.extend(element.children) } else { out.extend([element]) }
        }
    }

    /// The hidden checkbox, radio button or file input for which a label stands. Of several labels, the first does.
    fn input_drawn_by(&self, label: Id) -> Option<Id> {
        let dom = self.dom;
        let input = (dom.tag(label) == "label").then(|| labelled_control(dom, label))??;
        let is_hidden = !self.is_exposed(input, Context::default()) || dom.layout(input).is_some_and(|it| it.invisible);
        let declares_a_role = |node| dom.filled(node, "role").is_some_and(roles::is_control) && node != input;
        let draws = dom.tag(input) == "input"
            && matches!(roles::input_type(dom, input).as_str(), "checkbox" | "radio" | "file")
            && is_hidden
            && self.names.labels(input).find(|label| dom.is_rendered(*label)) == Some(label)
            && !std::iter::once(label).chain(dom.descendants(label)).any(declares_a_role);
        draws.then_some(input)
    }

    fn is_exposed(&self, node: Id, context: Context) -> bool {
        let dom = self.dom;
        let tag = dom.tag(node);
        let boxless = (context.boxless || (tag == "area" && self.is_on_an_image(node)))
            && !dom.has(node, "hidden")
            && !matches!(tag, "script" | "style" | "template" | "noscript")
            && !(tag == "input" && roles::input_type(dom, node) == "hidden");
        dom.is_element(node)
            && (dom.is_rendered(node) || boxless)
            && !dom.has(node, "inert")
            && (!dom.attribute_is(node, "aria-hidden", "true")
                || matches!(tag, "html" | "body")
                || self.has_focus_within(node))
    }

    /// Keys go there, so it is shown even if the page says to hide it.
    fn has_focus_within(&self, node: Id) -> bool {
        self.focused.is_some_and(|focused| focused == node || self.dom.descendants(node).contains(&focused))
    }

    fn is_on_an_image(&self, area: Id) -> bool {
        let dom = self.dom;
        let used = self.used_maps.get_or_init(|| {
            let images = dom.all().filter(|node| dom.tag(*node) == "img" && dom.is_rendered(*node));
            images.filter_map(|image| dom.attribute(image, "usemap")?.strip_prefix('#')).collect()
        });
        let map = dom.ancestors(area).find(|above| dom.tag(*above) == "map");
        map.is_some_and(|map| {
            ["name", "id"].iter().filter_map(|key| dom.attribute(map, key)).any(|id| used.contains(id))
        })
    }

    fn context_within(&self, node: Id, role: &str, context: Context) -> Context {
        let dom = self.dom;
        let layout = dom.layout(node);
        let is_deferred = layout.is_some_and(|layout| layout.defers_content)
            && !dom.children(node).any(|child| dom.is_rendered(child));
        let is_whole = roles::is_control(role) && !matches!(role, "listbox" | "treeitem");
        Context {
            depth: context.depth + 1,
            pointer: layout.map_or(context.pointer, |layout| layout.pointer),
            in_control: context.in_control || is_whole || is_editor(dom, node),
            boxless: context.boxless || is_deferred || dom.tag(node) == "select",
        }
    }

    fn visit_children(&self, node: Id, context: Context, out: &mut Siblings) {
        let dom = self.dom;
        match dom.tag(node) {
            "textarea" | "iframe" | "frame" => {}
            "details" if !dom.has(node, "open") => {
                dom.child_named(node, "summary").into_iter().for_each(|summary| self.visit(summary, context, out));
            }
            _ if dom.layout(node).is_some_and(|layout| layout.hides_content) => {}
            _ => self.aria_owns.children(node).for_each(|child| self.visit(child, context, out)),
        }
    }

    fn element(&self, node: Id, role: &'static str, name: String, children: Vec<Node>, context: Context) -> Node {
        let dom = self.dom;
        let mut element = Node::new(role, name, self.place(node));
        element.children = children;
        element.value = self.names.value(node, role);
        element.description = self.names.description(node, &element.name);
        element.states = states(dom, node, role, &self.captured.live);
        element.pointer = !context.pointer && dom.layout(node).is_some_and(|layout| layout.pointer);
        let target = dom.attribute(node, "href").or(dom.attribute(node, "xlink:href")).filter(|_| role == "link");
        element.link = target.map(|written| Link { written: collapse(written), base: self.base_url.clone() });
        if let Some(frame) = self.captured.frames.get(&node) {
            element.role = "iframe";
            match (context.depth < MAX_FRAME_DEPTH)
                .then(|| frame_nodes(self.page, *frame, None, context.depth))
                .flatten()
            {
                Some(nodes) => element.children = nodes,
                None => element.states.push("unreadable".into()),
            }
        }
        let clickable = self.clickability(node, context).filter(|_| !roles::is_control(role));
        // Component kits put the pointer cursor or the handler on a wrapper of the real control.
        let only_wraps = element.role == GENERIC
            && element.name.is_empty()
            && matches!(element.children.as_slice(), [only] if roles::is_control(only.role))
            && !is_editor(dom, node)
            && dom.tag(node) != "label"
            && !dom.attribute_is(node, "draggable", "true");
        if !only_wraps && clickable.is_some_and(|sign| sign == Clickable::Declared || !element.holds_a_control()) {
            let label = Some(element.name.clone()).filter(|name| !name.is_empty()).or_else(|| self.names.content(node));
            element.clickable = Some(shorten(label.unwrap_or_default(), MAX_LABEL));
        }
        absorb_children(&mut element);
        if role == "textbox" {
            element.value = editors::drawn_lines(dom, node).or(element.value);
            element.states.extend(editors::is_partial(dom, node).then(|| "partial".into()));
        }
        let is_unnamed = !element.name.contains(char::is_alphanumeric) && element.only_text().is_none();
        let takes_input = roles::is_control(role) || element.clickable.as_ref().is_some_and(String::is_empty);
        element.hint = (is_unnamed && takes_input).then(|| hint(dom, node)).flatten();
        element
    }

    fn clickability(&self, node: Id, context: Context) -> Option<Clickable> {
        let dom = self.dom;
        if context.in_control {
            return None;
        }
        if dom.tag(node) == "label" {
            // Styled checkboxes and file inputs are often hidden, and only their label can be clicked.
            if let Some(control) = labelled_control(dom, node) {
                return (!dom.is_rendered(control) && !context.boxless).then_some(Clickable::Declared);
            }
        }
        let declared = (!context.pointer && dom.layout(node).is_some_and(|layout| layout.pointer))
            || dom.has(node, "onclick")
            || dom.filled(node, "tabindex").is_some_and(|index| !index.starts_with('-'))
            || dom.attribute_is(node, "draggable", "true")
            || (matches!(dom.tag(node), "audio" | "video") && dom.has(node, "controls"))
            || is_editor(dom, node);
        declared.then_some(Clickable::Declared).or(dom.takes_clicks(node).then_some(Clickable::Listening))
    }
}

#[derive(PartialEq, Clone, Copy)]
enum Clickable {
    Declared,
    /// It has a listener, which may be there only for the controls inside it.
    Listening,
}

fn is_editor(dom: &Dom, node: Id) -> bool {
    dom.has(node, "contenteditable") && !dom.attribute_is(node, "contenteditable", "false")
}

/// Moves text into the name or the value that it makes up, so that nothing is said twice.
fn absorb_children(element: &mut Node) {
    let is_label = element.role == GENERIC && element.clickable.is_some();
    if element.name.is_empty() && (is_label || roles::is_cell(element.role)) {
        element.name = element.clickable.as_deref().filter(|_| is_label).or(element.only_text()).unwrap_or("").into();
    }
    let is_typed_into = matches!(element.role, "textbox" | "searchbox" | "combobox") && element.value.is_none();
    if (!is_typed_into && element.name.is_empty()) || element.holds_a_control() {
        return;
    }
    let texts = || walk(&element.children).map(|(_, node)| node).filter(|node| !node.name.is_empty());
    if is_typed_into {
        let lines: Vec<_> = texts().map(|node| node.name.as_str()).collect();
        element.value = Some(lines.join("\n")).filter(|value| !value.is_empty());
        element.children.clear();
    } else if walk(&element.children).all(|(_, node)| matches!(node.role, TEXT | "img" | GENERIC)) {
        let letters = |text: &str| text.replace(' ', "");
        if texts().map(|node| letters(&node.name)).collect::<String>() == letters(&element.name) {
            element.children.clear();
        }
    }
}
