/* global isVisible, openRoots, selectAll */
/* exported checkCondition, isShown */

/** @param {string} text */
const fold = (text) => text.replace(/\s+/g, " ").trim().toLowerCase();

/** @param {string} text */
function showsText(text) {
  const wanted = fold(text);
  /** @param {Node} node @returns {string} */
  const shown = (node) => {
    if (node instanceof HTMLElement && node.checkVisibility()) return node.innerText;
    if (node instanceof Element) return getComputedStyle(node).display === "contents" ? shownIn(node) : "";
    return node instanceof Text ? node.data : "";
  };
  /** @param {Node} parent */
  const shownIn = (parent) => [...parent.childNodes].map(shown).join("");
  return openRoots().some((root) => {
    if (root instanceof ShadowRoot && !isVisible(root.host)) return false;
    const buttons = root.querySelectorAll("input:is([type=button], [type=submit], [type=reset])");
    const captions = [...buttons].filter(isVisible).map((button) => /** @type {HTMLInputElement} */ (button).value);
    return [shownIn(root), ...captions].some((part) => fold(part).includes(wanted));
  });
}

/** @this {Element} */
function isShown() {
  return isVisible(this);
}

/**
 * Checks a condition now, and once more when the page has changed or a moment has passed. Null if it is invalid.
 * @param {"text" | "textGone" | "selector"} condition
 * @param {string} operand
 * @returns {Promise<boolean | null>}
 */
async function checkCondition(condition, operand) {
  const holds = () => {
    if (condition !== "selector") return showsText(operand) === (condition === "text");
    const matches = selectAll(operand);
    return matches && matches.length > 0 && isVisible(matches[0]);
  };
  const now = holds();
  if (now !== false) return now;
  /** @type {MutationObserver | undefined} */
  let observer;
  // The timer is for what no observer of the document sees: shadow roots, style sheets and animations.
  await new Promise((resolve) => {
    observer = new MutationObserver(resolve);
    observer.observe(document, { subtree: true, childList: true, characterData: true, attributes: true });
    setTimeout(resolve, 100);
  });
  observer?.disconnect();
  return holds();
}
