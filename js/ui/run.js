// One run: its source, its calls, its result, and what can be done with it.

import { useEffect, useRef, useState } from "preact/hooks";
import { request, useAction, usePolled } from "./api.js";
import { InboxItem } from "./inbox.js";
import { Block, Notice, Picture, Status, duration, html, plain, readable, submitted, time } from "./parts.js";
import { Timeline } from "./timeline.js";

/** @typedef {import("./types.js").Run} Run */

/** Of a longer source, those around the marked one. */
const MAX_LINES = 2000;

/** @param {Run} shown */
const isLive = ({ run }) => run.status === "running" || run.status === "waiting";

/** @param {{ source: string, failed?: number, chosen?: number | null }} props */
function Source({ source, failed, chosen }) {
  const lines = source.trimEnd().split(/\r\n|[\n\r\u2028\u2029]/);
  const first = Math.max(Math.min((chosen ?? failed ?? 0) - MAX_LINES / 2, lines.length - MAX_LINES), 0);
  const box = useRef(/** @type {HTMLElement | null} */ (null));
  useEffect(() => {
    const line = /** @type {HTMLElement | null | undefined} */ (box.current?.querySelector(chosen ? ".chosen" : ".failed"));
    if (line) box.current?.scrollTo({ top: line.offsetTop - 80 });
  }, [failed, chosen]);
  return html`<h2>Source</h2>
    <div class="source" tabindex="0" role="group" aria-label="Source" ref=${box}>
      ${lines.slice(first, first + MAX_LINES).map((text, index) => {
        const number = first + index + 1;
        return html`<div class=${`${number === failed ? "failed" : ""} ${number === chosen ? "chosen" : ""}`} data-line=${number}><code>${plain(text)}</code>${number === failed && html`<em>failed here</em>`}</div>`;
      })}
    </div>
    ${lines.length > MAX_LINES && html`<p>These are ${MAX_LINES} of ${lines.length} lines. The recording has them all.</p>`}`;
}

/** @param {{ id: string }} props */
function FailurePicture({ id }) {
  const { data } = /** @type {import("./types.js").Polled<import("./types.js").CallDetails>} */ (usePolled(`runs/${id}/calls/0`, () => false));
  return data?.picture && html`<${Picture} data=${data.picture} label="The page when the run failed" />`;
}

/** @param {Record<string, unknown>} item */
function outputText(item) {
  if (item.type === "image") return "(a picture for the model, which is not kept)";
  return readable(item.type === "json" ? item.value : (item.text ?? item));
}

/** @param {{ shown: Run }} props */
function Result({ shown: { run, ending, pictures } }) {
  if (!ending) return null;
  const { output, ending: { value } } = ending.result;
  return html`<h2>Result</h2>
    ${ending.error && html`<${Block} label="Error" text=${plain(ending.error)} isError />`}
    ${pictures.includes(0) && html`<${FailurePicture} id=${run.runId} />`}
    ${output.length > 0 && html`<${Block} label="Output" text=${output.map(outputText).join("\n")} />`}
    ${value !== undefined && html`<${Block} label="Value" text=${readable(value)} />`}
    ${ending.warnings.length > 0 && html`<${Block} label="Warnings" text=${plain(ending.warnings.join("\n"))} />`}
    ${run.status !== "completed" && !ending.error && html`<p class="empty">The run was ${run.status === "expired" ? "not resumed in time" : run.status}.</p>`}`;
}

/** @param {{ shown: Run, isInInbox: boolean, refresh(): void }} props a run in the inbox is "running" while its agent is in `wait` */
function Actions({ shown, isInInbox, refresh }) {
  const { act, error, message } = useAction();
  const { runId, status } = shown.run;
  async function download() {
    const href = URL.createObjectURL(await (await request(`runs/${runId}/recording`)).blob());
    Object.assign(document.createElement("a"), { href, download: `${runId}.jsonl` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
  /** @param {FormData} form */
  async function save(form) {
    const { cell, test } = await (await request(`runs/${runId}/save`, { name: form.get("name") })).json();
    return `Saved as ${cell}, with ${test} as its test.`;
  }
  return html`<div class="row">
      ${(status === "waiting" || isInInbox) && html`<button onClick=${() => act(() => request(`runs/${runId}/cancel`, {}).then(refresh))}>Cancel run</button>`}
      ${shown.ending && html`<button onClick=${() => act(download)}>Download recording</button>`}
      ${status === "completed" && html`<form class="row" onSubmit=${submitted((form) => act(() => save(form)))}>
        <input name="name" aria-label="Name of the saved cell" placeholder="Name" required autocomplete="off" /><button>Save as a cell</button>
      </form>`}
    </div>
    <${Notice} error=${error} message=${message} />`;
}

/** @param {{ id: string, n: number, inbox: import("./types.js").Polled<import("./types.js").Inbox> }} props `n` is the call to open */
export function RunScreen({ id, n, inbox }) {
  const { data: shown, error, refresh } = usePolled(`runs/${id}`, isLive);
  const [request, setRequest] = useState(/** @type {number | undefined} */ (undefined));
  if (!shown) return html`<${Notice} error=${error} />`;
  const { run, timeline, ending } = shown;
  const chosen = timeline.calls.find((call) => (request === undefined ? call.n === n : call.request === request));
  const failed = Number(/^ {4}at .*\bcell\.js:(\d+):\d+\)?$/m.exec(ending?.error ?? "")?.[1]) || undefined;
  const items = inbox.data?.runs.find((waiting) => waiting.run.runId === id)?.items ?? [];
  return html`<h1>${plain(run.title) || "Untitled"}</h1>
    <p class="facts"><${Status} status=${run.status} /><span>${plain(run.client)}</span><span>${time(run.startedAt)}</span><span>${duration(run.durationMs)}</span><code>${id}</code>
      ${run.retryOf && html`<a href=${`#/runs/${run.retryOf}`}>Retries an earlier run</a>`}</p>
    <${Notice} error=${error} message=${shown.isCut ? "The history has only a part of this run's calls." : ""} />
    <${Actions} shown=${shown} isInInbox=${items.length > 0} refresh=${refresh} />
    ${items.map((item) => html`<${InboxItem} key=${item.request} id=${id} item=${item} onDecided=${inbox.refresh} />`)}
    <div class="columns">
      <section><${Source} source=${shown.source} failed=${failed} chosen=${chosen?.line} /><${Result} shown=${shown} /></section>
      <section><${Timeline} shown=${shown} isLive=${isLive(shown)} chosen=${chosen} choose=${(/** @type {import("./types.js").Call=} */ call) => setRequest(call?.request ?? 0)} /></section>
    </div>`;
}
