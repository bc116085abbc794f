/* exported liveState */

/**
 * What a DOM snapshot does not show: the focused element, the open modal dialog, then the half-checked boxes.
 * @returns {(Element | null)[]}
 */
function liveState() {
  /** @type {(Document | ShadowRoot)[]} */
  const roots = [document];
  let focused = document.activeElement;
  while (focused?.shadowRoot?.activeElement) {
    roots.push(focused.shadowRoot);
    focused = focused.shadowRoot.activeElement;
  }
  const all = (/** @type {string} */ selector) => roots.flatMap((root) => [...root.querySelectorAll(selector)]);
  // Of several modal dialogs only the top one can hold the focus.
  const modal = roots.map((root) => root.activeElement?.closest("dialog:modal")).findLast(Boolean);
  return [focused, modal ?? all("dialog:modal").at(-1) ?? null, ...all("input[type=checkbox]:indeterminate")];
}
