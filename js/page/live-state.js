/* exported liveState */

/**
 * The element that renders this one, through slots and shadow roots.
 * @param {Element} element
 */
function renderingParent(element) {
  const parent = element.assignedSlot ?? element.parentNode;
  if (parent instanceof ShadowRoot) return parent.host;
  return parent instanceof Element ? parent : null;
}

/**
 * What a DOM snapshot does not show: the focused element, the open modal dialog, then the checkboxes that are
 * half checked and the other fields whose value is refused.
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
  let modal = focused;
  while (modal && !modal.matches("dialog:modal")) modal = renderingParent(modal);
  const fields = /** @type {HTMLInputElement[]} */ (all("input, textarea"));
  // A required field that is still empty is not yet wrong.
  const flagged = fields.filter((field) =>
    field.type === "checkbox" ? field.indeterminate : field.willValidate && !field.validity.valid && !field.validity.valueMissing,
  );
  return [focused, modal ?? all("dialog:modal").at(-1) ?? null, ...flagged];
}
