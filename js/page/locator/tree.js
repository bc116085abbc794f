/* exported parentOf, within, inDocumentOrder, hasBox, isHiddenFromAria, Refusal */

/** @typedef {Document | Element} Scope */

/** A locator that can never be answered, such as one with a malformed selector. */
class Refusal extends Error {}

/**
 * A shadow root's host counts as the parent of its children.
 * @param {Node} node
 */
const parentOf = (node) => (node.parentNode instanceof ShadowRoot ? node.parentNode.host : node.parentElement);

/** @type {Map<Scope, ParentNode[]>} */
const rootsByScope = new Map();

/**
 * The scope, and each open shadow root in it.
 * @param {ParentNode} root
 * @param {ParentNode[]} roots
 */
function collectRoots(root, roots) {
  roots.push(root);
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT);
  do {
    const { shadowRoot } = /** @type {Element} */ (walker.currentNode);
    if (shadowRoot) collectRoots(shadowRoot, roots);
  } while (walker.nextNode());
  return roots;
}

/**
 * The elements under a scope that match plain CSS: its own first, then those of its shadow roots.
 * @param {Scope} scope
 * @param {string} css
 */
function within(scope, css) {
  const roots = rootsByScope.get(scope) ?? collectRoots(scope, []);
  rootsByScope.set(scope, roots);
  return roots.flatMap((root) => [...root.querySelectorAll(css)]);
}

/**
 * Each element once. A host's shadow children come after its own.
 * @param {Element[]} elements
 */
function inDocumentOrder(elements) {
  const wanted = new Set(elements);
  if (wanted.size < 2) return [...wanted];
  const onTheWay = new Set();
  for (const element of wanted) {
    for (let /** @type {Element | null} */ node = element; node && !onTheWay.has(node); node = parentOf(node)) onTheWay.add(node);
  }
  /** @type {Element[]} */
  const ordered = [];
  /** @param {Element} element */
  function visit(element) {
    if (!onTheWay.has(element)) return;
    if (wanted.has(element)) ordered.push(element);
    for (const child of [...element.children, ...(element.shadowRoot?.children ?? [])]) visit(child);
  }
  visit(document.documentElement);
  return ordered;
}

/** @param {Node} node */
function isDrawnText(node) {
  if (!(node instanceof Text)) return false;
  const range = new Range();
  range.selectNode(node);
  const { width, height } = range.getBoundingClientRect();
  return width > 0 && height > 0;
}

/**
 * What Playwright calls visible.
 * @param {Element} element
 * @returns {boolean}
 */
function hasBox(element) {
  const { display, visibility } = getComputedStyle(element);
  if (display === "contents") return [...element.childNodes].some((child) => (child instanceof Element ? hasBox(child) : isDrawnText(child)));
  const { width, height } = element.getBoundingClientRect();
  return visibility === "visible" && element.checkVisibility() && width > 0 && height > 0;
}

/**
 * @param {Element} element
 * @returns {boolean}
 */
function isLeftOutOfLayout(element) {
  const parent = parentOf(element);
  const isUnslotted = Boolean(element.parentElement?.shadowRoot) && !element.assignedSlot;
  return isUnslotted || getComputedStyle(element).display === "none" || (parent !== null && isLeftOutOfLayout(parent));
}

/**
 * @param {Element} element
 * @returns {boolean}
 */
function isHiddenFromAria(element) {
  if (element.closest('[aria-hidden="true" i]')) return true;
  const root = element.getRootNode();
  for (let node = root; node instanceof ShadowRoot; node = node.host.getRootNode()) {
    if (node.host.closest('[aria-hidden="true" i]')) return true;
  }
  if (element.checkVisibility({ visibilityProperty: true })) return false;
  const { display } = getComputedStyle(element);
  // The browser draws the options of a closed list itself.
  if (display !== "contents" && element.matches("select option")) return isLeftOutOfLayout(element);
  const shows = (/** @type {Node} */ child) => (child instanceof Element ? !isHiddenFromAria(child) : isDrawnText(child));
  return display !== "contents" || ![...element.childNodes].some(shows);
}
