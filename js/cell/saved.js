// What outlives a cell: `results`, `store` and `load`.

import { Promise, RangeError, TypeError, freeze } from "./builtins.js";
import { invalidInput, request } from "./requests.js";
import { encodeGiven } from "./values.js";

const MAX_KEY_UNITS = 256;

/** @param {unknown} id */
function resultId(id) {
  if (typeof id !== "string") throw invalidInput("A saved result is named by the `id` that results.save gave, a string.");
  return id;
}

export const results = freeze({
  save: (/** @type {unknown} */ value) => request("saveResult", () => encodeGiven(value)),
  load: (/** @type {unknown} */ id) => request("loadResult", () => resultId(id)),
  delete: (/** @type {unknown} */ id) => request("deleteResult", () => resultId(id)),
});

/**
 * @param {unknown} key
 * @returns {key is string}
 */
const isKey = (key) => typeof key === "string" && key.length >= 1 && key.length <= MAX_KEY_UNITS;

/** @param {string} name */
const refuseKey = (name) => new Promise((_, reject) => reject(new TypeError(`${name} needs a key: a string of 1 to ${MAX_KEY_UNITS} characters.`)));

/**
 * @param {unknown} key
 * @param {unknown} [value] none deletes the key
 */
export function store(key, value) {
  if (!isKey(key)) return refuseKey("store");
  // The host refuses a write only for its size.
  return request({ store: { key } }, () => (value === undefined ? "" : encodeGiven(value)), () => undefined, new RangeError());
}

/** @param {unknown} key */
export function load(key) {
  if (!isKey(key)) return refuseKey("load");
  return request({ load: { key } }, undefined, (found) => (found.length > 0 ? found[0] : undefined));
}
