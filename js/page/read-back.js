/* global CODE_EDITORS, checkedState, codeBoxes, contentOf, controlOf, copyFrom, editorInput, hasValue, isPicked, nextFrame, nextTask, optionsFor, planBoxes, typing */
/* exported readField, rereadField */

/**
 * @typedef {object} ReadBack
 * @property {"selection" | "boxes"} [needs]
 * @property {"ignored" | "unread" | "changed" | "part"} [verdict]
 * @property {string} [value]
 * @property {number} [length]
 * @property {boolean} [isFormatted] It differs from the text only as a mask makes it.
 * @property {number} [boxes] How many fields the text was spread over.
 */

const MAX_VALUE = 10_000;
/** In milliseconds. Monaco applies a paste only once its extensions have had a look at it. */
const EDITOR_DELAY = 500;

/**
 * What a code editor holds. Null if all of it must be selected to tell, and undefined if there is no telling.
 * @param {Typing} state
 * @param {(content: string) => boolean} isRight
 * @param {boolean} isSelected
 */
async function editorContent(state, isRight, isSelected) {
  const { field, drawing } = state;
  const deadline = performance.now() + EDITOR_DELAY;
  do await nextFrame();
  while (!isSelected && !drawing?.() && !(hasValue(field) && isRight(field.value)) && performance.now() < deadline);
  if (!field.closest(CODE_EDITORS)) {
    const drawn = drawing?.()?.innerText;
    const seen = [Reflect.get(field, "editContext")?.text, hasValue(field) ? field.value || undefined : undefined, drawn];
    return seen.find((content) => content !== undefined && isRight(content)) ?? (isSelected ? (copyFrom(field) ?? seen[0] ?? drawn) : null);
  }
  // The known editors draw only the lines in view.
  if (!isSelected) return null;
  const copied = copyFrom(field) ?? undefined;
  if (copied === undefined || isRight(copied) || state.hasWaited || state.kept !== undefined) return copied;
  state.hasWaited = true;
  while (performance.now() < deadline && copyFrom(field) === copied) await nextFrame();
  return null;
}

/**
 * The characters that carry meaning. A mask may drop or add the others, and change the case.
 * @param {string} text
 */
function essentials(text) {
  const withoutDots = /\d\.\d+\.\d/.test(text) ? text.replace(/(?<=\d)\.(?=\d)/g, "") : text;
  const separators = /[\s()_]|^\+(?=\d)|(?<=[\p{L}\p{N})] ?)[-/:]|(?<=\d),(?=\d{3}(?!\d))/gu;
  return [...withoutDots.replace(separators, "").replace(/(?<=\d),(?=\d)/g, ".").toLowerCase()];
}

/**
 * Whether some of the text is missing from what a field holds.
 * @param {string} value
 * @param {string} text
 * @param {string} kept What the text was added to.
 */
function lacksSome(value, text, kept) {
  const [held, wanted] = [essentials(value), essentials(text)];
  const holdsAll = (/** @type {Iterable<string>} */ characters) => {
    let found = 0;
    for (const character of characters) found += Number(character === wanted[found]);
    return found >= wanted.length;
  };
  if (!holdsAll(held) && !holdsAll(value.toLowerCase())) return true;
  // A mask may write over its own placeholder, such as "00:00".
  const hasReplaced = value !== kept && held.join("") === wanted.join("");
  const isCutShort = text.trimEnd().startsWith(value) && value.length < text.trimEnd().length;
  return isCutShort || (kept !== "" && !hasReplaced && held.length < essentials(kept).length + wanted.length);
}

/**
 * Whether a field adds nothing to the text but punctuation, zeros at its ends, a dialling code or a short unit.
 * @param {string} value
 * @param {string} text
 */
function isFormatted(value, text) {
  const bare = (/** @type {string} */ content) => content.replace(/[^\p{L}\p{N}]/gu, "").replace(/0+(?=\d)/g, "").toLowerCase();
  const trimmed = value.replace(/^\p{L}{1,3}\W+(?=\d)|(?<=\d)\s*\p{L}{1,3}$/gu, "").replace(/(?<=\d)[.,]0{1,2}(?!\d)|(?<=[.,]\d)0(?!\d)/, "");
  return [value, trimmed, value.replace(/^\+\d{1,3}/, "")].some((form) => bare(form) === bare(text));
}

/**
 * The field, or the one that the page has put in its place.
 * @param {HTMLElement} field
 */
function successorOf(field) {
  if (field.isConnected) return field;
  const name = field.getAttribute("name");
  const alike = name ? [...document.getElementsByName(name)] : [];
  const unnamed = !field.id && !name && document.activeElement?.outerHTML === field.outerHTML ? document.activeElement : null;
  const other = document.getElementById(field.id) ?? (alike.length === 1 ? alike[0] : unnamed);
  return other instanceof HTMLElement && other.localName === field.localName ? other : null;
}

/**
 * An editable region keeps a run of spaces as no-break ones.
 * @param {string} content
 * @param {boolean} isRegion
 */
const asTyped = (content, isRegion) => (isRegion ? content.replaceAll("\xa0", " ") : content).replace(/\r\n?/g, "\n");

/** Frameworks correct a field in a timer, or when they next draw. */
async function awaitCorrections() {
  await nextFrame();
  await nextTask();
}

/**
 * Says how a field differs from the text. A password is not given back.
 * @param {HTMLElement} field
 * @param {string} value
 * @param {boolean} isPart
 * @returns {ReadBack}
 */
function difference(field, value, isPart) {
  const isSecret = field instanceof HTMLInputElement && field.type === "password";
  const verdict = !isPicked(field) && (isSecret || isPart) ? "part" : "changed";
  return { verdict, value: isSecret ? undefined : value.slice(0, MAX_VALUE), length: value.length };
}

/**
 * Reads the field back. Gives its `value` where the page made something else of the text.
 * @param {string} given
 * @param {boolean} isSelected Whether all of a code editor's document has been selected.
 * @param {boolean} isReadAgain The caller reads the field again later, so the page need not be waited for.
 * @returns {Promise<ReadBack>}
 */
async function readField(given, isSelected, isReadAgain) {
  const state = typing.typedField;
  if (!state) return {};
  const { before, kept, drawing } = state;
  if (!drawing && !(isReadAgain && hasValue(state.field))) await awaitCorrections();
  const field = successorOf(state.field);
  if (!field) return { verdict: "unread" };
  const plain = (/** @type {string} */ content) => asTyped(content, !hasValue(field) && !drawing);
  const text = plain(isPicked(field) ? given.trim() : given);
  // With nothing to select, an editor copies its empty line.
  const isRight = (/** @type {string} */ content) =>
    plain(content) === plain(kept ?? "") + text || (drawing !== undefined && (kept === undefined ? !text && content === "\n" : plain(content).endsWith(text)));
  let value = drawing ? await editorContent(state, isRight, isSelected) : contentOf(field);
  if (value === null) return { needs: "selection" };
  if (value === undefined) return { verdict: "unread" };
  if (isRight(value)) return {};

  const boxes = codeBoxes(field);
  const filled = boxes.map((box) => box.value).filter(Boolean);
  const code = filled.join("");
  if (filled.length > 1 && (code === text || code === text.replace(/[\s-]/g, ""))) return { boxes: filled.length };
  if (state.steps) value = code;
  else if (kept === undefined && value.length <= 1 && (state.steps = planBoxes(boxes, text))) return { needs: "boxes" };
  if (drawing ? !drawing() : !state.heard && value === before) return { verdict: "ignored" };
  return { ...difference(field, value, lacksSome(plain(value), text, plain(kept ?? ""))), isFormatted: !drawing && isFormatted(value, text) };
}

/**
 * Reads a field once its whole form is filled, since leaving it or filling another may have changed it. Null for a
 * field that only `readField` can judge.
 * @this {Element}
 * @param {string | boolean} given
 * @returns {Promise<(ReadBack & { instead?: string[] | boolean | "mixed" | null }) | null>}
 */
async function rereadField(given) {
  await awaitCorrections();
  const field = successorOf(/** @type {HTMLElement} */ (controlOf(this)));
  if (!field || editorInput(field)) return null;
  if (typeof given === "boolean") return checkedState(field) === given ? {} : { instead: checkedState(field) };
  if (field instanceof HTMLSelectElement) {
    const isChosen = optionsFor([...field.options], given).some((option) => option.selected);
    return isChosen ? {} : { instead: [...field.selectedOptions].map((option) => option.value) };
  }
  const value = contentOf(field);
  const [held, text] = [value, isPicked(field) ? given.trim() : given].map((content) => asTyped(content, !hasValue(field)));
  return held === text ? {} : difference(field, value, lacksSome(held, text, ""));
}
