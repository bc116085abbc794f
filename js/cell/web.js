// `DOMException`, `atob`, `btoa`, `queueMicrotask` and `structuredClone`.

import { Error, TypeError, defineProperty, getPrototypeOf, uncurry } from "./builtins.js";
import { explain } from "./errors.js";
import { ops } from "./ops.js";
import { standIns } from "./values.js";

const Bytes = Uint8Array;
const { fromBase64 } = Bytes;
const toBase64 = uncurry(Bytes.prototype.toBase64);
const charCodeAt = uncurry(String.prototype.charCodeAt);
const includes = uncurry(String.prototype.includes);
const transferBuffer = uncurry(ArrayBuffer.prototype.transfer);
const isDetached = uncurry(/** @type {() => boolean} */ (Object.getOwnPropertyDescriptor(ArrayBuffer.prototype, "detached")?.get));
const syntaxErrorPrototype = SyntaxError.prototype;

/** @type {Record<string, number>} */
const LEGACY_CODES = Object.assign(Object.create(null), {
  IndexSizeError: 1, HierarchyRequestError: 3, WrongDocumentError: 4, InvalidCharacterError: 5, NoModificationAllowedError: 7,
  NotFoundError: 8, NotSupportedError: 9, InUseAttributeError: 10, InvalidStateError: 11, SyntaxError: 12,
  InvalidModificationError: 13, NamespaceError: 14, InvalidAccessError: 15, TypeMismatchError: 17, SecurityError: 18,
  NetworkError: 19, AbortError: 20, URLMismatchError: 21, QuotaExceededError: 22, TimeoutError: 23,
  InvalidNodeTypeError: 24, DataCloneError: 25,
});

/**
 * Makes an object look like one of the platform's to `Object.prototype.toString`.
 * @param {object} target
 * @param {string} name
 */
export const tag = (target, name) => defineProperty(target, Symbol.toStringTag, { value: name, configurable: true });

/**
 * @param {string} name
 * @param {number} needed
 * @param {number} given
 */
export function needArguments(name, needed, given) {
  if (given < needed) throw new TypeError(`${name} needs ${needed} argument${needed > 1 ? "s" : ""}, but got ${given}.`);
}

export class DOMException extends Error {
  constructor(message = "", name = "Error") {
    super(`${message}`);
    // Not the standard's getter, which the console would not run.
    defineProperty(this, "name", { value: `${name}`, writable: true, configurable: true });
  }

  get code() {
    return LEGACY_CODES[this.name] ?? 0;
  }
}
tag(DOMException.prototype, "DOMException");

/** @param {unknown} data */
export function atob(data) {
  needArguments("atob", 1, arguments.length);
  const text = `${data}`;
  try {
    // Its default handling of padding and white space is the web's forgiving base64.
    return ops.op_encode_binary_string(fromBase64(text));
  } catch (error) {
    if (getPrototypeOf(error) !== syntaxErrorPrototype) throw error;
    const message = 'The string is not valid base64. For base64url, use Uint8Array.fromBase64(text, { alphabet: "base64url" }).';
    throw new DOMException(message, "InvalidCharacterError");
  }
}

/** @param {unknown} data */
export function btoa(data) {
  needArguments("btoa", 1, arguments.length);
  const text = `${data}`;
  const bytes = new Bytes(text.length);
  for (let i = 0; i < text.length; i++) {
    const unit = charCodeAt(text, i);
    if (unit > 0xff) {
      const message = `The character at index ${i} is outside Latin-1. For any text, use new TextEncoder().encode(text).toBase64().`;
      throw new DOMException(message, "InvalidCharacterError");
    }
    bytes[i] = unit;
  }
  return toBase64(bytes);
}

/** @param {unknown} callback */
export function queueMicrotask(callback) {
  if (typeof callback !== "function") throw new TypeError("queueMicrotask needs a function.");
  ops.op_queue_microtask(() => {
    try {
      callback();
    } catch (thrown) {
      ops.op_abandon(explain(thrown));
    }
  });
}

/**
 * @param {string} message
 * @returns {never}
 */
function refuseClone(message) {
  // V8 quotes a function's whole source.
  throw new DOMException(includes(message, "\n") ? "A function could not be cloned." : message, "DataCloneError");
}

/** @param {object} object */
const isOpaque = (object) => standIns.has(object);

/**
 * @param {unknown} value
 * @param {{ transfer?: Iterable<ArrayBuffer> } | null} [options]
 */
export function structuredClone(value, options = undefined) {
  needArguments("structuredClone", 1, arguments.length);
  const transfer = options?.transfer;
  const buffers = transfer === undefined ? [] : [...transfer];
  for (let i = 0; i < buffers.length; i++) {
    if (!ops.op_is_array_buffer(buffers[i])) refuseClone("Only an ArrayBuffer can be transferred. For a typed array, list its `buffer`.");
    if (isDetached(buffers[i])) refuseClone("An ArrayBuffer in `transfer` is already detached.");
    for (let j = 0; j < i; j++) if (buffers[j] === buffers[i]) refuseClone("An ArrayBuffer is listed twice in `transfer`.");
  }
  const copy = ops.op_clone(value, refuseClone, isOpaque);
  for (let i = 0; i < buffers.length; i++) transferBuffer(buffers[i], 0);
  return copy;
}
