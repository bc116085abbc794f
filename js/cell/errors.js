// Stack traces that show the cell's own frames only, and the account of an error that ended a cell.

import { String, includes, slice, withOwnMethods } from "./builtins.js";
import { encodeGiven, isError } from "./values.js";

/** The name under which the worker compiles a cell. */
const CELL_FILE = "cell.js";
const MAX_FRAMES = 10;

/** @type {WeakMap<object, string>} */
const framesByError = withOwnMethods(new WeakMap());

/**
 * The errors with which requests rejected, and their codes.
 * @type {WeakMap<object, string>}
 */
export const requestErrors = withOwnMethods(new WeakMap());

/** @param {any} error */
function headline(error) {
  try {
    const name = String(error.name ?? "Error");
    const message = String(error.message ?? "");
    return message ? `${name}: ${message}` : name;
  } catch {
    return "Error";
  }
}

/**
 * V8 calls this for the text of `error.stack`.
 * @param {object} error
 * @param {import("./protocol.js").CallSite[]} sites
 */
export function formatStack(error, sites) {
  let frames = "";
  for (let i = 0, shown = 0; i < sites.length && shown < MAX_FRAMES; i++) {
    const site = sites[i];
    if (site.getFileName() !== CELL_FILE) continue;
    const position = `${CELL_FILE}:${site.getLineNumber()}:${site.getColumnNumber()}`;
    const name = site.getFunctionName();
    frames += `\n    at ${site.isAsync() ? "async " : ""}${name ? `${name} (${position})` : position}`;
    shown++;
  }
  framesByError.set(error, frames);
  return headline(error) + frames;
}

/**
 * The cell's frames at the making of `error`, each after a line break.
 * @param {Error} error
 */
export function framesOf(error) {
  try {
    void error.stack; // V8 formats a stack when it is first read.
  } catch {
    // The cell put a getter in its place.
  }
  return framesByError.get(error) ?? "";
}

/** @param {string} text the headline of an error */
function adviceFor(text) {
  switch (text) {
    case "ReferenceError: process is not defined":
    case "ReferenceError: module is not defined":
    case "ReferenceError: require is not defined":
      return { refused: true, advice: ". A cell is not Node.js and has no modules: find a tool with catalog.search(query)." };
    case "ReferenceError: fetch is not defined":
    case "ReferenceError: XMLHttpRequest is not defined":
    case "ReferenceError: WebSocket is not defined":
      return { refused: false, advice: ". A cell reaches the network only through tools: find one with catalog.search(query)." };
    case "ReferenceError: document is not defined":
    case "ReferenceError: window is not defined":
      return { refused: false, advice: '. A cell does not run in a page: send page code as the `fn` of the browser\'s "evaluate" act.' };
    case "ReferenceError: setInterval is not defined":
      return { refused: false, advice: ". Loop over `await new Promise((done) => setTimeout(done, ms))` instead." };
    default:
      return { refused: false, advice: "" };
  }
}

/**
 * Whether this is one of V8's ways to say that the kernel refused it memory.
 * @param {string} text the headline of an error
 */
function isRefusedAllocation(text) {
  /** @param {string} start */
  const isFrom = (start) => slice(text, 0, start.length) === start;
  if (isFrom("RangeError: WebAssembly.")) {
    return includes(text, "could not allocate memory") || includes(text, "Unable to grow instance memory") || includes(text, "Out of memory");
  }
  if (isFrom("RangeError: ArrayBuffer.") || isFrom("RangeError: SharedArrayBuffer.")) return includes(text, "Out of memory");
  return text === "RangeError: Array buffer allocation failed";
}

/** @param {unknown} thrown */
function describeNonError(thrown) {
  try {
    return typeof thrown === "object" && thrown ? encodeGiven(thrown) : String(thrown) || "The cell threw an empty string.";
  } catch {
    return "The cell threw a value that cannot be shown.";
  }
}

/**
 * @param {unknown} thrown
 * @returns {import("./protocol.js").Failure}
 */
export function explain(thrown) {
  if (!isError(thrown)) return { kind: "uncaught", fromRequest: false, message: describeNonError(thrown) };
  const text = headline(thrown);
  const frames = framesOf(thrown);
  const code = requestErrors.get(thrown);
  if (code) {
    const kind = code === "input_contract" || code === "invalid_input" ? "invalidInput" : "uncaught";
    return { kind, fromRequest: true, message: text + frames };
  }
  if (isRefusedAllocation(text)) return { kind: "outOfMemory", fromRequest: false, message: frames };
  const { refused, advice } = adviceFor(text);
  return { kind: refused ? "invalidInput" : "uncaught", fromRequest: false, message: text + advice + frames };
}
