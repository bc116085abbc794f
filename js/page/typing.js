/* global whyNotReady */
/* exported prepareField, readField */

/** The field being typed into. It is kept in our own world, which the page cannot see. */
const typing = /** @type {{ typedField?: { field: HTMLElement, before: string, heard: boolean } }} */ (globalThis);

/** Inputs that take no typed text, but a whole value as from their picker. */
const PICKED_TYPES = ["color", "date", "datetime-local", "month", "range", "time", "week"];
const TYPED_TYPES = ["email", "number", "password", "search", "tel", "text", "url"];

/** @param {Element} element */
const hasValue = (element) => element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement;

/** @param {HTMLElement} field */
const contentOf = (field) => (hasValue(field) ? field.value : field.innerText);

/**
 * Why this text can never go into this element.
 * @param {Element} field
 * @param {string} text
 */
function whyUnfit(field, text) {
  if (!(field instanceof HTMLInputElement)) {
    const editable = field instanceof HTMLTextAreaElement || (field instanceof HTMLElement && field.isContentEditable);
    return editable ? null : `it is a <${field.localName}>, which is not editable`;
  }
  const { type } = field;
  if (type === "checkbox" || type === "radio") return `it is not editable, and takes \`click\`, or \`fill\` with type "${type}"`;
  if (![...PICKED_TYPES, ...TYPED_TYPES].includes(type)) return `it is an input of type ${type}, which is not editable`;
  if (type !== "number" && !PICKED_TYPES.includes(type)) return null;
  // A copy shows whether the browser would keep the value, and leaves the field as it is.
  const copy = /** @type {HTMLInputElement} */ (field.cloneNode());
  copy.value = text.trim();
  const kept = type === "range" ? Number(copy.value) === Number(text) : copy.value !== "" || text === "";
  const fits = type === "color" ? /^#[\da-f]{6}$/i.test(text.trim()) : kept;
  return fits ? null : `the text is not a value that this input of type ${type} takes`;
}

/**
 * Focuses a field and selects its content, so that typing replaces it. Answers with the input that is still to send.
 * @this {Element}
 * @param {string} text
 * @returns {Obstacle | "select" | { unfit: string } | { send: "text" | "delete" | "nothing" }}
 */
function prepareField(text) {
  const field = /** @type {HTMLElement} */ ((this instanceof HTMLLabelElement && this.control) || this);
  const obstacle = whyNotReady(field);
  if (obstacle) return obstacle;
  if (field instanceof HTMLSelectElement) return "select";
  const unfit = whyUnfit(field, text);
  if (unfit) return { unfit };
  if ((hasValue(field) && field.readOnly) || field.ariaReadOnly === "true") return { obstacle: "readonly" };

  // Only the outermost element of an editable region takes focus.
  let host = field;
  while (!hasValue(host) && host.parentElement?.isContentEditable) host = host.parentElement;
  host.focus();
  if (/** @type {Document | ShadowRoot} */ (host.getRootNode()).activeElement !== host) {
    return { obstacle: "unfocusable" };
  }
  const state = { field, before: contentOf(field), heard: false };
  typing.typedField = state;
  // Rich editors cancel `beforeinput`, and make the change themselves a little later.
  host.addEventListener(hasValue(field) ? "input" : "beforeinput", () => (state.heard = true), { once: true });

  if (field instanceof HTMLInputElement && PICKED_TYPES.includes(field.type)) {
    field.value = text.trim();
    for (const type of ["input", "change"]) field.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
    return { send: "nothing" };
  }
  if (hasValue(field)) field.select();
  else getSelection()?.selectAllChildren(field);
  return { send: text === "" ? "delete" : "text" };
}

/**
 * Reads the field back. Gives its `value` where the page made something else of the text, unless it is a password.
 * @param {string} text
 * @returns {{ ignored?: boolean, value?: string }}
 */
function readField(text) {
  if (!typing.typedField) return {};
  const { field, before, heard } = typing.typedField;
  delete typing.typedField;
  const value = contentOf(field);
  const words = (/** @type {string} */ content) => content.replace(/\s+/g, " ").trim();
  if (words(value) === words(text)) return {};
  if (!heard && value === before) return { ignored: true };
  return field instanceof HTMLInputElement && field.type === "password" ? {} : { value: value.slice(0, 1000) };
}
