// One tab as a cell knows it: the calls to it, what their replies have told, and its dialogs.

import { clearTimeout, deliveryCount, request, requestNow, setTimeout } from "./requests.js";
import { encodeArguments } from "./values.js";

/** @typedef {Record<string, any>} Fields */

/** For a navigation and an event. The browser has the default for an element. */
const LONG_TIMEOUT = 30_000;
const MAX_DIALOGS_IN_A_CALL = 100;
const GONE = /^(The tab was closed|The tab that this call was meant for was closed|No tab matches|The browser was restarted)/;
/** Options of Playwright's that make no difference here. */
const HARMLESS = ["noWaitAfter", "strict", "caret", "predicate", "polling", "reason"];

/** @param {string} message */
export const timeoutError = (message) => Object.defineProperty(new Error(message), "name", { value: "TimeoutError", writable: true, configurable: true });

/**
 * What is left of a timeout after a call. 0 means none.
 * @param {number} timeoutMs
 * @param {Fields} reply
 */
export const timeLeft = (timeoutMs, reply) => timeoutMs && Math.max(timeoutMs - reply.waitedMs, 1);

export class Dialog {
  #tab;
  #fields;
  /** @type {PromiseWithResolvers<Fields>} */
  #answer = Promise.withResolvers();
  #isAnswered = false;

  /**
   * @param {Tab} tab
   * @param {Fields} fields
   */
  constructor(tab, fields) {
    this.#tab = tab;
    this.#fields = fields;
    // Whoever answers is told of a failure, whether or not a call waits for the answer too.
    this.#answer.promise.catch(() => {});
  }

  /** @param {Dialog} dialog */
  static answerOf = (dialog) => dialog.#answer.promise;

  type = () => this.#fields.type;
  message = () => this.#fields.message;
  defaultValue = () => this.#fields.defaultValue ?? "";
  accept = (promptText = "") => this.#respond({ accept: true, promptText });
  dismiss = () => this.#respond({ accept: false });

  /** @param {Fields} response */
  async #respond(response) {
    if (this.#isAnswered) throw new Error("The dialog has been answered already.");
    this.#isAnswered = true;
    const reply = this.#tab.send({ action: "dialog", dialogId: this.#fields.id, timeoutMs: LONG_TIMEOUT, ...response });
    this.#answer.resolve(reply);
    await reply;
  }
}

export class Tab {
  /** @type {Fields} The last reply that named the tab. */
  #known = {};
  #knownAt = -1;
  /** @type {Map<string, { dialog: Dialog, handled: Promise<unknown> }>} */
  #dialogs = new Map();
  /** @type {{ handler: (dialog: Dialog) => unknown, once: boolean }[]} */
  listeners = [];
  hasEnded = false;
  /** @type {number | undefined} */
  timeout;
  /** @type {number | undefined} */
  navigationTimeout;
  /** @type {Set<string>} */
  heldKeys = new Set();
  /** @type {Set<string>} */
  heldButtons = new Set();

  /**
   * @param {string} tool The browser's callable name.
   * @param {string | undefined} targetId
   * @param {string | undefined} profile
   * @param {Fields} [known]
   */
  constructor(tool, targetId, profile, known = {}) {
    this.tool = tool;
    this.targetId = targetId;
    this.profile = profile;
    this.#known = known;
  }

  /**
   * A call's fields from Playwright's options. The host warns of those that are not taken.
   * @param {Fields | null | undefined} options
   * @param {string[]} [taken] Those that the browser knows by the same name.
   * @param {string[]} [read] Those that the caller has seen to.
   * @returns {Fields}
   */
  fieldsOf(options, taken = [], read = []) {
    const given = Object.entries(options ?? {}).filter(([key, value]) => value !== undefined && key !== "timeout");
    const ignored = given.map(([key]) => key).filter((key) => ![...taken, ...read, ...HARMLESS].includes(key));
    const fields = Object.fromEntries(given.filter(([key]) => taken.includes(key)));
    return { ...fields, timeoutMs: options?.timeout ?? this.timeout, ignored: ignored.length > 0 ? ignored : undefined };
  }

  /**
   * @param {Fields | null | undefined} options
   * @returns {number}
   */
  longTimeout(options, isNavigation = false) {
    return options?.timeout ?? (isNavigation ? this.navigationTimeout : undefined) ?? this.timeout ?? LONG_TIMEOUT;
  }

  get held() {
    const listed = (/** @type {Set<string>} */ set) => (set.size > 0 ? [...set] : undefined);
    return { heldKeys: listed(this.heldKeys), heldButtons: listed(this.heldButtons) };
  }

  /** The last reply, unless the cell has waited for something else since. */
  get fresh() {
    return this.#knownAt === deliveryCount() ? this.#known : undefined;
  }

  get tabId() {
    return this.#known.tabId ?? this.state().tabId;
  }

  /** The tab as it is now. The cell stands still if the browser has to be asked. */
  state() {
    try {
      if (!this.hasEnded && !this.fresh) this.#note(requestNow({ call: { tool: this.tool } }, this.#payload({ action: "read", what: "state" })));
    } catch (error) {
      this.#noteEnd(error);
    }
    return this.#known;
  }

  /** @param {number} timeoutMs */
  async untilEnded(timeoutMs) {
    if (!this.hasEnded) await this.call({ action: "waitforevent", event: "close", timeoutMs }).catch((error) => this.#noteEnd(error));
  }

  /**
   * Throws any failure but that of a tab which is gone.
   * @param {any} error
   */
  #noteEnd(error) {
    if (!GONE.test(error.message)) throw error;
    this.hasEnded = true;
  }

  /** @param {Fields} fields */
  #payload(fields) {
    if (this.hasEnded) throw new Error("The page has been closed. Use browser.newPage(), or one of browser.pages().");
    return encodeArguments({ ...fields, api: "page", targetId: this.targetId, profile: this.profile });
  }

  /** @param {Fields} reply */
  #note(reply) {
    this.hasEnded ||= reply.tabId === null;
    [this.#known, this.#knownAt] = [{ url: reply.url, cursor: reply.cursor, tabId: reply.tabId ?? this.#known.tabId }, deliveryCount()];
    // The global keeps its own word, which means the same tab in a retry.
    if (this.targetId !== "@page") this.targetId = reply.targetId;
    return reply;
  }

  /**
   * One call of the browser tool.
   * @param {Fields} fields
   * @returns {Promise<Fields>}
   */
  send(fields) {
    return request({ call: { tool: this.tool } }, () => this.#payload(fields), (reply) => this.#note(reply));
  }

  /**
   * `send`, with the dialogs on the way given to the cell's handlers.
   * @param {Fields} fields
   * @param {() => Promise<Fields>} [afterDialog] Gives the result, if a dialog came once all input was in; or rejects.
   * @returns {Promise<Fields>}
   */
  async call(fields, afterDialog) {
    for (let count = 0; count < MAX_DIALOGS_IN_A_CALL; count++) {
      const reply = await this.send(fields);
      if (!reply.blockedByDialog) return reply;
      await this.settle(reply);
      const { progress } = reply;
      if (progress === "part") throw new Error("A dialog came in the middle of the input. It was answered, but the rest was not sent.");
      if (progress === "all" && fields.kind !== "wait") return afterDialog ? afterDialog() : reply;
      // A field such as a date is set as it is prepared.
      if (progress === "prepared" && (await afterDialog?.().catch(() => false))) return reply;
      if (progress.keys) fields = { ...fields, ref: undefined, text: [...fields.text].slice(progress.keys).join("") };
      const after = fields.action === "waitforevent" ? reply.cursor : undefined;
      fields = { ...fields, after, timeoutMs: timeLeft(fields.timeoutMs, reply), timeMs: timeLeft(fields.timeMs, reply) };
    }
    throw new Error(`The page showed ${MAX_DIALOGS_IN_A_CALL} dialogs during one call.`);
  }

  /**
   * The open dialog of a reply. The handlers get each dialog once.
   * @param {Fields} reply
   */
  dialogOf(reply) {
    const [fields] = reply.browserState?.dialogs.pending ?? [];
    if (!fields || this.#dialogs.has(fields.id)) return this.#dialogs.get(fields?.id);
    if (this.listeners.length === 0) {
      const when = reply.progress === "none" ? "Nothing was sent" : "The act was sent";
      throw new Error(
        `The page shows a dialog (${fields.type}: ${JSON.stringify(fields.message)}), and no handler answers it. ${when}, and the dialog is still open. ` +
          'After page.once("dialog", (dialog) => dialog.accept()), the next call answers it.',
      );
    }
    const [dialog, listeners] = [new Dialog(this, fields), this.listeners];
    this.listeners = listeners.filter(({ once }) => !once);
    const entry = { dialog, handled: Promise.all(listeners.map(async ({ handler }) => handler(dialog))) };
    this.#dialogs.set(fields.id, entry);
    return entry;
  }

  /**
   * Waits until a reply's dialog has been answered, and each that follows from it.
   * @param {Fields} reply
   */
  async settle(reply) {
    for (let open = this.dialogOf(reply); open; open = this.dialogOf(reply)) {
      const { dialog, handled } = open;
      const answer = Dialog.answerOf(dialog);
      const late = Promise.withResolvers();
      const problem = `No handler answered the dialog (${dialog.type()}: ${JSON.stringify(dialog.message())}). Call its accept() or dismiss().`;
      const timer = setTimeout(() => late.reject(timeoutError(problem)), this.longTimeout(null) || LONG_TIMEOUT);
      try {
        reply = await Promise.race([answer, handled.then(() => answer), late.promise]);
      } finally {
        clearTimeout(timer);
      }
    }
  }
}
