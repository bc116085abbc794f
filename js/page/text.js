/* global CODE_EDITORS, isVisible, selectAll */
/* exported composedChildren, readText, proseOf, wholePage, rememberClosedRoot, rememberFrame, contentScope */

/**
 * What only DevTools can find out. It is kept in our own world, where the page cannot reach it.
 * @type {{ closedRoots: WeakMap<Element, ShadowRoot>, frameIds: WeakMap<Element, string> }}
 */
const revealed = (/** @type {any} */ (globalThis).revealedNodes ??= { closedRoots: new WeakMap(), frameIds: new WeakMap() });

/** @this {ShadowRoot} */
function rememberClosedRoot() {
  revealed.closedRoots.set(this.host, this);
}

/**
 * @this {Element}
 * @param {string} id The frame that this element holds.
 */
function rememberFrame(id) {
  revealed.frameIds.set(this, id);
}

/**
 * The nodes that an element renders in place of its children, if it is a shadow host or a filled slot.
 * @param {Element} element
 * @returns {Iterable<Node> | undefined}
 */
function composedChildren(element) {
  const assigned = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
  return assigned.length > 0 ? assigned : (element.shadowRoot ?? revealed.closedRoots.get(element))?.childNodes;
}

/** @param {Element} element */
const isDeferred = (element) =>
  element.checkVisibility({ contentVisibilityAuto: true }) ? getComputedStyle(element).contentVisibility === "auto" : element.checkVisibility();

/** @type {Map<Element, boolean>} */
const composedElements = new Map();

/**
 * Whether an element renders what `innerText` leaves out: another tree or document, or content that is laid out only once
 * it is scrolled to.
 * @param {Element} element
 * @returns {boolean}
 */
function isComposed(element) {
  const composed =
    composedElements.get(element) ??
    (Boolean(composedChildren(element)) || revealed.frameIds.has(element) || [...element.children].some(isComposed) || isDeferred(element));
  composedElements.set(element, composed);
  return composed;
}

/** Joins text as `innerText` does: breaks and spaces collapse, and count only between two pieces of text. */
class Prose {
  text = "";
  /** @type {{ id: string, at: number }[]} */
  frames = [];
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

  /** @param {string} id */
  addFrame(id) {
    this.frames.push({ id, at: this.text.length });
    this.requireBreaks(1);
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
  const frame = revealed.frameIds.get(element);
  if (frame) {
    const { width, height } = element.getBoundingClientRect();
    if (style.visibility !== "visible" || width <= 1 || height <= 1) return;
    const lazy = element instanceof HTMLIFrameElement && element.loading === "lazy" && element.contentDocument?.URL === "about:blank" && element.src;
    if (!lazy || lazy === "about:blank") return prose.addFrame(frame);
    prose.requireBreaks(1);
    prose.addExact(`[The frame ${lazy} loads only once it is scrolled into view]`);
    return prose.requireBreaks(1);
  }
  // Skipped content keeps its boxes, so `addText` cannot tell.
  const skipsText = style.contentVisibility === "hidden" || element.matches("details:not([open])");
  for (const child of composedChildren(element) ?? element.childNodes) {
    if (child instanceof Element) addElement(prose, child);
    else if (child instanceof Text && !skipsText) addText(prose, child, style);
  }
}

/**
 * An element's rendered text, with what shadow roots render in its place.
 * @param {Element} element
 * @returns {Pick<Prose, "text" | "frames">}
 */
function proseOf(element) {
  if (element instanceof HTMLElement && !isComposed(element)) return { text: element.innerText, frames: [] };
  const prose = new Prose();
  addChildren(prose, element, getComputedStyle(element));
  return prose;
}

/** @param {Element} element */
const isRendered = (element) => element.checkVisibility?.() !== false || getComputedStyle(element).display === "contents";

/** An SVG or XML document has no body. */
const wholePage = () => document.body ?? document.documentElement;

/** The element that holds a page's own content. An article among others, or beside `main`, is a teaser or a comment. */
function contentScope() {
  const [articles, mains] = ["article", "main"].map((tag) => (selectAll(tag, true) ?? []).filter(isRendered));
  const main = mains.length === 1 ? mains[0] : undefined;
  const article = articles.length === 1 && (mains.length === 0 || main?.contains(articles[0])) ? articles[0] : undefined;
  const hasContent = (/** @type {Element | undefined} */ element) => element && (element.textContent?.trim() || isComposed(element));
  return [article, main].find(hasContent) ?? wholePage();
}

/**
 * The start of an element's text, in pieces between which its frames belong, and how much is left out.
 * @this {Element}
 * @param {number} maxLength
 * @param {string | null} selector The one that found this element.
 * @param {boolean} isDefault Whether this is the `contentScope`.
 */
function readText(maxLength, selector, isDefault) {
  const { text, frames } = proseOf(this);
  const entered = frames.filter(({ at }) => at < maxLength);
  const cuts = [0, ...entered.map(({ at }) => at), maxLength];
  const whole = !isDefault || this === wholePage() ? { text, frames } : proseOf(wholePage());
  /** @type {NodeListOf<HTMLInputElement | HTMLTextAreaElement>} */
  const fields = this.querySelectorAll("textarea, input:not([type=checkbox], [type=radio], [type=password], [type=submit], [type=button], [type=reset])");
  return {
    isHidden: !isRendered(this),
    hasEditor: this.closest(CODE_EDITORS) !== null || [...this.querySelectorAll(CODE_EDITORS)].some(isVisible),
    filledFields: [...fields].filter((field) => field.value && !field.closest(CODE_EDITORS) && isVisible(field)).length,
    pieces: cuts.slice(1).map((end, index) => text.slice(cuts[index], end)),
    frames: entered.map(({ id }) => id),
    cutChars: Math.max(text.length - maxLength, 0),
    outsideChars: Math.max(whole.text.trim().length - text.trim().length, 0),
    outsideFrames: whole.frames.length - frames.length,
    tag: this.localName,
    matchCount: selector === null ? 1 : (selectAll(selector)?.length ?? 1),
  };
}
