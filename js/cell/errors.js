// Stack traces that show the cell's own frames only, and the account of an error that ended a cell.

import { adviceFor } from "./advice.js";
import { String, getOwnPropertyDescriptor, includes, isArray, slice, withOwnMethods } from "./builtins.js";
import { encodeGiven, isError } from "./values.js";

/** The name under which the worker compiles a cell. */
const CELL_FILE = "cell.js";
/** And a saved cell under this, followed by the name of its file. */
export const SAVED_FOLDER = "cells/";
const MAX_FRAMES = 10;
const MAX_CAUSES = 5;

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
    const file = site.getFileName() ?? "";
    if (file !== CELL_FILE && slice(file, 0, SAVED_FOLDER.length) !== SAVED_FOLDER) continue;
    const position = `${file}:${site.getLineNumber()}:${site.getColumnNumber()}`;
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
 * A line for each error behind this one: its chain of `cause`, or the `errors` with which `Promise.any` rejects.
 * @param {Error} error
 */
function causesOf(error) {
  let lines = "";
  let count = 0;
  /** @param {unknown} cause */
  function add(cause) {
    if (cause === undefined || ++count > MAX_CAUSES) return;
    lines += `\nCaused by: ${isError(cause) ? headline(cause) + framesOf(cause) : describeNonError(cause)}`;
    if (isError(cause)) visit(cause);
  }
  /** @param {Error} outer */
  function visit(outer) {
    add(getOwnPropertyDescriptor(outer, "cause")?.value);
    const errors = getOwnPropertyDescriptor(outer, "errors")?.value;
    if (isArray(errors)) for (let i = 0; i < errors.length && i < MAX_CAUSES; i++) add(errors[i]);
  }
  try {
    visit(error);
  } catch {
    // A proxy or a getter threw. The error itself still has to be shown.
  }
  return lines;
}

/**
 * @param {unknown} thrown
 * @returns {import("./protocol.js").CellFailure}
 */
export function explain(thrown) {
  if (!isError(thrown)) return { kind: "uncaught", reason: "exception", fromRequest: false, message: describeNonError(thrown) };
  const text = headline(thrown);
  const frames = framesOf(thrown);
  const code = requestErrors.get(thrown);
  if (code) {
    const kind = code === "input_contract" || code === "invalid_input" ? "invalidInput" : "uncaught";
    return { kind, reason: code === "invalid_input" ? "invalid_request" : code, fromRequest: true, message: text + frames };
  }
  if (isRefusedAllocation(text)) return { kind: "outOfMemory", reason: "out_of_memory", fromRequest: false, message: frames };
  const { refused, advice } = adviceFor(text);
  const message = text + advice + frames + causesOf(thrown);
  if (refused) return { kind: "invalidInput", reason: "module_access", fromRequest: false, message };
  return { kind: "uncaught", reason: "exception", fromRequest: false, message };
}
