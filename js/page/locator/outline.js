/* global labelElementsOf, parentOf */
/* exported outline */

/**
 * The parent in the tree as it is rendered.
 * @param {Element} element
 */
const flatParent = (element) => element.assignedSlot ?? parentOf(element);

/** @param {Element} element */
function flatChildren(element) {
  const assigned = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
  return assigned.length > 0 ? assigned : (element.shadowRoot ?? element).childNodes;
}

/**
 * The elements that the roles and names of some elements depend on.
 * @param {Element[]} subjects
 * @param {"role" | "caption" | "content"} need
 * @returns {{ linked: Set<Element>, whole: Set<Element> }} Those that are needed with all they hold are also in `whole`.
 */
function dependencies(subjects, need) {
  const [linked, whole] = [new Set(), new Set()];
  /** @param {Element | null} element */
  function link(element) {
    for (; element && !linked.has(element); element = flatParent(element)) linked.add(element);
  }
  /** @type {(element: Element, name: string) => Element[]} */
  const referenced = (element, name) =>
    element.getAttribute(name)?.split(/\s+/).flatMap((id) => /** @type {Document} */ (element.getRootNode()).getElementById(id) ?? []) ?? [];
  /** @param {Element} element */
  function take(element) {
    if (whole.has(element)) return;
    link(element);
    whole.add(element);
    pending.push(...referenced(element, "aria-labelledby"), ...referenced(element, "aria-owns"));
    for (const child of flatChildren(element)) if (child instanceof Element) take(child);
  }
  /** @type {Element[]} */
  const pending = [];
  for (const subject of subjects) {
    [subject, ...referenced(subject, "list")].forEach(link);
    // A header's role depends on the cells beside it.
    if (subject.localName === "th") pending.push(subject.parentElement ?? subject);
    if (subject.localName === "svg") pending.push(...subject.querySelectorAll(":scope > title"));
    if (need === "role") continue;
    pending.push(...referenced(subject, "aria-labelledby"), ...referenced(subject, "aria-describedby"), ...labelElementsOf(subject));
    pending.push(...(need === "content" ? [subject] : subject.querySelectorAll(":scope > :is(legend, caption, figcaption, title)")));
  }
  for (const element of pending) take(element);
  return { linked, whole };
}

/**
 * Some elements and what they depend on, in the form of a `DOMSnapshot`, from which the host computes roles and names.
 * @param {Element[]} subjects
 * @param {"role" | "caption" | "content"} need
 * @param {boolean} showsAll Hidden content is given as if it showed.
 */
function outline(subjects, need, showsAll) {
  const { linked, whole } = dependencies(subjects, need);
  /** @type {Map<string, number>} */
  const strings = new Map();
  const intern = (/** @type {string} */ text) => strings.get(text) ?? strings.set(text, strings.size).size - 1;
  const list = () => /** @type {unknown[]} */ ([]);
  const sparse = () => ({ index: list(), value: list() });
  const nodes = {
    parentIndex: list(), nodeType: list(), nodeName: list(), nodeValue: list(), attributes: list(),
    shadowRootType: sparse(), inputValue: sparse(), optionSelected: sparse(), pseudoType: sparse(),
  };
  const layout = { nodeIndex: list(), styles: list(), text: list() };
  /** @type {Map<Element, number>} */
  const indexes = new Map();

  /** @type {(parent: number, type: number, name: string, value?: string, attributes?: string[]) => number} */
  function add(parent, type, name, value = "", attributes = []) {
    nodes.nodeType.push(type);
    nodes.nodeName.push(intern(name));
    nodes.nodeValue.push(intern(value));
    nodes.attributes.push(attributes.map(intern));
    return nodes.parentIndex.push(parent) - 1;
  }
  /** @type {(column: ReturnType<typeof sparse>, index: number, value?: string) => void} */
  function note(column, index, value = "") {
    column.index.push(index);
    column.value.push(intern(value));
  }
  /** @type {(index: number, style: { display: string, visibility: string }, text?: string) => void} */
  function draw(index, { display, visibility }, text = "") {
    layout.nodeIndex.push(index);
    layout.styles.push([intern(display), intern(showsAll ? "visible" : visibility)]);
    layout.text.push(intern(text));
  }
  /** @type {(element: Element, parent: number, name: string) => void} */
  function addGenerated(element, parent, name) {
    const style = getComputedStyle(element, name);
    const parts = [...style.content.split(/(?<=") \/ (?=")/)[0].matchAll(/url\(".*?"\)|"((?:\\.|[^"\\])*)"/gs)];
    if (parts.length === 0 || style.display === "none") return;
    const text = parts.map(([, quoted = ""]) => quoted.replace(/\\([\da-f]{1,6} ?|.)/gi, (_, code) => (/^[\da-f]/i.test(code) ? " " : code))).join("");
    const index = add(parent, 1, name);
    note(nodes.pseudoType, index);
    draw(index, style, text);
  }
  /** @type {(element: Element, parent: number, isShown: boolean) => void} */
  function visit(element, parent, isShown) {
    const names = element.getAttributeNames().filter((name) => !/^(class|style|src|srcset|d|data-.*)$/.test(name) && !(showsAll && name === "aria-hidden"));
    const index = add(parent, 1, element.localName, "", names.flatMap((name) => [name, element.getAttribute(name) ?? ""]));
    indexes.set(element, index);
    if (element.getRootNode() !== document) note(nodes.shadowRootType, index);
    if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement) note(nodes.inputValue, index, element.value);
    if (element instanceof HTMLOptionElement && element.selected) note(nodes.optionSelected, index);
    const style = need === "role" ? null : getComputedStyle(element);
    const isWhole = style !== null && whole.has(element);
    if (style && style.display !== "contents") {
      isShown = showsAll || element.checkVisibility();
      if (isShown) draw(index, style);
    }
    if (isWhole && isShown) for (const name of ["::before", "::after"]) addGenerated(element, index, name);
    const showsText = isShown && (showsAll || !element.matches("details:not([open]), textarea, option"));
    // What no slot takes is drawn nowhere, and counts only as a hidden element.
    const unslotted = element.shadowRoot ? [...element.children].filter((child) => !child.assignedSlot && !whole.has(element)) : [];
    for (const child of [...flatChildren(element), ...unslotted]) {
      if (child instanceof Element && linked.has(child)) visit(child, index, isShown);
      if (!(child instanceof Text) || !whole.has(element)) continue;
      const text = add(index, 3, "#text", child.data);
      if (style && showsText) draw(text, { display: "inline", visibility: style.visibility });
    }
  }
  visit(document.documentElement, -1, true);
  return { snapshot: { documents: [{ nodes, layout }], strings: [...strings.keys()] }, nodes: subjects.map((subject) => indexes.get(subject) ?? null) };
}
