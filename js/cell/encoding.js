// `TextEncoder` and `TextDecoder`, for UTF-8.

import { RangeError, TypeError, Uint8Array, min } from "./builtins.js";
import { ops } from "./ops.js";

const UTF8_LABELS = ["utf-8", "utf8", "unicode-1-1-utf-8"];
const { isView } = ArrayBuffer;
const NO_BYTES = new Uint8Array();

export class TextEncoder {
  get encoding() {
    return "utf-8";
  }

  /** @param {unknown} text */
  encode(text = "") {
    return ops.op_encode(`${text}`);
  }

  /**
   * @param {string} text
   * @param {Uint8Array} target
   */
  encodeInto(text, target) {
    const bytes = this.encode(text);
    let written = min(bytes.length, target.length);
    while (written < bytes.length && (bytes[written] & 0xc0) === 0x80) written--;
    const whole = bytes.subarray(0, written);
    target.set(whole);
    return { read: ops.op_decode_utf8(whole, false, false)?.text.length, written };
  }
}

/** @param {unknown} input */
function bytesOf(input) {
  if (isView(input)) return new Uint8Array(input.buffer, input.byteOffset, input.byteLength);
  if (ops.op_is_any_array_buffer(input)) return new Uint8Array(input);
  throw new TypeError("TextDecoder.decode needs an ArrayBuffer or a typed array.");
}

export class TextDecoder {
  #fatal;
  #ignoreBOM;
  /** The start of a character that the previous chunk ended in. */
  #held = NO_BYTES;
  #started = false;

  /** @param {{ fatal?: boolean, ignoreBOM?: boolean }} [options] */
  constructor(label = "utf-8", options = undefined) {
    if (!UTF8_LABELS.includes(`${label}`.trim().toLowerCase())) throw new RangeError(`TextDecoder supports "utf-8" only, not "${label}".`);
    this.#fatal = Boolean(options?.fatal);
    this.#ignoreBOM = Boolean(options?.ignoreBOM);
  }

  get encoding() {
    return "utf-8";
  }

  get fatal() {
    return this.#fatal;
  }

  get ignoreBOM() {
    return this.#ignoreBOM;
  }

  /**
   * @param {unknown} input
   * @param {{ stream?: boolean }} [options]
   */
  decode(input = NO_BYTES, options = undefined) {
    let bytes = bytesOf(input);
    if (this.#held.length > 0) {
      const joined = new Uint8Array(this.#held.length + bytes.length);
      joined.set(this.#held);
      joined.set(bytes, this.#held.length);
      bytes = joined;
    }
    const stream = Boolean(options?.stream);
    const decoded = ops.op_decode_utf8(bytes, this.#fatal, stream);
    const keepBom = this.#started || this.#ignoreBOM;
    this.#held = decoded ? bytes.slice(decoded.read) : NO_BYTES;
    if (!decoded) throw new TypeError("The data is not valid UTF-8.");
    this.#started = stream && (this.#started || decoded.text !== "");
    return !keepBom && decoded.text[0] === "\ufeff" ? decoded.text.slice(1) : decoded.text;
  }
}
