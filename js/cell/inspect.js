// Renders console arguments: bounded, and without running any of the cell's code.

import { String, getOwnPropertyDescriptor, getPrototypeOf, hasOwn, isArray, isFinite, keys, min, slice } from "./builtins.js";
import { ops } from "./ops.js";
import { encodeDate, isAncestor, quote, standIns } from "./values.js";

const MAX_STRING_UNITS = 512;
const MAX_MESSAGE_UNITS = 4096;
const MAX_LEVELS = 4;
const MAX_KEYS = 50;
const MAX_VALUES = 100;

let valuesLeft = 0;

/**
 * @param {string} text
 * @param {number} units
 */
function clip(text, units) {
  if (text.length <= units) return text;
  const last = text[units - 2];
  return `${slice(text, 0, last >= "\ud800" && last <= "\udbff" ? units - 2 : units - 1)}…`;
}

/**
 * @param {string} prefix
 * @param {unknown[]} args
 */
export function inspectAll(prefix, args) {
  valuesLeft = MAX_VALUES;
  let message = prefix;
  for (let i = 0; i < args.length; i++) {
    if (i) message += " ";
    if (valuesLeft <= 0) return clip(`${message}…`, MAX_MESSAGE_UNITS);
    const value = args[i];
    if (typeof value === "function" || (typeof value === "object" && value)) {
      message += inspect(value, null);
    } else {
      valuesLeft--;
      message += clip(String(value), MAX_STRING_UNITS);
    }
  }
  return clip(message, MAX_MESSAGE_UNITS);
}

/**
 * @param {any} value
 * @param {import("./values.js").Path | null} parent
 * @returns {string}
 */
function inspect(value, parent) {
  valuesLeft--;
  if (value === null || typeof value === "boolean" || isFinite(value)) return `${value}`;
  if (typeof value !== "object" && typeof value !== "function") return quote(clip(String(value), MAX_STRING_UNITS));
  if (ops.op_is_proxy(value)) return '"[Proxy]"';
  const standIn = standIns.get(value);
  if (standIn) return inspect(standIn(), parent);
  if (typeof value === "function") return '"[Function]"';
  if (ops.op_is_promise(value)) return '"[Promise: await it]"';
  if (ops.op_is_date(value)) return encodeDate(value);
  if (isAncestor(parent, value)) return '"[Circular]"';
  const path = { value, parent, depth: parent ? parent.depth + 1 : 1 };
  if (path.depth > MAX_LEVELS) return isArray(value) ? '"[Array]"' : '"[Object]"';
  return isArray(value) ? inspectArray(value, path) : inspectObject(value, path);
}

/**
 * @param {unknown[]} array
 * @param {import("./values.js").Path} path
 */
function inspectArray(array, path) {
  let text = "";
  let shown = 0;
  for (; shown < min(array.length, MAX_KEYS) && valuesLeft > 0; shown++) {
    text += (text && ",") + inspectMember(array, `${shown}`, path);
  }
  return shown < array.length ? `[${text}${text && ","}"… ${array.length - shown} more"]` : `[${text}]`;
}

/**
 * @param {object} object
 * @param {import("./values.js").Path} path
 */
function inspectObject(object, path) {
  const error = ops.op_is_native_error(object);
  let text = error ? `"name":${inspectMember(object, "name", path)},"message":${inspectMember(object, "message", path)}` : "";
  const names = keys(object);
  let shown = 0;
  for (; shown < min(names.length, MAX_KEYS) && valuesLeft > 0; shown++) {
    const name = names[shown];
    if (error && (name === "name" || name === "message")) continue;
    text += `${text && ","}${quote(clip(name, MAX_STRING_UNITS))}:${inspectMember(object, name, path)}`;
  }
  return shown < names.length ? `{${text}${text && ","}"…":"${names.length - shown} more"}` : `{${text}}`;
}

/**
 * @param {object} object
 * @param {string} name
 * @param {import("./values.js").Path} path
 */
function inspectMember(object, name, path) {
  for (let holder = object; holder && !ops.op_is_proxy(holder); holder = getPrototypeOf(holder)) {
    const member = getOwnPropertyDescriptor(holder, name);
    if (member) return hasOwn(member, "value") ? inspect(member.value, path) : '"[Getter]"';
  }
  return "null";
}
