// Requests to the host, and the promises and timers that wait for their replies.

import { Error, Number, Promise, TypeError, apply, defineProperty, execute, isFinite, isInteger, parse, slice, withOwnMethods } from "./builtins.js";
import { framesOf, requestErrors } from "./errors.js";
import { ops } from "./ops.js";

/**
 * @typedef {import("./protocol.js").Method} Method
 * @typedef {{ resolve(value: any): void, reject(error: Error): void, site: Error }} Awaiting
 */

const BROWSER_CODE = /^(ACT_[A-Z_]+|navigation_[a-z_]+|no_display_for_headed_profile): /;
const PAGE_TIMEOUT = "ACT_TIMEOUT";

let deliveries = 0;

/** Rises whenever the cell goes on after a wait. */
export const deliveryCount = () => deliveries;

/** @type {Map<number, Awaiting>} */
const awaiting = withOwnMethods(new Map());

/** @type {Map<number, { callback: Function, args: unknown[] }>} */
const timers = withOwnMethods(new Map());

/**
 * Makes `site`, an error created where the request was made, into the request's rejection.
 * @param {Error} site
 * @param {string} code
 * @param {string} message
 */
function requestError(site, code, message) {
  /** @type {(name: string, value: string, enumerable: boolean) => void} */
  const define = (name, value, enumerable) => void defineProperty(site, name, { value, enumerable, writable: true, configurable: true });
  const browserCode = code === "tool_error" ? execute(BROWSER_CODE, message)?.[1] : undefined;
  if (browserCode === PAGE_TIMEOUT) {
    define("name", "TimeoutError", false);
    message = slice(message, `${PAGE_TIMEOUT}: `.length);
  }
  define("message", message, false);
  const frames = framesOf(site);
  define("stack", `${site.name}: ${message}${frames}`, false);
  define("code", code, true);
  if (browserCode) define("browserCode", browserCode, true);
  define("effectStatus", "unknown", true);
  define("location", slice(frames, "\n    ".length), true);
  requestErrors.set(site, code);
  return site;
}

/** @param {string} message */
export const invalidInput = (message) => requestError(new Error(), "invalid_input", message);

/**
 * @param {Method} method
 * @param {string} payload
 * @param {Error} [site]
 */
function send(method, payload, site) {
  const sent = ops.op_request(method, payload);
  if (typeof sent === "number") return sent;
  if ("tooLarge" in sent) {
    const { bytes, limit } = sent.tooLarge;
    throw requestError(site ?? new Error(), "invalid_input", `The request is ${bytes} bytes as JSON, over the limit of ${limit}. Send the data in smaller parts.`);
  }
  const message = `More than ${sent.overflow.limit} tool calls, timers and other requests were pending at once, so the latest ones were not sent. Await them in batches.`;
  return ops.op_abandon({ kind: "invalidInput", reason: "too_many_requests", fromRequest: false, message: message + framesOf(new Error()) });
}

/**
 * @param {Method} method
 * @param {() => string} [payload] called at once; what it throws rejects the request
 * @param {(reply: any) => unknown} [convert]
 * @param {Error} [site] becomes the rejection
 * @param {() => void} [onSent] called at once, unless the request is refused here
 * @returns {Promise<any>}
 */
export function request(method, payload, convert, site = new Error(), onSent) {
  return new Promise((resolve, reject) => {
    const id = send(method, payload ? payload() : "", site);
    onSent?.();
    awaiting.set(id, { resolve: convert ? (reply) => resolve(convert(reply)) : resolve, reject, site });
  });
}

/**
 * Sends a request, and holds the whole cell still until it has the reply.
 * @param {Method} method
 * @param {string} payload
 */
export function requestNow(method, payload) {
  const { body, code } = ops.op_await_reply(send(method, payload));
  if (code !== null) throw requestError(new Error(), code, body);
  return parse(body);
}

/**
 * Delivers one reply. An exception from a timer's callback passes to the worker, which fails the cell.
 * @param {number} id
 * @param {string} body JSON, or the message if there is a `code`
 * @param {string} [code]
 */
export function deliver(id, body, code) {
  deliveries++;
  const timer = timers.get(id);
  if (timer) {
    timers.delete(id);
    apply(timer.callback, undefined, timer.args);
    return;
  }
  const entry = /** @type {Awaiting} */ (awaiting.get(id));
  awaiting.delete(id);
  if (code === undefined) entry.resolve(parse(body));
  else entry.reject(requestError(entry.site, code, body));
}

/**
 * @param {unknown} callback
 * @param {unknown} [delay]
 * @param {unknown[]} args
 */
export function setTimeout(callback, delay, ...args) {
  if (typeof callback !== "function") throw new TypeError("setTimeout needs a function as its first argument.");
  const ms = Number(delay);
  const id = send({ sleep: { ms: isFinite(ms) && ms > 0 ? ms : 0 } }, "");
  timers.set(id, { callback, args });
  return id;
}

/** @param {any} timer its id, which is a string if it served as an object's key */
export function clearTimeout(timer) {
  const id = typeof timer === "string" ? Number(timer) : timer;
  if (isInteger(id) && timers.delete(id)) ops.op_cancel(id);
}

export const yield_control = () => request("yield", undefined, () => undefined);
