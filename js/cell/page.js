// `page`, as Playwright has it, and the members of `browser` that give other pages. Each member is a call of the browser tool.

import { OF_A_CONTEXT, OF_A_LOCATOR, OF_A_PAGE, PARTS_OF_A_PAGE, refuseMembers } from "./page-advice.js";
import { addressTest, downloadOf, fileChooserOf, nextDialog, nextEvent, requestOf, responseOf } from "./page-events.js";
import { keyboardOf, mouseOf } from "./page-input.js";
import { Finder, Locator, screenshot, snapshotFields, tabOf } from "./page-locator.js";
import { evaluate, scriptFields, valueOf } from "./page-scripts.js";
import { Tab, timeLeft } from "./page-tab.js";
import { request, setTimeout } from "./requests.js";
import { URL } from "./url.js";
import { encodeArguments, standIns } from "./values.js";

/** @typedef {import("./page-tab.js").Fields} Fields */

const always = () => true;

/** @type {Map<string, Page>} The pages that the cell has been given, so that a tab has one set of handlers. */
const pagesByTab = new Map();

/**
 * @param {string} tool
 * @param {Fields} listed
 * @param {string | undefined} profile
 */
function pageOf(tool, { targetId, tabId }, profile) {
  const page = pagesByTab.get(targetId) ?? new Page(new Tab(tool, targetId, profile, { tabId }));
  pagesByTab.set(targetId, page);
  return page;
}

/** @param {unknown} pattern */
const urlTest = (pattern) => (typeof pattern === "function" ? (/** @type {string} */ url) => pattern(new URL(url)) : addressTest(pattern).test);

/** @param {string} event */
function checkIsDialog(event) {
  if (event === "dialog") return;
  const logs = event === "console" || event === "pageerror" ? 'browser({ action: "console" }) or "errors"' : "";
  const instead = logs || (/^(request|response)/.test(event) ? 'page.waitForResponse(), or browser({ action: "requests" })' : "page.waitForEvent()");
  throw new TypeError(`Only "dialog" has handlers in a cell. For ${JSON.stringify(event)}, use ${instead}.`);
}

class Page extends Finder {
  /** @param {Tab} tab */
  constructor(tab) {
    super(tab, []);
    this.keyboard = keyboardOf(tab);
    this.mouse = mouseOf(tab);
    standIns.set(this, () => ({ tabId: this.tabId, url: this.url() }));
  }

  get tabId() {
    return tabOf(this).tabId;
  }

  url() {
    return tabOf(this).state().url ?? "";
  }

  isClosed() {
    tabOf(this).state();
    return tabOf(this).hasEnded;
  }

  /**
   * @param {string} what
   * @param {Fields} [fields]
   */
  async #read(what, fields) {
    return (await tabOf(this).call({ action: "read", what, ...fields })).value;
  }

  /** @type {(destination: Fields, options?: Fields) => Promise<unknown>} */
  async #navigate(destination, options) {
    const tab = tabOf(this);
    const timeoutMs = tab.longTimeout(options, true);
    const afterDialog = async () => {
      await this.waitForLoadState(options?.waitUntil, { timeout: timeoutMs });
      return tab.call({ action: "read", what: "response" });
    };
    return responseOf(tab, (await tab.call({ action: "navigate", ...destination, ...tab.fieldsOf(options, ["waitUntil", "referer"]), timeoutMs }, afterDialog)).value);
  }

  /** @type {(url: string, options?: Fields) => Promise<unknown>} */
  goto(url, options) {
    return this.#navigate({ url }, options);
  }

  /** @param {Fields} [options] */
  reload(options) {
    return this.#navigate({ history: "reload" }, options);
  }

  /** @param {Fields} [options] */
  goBack(options) {
    return this.#navigate({ history: "back" }, options);
  }

  /** @param {Fields} [options] */
  goForward(options) {
    return this.#navigate({ history: "forward" }, options);
  }

  title() {
    return this.#read("title");
  }

  content() {
    return this.#read("content");
  }

  markdown() {
    return this.#read("markdown");
  }

  /** @param {Fields} [options] */
  snapshot(options) {
    return this.#read("snapshot", snapshotFields(tabOf(this), options));
  }

  /** @param {Fields} [options] */
  ariaSnapshot(options) {
    return this.snapshot(options);
  }

  tools() {
    return this.#read("tools");
  }

  /** @type {(name: string, input?: Fields, options?: Fields) => Promise<unknown>} */
  async callTool(name, input, options) {
    const afterDialog = () => Promise.reject(new Error("The tool showed a dialog, which was answered. Its result is unknown, so read the page."));
    return (await tabOf(this).call({ action: "act", kind: "callTool", name, input, timeoutMs: tabOf(this).longTimeout(options) }, afterDialog)).value;
  }

  /** @param {Fields} size */
  async setViewportSize({ width, height }) {
    await tabOf(this).call({ action: "act", kind: "resize", width, height });
  }

  async bringToFront() {
    await tabOf(this).call({ action: "focus" });
  }

  /** @param {Fields} [options] */
  async close(options) {
    if (options?.runBeforeUnload) throw new TypeError('close() never asks the page. To run its beforeunload handler, goto("about:blank") first.');
    if (!this.isClosed()) await tabOf(this).send({ action: "close", ...tabOf(this).fieldsOf(options) });
  }

  /** @param {Fields} [options] */
  screenshot(options) {
    return screenshot(tabOf(this), options);
  }

  /** @type {(script: unknown, argument?: unknown) => Promise<any>} */
  evaluate(script, argument) {
    return evaluate(tabOf(this), script, argument);
  }

  /** @param {number} timeout */
  setDefaultTimeout(timeout) {
    tabOf(this).timeout = timeout;
  }

  /** @param {number} timeout */
  setDefaultNavigationTimeout(timeout) {
    tabOf(this).navigationTimeout = timeout;
  }

  context() {
    return contextOf(tabOf(this).tool, tabOf(this).profile);
  }

  /** @type {(state?: string, options?: Fields) => Promise<void>} */
  async waitForLoadState(state = "load", options) {
    if (state !== "commit") await tabOf(this).call({ action: "act", kind: "wait", loadState: state, timeoutMs: tabOf(this).longTimeout(options, true) });
  }

  /** @type {(pattern: unknown, options?: Fields) => Promise<void>} */
  async waitForURL(pattern, options) {
    const [tab, isWanted] = [tabOf(this), urlTest(pattern)];
    let timeoutMs = tab.longTimeout(options, true);
    for (let { url } = tab.fresh ?? (await tab.call({ action: "read", what: "state" })); !isWanted(url); ) {
      const reply = await tab.call({ action: "act", kind: "wait", urlNot: url, timeoutMs });
      [url, timeoutMs] = [reply.url, timeLeft(timeoutMs, reply)];
    }
    await this.waitForLoadState(options?.waitUntil, { timeout: timeoutMs });
  }

  /** @param {Fields} [options] */
  async waitForNavigation(options) {
    const [tab, isWanted] = [tabOf(this), urlTest(options?.url ?? "")];
    const { response } = await nextEvent(tab, { event: "navigation", timeoutMs: tab.longTimeout(options, true) }, (fields) => fields, ({ url }) => isWanted(url));
    await this.waitForLoadState(options?.waitUntil, options);
    return responseOf(tab, response);
  }

  /** @type {(selector: string, options?: Fields) => Promise<Locator | null>} */
  async waitForSelector(selector, options) {
    const locator = shorthandLocator(this, selector, options);
    await locator.waitFor(options);
    return options?.state === "hidden" || options?.state === "detached" ? null : locator;
  }

  /** @type {(script: unknown, argument?: unknown, options?: Fields) => Promise<unknown>} */
  async waitForFunction(script, argument, options) {
    const holdMs = typeof options?.polling === "number" ? options.polling : undefined;
    const reply = await tabOf(this).call({ action: "act", kind: "wait", ...scriptFields(script, argument), holdMs, ...tabOf(this).fieldsOf(options) });
    const value = valueOf(reply.value);
    return typeof value === "object" ? Object.defineProperty(value, "jsonValue", { value: async () => value }) : value;
  }

  /** @param {number} ms */
  async waitForTimeout(ms) {
    // Only a call that is under way hears of a dialog.
    const timeMs = tabOf(this).listeners.length > 0 ? Math.min(ms, 30_000) : 0;
    if (timeMs > 0) await tabOf(this).call({ action: "act", kind: "wait", timeMs });
    if (timeMs === 0 || ms > timeMs) await new Promise((resolve) => setTimeout(resolve, ms - timeMs));
  }

  /** @type {(event: string, convert: (fields: Fields) => any, pattern: any, options?: Fields) => Promise<unknown>} */
  async #waitForTraffic(event, convert, pattern, options) {
    const { test = always, filter } = typeof pattern === "function" ? {} : addressTest(pattern);
    const isWanted = typeof pattern === "function" ? pattern : (/** @type {{ url(): string }} */ message) => test(message.url());
    return nextEvent(tabOf(this), { event, filter, timeoutMs: tabOf(this).longTimeout(options) }, convert, isWanted);
  }

  /** @type {(pattern: unknown, options?: Fields) => Promise<unknown>} */
  waitForRequest(pattern, options) {
    return this.#waitForTraffic("request", requestOf, pattern, options);
  }

  /** @type {(pattern: unknown, options?: Fields) => Promise<unknown>} */
  waitForResponse(pattern, options) {
    return this.#waitForTraffic("response", (fields) => responseOf(tabOf(this), fields), pattern, options);
  }

  /** @type {(event: string, options?: any) => Promise<unknown>} */
  async waitForEvent(event, options) {
    const [tab, isWanted] = [tabOf(this), (typeof options === "function" ? options : options?.predicate) ?? always];
    if (event === "dialog") return nextDialog(tab, tab.longTimeout(options), isWanted);
    if (event === "close") return tab.untilEnded(tab.longTimeout(options)).then(() => this);
    /** @type {Record<string, (fields: Fields) => unknown>} */
    const converters = {
      popup: (fields) => pageOf(tab.tool, fields, tab.profile),
      download: (fields) => downloadOf(tab, fields),
      filechooser: (fields) => fileChooserOf(tab, fields),
      request: requestOf,
      response: (fields) => responseOf(tab, fields),
    };
    if (!Object.hasOwn(converters, event)) {
      throw new TypeError(`waitForEvent takes popup, download, filechooser, dialog, close, request or response. For a load, use waitForLoadState() or waitForURL().`);
    }
    return nextEvent(tab, { event, timeoutMs: tab.longTimeout(options) }, converters[event], isWanted);
  }

  /** @type {(event: string, handler: (dialog: unknown) => unknown, once?: boolean) => this} */
  on(event, handler, once = false) {
    checkIsDialog(event);
    tabOf(this).listeners.push({ handler, once });
    return this;
  }

  /** @type {(event: string, handler: (dialog: unknown) => unknown) => this} */
  once(event, handler) {
    return this.on(event, handler, true);
  }

  /** @type {(event: string, handler: unknown) => this} */
  off(event, handler) {
    const { listeners } = tabOf(this);
    const index = listeners.findLastIndex((listener) => event === "dialog" && listener.handler === handler);
    if (index >= 0) tabOf(this).listeners = listeners.toSpliced(index, 1);
    return this;
  }

  /** @type {(event: string, handler: unknown) => this} */
  removeListener(event, handler) {
    return this.off(event, handler);
  }

  /** @param {string} [event] */
  removeAllListeners(event = "dialog") {
    if (event === "dialog") tabOf(this).listeners = [];
    return this;
  }

  /** @type {(selector: string, script: unknown, argument?: unknown) => Promise<unknown>} */
  async $eval(selector, script, argument) {
    const locator = this.locator(selector).first();
    if ((await locator.count()) === 0) throw new Error(`No element matches ${JSON.stringify(selector)}, and $eval does not wait. Use page.locator(selector).evaluate().`);
    return locator.evaluate(script, argument);
  }

  /** @type {(selector: string, script: unknown, argument?: unknown) => Promise<unknown>} */
  $$eval(selector, script, argument) {
    return this.locator(selector).evaluateAll(script, argument);
  }
}

/** @type {(page: Page, selector: string, options?: Fields) => Locator} */
const shorthandLocator = (page, selector, options) => (options?.strict ? page.locator(selector) : page.locator(selector).first());

const SHORTHANDS = `click dblclick fill type press check uncheck setChecked hover focus selectOption setInputFiles dispatchEvent
  textContent innerText innerHTML inputValue getAttribute isVisible isHidden isEnabled isDisabled isChecked isEditable`;
for (const name of SHORTHANDS.split(/\s+/)) {
  /** @type {(this: Page, selector: string, ...rest: any[]) => Promise<unknown>} */
  const value = function (selector, ...rest) {
    return Reflect.get(Locator.prototype, name).apply(shorthandLocator(this, selector, rest.at(-1)), rest);
  };
  Object.defineProperty(Page.prototype, name, { value, writable: true, configurable: true });
}
refuseMembers(Page.prototype, "page", OF_A_PAGE);
refuseMembers(Page.prototype, "page", PARTS_OF_A_PAGE, "get");
refuseMembers(Locator.prototype, "locator", OF_A_LOCATOR);

/**
 * The tabs of a profile share its cookies, as those of a context do. Closing it would take other cells' tabs away.
 * @param {string} tool
 * @param {string} [profile]
 */
function contextOf(tool, profile) {
  const context = { newPage: () => browserMembers(tool).newPage({ profile }), async close() {} };
  refuseMembers(context, "context", OF_A_CONTEXT);
  return context;
}

/**
 * What the handle of the built-in browser has besides being a tool.
 * @param {string} tool Its callable name.
 */
export function browserMembers(tool) {
  /** @type {(fields: Fields) => Promise<Fields>} */
  const call = (fields) => request({ call: { tool } }, () => encodeArguments({ ...fields, api: "page" }));
  return {
    /** @param {Fields} [options] */
    async newPage({ label, profile, viewport, ...others } = {}) {
      const ignored = Object.keys(others).length > 0 ? Object.keys(others) : undefined;
      const page = pageOf(tool, await call({ action: "open", url: "about:blank", label, profile, ignored }), profile);
      if (viewport) await page.setViewportSize(viewport);
      return page;
    },
    /** @param {Fields} [options] */
    async pages({ profile } = {}) {
      return (await call({ action: "tabs", profile })).tabs.map((/** @type {Fields} */ listed) => pageOf(tool, listed, profile));
    },
    /** @type {(targetId: string, options?: Fields) => Promise<Page>} */
    async page(targetId, { profile } = {}) {
      if (typeof targetId !== "string" || !targetId.trim()) throw new TypeError("browser.page takes a tab's label or tabId. The current tab is `page`.");
      return pageOf(tool, await call({ action: "read", what: "state", targetId, profile }), profile);
    },
    newContext() {
      throw new TypeError("browser.newContext is not available in a cell. Use browser.newPage(); for other cookies, pass it { profile }.");
    },
    contexts: () => [contextOf(tool)],
    async close() {},
  };
}

/**
 * The globals that come with the built-in browser.
 * @param {string} tool Its callable name.
 */
export function pageGlobals(tool) {
  /** @param {unknown} name */
  function secret(name) {
    if (typeof name !== "string") throw new TypeError('secret takes the name of a configured secret, as in secret("shopPassword").');
    const refuse = () => {
      throw new TypeError("A secret has no text in a cell. Pass it, whole, to fill(), pressSequentially() or keyboard.type().");
    };
    return Object.freeze(Object.defineProperty({ secret: name }, Symbol.toPrimitive, { value: refuse }));
  }
  return { page: new Page(new Tab(tool, "@page", undefined)), secret };
}
