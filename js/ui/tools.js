// The state of each server, and the tools that cells can call.

import { useState } from "preact/hooks";
import { usePolled } from "./api.js";
import { Block, Notice, Status, changed, html, plain } from "./parts.js";

const MAX_SHOWN = 200;

/** @param {string} description */
const opening = (description) => description.split(/(?<=\.)\s/)[0].replace(/(?<=^.{120}).+/su, "…");

export function ToolsScreen() {
  const { data, error } = /** @type {import("./types.js").Polled<import("./types.js").Tools>} */ (usePolled("tools"));
  const [filter, setFilter] = useState("");
  if (!data) return html`<h1>Tools</h1><${Notice} error=${error} message=${error ? "" : "Asking the servers…"} />`;
  const tools = data.tools.filter((tool) => `${tool.callableName} ${tool.description}`.toLowerCase().includes(filter.trim().toLowerCase()));
  return html`<h1>Tools</h1>
    <${Notice} error=${error} />
    <h2>Servers</h2>
    ${data.servers.length === 0 ? html`<p class="empty">There are none. Add them under <code>mcpServers</code>, or run <code>codecell init</code>.</p>`
      : data.isOwnProcess && html`<p>This is how <code>codecell ui</code> finds them. Each agent's codecell has connections of its own.</p>`}
    <ul class="servers">${data.servers.map(({ name, state, warning }) => html`<li key=${name}>
      <strong>${plain(name)}</strong> <${Status} status=${state} /> ${state === "idle" && html`<small>It starts on its first call.</small>`}
      ${warning && html`<pre class="error">${plain(warning)}</pre>`}
    </li>`)}</ul>
    <h2>${data.tools.length} ${data.tools.length === 1 ? "tool" : "tools"}</h2>
    <div class="row" role="search"><label class="wide">Filter <input type="search" value=${filter} onInput=${changed(setFilter)} /></label></div>
    ${tools.slice(0, MAX_SHOWN).map(({ callableName, description, input }) => html`<details key=${callableName}>
      <summary><code>${plain(callableName)}</code> <span>${plain(opening(description))}</span></summary>
      ${description && html`<p class="question">${plain(description)}</p>`}<${Block} label="Input" text=${plain(input)} />
    </details>`)}
    ${data.tools.length > 0 && tools.length === 0 && html`<p class="empty">No tool matches.</p>`}
    ${tools.length > MAX_SHOWN && html`<p>${tools.length - MAX_SHOWN} more match. Filter to find them.</p>`}`;
}
