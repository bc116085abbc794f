/* global controlOf, nextTask, whyNotReady */
/* exported moveFocus, focusedElement, enterSecret */

/**
 * @this {Element}
 * @param {"focus" | "blur" | "select" | "keys"} how With `keys`, a field that gets the focus is typed into from its start.
 * @param {boolean} force
 * @returns {Obstacle | true}
 */
function moveFocus(how, force) {
  if (!this.isConnected) return { obstacle: "detached" };
  const element = /** @type {HTMLElement} */ (how === "select" ? controlOf(this) : this);
  if (how === "select" && !force && whyNotReady(element)?.obstacle === "hidden") return { obstacle: "hidden" };
  const hadFocus = element.matches(":focus");
  element[how === "blur" ? "blur" : "focus"]?.();
  if (how === "keys" && !hadFocus && element instanceof HTMLInputElement && element.selectionStart !== null) element.setSelectionRange(0, 0);
  if (how !== "select") return true;
  if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement) element.select();
  else getSelection()?.selectAllChildren(element);
  return true;
}

/** It is an `iframe` if the focus is in that frame. */
function focusedElement() {
  let focused = document.activeElement;
  while (focused?.shadowRoot?.activeElement) focused = focused.shadowRoot.activeElement;
  return focused;
}

/**
 * Real input goes to whichever frame has the focus when it arrives. This stays in the document that was checked.
 * @param {string} text
 * @param {boolean} asKeys
 * @returns {Promise<boolean>} Whether a field took all of it.
 */
async function enterSecret(text, asKeys) {
  /** @type {(type: string, key: string) => void} */
  const announce = (type, key) => void (asKeys && focusedElement()?.dispatchEvent(new KeyboardEvent(type, { key, bubbles: true, composed: true })));
  for (const piece of asKeys ? text : [text]) {
    announce("keydown", piece);
    if (!focusedElement()?.matches(":read-write") || !document.execCommand("insertText", false, piece)) return false;
    announce("keyup", piece);
    // A page with one box for each digit moves the focus on in a timer.
    if (asKeys) await nextTask();
  }
  return true;
}
