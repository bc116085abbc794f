/* global isVisible */
/* exported codeBoxes, planBoxes */

/**
 * The row of small fields that starts with this one, if a code is split over such a row.
 * @param {HTMLElement} field
 * @returns {HTMLInputElement[]}
 */
function codeBoxes(field) {
  if (!(field instanceof HTMLInputElement)) return [];
  const isBox = (/** @type {HTMLInputElement} */ input) =>
    input.type === field.type && (input.maxLength < 0 ? input.offsetWidth <= 100 : input.maxLength <= 6);
  for (let row = field.parentElement, level = 0; row && isBox(field) && level < 4; row = row.parentElement, level++) {
    const inputs = [...row.querySelectorAll("input")].filter(isVisible);
    const rest = inputs.slice(inputs.indexOf(field));
    const end = rest.findIndex((input) => !isBox(input));
    const boxes = end < 0 ? rest : rest.slice(0, end);
    // A row may be split into groups, each in an element of its own.
    const isWhole = end >= 0 || level === 3 || row.matches("form, fieldset, body");
    if (isWhole) return boxes.length >= 3 ? boxes : [];
  }
  return [];
}

/**
 * What to type into each box, after clearing those that are filled. Null if the text is not a code for this row.
 * @param {HTMLInputElement[]} boxes
 * @param {string} text
 * @returns {{ box: HTMLInputElement, keys: string }[] | null}
 */
function planBoxes(boxes, text) {
  const sizes = boxes.map((box) => Math.max(box.maxLength, 1));
  const room = sizes.reduce((sum, size) => sum + size, 0);
  const code = [...(text.length === room ? text : text.replace(/[\s-]/g, ""))];
  // Text that is too long for one of several short fields must not run over into the next.
  const fits = code.length === room || (room === boxes.length && code.length < room && boxes[0].maxLength === 1);
  if (boxes.length === 0 || code.length <= sizes[0] || !fits) return null;
  // Wider boxes may be fields of their own, whose content must stay.
  if (room > boxes.length && boxes.slice(1).some((box) => box.value)) return null;
  const clearing = boxes.filter((box) => box.value).map((box) => ({ box, keys: "" }));
  const typing = boxes.map((box, index) => ({ box, keys: code.splice(0, sizes[index]).join("") }));
  return [...clearing.reverse(), ...typing.filter(({ keys }) => keys)];
}
