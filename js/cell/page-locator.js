// Locators. Each is the list of calls that made it, which the browser resolves anew for every act and read.

import { TextEncoder } from "./encoding.js";
import { DISPATCH_EVENT, evaluate } from "./page-scripts.js";
import { standIns } from "./values.js";
import { btoa } from "./web.js";

/**
 * @typedef {import("./page-tab.js").Fields} Fields
 * @typedef {import("./page-tab.js").Tab} Tab
 * @typedef {unknown[]} Step
 */

const OF_A_POINTER = ["button", "clickCount", "force", "modifiers", "position", "trial"];

/** @type {(finder: Finder) => Tab} */
export let tabOf;
/** @type {(finder: Finder) => Step[]} */
let stepsOf;

/**
 * An argument of a locator's method as JSON.
 * @param {any} value
 * @param {Finder} outer
 * @returns {unknown}
 */
function asData(value, outer) {
  if (value instanceof RegExp) return { regex: value.source, flags: value.flags };
  if (value instanceof Locator) {
    // The frame that both are in is entered once.
    const frame = stepsOf(outer).slice(0, stepsOf(outer).findLastIndex(([method]) => method === "contentFrame") + 1);
    const isInFrame = JSON.stringify(stepsOf(value).slice(0, frame.length)) === JSON.stringify(frame);
    if (tabOf(value) !== tabOf(outer)) throw new Error("A locator inside another must be of the same page.");
    return { locator: stepsOf(value).slice(isInFrame ? frame.length : 0) };
  }
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).flatMap(([key, option]) => (option === undefined || option === null ? [] : [[key, asData(option, outer)]])));
}

/** @type {(outer: Finder, method: string, first?: unknown, options?: unknown) => Locator} */
function narrowed(outer, method, first, options) {
  const given = [first, options].slice(0, options ? 2 : Number(first !== undefined));
  return new Locator(tabOf(outer), [...stepsOf(outer), [method, ...given.map((value) => asData(value, outer))]]);
}

/** What a page, a locator and a frame locator have in common. */
export class Finder {
  #tab;
  #steps;

  static {
    tabOf = (finder) => finder.#tab;
    stepsOf = (finder) => finder.#steps;
  }

  /**
   * @param {Tab} tab
   * @param {Step[]} steps
   */
  constructor(tab, steps) {
    this.#tab = tab;
    this.#steps = steps;
  }

  /** @type {(selector: unknown, options?: Fields) => Locator} */
  locator(selector, options) {
    return narrowed(this, "locator", selector, options);
  }

  /** @param {string} selector */
  frameLocator(selector) {
    return this.locator(selector).contentFrame();
  }
}

for (const method of ["getByRole", "getByText", "getByLabel", "getByPlaceholder", "getByAltText", "getByTitle", "getByTestId"]) {
  /** @type {(this: Finder, first: unknown, options?: Fields) => Locator} */
  const value = function (first, options) {
    return narrowed(this, method, first, options);
  };
  Object.defineProperty(Finder.prototype, method, { value, writable: true, configurable: true });
}

export class FrameLocator extends Finder {
  owner() {
    return new Locator(tabOf(this), stepsOf(this).slice(0, -1));
  }

  first() {
    return this.owner().first().contentFrame();
  }

  last() {
    return this.owner().last().contentFrame();
  }

  /** @param {number} index */
  nth(index) {
    return this.owner().nth(index).contentFrame();
  }
}

/**
 * The fields of an upload.
 * @param {any} files Paths, or objects with `name`, `mimeType` and `buffer`.
 */
export function fileFields(files) {
  const all = [files].flat();
  if (all.every((file) => typeof file === "string")) return { paths: all };
  const encode = (/** @type {any} */ { name, mimeType = "", buffer }) => {
    if (buffer === undefined) throw new TypeError("Give paths in the upload folder, or else { name, mimeType, buffer } for each file.");
    const bytes = typeof buffer === "string" ? new TextEncoder().encode(buffer) : new Uint8Array(buffer);
    return { name, mimeType, base64: btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")) };
  };
  return { files: all.map(encode) };
}

/**
 * The fields of a `snapshot`.
 * @param {Tab} tab
 * @param {Fields} [options]
 */
export const snapshotFields = (tab, options) => tab.fieldsOf(options, ["changes", "interactive", "compact", "depth", "query", "maxChars", "urls", "selector"], ["mode"]);

/**
 * @param {Tab} tab
 * @param {Fields | undefined} options
 * @param {Fields} [subject]
 */
export async function screenshot(tab, options, subject) {
  const { path } = await tab.call({ action: "screenshot", ...subject, ...tab.fieldsOf(options, ["fullPage", "type", "clip"]), timeoutMs: subject ? (options?.timeout ?? tab.timeout) : tab.longTimeout(options) });
  return { path };
}

export class Locator extends Finder {
  /**
   * @param {Tab} tab
   * @param {Step[]} steps
   */
  constructor(tab, steps) {
    super(tab, steps);
    standIns.set(this, () => this.toJSON());
  }

  /** What `browser({ action })` takes in place of a ref. */
  toJSON() {
    return { locator: stepsOf(this), targetId: tabOf(this).targetId };
  }

  get #ref() {
    return { locator: stepsOf(this) };
  }

  /**
   * @param {string} kind
   * @param {Fields} fields
   * @param {() => Promise<Fields>} [afterDialog]
   */
  async #act(kind, fields, afterDialog) {
    await tabOf(this).call({ action: "act", kind, ref: this.#ref, ...fields }, afterDialog);
  }

  /**
   * @param {string} what
   * @param {Fields} [options]
   * @param {Fields} [fields]
   */
  async #read(what, options, fields) {
    return (await tabOf(this).call({ action: "read", what, ref: this.#ref, ...tabOf(this).fieldsOf(options), ...fields })).value;
  }

  /** @param {Fields} [options] */
  #pointer(options) {
    return { ...tabOf(this).fieldsOf(options, OF_A_POINTER, ["delay"]), holdMs: options?.delay, ...tabOf(this).held, ...(options?.modifiers && { heldKeys: undefined }) };
  }

  /** @param {Fields} [options] */
  #keys(options) {
    return { ...tabOf(this).fieldsOf(options, [], ["delay"]), holdMs: options?.delay, ...tabOf(this).held };
  }

  /**
   * A dialog ends the browser's call before it has read the field back.
   * @param {string} what
   * @param {unknown} wanted
   */
  async #confirm(what, wanted) {
    const held = await this.#read(what).catch(() => undefined);
    if (held !== wanted) throw new Error(`A dialog came of the input and was answered. The field ${held === undefined ? "could not be read back" : `now holds ${JSON.stringify(held)}`}.`);
    return {};
  }

  first() {
    return narrowed(this, "first");
  }

  last() {
    return narrowed(this, "last");
  }

  /** @param {number} index */
  nth(index) {
    return narrowed(this, "nth", index);
  }

  /** @param {Fields} [options] */
  filter(options) {
    return narrowed(this, "filter", options);
  }

  /** @param {Locator} other */
  and(other) {
    return narrowed(this, "and", other);
  }

  /** @param {Locator} other */
  or(other) {
    return narrowed(this, "or", other);
  }

  contentFrame() {
    return new FrameLocator(tabOf(this), [...stepsOf(this), ["contentFrame"]]);
  }

  count() {
    return this.#read("count");
  }

  async all() {
    return Array.from({ length: await this.count() }, (_, index) => this.nth(index));
  }

  /** @param {Fields} [options] */
  click(options) {
    return this.#act("click", this.#pointer(options));
  }

  /** @param {Fields} [options] */
  dblclick(options) {
    return this.#act("click", { ...this.#pointer(options), doubleClick: true });
  }

  /** @param {Fields} [options] */
  hover(options) {
    return this.#act("hover", this.#pointer(options));
  }

  /** @type {(text: unknown, options?: Fields) => Promise<void>} */
  async fill(text, options) {
    if (text === undefined || text === null) throw new TypeError(`fill takes a string, not ${text}.`);
    await this.#act("type", { text, ...tabOf(this).fieldsOf(options, ["force"]) }, () => this.#confirm("inputValue", typeof text === "string" ? text : `[secret ${Reflect.get(text, "secret")}]`));
  }

  /** @param {Fields} [options] */
  clear(options) {
    return this.fill("", options);
  }

  /** @type {(key: string, options?: Fields) => Promise<void>} */
  press(key, options) {
    return this.#act("press", { key, ...this.#keys(options) });
  }

  /** @type {(text: unknown, options?: Fields) => Promise<void>} */
  pressSequentially(text, options) {
    return this.#act("type", { mode: "keys", text, ...this.#keys(options) });
  }

  /** @type {(text: unknown, options?: Fields) => Promise<void>} */
  type(text, options) {
    return this.pressSequentially(text, options);
  }

  /** @type {(checked: boolean, options?: Fields) => Promise<void>} */
  setChecked(checked, options) {
    return this.#act("check", { checked: Boolean(checked), ...this.#pointer(options) }, () => this.#confirm("checked", Boolean(checked)));
  }

  /** @param {Fields} [options] */
  check(options) {
    return this.setChecked(true, options);
  }

  /** @param {Fields} [options] */
  uncheck(options) {
    return this.setChecked(false, options);
  }

  /** @type {(values: unknown, options?: Fields) => Promise<string[]>} */
  async selectOption(values, options) {
    const fields = { action: "act", kind: "select", ref: this.#ref, values: [values ?? []].flat(), ...tabOf(this).fieldsOf(options, ["force"]) };
    return (await tabOf(this).call(fields, async () => ({ value: await this.#read("selected") }))).value;
  }

  /** @type {(files: unknown, options?: Fields) => Promise<void>} */
  async setInputFiles(files, options) {
    await tabOf(this).call({ action: "upload", inputRef: this.#ref, ...fileFields(files), ...tabOf(this).fieldsOf(options) });
  }

  /** @param {Fields} [options] */
  focus(options) {
    return this.#act("focus", tabOf(this).fieldsOf(options));
  }

  /** @param {Fields} [options] */
  blur(options) {
    return this.#act("focus", { mode: "blur", ...tabOf(this).fieldsOf(options) });
  }

  /** @param {Fields} [options] */
  selectText(options) {
    return this.#act("focus", { mode: "select", ...tabOf(this).fieldsOf(options, ["force"]) });
  }

  /** @type {(target: Locator, options?: Fields) => Promise<void>} */
  async dragTo(target, options) {
    if (!(target instanceof Locator) || tabOf(target) !== tabOf(this)) throw new TypeError("dragTo takes a locator of the same page.");
    const fields = tabOf(this).fieldsOf(options, ["force", "trial"], ["sourcePosition", "targetPosition"]);
    await this.#act("drag", { ref: undefined, startRef: this.#ref, endRef: target.#ref, startPosition: options?.sourcePosition, endPosition: options?.targetPosition, ...fields });
  }

  /** @param {Fields} [options] */
  scrollIntoViewIfNeeded(options) {
    return this.#act("scrollIntoView", tabOf(this).fieldsOf(options));
  }

  /** @type {(type: string, init?: Fields, options?: Fields) => Promise<void>} */
  dispatchEvent(type, init, options) {
    return evaluate(tabOf(this), DISPATCH_EVENT, [type, init], { ref: this.#ref, event: type, ...tabOf(this).fieldsOf(options) });
  }

  /** @param {Fields} [options] */
  waitFor(options) {
    return this.#act("wait", tabOf(this).fieldsOf(options, ["state"]));
  }

  /** @type {(name: string, options?: Fields) => Promise<string | null>} */
  getAttribute(name, options) {
    return this.#read("attribute", options, { name });
  }

  allTextContents() {
    return this.#read("textContent", {}, { all: true });
  }

  allInnerTexts() {
    return this.#read("innerText", {}, { all: true });
  }

  /** @param {Fields} [options] */
  async isHidden(options) {
    return !(await this.#read("visible", options));
  }

  /** @param {Fields} [options] */
  async isDisabled(options) {
    return !(await this.#read("enabled", options));
  }

  /** @type {(script: unknown, argument?: unknown, options?: Fields) => Promise<any>} */
  evaluate(script, argument, options) {
    return evaluate(tabOf(this), script, argument, { ref: this.#ref, ...tabOf(this).fieldsOf(options) });
  }

  /** @type {(script: unknown, argument?: unknown) => Promise<any>} */
  evaluateAll(script, argument) {
    return evaluate(tabOf(this), script, argument, { ref: this.#ref, all: true });
  }

  /** @param {Fields} [options] */
  screenshot(options) {
    return screenshot(tabOf(this), options, { ref: this.#ref });
  }

  /** @param {Fields} [options] */
  snapshot(options) {
    return this.#read("snapshot", {}, snapshotFields(tabOf(this), options));
  }

  /** @param {Fields} [options] */
  ariaSnapshot(options) {
    return this.snapshot(options);
  }

  static {
    const plain = ["textContent", "innerText", "innerHTML", "inputValue", "boundingBox", "markdown", "table"].map((name) => [name, name]);
    for (const [name, what] of [...plain, ["isVisible", "visible"], ["isEnabled", "enabled"], ["isChecked", "checked"], ["isEditable", "editable"]]) {
      /** @type {(this: Locator, options?: Fields) => Promise<unknown>} */
      const value = function (options) {
        return this.#read(what, options);
      };
      Object.defineProperty(this.prototype, name, { value, writable: true, configurable: true });
    }
  }
}
