/* global composedElements, isVisible, openRoots, proseOf, selectAll, wholePage */
/* exported checkCondition, isShown */

/** @param {string} text */
const fold = (text) => text.replace(/\s+/g, " ").trim().toLowerCase();

/** @param {string} text */
function showsText(text) {
  const wanted = fold(text);
  composedElements.clear();
  const page = wholePage();
  if (page && (page.checkVisibility() || isVisible(page)) && fold(proseOf(page).text).includes(wanted)) return true;
  const buttons = openRoots().flatMap((root) => [...root.querySelectorAll("input:is([type=button], [type=submit], [type=reset])")]);
  return buttons.filter(isVisible).some((button) => fold(/** @type {HTMLInputElement} */ (button).value).includes(wanted));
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
