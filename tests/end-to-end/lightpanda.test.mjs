// The Lightpanda profile, against the real Lightpanda.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { inRepository, start } from "./support/codecell.mjs";

const LIGHTPANDA = inRepository(".lightpanda/1.0.2/lightpanda/lightpanda");
const skip = !existsSync(LIGHTPANDA) && "no Lightpanda: scripts/setup has not run, or pip has no wheel for this platform";
const PAGE = `<title>Shop</title><main><h2>Tea</h2><p>Green <b>and</b> black</p><a href="/next">Next</a>
  <label>Password <input type=password value=hunter2></label><input type=checkbox aria-label=Gift checked>
  <button onclick="this.textContent = 'Bought'">Buy</button><p hidden>Unseen</p></main>`;

async function serveLightpanda(t) {
  const env = { LIGHTPANDA_DISABLE_TELEMETRY: "true" };
  const child = spawn(LIGHTPANDA, ["serve", "--host", "127.0.0.1", "--port", "0"], { env });
  t.after(() => child.kill("SIGKILL"));
  for await (const line of createInterface(child.stderr)) {
    const address = /address=(127\.0\.0\.1:\d+)/.exec(line)?.[1];
    if (address) return `ws://${address}`;
  }
  throw new Error("Lightpanda ended before it listened");
}

test("a Lightpanda profile", { skip }, async (t) => {
  const asked = [];
  const site = createServer((request, response) => {
    asked.push(request.url);
    const refused = `http://localhost:${site.address().port}/refused`;
    if (request.url === "/away") return response.writeHead(302, { location: refused }).end();
    const fetcher = `<script>fetch("${refused}").catch(() => {}).then(() => document.body.append("Settled"))</script>`;
    response.setHeader("content-type", "text/html").end({ "/": PAGE, "/fetch": `<body>${fetcher}` }[request.url] ?? "<h1>Next</h1>");
  });
  await once(site.listen(0, "127.0.0.1"), "listening");
  t.after(() => site.close());
  const url = `http://127.0.0.1:${site.address().port}/`;
  const profiles = { panda: { engine: "lightpanda", cdpUrl: await serveLightpanda(t), attachOnly: true } };
  const { value } = await start(t, { browser: { defaultProfile: "panda", profiles, ssrfPolicy: { allowedHostnames: ["127.0.0.1"] } } });
  const call = (input) => value(`return await browser(${JSON.stringify({ timeoutMs: 5000, ...input })})`);
  const json = async (input) => JSON.stringify(await call(input));
  const refusal = (input) => value(`return await browser(${JSON.stringify(input)}).then(() => "resolved", (error) => error.message)`);

  await t.test("opens a page and reads it", async () => {
    await call({ action: "open", url });
    assert.match(await json({ action: "text" }), /Green and black/);
    assert.deepEqual((await call({ action: "tabs" })).tabs.map((tab) => tab.url), [url]);
    assert.equal((await call({ action: "judge" })).judgment.reason, "not-configured");
  });

  await t.test("takes snapshots, whose refs `evaluate` takes", async () => {
    const snapshot = (await json({ action: "snapshot" })).replaceAll('\\"', '"');
    for (const line of ['heading "Tea" [level=2]', "Green and black", 'checkbox "Gift" [checked]', `/url: ${url}next`, "••••••••"]) {
      assert.ok(snapshot.includes(line), `${line} in ${snapshot}`);
    }
    assert.doesNotMatch(snapshot, /hunter2|Unseen/);
    const ref = /button "Buy" \[ref=(e\d+)\]/.exec(snapshot)[1];
    await call({ action: "act", kind: "evaluate", ref, fn: "el => el.click()" });
    await call({ action: "act", kind: "wait", text: "Bought" });
    assert.match((await call({ action: "navigate", url: `${url}next` })).url, /next$/);
    assert.match(await refusal({ action: "act", kind: "evaluate", ref, fn: "el => el.click()" }), /stale/);
  });

  await t.test("refuses what it cannot do", async () => {
    const snapshots = [{ labels: true }, { refs: "role" }, { selector: "main" }, { frame: "iframe" }, { snapshotFormat: "aria" }];
    const others = [{ action: "open", url }, { action: "screenshot" }, { action: "pdf" }, { action: "act", kind: "click", ref: "e1" }];
    for (const input of [...snapshots.map((options) => ({ action: "snapshot", ...options })), ...others]) {
      assert.match(await refusal(input), /ACT_EXISTING_SESSION_UNSUPPORTED/);
    }
  });

  await t.test("holds redirects and a page's requests to the policy", async () => {
    assert.match(await refusal({ action: "navigate", url: `${url}away` }), /navigation_blocked/);
    await call({ action: "navigate", url: `${url}fetch` });
    await call({ action: "act", kind: "wait", text: "Settled" });
    assert.ok(!asked.includes("/refused"));
  });

  await t.test("loses its page on `close` and with the connection", async () => {
    for (const action of ["close", "stop"]) {
      await call({ action });
      assert.equal((await call({ action: "tabs" })).tabCount, 0);
      assert.equal((await call({ action: "open", url })).url, url);
    }
  });
});
