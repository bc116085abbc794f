/* exported isVisible, whyNotReady, drawnBy */

/**
 * Why an element cannot take input yet.
 * @typedef {object} Obstacle
 * @property {"detached" | "hidden" | "disabled" | "moving" | "offscreen" | "covered" | "readonly" | "unfocusable" | "optionless" | "listed"} obstacle
 * @property {string} [by] What covers it.
 * @property {string} [wanted] The option that a list lacks.
 * @property {string[]} [offered] The first of those that it has.
 */

/**
 * The parent in the tree as it is rendered, through slots and shadow roots.
 * @param {Element} element
 * @returns {Element | null}
 */
function renderedParent(element) {
  const parent = element.parentNode;
  return element.assignedSlot ?? (parent instanceof ShadowRoot ? parent.host : element.parentElement);
}

/**
 * The boxes that an element takes up; those of its content if it has none itself, as with `display: contents`.
 * @param {Element} element
 */
function boxesOf(element) {
  const hasArea = (/** @type {DOMRect} */ box) => box.width > 0 && box.height > 0;
  const own = [...element.getClientRects()].filter(hasArea);
  if (own.length > 0 || getComputedStyle(element).overflow !== "visible") return own;
  const content = document.createRange();
  content.selectNodeContents(element);
  return [...content.getClientRects()].filter(hasArea);
}

/** @param {Element} element */
function isVisible(element) {
  const { display, visibility } = getComputedStyle(element);
  return visibility === "visible" && (display === "contents" || element.checkVisibility()) && boxesOf(element).length > 0;
}

/** The outermost elements of CodeMirror 5 and 6, Monaco and Ace. */
const CODE_EDITORS = ".CodeMirror, .cm-editor, .monaco-editor, .ace_editor";
/** The element in each that takes the keys. */
const EDITOR_INPUTS =
  ".CodeMirror > div > textarea, .CodeMirror-code[contenteditable], .cm-content, .native-edit-context, textarea.inputarea, .ace_text-input";

/**
 * What a person sees of a control: the label of a hidden checkbox, the editor around its input, or else the control.
 * @param {Element} element
 */
function drawnBy(element) {
  if (element.matches(EDITOR_INPUTS)) return element.closest(CODE_EDITORS) ?? element;
  if (!element.matches("input:is([type=checkbox], [type=radio], [type=file])") || isVisible(element)) return element;
  return [...(/** @type {HTMLInputElement} */ (element).labels ?? [])].find(isVisible) ?? element;
}

/** @param {Element} element */
function isDisabled(element) {
  if (element instanceof HTMLLabelElement && element.control?.matches(":disabled")) return true;
  let isInControl = false;
  for (let /** @type {Element | null} */ node = element; node; node = renderedParent(node)) {
    // `aria-disabled` speaks of controls, and not of plain text.
    isInControl ||= node.matches("a, button, input, select, textarea, [contenteditable], [role], [tabindex]") || (node === element && node.ariaDisabled !== null);
    if (node.matches(":disabled:not(fieldset)") || (isInControl && node.matches('[aria-disabled="true"]'))) return true;
    if (node.matches('[aria-disabled="false"]')) break;
  }
  return false;
}

/**
 * The checks that every kind of input shares.
 * @param {Element} element
 * @returns {Obstacle | null}
 */
function whyNotReady(element) {
  if (!element.isConnected) return { obstacle: "detached" };
  if (!isVisible(drawnBy(element))) return { obstacle: "hidden" };
  return isDisabled(element) ? { obstacle: "disabled" } : null;
}
