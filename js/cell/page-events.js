// Waiting for what happens in a tab, and the objects that stand for it.

import { fileFields } from "./page-locator.js";
import { timeLeft } from "./page-tab.js";
import { URLSearchParams } from "./search-params.js";
import { URL } from "./url.js";
import { standIns } from "./values.js";

/**
 * @typedef {import("./page-tab.js").Fields} Fields
 * @typedef {import("./page-tab.js").Tab} Tab
 */

/** @param {string} glob */
function globPattern(glob) {
  const literal = (/** @type {string} */ text) => text.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");
  let isInChoice = false;
  const source = glob.replace(/\\.|(?<=\/)\*{2,}\/|\*+|./gs, (token) => {
    if (token.startsWith("*")) return token === "*" ? "[^/]*" : token.endsWith("/") ? "(?:.+/)?" : ".*";
    if (token === "{" || token === "}") {
      isInChoice = token === "{";
      return isInChoice ? "(?:" : ")";
    }
    return token === "," && isInChoice ? "|" : literal(token.at(-1) ?? "");
  });
  return new RegExp(`^${source}$`);
}

/**
 * A test of addresses, and a part that every match has.
 * @param {unknown} pattern A glob or a RegExp.
 * @returns {{ test: (url: string) => boolean, filter?: string }}
 */
export function addressTest(pattern) {
  if (pattern instanceof RegExp) return { test: (url) => url.search(pattern) >= 0 };
  if (typeof pattern !== "string") throw new TypeError(`An address is matched by a glob, a RegExp or a function, not by ${typeof pattern}.`);
  // The browser shows "https://example.com" as "https://example.com/".
  const shown = !/[*{\\]/.test(pattern) && URL.canParse(pattern) ? String(new URL(pattern)) : pattern;
  const regex = globPattern(shown || "**");
  const [filter] = shown.split(/\{.*\}|\*+\/?|\\./).toSorted((a, b) => b.length - a.length);
  return { test: (url) => regex.test(url), filter };
}

/**
 * An object that a cell may return as it is, and is then shown by its plain fields.
 * @template {object} T
 * @param {T} members
 * @param {Fields} shown
 * @returns {T}
 */
function shownAs(members, shown) {
  const object = Object.assign(Object.create(Object.create(Object.prototype)), members);
  standIns.set(object, () => shown);
  return object;
}

/**
 * A member of Playwright's that is not here.
 * @param {string} advice
 */
const lacking = (advice) => () => {
  throw new Error(advice);
};

/** @param {Fields} fields */
const headerMembers = ({ headers }) => ({
  headers: () => ({ ...headers }),
  allHeaders: async () => ({ ...headers }),
  headerValue: async (/** @type {string} */ name) => headers[name.toLowerCase()] ?? null,
});

/** @param {Fields} fields */
export function requestOf(fields) {
  const { url, method, resourceType, headers } = fields;
  function postData() {
    if (fields.isPostDataTooLarge) throw new Error("The request's body is over 256 KiB, so it was not kept.");
    return fields.postData;
  }
  function postDataJSON() {
    const body = postData();
    return body && (headers["content-type"]?.includes("application/x-www-form-urlencoded") ? Object.fromEntries(new URLSearchParams(body).entries()) : JSON.parse(body));
  }
  const response = lacking("A request has no response() here. Use page.waitForResponse(), whose result has request().");
  return shownAs({ url: () => url, method: () => method, resourceType: () => resourceType, postData, postDataJSON, response, ...headerMembers(fields) }, { url, method });
}

/**
 * @param {Tab} tab
 * @param {Fields | null | undefined} fields
 */
export function responseOf(tab, fields) {
  if (!fields) return null;
  const { id, url, status, statusText } = fields;
  const request = requestOf(fields.request);
  /** @type {Fields | undefined} */
  let read;
  async function text() {
    if (id === null) throw new Error("A redirect has no body.");
    read ??= await tab.call({ action: "read", what: "body", id, timeoutMs: tab.timeout });
    return read.value;
  }
  const members = {
    url: () => url,
    status: () => status,
    statusText: () => statusText,
    ok: () => status === 0 || (status >= 200 && status < 300),
    request: () => request,
    text,
    json: async () => JSON.parse(await text()),
    finished: () => text().then(() => null),
    body: lacking("A response has no body() here. Use text() or json(); for a file, follow its link and wait for the download."),
    ...headerMembers(fields),
  };
  return shownAs(members, { url, status });
}

/**
 * @param {Tab} tab
 * @param {Fields} fields
 */
export function downloadOf(tab, { id, url, suggestedFilename }) {
  const path = async () => (await tab.call({ action: "read", what: "download", id, timeoutMs: tab.longTimeout(null) })).value;
  const failure = () => path().then(() => null, (error) => error.message);
  const saveAs = lacking("A download has no saveAs() here. It is saved in the download folder, and path() says where.");
  return shownAs({ url: () => url, suggestedFilename: () => suggestedFilename, path, failure, saveAs, createReadStream: saveAs }, { url, suggestedFilename });
}

/**
 * @param {Tab} tab
 * @param {Fields} fields
 */
export function fileChooserOf(tab, { ref, isMultiple }) {
  /** @type {(files: unknown, options?: Fields) => Promise<void>} */
  async function setFiles(files, options) {
    if (ref === null) throw new Error("The page's chooser belongs to no file input, so it cannot be answered.");
    await tab.call({ action: "upload", inputRef: ref, ...fileFields(files), ...tab.fieldsOf(options) });
  }
  return shownAs({ isMultiple: () => isMultiple, setFiles }, { isMultiple });
}

/**
 * The first event from now on that the cell wants.
 * @template T
 * @param {Tab} tab
 * @param {{ event: string, timeoutMs: number, filter?: string }} wait
 * @param {(fields: Fields) => T} convert
 * @param {(event: T) => unknown} isWanted
 * @returns {Promise<T>}
 */
export async function nextEvent(tab, { event, timeoutMs, filter }, convert, isWanted) {
  // The tab's last reply marks "now" exactly, however long this call takes to get there.
  for (let after = tab.fresh?.cursor; ; ) {
    const reply = await tab.call({ action: "waitforevent", event, filter, after, timeoutMs });
    for (const candidate of reply.value.map(convert)) if (await isWanted(candidate)) return candidate;
    [after, timeoutMs] = [reply.cursor, timeLeft(timeoutMs, reply)];
  }
}

/**
 * @param {Tab} tab
 * @param {number} timeoutMs
 * @param {(dialog: unknown) => unknown} isWanted
 */
export async function nextDialog(tab, timeoutMs, isWanted) {
  // The act that opens the dialog then waits for its answer.
  const listener = { handler() {}, once: false };
  tab.listeners.push(listener);
  try {
    for (;;) {
      const reply = await tab.send({ action: "waitforevent", event: "dialog", timeoutMs });
      const dialog = tab.dialogOf(reply)?.dialog;
      if (await isWanted(dialog)) return dialog;
      await tab.settle(reply);
      timeoutMs = timeLeft(timeoutMs, reply);
    }
  } finally {
    tab.listeners = tab.listeners.filter((other) => other !== listener);
  }
}
