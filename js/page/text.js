/* exported readText, rememberClosedRoot */

/**
 * Closed shadow roots by their hosts. They are kept in our own world, where the page cannot reach them.
 * @returns {WeakMap<Element, ShadowRoot>}
 */
function closedRoots() {
  const world = /** @type {Record<symbol, WeakMap<Element, ShadowRoot>>} */ (/** @type {unknown} */ (globalThis));
  return (world[Symbol.for("closedRoots")] ??= new WeakMap());
}

/** @this {ShadowRoot} */
function rememberClosedRoot() {
  closedRoots().set(this.host, this);
}

/**
 * The nodes that an element renders in place of its children, if it is a shadow host or a filled slot.
 * @param {Element} element
 * @returns {Iterable<Node> | undefined}
 */
function composedChildren(element) {
  const assigned = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
  return assigned.length > 0 ? assigned : (element.shadowRoot ?? closedRoots().get(element))?.childNodes;
}

/** @type {Map<Element, boolean>} */
const composedElements = new Map();

/**
 * Whether an element renders nodes from another tree, which `innerText` leaves out.
 * @param {Element} element
 * @returns {boolean}
 */
function isComposed(element) {
  const composed =
    composedElements.get(element) ?? (Boolean(composedChildren(element)) || [...element.children].some(isComposed));
  composedElements.set(element, composed);
  return composed;
}

/** Joins text as `innerText` does: breaks and spaces collapse, and count only between two pieces of text. */
class Prose {
  text = "";
  #breaks = 0;
  #space = false;
  #inLine = false;

  /** @param {number} count */
  requireBreaks(count) {
    this.#breaks = Math.max(this.#breaks, count);
  }

  /** @param {string} text */
  addExact(text) {
    if (!text) return;
    if (this.text && this.#breaks > 0) this.text += "\n".repeat(this.#breaks);
    else if (this.#space && this.#inLine && !/^[\t\n]/.test(text)) this.text += " ";
    this.text += text;
    this.#breaks = 0;
    this.#space = false;
    this.#inLine = !text.endsWith("\n") && !text.endsWith("\t");
  }

  /** @param {string} text */
  addCollapsing(text) {
    const collapsed = text.replace(/[\t\n\r ]+/g, " ");
    this.#space ||= collapsed.startsWith(" ");
    this.addExact(collapsed.replace(/^ | $/g, ""));
    this.#space ||= collapsed.endsWith(" ");
  }
}

/**
 * @param {Prose} prose
 * @param {Text} node
 * @param {CSSStyleDeclaration} style That of the element which renders the node.
 */
function addText(prose, node, style) {
  const range = new Range();
  range.selectNode(node);
  // A space at which a line wraps has no box, yet it parts two words.
  if (style.visibility !== "visible" || (node.data.trim() && range.getClientRects().length === 0)) return;
  let text = node.data;
  if (style.textTransform === "uppercase") text = text.toUpperCase();
  if (style.textTransform === "lowercase") text = text.toLowerCase();
  if (style.textTransform === "capitalize") text = text.replace(/(?<!\S)\p{L}/gu, (letter) => letter.toUpperCase());
  if (style.whiteSpaceCollapse === "collapse") prose.addCollapsing(text);
  else prose.addExact(text);
}

/**
 * @param {Prose} prose
 * @param {Element} element
 */
function addElement(prose, element) {
  const style = getComputedStyle(element);
  const { display } = style;
  if (display !== "contents" && !element.checkVisibility()) return;
  if (element instanceof HTMLBRElement) return prose.addExact("\n");
  const isBlock = element instanceof HTMLSelectElement || !/^(inline|contents|ruby|math|table-cell)/.test(display);
  const breaks = element instanceof HTMLParagraphElement ? 2 : Number(isBlock);
  prose.requireBreaks(breaks);
  // An inline element is walked, as its `innerText` would lose the breaks around a block inside it.
  if (isBlock && element instanceof HTMLElement && !isComposed(element)) prose.addExact(element.innerText);
  else addChildren(prose, element, style);
  if (display === "table-cell" && element.nextElementSibling) prose.addExact("\t");
  prose.requireBreaks(breaks);
}

/**
 * @param {Prose} prose
 * @param {Element} element
 * @param {CSSStyleDeclaration} style
 */
function addChildren(prose, element, style) {
  // Skipped content keeps its boxes, so `addText` cannot tell.
  const skipsText = style.contentVisibility === "hidden" || element.matches("details:not([open])");
  for (const child of composedChildren(element) ?? element.childNodes) {
    if (child instanceof Element) addElement(prose, child);
    else if (child instanceof Text && !skipsText) addText(prose, child, style);
  }
}

/**
 * The start of an element's rendered text, with what shadow roots render in its place.
 * @this {Element}
 * @param {number} maxLength
 */
function readText(maxLength) {
  if (this instanceof HTMLElement && !isComposed(this)) return this.innerText.slice(0, maxLength);
  const prose = new Prose();
  addChildren(prose, this, getComputedStyle(this));
  return prose.text.slice(0, maxLength);
}
