/* global parentOf */
/* exported ARIA_STATES, isUnusable */

/** The elements that can be disabled by an `aria-disabled` around them. */
const WIDGETS = "a[href], area[href], button, details, fieldset, hr, input, optgroup, option, select, td, textarea, th, tr, [role]";

/** @param {Element} element */
function isUnusable(element) {
  if (element.matches(":disabled:not(fieldset)")) return true;
  for (let node = element.matches(WIDGETS) ? element : null; node; node = parentOf(node)) {
    const declared = node.getAttribute("aria-disabled")?.toLowerCase();
    if (declared === "true" || declared === "false") return declared === "true";
  }
  return false;
}

/**
 * @param {Element} element
 * @param {string} name
 */
function threeWay(element, name) {
  const value = element.getAttribute(name);
  return value === "mixed" ? value : value === "true";
}

/**
 * The options of `getByRole` that name a state.
 * @type {Record<string, (element: Element) => unknown>}
 */
const ARIA_STATES = {
  checked(element) {
    const isNative = element instanceof HTMLInputElement && ["checkbox", "radio"].includes(element.type);
    return isNative ? (element.indeterminate ? "mixed" : element.checked) : threeWay(element, "aria-checked");
  },
  disabled: isUnusable,
  expanded: (element) => (element instanceof HTMLDetailsElement ? element.open : element.ariaExpanded === null ? undefined : element.ariaExpanded === "true"),
  level: (element) => Number(/^h([1-6])$/.exec(element.localName)?.[1] ?? element.getAttribute("aria-level")),
  pressed: (element) => threeWay(element, "aria-pressed"),
  selected: (element) => (element instanceof HTMLOptionElement ? element.selected : element.ariaSelected?.toLowerCase() === "true"),
};
