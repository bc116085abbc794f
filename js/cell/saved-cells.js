// Runs a saved cell in the isolate of its caller.

import { SyntaxError, slice } from "./builtins.js";
import { SAVED_FOLDER } from "./errors.js";
import { ops } from "./ops.js";

/**
 * The cell is compiled at its first call, so a fault in it costs no other cell anything.
 * @param {import("./protocol.js").SavedCell} saved
 * @param {boolean} isInputFree whether no tool has the name `input`
 */
export function savedCell({ file, text }, isInputFree) {
  /** @type {ReturnType<typeof ops.op_compile_saved> | undefined} */
  let compiled;
  return async (/** @type {unknown} */ input = {}) => {
    compiled ??= ops.op_compile_saved(SAVED_FOLDER + file, text, isInputFree ? "input" : "");
    if (typeof compiled !== "string") return await compiled(input)();
    const name = "SyntaxError: ";
    throw new SyntaxError(slice(compiled, 0, name.length) === name ? slice(compiled, name.length) : compiled);
  };
}
