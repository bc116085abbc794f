// Turns any value into JSON text, replacing only the members that JSON cannot hold.

import {
  Error, Number, String, bigIntValue, booleanValue, dateTime, dateToIso, getPrototypeOf, isArray, isFinite,
  isRawJSON, keys, objectPrototype, parse, stringify, toWellFormed, trim, withOwnMethods,
} from "./builtins.js";
import { ops } from "./ops.js";

// JSON parsers in clients commonly stop near 128 levels, and a result wraps the value in a few more.
const MAX_DEPTH = 100;
const PROMISE_HINT = '"[Promise: await it, or use Promise.all, to get its value]"';

// V8 keeps a joined string as a tree of its pieces, many times the size of the text, until something reads it.
const BATCH_MEMBERS = 256;
const flatten = trim;

/**
 * Objects of the prelude's that stand for plain data, such as a tool's handle for its metadata.
 * @type {WeakMap<object, () => unknown>}
 */
export const standIns = withOwnMethods(new WeakMap());

/** @typedef {{ value: object, parent: Path | null, depth: number }} Path */

/** @param {string} text */
export const quote = (text) => stringify(toWellFormed(text));

/**
 * @param {unknown} value
 * @returns {value is Error}
 */
export const isError = (value) => ops.op_is_native_error(value) || value instanceof Error;

/** @param {Date} date */
export const encodeDate = (date) => (isFinite(dateTime(date)) ? `"${dateToIso(date)}"` : "null");

/**
 * @param {Path | null} path
 * @param {object} value
 */
export function isAncestor(path, value) {
  for (; path; path = path.parent) if (path.value === value) return true;
  return false;
}

/**
 * The JSON of a cell's returned value, which never asks an object for its `toJSON`.
 * @param {unknown} value
 */
export const encodeReturned = (value) => encode(value, null, null) ?? "null";

/**
 * The JSON of a value that a cell prints or saves.
 * @param {unknown} value
 */
export const encodeGiven = (value) => encode(value, null, "") ?? "null";

/**
 * The JSON of a request's arguments. Unlike a result, they must not be altered silently, so this throws as JSON does.
 * @param {unknown} value
 */
export const encodeArguments = (value) => stringify(value) ?? "null";

/**
 * @param {unknown} value
 * @param {Path | null} path
 * @param {string | null} key what `toJSON` is called with; null if it is not to be called
 * @returns {string | undefined}
 */
function encode(value, path, key) {
  switch (typeof value) {
    case "string":
      return quote(value);
    case "number":
      return isFinite(value) ? `${value}` : "null";
    case "boolean":
      return `${value}`;
    case "bigint":
      return `"${value}"`;
    case "function":
    case "object":
      return value === null ? "null" : encodeObject(value, path, key);
    default:
      return undefined;
  }
}

/**
 * @param {any} value
 * @param {Path | null} parent
 * @param {string | null} key
 * @param {boolean} [converted] whether `value` came from a `toJSON`, which is not applied twice
 * @returns {string | undefined}
 */
function encodeObject(value, parent, key, converted = false) {
  if (isAncestor(parent, value)) return '"[Circular]"';
  const path = { value, parent, depth: parent ? parent.depth + 1 : 1 };
  if (path.depth > MAX_DEPTH) return `"[nested more than ${MAX_DEPTH} levels deep]"`;

  const plain = isArray(value) || getPrototypeOf(value) === objectPrototype;
  if (!plain) {
    const standIn = standIns.get(value);
    if (standIn) return encode(standIn(), parent, null);
    if (isError(value)) return encodeError(value, path, key !== null);
    if (ops.op_is_promise(value)) return PROMISE_HINT;
  }
  if (key !== null && !converted && typeof value.toJSON === "function") {
    const result = value.toJSON(key);
    return typeof result === "object" && result ? encodeObject(result, parent, key, true) : encode(result, parent, key);
  }
  if (typeof value === "function") return undefined;
  if (isArray(value)) return encodeArray(value, path, key !== null);
  if (!plain) {
    if (ops.op_is_date(value)) return encodeDate(value);
    const primitive = unbox(value);
    if (primitive !== value) return encode(primitive, parent, null);
  }
  return `{${encodeFields(value, path, key !== null, null)}}`;
}

/** @param {any} value */
function unbox(value) {
  if (ops.op_is_number_object(value)) return Number(value);
  if (ops.op_is_string_object(value)) return String(value);
  if (ops.op_is_boolean_object(value)) return booleanValue(value);
  if (ops.op_is_big_int_object(value)) return bigIntValue(value);
  return isRawJSON(value) ? parse(stringify(value)) : value;
}

/**
 * @param {unknown[]} array
 * @param {Path} path
 * @param {boolean} useToJson
 */
function encodeArray(array, path, useToJson) {
  let text = "";
  for (let i = 0, { length } = array; i < length; ) {
    let batch = "";
    for (const end = i + BATCH_MEMBERS; i < length && i < end; i++) {
      batch += (i ? "," : "") + (encode(array[i], path, useToJson ? `${i}` : null) ?? "null");
    }
    text += i < length ? flatten(batch) : batch;
  }
  return `[${text}]`;
}

/** @param {string} name */
const isErrorHeader = (name) => name === "name" || name === "message" || name === "stack";

/**
 * @param {Error} error
 * @param {Path} path
 * @param {boolean} useToJson
 */
function encodeError(error, path, useToJson) {
  const fields = encodeFields(error, path, useToJson, isErrorHeader);
  return `{"name":${quote(String(error.name))},"message":${quote(String(error.message))}${fields && ","}${fields}}`;
}

/**
 * @param {any} object
 * @param {Path} path
 * @param {boolean} useToJson
 * @param {((name: string) => boolean) | null} skip
 */
function encodeFields(object, path, useToJson, skip) {
  const names = keys(object);
  let text = "";
  for (let i = 0, { length } = names; i < length; ) {
    let batch = "";
    for (const end = i + BATCH_MEMBERS; i < length && i < end; i++) {
      const name = names[i];
      const member = skip?.(name) ? undefined : encode(object[name], path, useToJson ? name : null);
      if (member !== undefined) batch += `${(batch || text) && ","}${quote(name)}:${member}`;
    }
    text += i < length ? flatten(batch) : batch;
  }
  return text;
}
