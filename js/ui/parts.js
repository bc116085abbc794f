// What several screens are made of. All text goes into the page as text, and never as markup or an address.

import htm from "htm";
import { h } from "preact";
import { useErrorBoundary } from "preact/hooks";

export const html = htm.bind(h);

const HIDDEN = /(?![\n\r\t\u200c\u200d])[\p{Cc}\p{Cf}]/gu;

/**
 * Shows the characters that would hide or reorder what a person reads.
 * @param {unknown} text a server may put any JSON where text belongs
 */
export const plain = (text) => (typeof text === "string" ? text : JSON.stringify(text ?? null)).replace(HIDDEN, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.max(ms, 0)} ms`;
  if (ms < 120_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)} min` : `${Math.round(ms / 3_600_000)} h`;
}

const TIME = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit" });

/** @param {number} ms since the epoch */
export const time = (ms) => TIME.format(ms);

/**
 * Numbers keep their digits, however large.
 * @param {string} json
 * @returns {unknown}
 */
export function parseExactly(json) {
  const { rawJSON } = /** @type {{ rawJSON?: (text: string) => unknown }} */ (JSON);
  /** @type {(key: string, value: unknown, context?: { source: string }) => unknown} */
  const exact = (_, value, context) => (typeof value === "number" && rawJSON && context ? rawJSON(context.source) : value);
  return JSON.parse(json, exact);
}

const MAX_JOINED_CHARS = 60;

/**
 * Indented, with each short list or object on one line.
 * @param {unknown} value
 */
export function asJson(value) {
  const lines = /** @type {string[]} */ ([]);
  const openings = /** @type {number[]} */ ([]);
  for (const line of JSON.stringify(value, null, 2).split("\n")) {
    if (/[[{]$/.test(line)) openings.push(lines.length);
    lines.push(line);
    const start = /^ *[\]}]/.test(line) ? openings.pop() : undefined;
    if (start === undefined || lines.length - start > MAX_JOINED_CHARS) continue;
    const joined = lines.slice(start).join("\n").replace(/\n */g, " ");
    if (joined.length <= MAX_JOINED_CHARS) lines.splice(start, Infinity, joined);
  }
  return plain(lines.join("\n"));
}

/** @param {unknown} value */
export const readable = (value) => (typeof value === "string" ? plain(value) : asJson(value));

/** @param {{ status: string }} props */
export const Status = ({ status }) => html`<span class="status" data-status=${status}>${status}</span>`;

/** @param {{ error?: string, message?: string }} props */
export const Notice = ({ error, message }) =>
  html`${error && html`<p class="notice error" role="alert">${plain(error)}</p>`}${message && html`<p class="notice" role="status">${plain(message)}</p>`}`;

/**
 * Keeps what cannot be shown from taking the rest of the screen with it.
 * @param {{ instead: string, children: unknown }} props `instead` says what to do
 */
export function Contained({ instead, children }) {
  const [error] = useErrorBoundary();
  return error ? html`<${Notice} error=${`This cannot be shown (${error.message}). ${instead}`} />` : children;
}

/** @param {{ label: string, text: string, isError?: boolean }} props */
export const Block = ({ label, text, isError }) =>
  html`<h3>${label}</h3><pre tabindex="0" role="group" aria-label=${label} class=${isError ? "error" : ""}>${text}</pre>`;

/** @param {{ data: string, label: string }} props a JPEG as base64 */
export const Picture = ({ data, label }) => html`<img class="picture" alt=${label} src=${`data:image/jpeg;base64,${data}`} />`;

/**
 * @param {(form: FormData, event: SubmitEvent) => void} handle
 * @returns {(event: SubmitEvent) => void}
 */
export const submitted = (handle) => (event) => {
  event.preventDefault();
  handle(new FormData(/** @type {HTMLFormElement} */ (event.target)), event);
};

/**
 * @param {(value: string) => void} handle
 * @returns {(event: Event) => void}
 */
export const changed = (handle) => (event) => handle(/** @type {HTMLInputElement} */ (event.target).value);
