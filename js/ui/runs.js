// The live list of runs.

import { useEffect, useState } from "preact/hooks";
import { usePolled } from "./api.js";
import { Notice, Status, changed, duration, html, plain, time } from "./parts.js";

/** @typedef {{ runs: import("./types.js").Listed[], next: string | null, hasHistory: boolean }} RunList */

const STATUSES = ["running", "waiting", "completed", "failed", "cancelled", "expired", "interrupted"];
const TYPING_PAUSE_MS = 200;

/** It outlasts a visit to a run. `pages` has the position of each page after the first. */
let lastFilter = { search: "", status: "", pages: /** @type {string[]} */ ([]) };

/** @param {{ run: import("./types.js").Listed, isInInbox: boolean }} props */
const Row = ({ run, isInInbox }) => html`<tr>
  <th scope="row"><a href=${`#/runs/${run.runId}`}>${plain(run.title) || "Untitled"}</a>${run.retryOf && html` <span class="tag">retry</span>`}${isInInbox && html` <span class="tag" data-status="held">awaits you</span>`}</th>
  <td><${Status} status=${run.status} /></td>
  <td class="client">${plain(run.client)}</td>
  <td>${time(run.startedAt)}</td>
  <td class="number">${duration(run.durationMs)}</td>
  <td class="number">${run.calls}<span class="narrow"> ${run.calls === 1 ? "call" : "calls"}</span></td>
</tr>`;

/** @param {{ inbox?: import("./types.js").Inbox }} props */
export function RunsScreen({ inbox }) {
  const [filter, setFilter] = useState(lastFilter);
  const [typed, setTyped] = useState(filter.search);
  const { search, status, pages } = (lastFilter = filter);
  useEffect(() => {
    const timer = setTimeout(() => setFilter((old) => (old.search === typed ? old : { ...old, search: typed, pages: [] })), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  const query = new URLSearchParams({ search, status, after: pages.at(-1) ?? "" });
  const { data, error } = /** @type {import("./types.js").Polled<RunList>} */ (usePolled(`runs?${query}`));
  return html`<h1>Runs</h1>
    <div class="row" role="search">
      <label class="wide">Search <input type="search" value=${typed} placeholder="Title, client, tool, error or source" onInput=${changed(setTyped)} /></label>
      <label>Status <select value=${status} onChange=${changed((chosen) => setFilter({ ...filter, status: chosen, pages: [] }))}>
        <option value="">any</option>${STATUSES.map((name) => html`<option>${name}</option>`)}
      </select></label>
    </div>
    <${Notice} error=${error} />
    ${data && !data.hasHistory && html`<p class="notice">Only waiting runs are shown, because finished ones are not kept. To keep them, tool results included, add <code>history: { days: 7 }</code> to the configuration, and restart codecell and this page's server.</p>`}
    ${data?.runs.length === 0 && (search || status || pages.length > 0
      ? html`<p class="empty">No run matches.${search && data.hasHistory && " Of a source or an error, only the first 1,000 bytes are searched."}</p>`
      : html`<p class="empty">There are no runs yet. Ask your agent to use codecell${data.hasHistory && html`, or try <code>codecell exec -e 'return 1 + 1'</code> with this configuration`}.</p>`)}
    ${data && data.runs.length > 0 && html`<table class="runs">
      <thead><tr><th>Title</th><th>Status</th><th>Client</th><th>Started</th><th class="number">Duration</th><th class="number">Calls</th></tr></thead>
      <tbody>${data.runs.map((run) => html`<${Row} key=${run.runId} run=${run} isInInbox=${inbox?.runs.some((waiting) => waiting.run.runId === run.runId)} />`)}</tbody>
    </table>`}
    ${(data?.next || pages.length > 0) && html`<div class="row">
      <button disabled=${pages.length === 0} onClick=${() => setFilter({ ...filter, pages: pages.slice(0, -1) })}>Newer</button>
      <button disabled=${!data?.next} onClick=${() => setFilter({ ...filter, pages: [...pages, data?.next ?? ""] })}>Older</button>
    </div>`}`;
}
