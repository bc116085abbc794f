// `URL`. The parser is the worker's.

import { TypeError, slice } from "./builtins.js";
import { ops } from "./ops.js";
import { URLSearchParams, link } from "./search-params.js";
import { quote, standIns } from "./values.js";
import { needArguments, tag } from "./web.js";

const MAX_QUOTED_UNITS = 200;

/** @param {unknown} base */
const optional = (base) => (base === undefined ? undefined : `${base}`);

/**
 * @param {string} input
 * @param {string} [base]
 */
function partsOf(input, base) {
  const parts = ops.op_url_parse(input, base);
  if (typeof parts !== "string") return parts;
  /** @type {TypeError & { code?: string }} */
  const error = new TypeError(`Invalid URL ${quote(slice(input, 0, MAX_QUOTED_UNITS))}: ${parts}.`);
  error.code = "ERR_INVALID_URL";
  throw error;
}

export class URL {
  #parts;
  /** @type {URLSearchParams | null} */
  #params = null;

  /**
   * @param {unknown} input
   * @param {unknown} [base]
   */
  constructor(input, base = undefined) {
    needArguments("URL", 1, arguments.length);
    this.#parts = partsOf(`${input}`, optional(base));
    standIns.set(this, () => this.#current().href);
  }

  /** @type {(input: unknown, base?: unknown) => boolean} */
  static canParse(input, base = undefined) {
    needArguments("URL.canParse", 1, arguments.length);
    return typeof ops.op_url_parse(`${input}`, optional(base)) !== "string";
  }

  /** @type {(input: unknown, base?: unknown) => URL | null} */
  static parse(input, base = undefined) {
    needArguments("URL.parse", 1, arguments.length);
    const parts = ops.op_url_parse(`${input}`, optional(base));
    return typeof parts === "string" ? null : new URL(parts.href);
  }

  /** Changes to `searchParams` are taken in when the URL is next read, so that a loop of appends stays linear. */
  #current() {
    const query = this.#params && link.takeChange(this.#params);
    if (query !== null) this.#parts = ops.op_url_set(this.#parts.href, "search", query) ?? this.#parts;
    return this.#parts;
  }

  static {
    for (const part of /** @type {const} */ (["protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"])) {
      Object.defineProperty(this.prototype, part, {
        enumerable: true,
        configurable: true,
        /** @this {URL} */
        get() {
          return this.#current()[part];
        },
        /** @this {URL} */
        set(value) {
          const text = `${value}`;
          this.#parts = ops.op_url_set(this.#current().href, part, text) ?? this.#parts;
          if (part === "search" && this.#params) link.load(this.#params, this.#parts.search);
        },
      });
    }
  }

  get href() {
    return this.#current().href;
  }

  set href(value) {
    this.#parts = partsOf(`${value}`);
    if (this.#params) link.load(this.#params, this.#parts.search);
  }

  get origin() {
    return this.#parts.origin;
  }

  get searchParams() {
    return (this.#params ??= new URLSearchParams(this.#parts.search));
  }

  toString() {
    return this.#current().href;
  }

  toJSON() {
    return this.#current().href;
  }
}
tag(URL.prototype, "URL");
