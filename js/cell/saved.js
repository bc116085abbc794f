// What outlives a cell: `results`.

import { freeze } from "./builtins.js";
import { invalidInput, request } from "./requests.js";
import { encodeGiven } from "./values.js";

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
