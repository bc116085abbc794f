// Signs a person in, and shows the screen that the address names.

import { render } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { request, session, useAction, usePolled } from "./api.js";
import { InboxScreen } from "./inbox.js";
import { Contained, Notice, html, submitted } from "./parts.js";
import { RunScreen } from "./run.js";
import { RunsScreen } from "./runs.js";
import { ToolsScreen } from "./tools.js";

/** @param {string} key */
const signIn = async (key) => session.set((await (await request("session", { key })).json()).token);

/** Spends the key in the address, if there is one, and gives why it did not work. */
async function spendKey() {
  const key = /^#key=(.+)/.exec(location.hash)?.[1];
  if (!key) return "";
  history.replaceState(null, "", "#/");
  return signIn(key).then(() => "", (error) => error.message);
}

/** @param {{ refusal: string }} props */
function SignIn({ refusal }) {
  const { data } = /** @type {import("./types.js").Polled<{ access: string }>} */ (usePolled("session", () => false));
  const { act, error } = useAction();
  return html`<main>
    <h1>Sign in to codecell</h1>
    <${Notice} error=${error || refusal} />
    ${data?.access === "key" && html`<p>Open the last address that <code>codecell ui</code> printed in its terminal.</p>`}
    ${data?.access === "nobody" && html`<p>Nobody can sign in yet. Add a name and a token to <code>serve.operators</code> in the configuration, and restart codecell.</p>`}
    ${data?.access === "operator" && html`<form class="row" onSubmit=${submitted((form) => act(() => signIn(String(form.get("token")))))}>
      <label>Operator's token <input name="token" type="password" autocomplete="current-password" required autofocus /></label>
      <button class="primary">Sign in</button>
    </form>`}
  </main>`;
}

/** @param {{ address: string }} props */
function Screens({ address }) {
  const [, screen = "", id, n] = address.split("/");
  const inbox = /** @type {import("./types.js").Polled<import("./types.js").Inbox>} */ (usePolled("inbox"));
  const count = inbox.data?.runs.flatMap(({ items }) => items).length ?? 0;
  const main = useRef(/** @type {HTMLElement | null} */ (null));
  useEffect(() => main.current?.focus({ preventScroll: true }), [screen, id]);
  useEffect(() => void (document.title = count ? `(${count}) codecell` : "codecell"), [count]);
  const current = (/** @type {string} */ name) => ((screen || "runs") === name ? "page" : undefined);
  return html`<header>
      <strong>codecell</strong>
      <nav aria-label="Screens">
        <a href="#/" aria-current=${current("runs")}>Runs</a>
        <a href="#/inbox" aria-current=${current("inbox")}>Inbox ${count > 0 && html`<span class="count">${count}</span>`}</a>
        <a href="#/tools" aria-current=${current("tools")}>Tools</a>
      </nav>
      <button class="quiet" onClick=${() => session.set(null)}>Sign out</button>
    </header>
    <main ref=${main} tabindex="-1"><${Contained} key=${`${screen}/${id}`} instead="Try the same in a shell, with codecell runs.">
      ${screen === "inbox" ? html`<${InboxScreen} inbox=${inbox} />`
        : screen === "tools" ? html`<${ToolsScreen} />`
        : /^[\da-f-]{36}$/.test(id ?? "") ? html`<${RunScreen} key=${id} id=${id} n=${Number(n)} inbox=${inbox} />`
        : html`<${RunsScreen} inbox=${inbox.data} />`}
    <//></main>`;
}

async function show() {
  const refusal = await spendKey();
  render(session.token() ? html`<${Screens} address=${location.hash} />` : html`<${SignIn} refusal=${refusal} />`, document.body);
}

for (const event of ["hashchange", "session", "storage"]) addEventListener(event, show);
await show();
