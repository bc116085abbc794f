// `text`, `json` and `console`: one ordered list of items, each sent to the host as it is made.

import { inspectAll } from "./inspect.js";
import { ops } from "./ops.js";
import { encodeGiven, quote } from "./values.js";

const MAX_CONSOLE_UNITS = 16384;

let consoleUnits = 0;

/** @param {string} text */
const textItem = (text) => `{"type":"text","text":${quote(text)}}`;

/** @param {unknown} value */
export function text(value) {
  ops.op_output(textItem(typeof value === "string" ? value : encodeGiven(value)));
}

/** @param {unknown} value */
export function json(value) {
  ops.op_output(`{"type":"json","value":${encodeGiven(value)}}`);
}

/** @param {string} prefix */
function logger(prefix) {
  return (/** @type {unknown[]} */ ...args) => {
    if (consoleUnits > MAX_CONSOLE_UNITS) return;
    const item = textItem(inspectAll(prefix, args));
    consoleUnits += item.length;
    if (consoleUnits <= MAX_CONSOLE_UNITS) ops.op_output(item);
    else text("[console output truncated: later console calls are dropped; use text() or json() for what matters]");
  };
}

export const console = {
  log: logger(""),
  info: logger("[info] "),
  warn: logger("[warn] "),
  error: logger("[error] "),
  debug: logger("[debug] "),
};
