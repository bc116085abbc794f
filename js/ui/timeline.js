// A run's calls on one scale of time, and the details of the chosen one.

import { useEffect, useRef, useState } from "preact/hooks";
import { usePolled } from "./api.js";
import { Block, Notice, Picture, Status, changed, duration, html, parseExactly, plain, readable } from "./parts.js";

/** @typedef {import("./types.js").Call} Call */

const PAGE_SIZE = 100;

const EFFECTS = {
  done: "It ran.",
  failed: "Its target refused it, or reported an error.",
  unknown: "It may have taken effect: its outcome was not learned.",
  "not sent": "Nothing reached its target.",
  reused: "It was not sent again.",
  running: "It has been sent, and has no answer yet.",
  held: "It is not sent until a person approves it.",
};

/**
 * @param {Call} call
 * @param {boolean} isLive whether its run may go on
 * @returns {keyof typeof EFFECTS}
 */
function statusOf({ effect, isReused, sentAt, wasHeld }, isLive) {
  if (isReused) return "reused";
  // The model is told the same of a call that its tool gave up on.
  if (effect === "notSent" && sentAt) return "failed";
  if (effect) return /** @type {const} */ ({ done: "done", refused: "failed", unknown: "unknown", notSent: "not sent" })[effect];
  if (sentAt) return isLive ? "running" : "unknown";
  return isLive && wasHeld ? "held" : "not sent";
}

/** @param {import("./types.js").Shown} shown */
const cut = ({ text }) => `${plain(text)}… (the recording has the rest)`;

/** @param {import("./types.js").Shown} shown */
const jsonText = (shown) => (shown.isCut ? cut(shown) : readable(parseExactly(shown.text)));

/** @param {{ run: import("./types.js").Listed, call: Call, status: keyof typeof EFFECTS }} props */
function Details({ run, call, status }) {
  const path = `runs/${run.runId}/calls/${call.request}?${call.endedAt}`;
  const { data, error } = /** @type {import("./types.js").Polled<import("./types.js").CallDetails>} */ (usePolled(path, () => false));
  return html`<div class="details">
    <p><code>${plain(call.tool)}</code>${call.line && `, from line ${call.line}`}${call.location && `, at ${plain(call.location)}`}. ${EFFECTS[call.effect === "notSent" && !call.isReused ? "not sent" : status]}
      ${call.isReused && run.retryOf && html` Its result is that of <a href=${`#/runs/${run.retryOf}/${call.n}`}>call ${call.n} of the earlier run</a>.`}</p>
    <${Notice} error=${error} />
    ${data?.picture && html`<${Picture} data=${data.picture} label="The page at this call" />`}
    ${data?.arguments && html`<${Block} label="Arguments" text=${jsonText(data.arguments)} />`}
    ${data?.result && html`<${Block} label="Result" text=${jsonText(data.result)} />`}
    ${data?.error && html`<${Block} label="Error" text=${data.error.isCut ? cut(data.error) : plain(data.error.text)} isError />`}
  </div>`;
}

/** @param {{ shown: import("./types.js").Run, isLive: boolean, chosen?: Call, choose(call?: Call): void }} props */
export function Timeline({ shown: { run, timeline, pictures }, isLive, chosen, choose }) {
  const [filter, setFilter] = useState("");
  const [page, setPage] = useState(Math.floor(Math.max(timeline.calls.indexOf(/** @type {Call} */ (chosen)), 0) / PAGE_SIZE));
  const list = useRef(/** @type {HTMLElement | null} */ (null));
  useEffect(() => list.current?.querySelector("[aria-expanded=true]")?.scrollIntoView({ block: "nearest" }), []);
  const span = Math.max(run.durationMs, 1);
  const end = run.startedAt + span;
  /** @type {(kind: string, from: number, to: number | null) => unknown} */
  const bar = (kind, from, to) =>
    html`<span class="bar" data-status=${kind} style=${{ left: `${Math.min((100 * (from - run.startedAt)) / span, 99)}%`, width: `${(100 * ((to ?? end) - from)) / span}%` }}></span>`;
  const words = filter.trim().toLowerCase();
  const calls = timeline.calls.filter((call) => !words || `${call.summary} ${call.tool} ${statusOf(call, isLive)}`.toLowerCase().includes(words));
  const pages = Math.ceil(calls.length / PAGE_SIZE);
  const suspended = timeline.suspensions.reduce((sum, [from, to]) => sum + (to ?? end) - from, 0);

  /** @param {Call} call */
  function row(call) {
    const [status, isOpen] = [statusOf(call, isLive), call.request === chosen?.request];
    return html`<li key=${call.request}>
      <button class="call" aria-expanded=${isOpen} onClick=${() => choose(isOpen ? undefined : call)}>
        <span class="n">${call.n}</span>
        <span class="summary">${plain(call.summary)}${pictures.includes(call.request) && html` <span class="tag">picture</span>`}</span>
        <${Status} status=${status} />
        <span class="track" aria-hidden="true">${call.wasHeld && bar("held", call.madeAt, call.sentAt ?? call.endedAt)}${(call.sentAt || !call.wasHeld) && bar(status, call.sentAt ?? call.madeAt, call.endedAt)}</span>
        <span class="number">${duration((call.endedAt ?? end) - (call.sentAt ?? call.madeAt))}</span>
      </button>
      ${isOpen && html`<${Details} run=${run} call=${call} status=${status} />`}
    </li>`;
  }
  return html`<h2>Calls</h2>
    ${timeline.calls.length === 0 && html`<p class="empty">${isLive ? "The cell has called no tool yet." : "The cell called no tool."}</p>`}
    ${timeline.calls.length > 20 && html`<div class="row">
      <label class="wide">Filter <input type="search" value=${filter} placeholder="Tool, words or status" onInput=${changed((text) => (setFilter(text), setPage(0)))} /></label>
      ${pages > 1 && html`<label>Calls <select value=${page} onChange=${changed((number) => setPage(Number(number)))}>
        ${Array.from({ length: pages }, (_, index) => html`<option value=${index}>${index * PAGE_SIZE + 1} to ${Math.min((index + 1) * PAGE_SIZE, calls.length)} of ${calls.length}</option>`)}
      </select></label>`}
    </div>`}
    ${timeline.calls.length > 0 && calls.length === 0 && html`<p class="empty">No call matches.</p>`}
    ${calls.length > 0 && html`<div class="call" aria-hidden="true"><span class="scale"><span>0</span><span>${duration(span)}</span></span></div>`}
    <ol class="timeline" ref=${list}>
      ${timeline.suspensions.length > 0 && html`<li><div class="call">
        <span class="n"></span><span class="summary">The run was suspended</span><${Status} status="waiting" />
        <span class="track" aria-hidden="true">${timeline.suspensions.map(([from, to]) => bar("waiting", from, to))}</span>
        <span class="number">${duration(suspended)}</span>
      </div></li>`}
      ${calls.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE).map(row)}
    </ol>`;
}
