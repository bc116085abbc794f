/* global CODE_EDITORS, checkedState, codeBoxes, controlOf, editorInput, isDisabled, nextFrame, pasteInto, planBoxes, watchDrawing, whyNotReady */
/* exported prepareField, watchField, pasteText, nextBox */

/**
 * @typedef {object} Typing
 * @property {HTMLElement} field
 * @property {string} before
 * @property {boolean} heard Whether the page has had the input.
 * @property {string} [kept] What stays of the field's content, if the text is added to it.
 * @property {() => HTMLElement | null} [drawing] Of a code editor.
 * @property {boolean} [hasWaited] An editor has had its time to finish a paste.
 * @property {ReturnType<typeof planBoxes>} [steps] Of a code that is split over boxes.
 */

/** The field being typed into. It is kept in our own world, which the page cannot see. */
const typing = /** @type {{ typedField?: Typing }} */ (globalThis);

/** Inputs that take no typed text, but a whole value as from their picker. */
const PICKED_TYPES = ["color", "date", "datetime-local", "month", "range", "time", "week"];
const TYPED_TYPES = ["email", "number", "password", "search", "tel", "text", "url"];

/** @param {Element} element */
const hasValue = (element) => element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement;

/** @param {Element} element */
const isPicked = (element) => element instanceof HTMLInputElement && PICKED_TYPES.includes(element.type);

/**
 * The text of an editable region, with a line for each block. `innerText` would put two breaks between paragraphs.
 * @param {HTMLElement} region
 */
function linesOf(region) {
  let text = "";
  let isLineOpen = false;
  const endLine = () => {
    text += isLineOpen ? "\n" : "";
    isLineOpen = false;
  };
  /** @param {Node} node */
  function add(node) {
    if (node instanceof HTMLBRElement) [text, isLineOpen] = [`${text}\n`, false];
    if (node instanceof Text && node.data) {
      const isKept = node.data.trim() || isLineOpen || node.data.includes("\xa0") || getComputedStyle(node.parentElement ?? region).whiteSpaceCollapse !== "collapse";
      if (isKept) [text, isLineOpen] = [text + node.data.replaceAll("\ufeff", ""), !node.data.endsWith("\n")];
    }
    if (!(node instanceof HTMLElement) || !node.checkVisibility()) return;
    const isBlock = !getComputedStyle(node).display.startsWith("inline");
    if (isBlock) endLine();
    node.childNodes.forEach(add);
    if (isBlock) endLine();
  }
  add(region);
  return text.replace(/\n$/, "");
}

/** @param {HTMLElement} field */
const contentOf = (field) => (hasValue(field) ? field.value : linesOf(field));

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
  if (![...PICKED_TYPES, ...TYPED_TYPES].includes(type)) return `it is an input of type ${type}, which is not editable`;
  if (type !== "number" && !PICKED_TYPES.includes(type)) return null;
  // A copy shows whether the browser would keep the value, and leaves the field as it is.
  const copy = /** @type {HTMLInputElement} */ (field.cloneNode());
  copy.value = text.trim();
  const kept = type === "range" ? Number(copy.value) === Number(text) : copy.value !== "" || text === "";
  const fits = type === "color" ? /^#[\da-f]{6}$/i.test(text.trim()) : kept;
  return fits ? null : `the text is not a value that this input of type ${type} takes`;
}

/** @param {HTMLElement} element */
function takesFocus(element) {
  element.focus();
  return /** @type {Document | ShadowRoot} */ (element.getRootNode()).activeElement === element;
}

/**
 * @param {HTMLElement} input
 * @returns {Obstacle | { send: "paste" }}
 */
function prepareEditor(input) {
  const obstacle = input.closest(CODE_EDITORS) || !input.checkVisibility() || isDisabled(input) ? whyNotReady(input) : null;
  if (obstacle) return obstacle;
  const isReadOnly = input.ariaReadOnly === "true" || input.matches("[contenteditable=false], .CodeMirror textarea[readonly]");
  if (isReadOnly) return { obstacle: "readonly" };
  if (!takesFocus(input)) return { obstacle: "unfocusable" };
  typing.typedField = { field: input, before: "", heard: true, drawing: watchDrawing(input) };
  return { send: "paste" };
}

/**
 * Focuses a field and selects its content, so that typing replaces it. Answers with the input that is still to send.
 * @this {Element}
 * @param {string} text
 * @param {boolean} force A field that does not show is tried all the same.
 * @returns {Obstacle | "select" | "toggle" | { unfit: string } | { send: "text" | "delete" | "nothing" | "paste" | "boxes" }}
 */
function prepareField(text, force) {
  const field = /** @type {HTMLElement} */ (controlOf(this));
  const editor = field.isConnected && editorInput(field);
  if (editor) return prepareEditor(editor);
  if (field.isConnected && checkedState(field) !== null) return "toggle";
  const obstacle = whyNotReady(field);
  if (obstacle && !(force && obstacle.obstacle === "hidden")) return obstacle;
  if (field instanceof HTMLSelectElement) return "select";
  const unfit = whyUnfit(field, text);
  if (unfit) return { unfit };
  if ((hasValue(field) && field.readOnly) || field.ariaReadOnly === "true") return { obstacle: "readonly" };

  // Only the outermost element of an editable region takes focus.
  let host = field;
  while (!hasValue(host) && host.parentElement?.isContentEditable) host = host.parentElement;
  if (!takesFocus(host)) return { obstacle: "unfocusable" };
  /** @type {Typing} */
  const state = { field, before: contentOf(field), heard: false };
  typing.typedField = state;
  // Rich editors cancel `beforeinput`, and make the change themselves a little later.
  host.addEventListener(hasValue(field) ? "input" : "beforeinput", () => (state.heard = true), { once: true });

  if (hasValue(field) && isPicked(field)) {
    field.value = text.trim();
    for (const type of ["input", "change"]) field.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
    return { send: "nothing" };
  }
  if (hasValue(field) && field.maxLength > 0 && text.length > field.maxLength) state.steps = planBoxes(codeBoxes(field), text);
  if (state.steps) return { send: "boxes" };
  if (hasValue(field)) field.select();
  else {
    getSelection()?.selectAllChildren(field);
    // The browser's own event may come after the key, which a rich editor would apply to its old selection.
    document.dispatchEvent(new Event("selectionchange"));
  }
  return { send: text === "" ? "delete" : "text" };
}

/**
 * Notes the field that keys will be added to, and says which kind it is. Null if the element is none.
 * @this {Element}
 * @returns {"editor" | "line" | "lines" | null}
 */
function watchField() {
  const control = /** @type {HTMLElement} */ (controlOf(this));
  const editor = editorInput(control);
  typing.typedField = undefined;
  if (editor) {
    typing.typedField = { field: editor, before: "", heard: true, kept: "", drawing: watchDrawing(editor) };
    return "editor";
  }
  if (!hasValue(control) && !control.isContentEditable) return null;
  const before = contentOf(control);
  // Many fields select their content when they are clicked.
  typing.typedField = { field: control, before, heard: true, kept: before.replace(String(getSelection()), "") };
  return control instanceof HTMLInputElement ? "line" : "lines";
}

/** @param {string} text */
function pasteText(text) {
  return typing.typedField !== undefined && pasteInto(typing.typedField.field, text);
}

/** Focuses the next box of a code, and gives its keys: none to clear it, and null after the last box. */
async function nextBox() {
  const step = typing.typedField?.steps?.shift();
  if (!step) return null;
  // The page moves the focus on by itself, perhaps in a timer.
  await nextFrame();
  if (!takesFocus(step.box)) return null;
  step.box.select();
  return step.keys;
}
