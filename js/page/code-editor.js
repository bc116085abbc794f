/* global CODE_EDITORS, EDITOR_INPUTS, isVisible */
/* exported editorInput, pasteInto, copyFrom, watchDrawing */

/**
 * The element that takes the keys, if this is a code editor or a part of one. Such an editor keeps its document in a
 * script, and draws only some of it.
 * @param {HTMLElement} element
 * @returns {HTMLElement | null}
 */
function editorInput(element) {
  if (Reflect.get(element, "editContext") || element.matches(EDITOR_INPUTS)) return element;
  const inputsIn = (/** @type {Element | null} */ scope) => /** @type {HTMLElement[]} */ ([...(scope?.querySelectorAll(EDITOR_INPUTS) ?? [])]);
  if (element instanceof HTMLInputElement || element instanceof HTMLSelectElement) return null;
  if (element instanceof HTMLTextAreaElement) {
    // A form keeps its own field, hidden, just before the editor that replaces it.
    if (!element.checkVisibility({ visibilityProperty: true })) return inputsIn(element.nextElementSibling)[0] ?? null;
    const { width, height } = element.getBoundingClientRect();
    const onlyCatchesInput = !isVisible(element) || Math.min(width, height) <= 5 || Number(getComputedStyle(element).opacity) < 0.1;
    // A terminal has such a field too, but no document to replace.
    return onlyCatchesInput && !element.closest(".xterm") ? element : null;
  }
  const around = element.closest(CODE_EDITORS);
  const inputs = around || !element.isContentEditable ? inputsIn(around ?? element) : [];
  return inputs.length === 1 ? inputs[0] : null;
}

/**
 * Fires a clipboard event that leaves the real clipboard alone. Gives its data if the page took the event.
 * @param {HTMLElement} input
 * @param {"copy" | "paste"} type
 * @param {string} [text]
 */
function fireClipboardEvent(input, type, text) {
  const clipboardData = new DataTransfer();
  if (text !== undefined) clipboardData.setData("text/plain", text);
  const isIgnored = input.dispatchEvent(new ClipboardEvent(type, { clipboardData, bubbles: true, cancelable: true, composed: true }));
  return isIgnored ? null : clipboardData.getData("text/plain");
}

/**
 * Editors indent and close brackets in what is typed, but not in what is pasted. Says whether the editor took it.
 * @param {HTMLElement} input
 * @param {string} text
 */
const pasteInto = (input, text) => fireClipboardEvent(input, "paste", text) !== null;

/**
 * The text that is selected in an editor, or null if it does not tell.
 * @param {HTMLElement} input
 */
function copyFrom(input) {
  const copied = fireClipboardEvent(input, "copy");
  if (copied !== null || !(input instanceof HTMLTextAreaElement)) return copied;
  // CodeMirror 5 puts its selection into the field, for the browser to copy.
  return input.value || input.matches(EDITOR_INPUTS) ? input.value : null;
}

/**
 * Watches for the text that an editor draws. The function gives the smallest element that holds all of it so far.
 * @param {HTMLElement} input
 * @returns {() => HTMLElement | null}
 */
function watchDrawing(input) {
  /** @type {Node | null} */
  let holder = null;
  const observer = new MutationObserver((changes) => {
    for (const { target } of changes) {
      if (!target.isConnected) continue;
      holder = holder?.isConnected ? holder : target;
      while (holder.parentNode && !holder.contains(target)) holder = holder.parentNode;
    }
  });
  observer.observe(input.closest(CODE_EDITORS) ?? input.getRootNode(), { subtree: true, childList: true, characterData: true });
  setTimeout(() => observer.disconnect(), 60_000);
  return () => (holder instanceof HTMLElement ? holder : (holder?.parentElement ?? null));
}
