/* global Refusal, within */
/* exported tidy, patternOf, textTest, ownTextTest, holdsText, smallestWith, labelsOf, attributeTest */

/** @typedef {string | { regex: string, flags?: string }} Pattern */
/** @typedef {(node: Element | ShadowRoot) => boolean} TextTest */

/** @param {string} text */
const tidy = (text) => text.replace(/[\u200b\xad]/g, "").trim().replace(/\s+/g, " ");

/**
 * A RegExp that keeps no position between tests.
 * @param {Exclude<Pattern, string>} pattern
 */
function patternOf({ regex, flags = "" }) {
  try {
    return new RegExp(regex, flags.replace(/[gy]/g, ""));
  } catch (error) {
    throw new Refusal(String(error));
  }
}

/** @param {Node} node */
const isUnread = (node) => ["SCRIPT", "NOSCRIPT", "STYLE"].includes(node.nodeName) || Boolean(document.head?.contains(node));

/** @param {Node} node */
const buttonValue = (node) => (node instanceof HTMLInputElement && ["submit", "button", "reset"].includes(node.type) ? node.value : undefined);

/** @type {Map<Node, string>} */
const texts = new Map();

/**
 * All the text under a node, shown or not.
 * @param {Element | ShadowRoot} node
 * @returns {string}
 */
function textOf(node) {
  let text = texts.get(node) ?? (isUnread(node) ? "" : buttonValue(node));
  if (text !== undefined) return text;
  text = "";
  for (let child = node.firstChild; child; child = child.nextSibling) {
    if (child instanceof Text) text += child.data;
    else if (child instanceof Element) text += textOf(child);
  }
  if (node instanceof Element && node.shadowRoot) text += textOf(node.shadowRoot);
  texts.set(node, text);
  return text;
}

/**
 * A string matches a part of the text in any case, or with `exact` all of it.
 * @param {Pattern} pattern
 * @param {boolean} [exact]
 * @returns {(text: string) => boolean}
 */
function stringTest(pattern, exact) {
  if (typeof pattern !== "string") return RegExp.prototype.test.bind(patternOf(pattern));
  const wanted = tidy(pattern);
  const lower = wanted.toLowerCase();
  return exact ? (text) => tidy(text) === wanted : (text) => tidy(text).toLowerCase().includes(lower);
}

/**
 * @param {Pattern} pattern
 * @param {boolean} [exact]
 * @returns {TextTest}
 */
function textTest(pattern, exact) {
  const test = stringTest(pattern, exact);
  return (node) => test(textOf(node));
}

/**
 * Whether one run of an element's own text is exactly this.
 * @param {string} wanted
 * @returns {TextTest}
 */
function ownTextTest(wanted) {
  return (node) => {
    const runs = [buttonValue(node) ?? ""];
    for (const child of node.childNodes) {
      if (child instanceof Text) runs[runs.length - 1] += child.data;
      else if (!(child instanceof Comment)) runs.push("");
    }
    const filled = runs.filter(Boolean);
    return !isUnread(node) && (filled.length > 0 ? filled : [""]).some((run) => tidy(run) === tidy(wanted));
  };
}

/**
 * @param {Element} element
 * @param {TextTest} test
 */
const holdsText = (element, test) => !isUnread(element) && test(element);

/**
 * Whether the element has the text, and nothing in it has.
 * @param {Element} element
 * @param {TextTest} test
 */
function smallestWith(element, test) {
  if (!holdsText(element, test) || (element.shadowRoot && test(element.shadowRoot))) return false;
  return ![...element.children].some(test);
}

/**
 * The texts that label an element.
 * @param {Element} element
 */
function labelsOf(element) {
  const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
  const ids = element.getAttribute("aria-labelledby")?.split(" ") ?? [];
  const referenced = ids.flatMap((id) => root.getElementById(id) ?? []);
  if (referenced.length > 0) return referenced.map(textOf);
  const own = element.getAttribute("aria-label");
  if (own?.trim()) return [own];
  return labelElementsOf(element).map(textOf);
}

/** @type {Map<Element | null, HTMLLabelElement[]> | undefined} */
let labelsByControl;

/**
 * An element's `labels` would search the whole document, once for each element.
 * @param {Element} control
 */
function labelElementsOf(control) {
  labelsByControl ??= Map.groupBy(/** @type {HTMLLabelElement[]} */ (within(document, "label")), (label) => label.control);
  return labelsByControl.get(control) ?? [];
}

/**
 * @param {Pattern} pattern
 * @param {boolean} [exact]
 * @returns {(value: string) => boolean}
 */
function attributeTest(pattern, exact) {
  if (typeof pattern !== "string") return stringTest(pattern);
  return (value) => (exact ? value === pattern : value.toLowerCase().includes(pattern.toLowerCase()));
}
