// `URLSearchParams`.

import { TypeError, apply, isArray, keys, toWellFormed, uncurry } from "./builtins.js";
import { ops } from "./ops.js";
import { standIns } from "./values.js";
import { needArguments, tag } from "./web.js";

/** @typedef {[name: string, value: string]} Pair */

const { iterator } = Symbol;
const sort = uncurry(Array.prototype.sort);

/** @param {unknown} value */
const scalar = (value) => toWellFormed(`${value}`);

/**
 * @param {any} init
 * @returns {Pair[]}
 */
function pairsOf(init) {
  if (init === null || (typeof init !== "object" && typeof init !== "function")) return ops.op_form_parse(`${init}`);
  /** @type {Pair[]} */
  const pairs = [];
  if (init[iterator] === undefined) {
    const names = keys(init);
    for (let i = 0; i < names.length; i++) pairs[i] = [scalar(names[i]), scalar(init[names[i]])];
    return pairs;
  }
  const entries = isArray(init) ? init : [...init];
  for (let i = 0; i < entries.length; i++) {
    const entry = entries[i];
    const pair = isArray(entry) ? entry : typeof entry === "object" && entry ? [...entry] : [];
    if (pair.length !== 2) throw new TypeError("Each entry given to URLSearchParams must be a [name, value] pair.");
    pairs[i] = [scalar(pair[0]), scalar(pair[1])];
  }
  return pairs;
}

/**
 * A URL's hold on its `searchParams`. `load` replaces the pairs. `takeChange` gives their text, if a cell changed them.
 * @type {{ load(params: URLSearchParams, query: string): void, takeChange(params: URLSearchParams): string | null }}
 */
export let link;

export class URLSearchParams {
  #pairs;
  #changed = false;

  static {
    link = {
      load(params, query) {
        params.#pairs = ops.op_form_parse(query);
        params.#changed = false;
      },
      takeChange(params) {
        if (!params.#changed) return null;
        params.#changed = false;
        return params.#text();
      },
    };
  }

  /** @param {unknown} init */
  constructor(init = "") {
    this.#pairs = pairsOf(init);
    standIns.set(this, () => this.#text());
  }

  #text() {
    let text = "";
    for (let i = 0; i < this.#pairs.length; i++) {
      text += `${i ? "&" : ""}${ops.op_form_encode(this.#pairs[i][0])}=${ops.op_form_encode(this.#pairs[i][1])}`;
    }
    return text;
  }

  /**
   * A test for the pairs with this name, and with this value if there is one.
   * @param {unknown} name
   * @param {unknown} [value]
   * @returns {(pair: Pair) => boolean}
   */
  static #matcher(name, value) {
    const wantedName = scalar(name);
    const wantedValue = value === undefined ? null : scalar(value);
    return (pair) => pair[0] === wantedName && (wantedValue === null || pair[1] === wantedValue);
  }

  /** @param {(pair: Pair) => boolean} matches */
  #indexOf(matches) {
    for (let i = 0; i < this.#pairs.length; i++) if (matches(this.#pairs[i])) return i;
    return -1;
  }

  /** @param {(pair: Pair) => boolean} matches */
  #remove(matches, from = 0) {
    const pairs = this.#pairs;
    let kept = from;
    for (let i = from; i < pairs.length; i++) if (!matches(pairs[i])) pairs[kept++] = pairs[i];
    pairs.length = kept;
    this.#changed = true;
  }

  get size() {
    return this.#pairs.length;
  }

  /** @type {(name: unknown, value: unknown) => void} */
  append(name, value) {
    needArguments("URLSearchParams.append", 2, arguments.length);
    /** @type {Pair} */
    const pair = [scalar(name), scalar(value)];
    this.#pairs[this.#pairs.length] = pair;
    this.#changed = true;
  }

  /** @type {(name: unknown, value?: unknown) => void} */
  delete(name, value = undefined) {
    needArguments("URLSearchParams.delete", 1, arguments.length);
    this.#remove(URLSearchParams.#matcher(name, value));
  }

  /** @param {unknown} name */
  get(name) {
    needArguments("URLSearchParams.get", 1, arguments.length);
    const index = this.#indexOf(URLSearchParams.#matcher(name));
    return index < 0 ? null : this.#pairs[index][1];
  }

  /** @param {unknown} name */
  getAll(name) {
    needArguments("URLSearchParams.getAll", 1, arguments.length);
    const matches = URLSearchParams.#matcher(name);
    const values = [];
    for (let i = 0; i < this.#pairs.length; i++) if (matches(this.#pairs[i])) values[values.length] = this.#pairs[i][1];
    return values;
  }

  /** @type {(name: unknown, value?: unknown) => boolean} */
  has(name, value = undefined) {
    needArguments("URLSearchParams.has", 1, arguments.length);
    return this.#indexOf(URLSearchParams.#matcher(name, value)) >= 0;
  }

  /** @type {(name: unknown, value: unknown) => void} */
  set(name, value) {
    needArguments("URLSearchParams.set", 2, arguments.length);
    /** @type {Pair} */
    const pair = [scalar(name), scalar(value)];
    const matches = URLSearchParams.#matcher(pair[0]);
    const first = this.#indexOf(matches);
    const index = first < 0 ? this.#pairs.length : first;
    this.#pairs[index] = pair;
    this.#remove(matches, index + 1);
  }

  sort() {
    sort(this.#pairs, (a, b) => (a[0] < b[0] ? -1 : a[0] > b[0] ? 1 : 0));
    this.#changed = true;
  }

  /** @type {(callback: unknown, self?: unknown) => void} */
  forEach(callback, self = undefined) {
    if (typeof callback !== "function") throw new TypeError("URLSearchParams.forEach needs a function.");
    for (let i = 0; i < this.#pairs.length; i++) apply(callback, self, [this.#pairs[i][1], this.#pairs[i][0], this]);
  }

  *entries() {
    for (let i = 0; i < this.#pairs.length; i++) yield [this.#pairs[i][0], this.#pairs[i][1]];
  }

  *keys() {
    for (let i = 0; i < this.#pairs.length; i++) yield this.#pairs[i][0];
  }

  *values() {
    for (let i = 0; i < this.#pairs.length; i++) yield this.#pairs[i][1];
  }

  toString() {
    return this.#text();
  }
}
Object.defineProperty(URLSearchParams.prototype, iterator, { value: URLSearchParams.prototype.entries, writable: true, configurable: true });
tag(URLSearchParams.prototype, "URLSearchParams");
