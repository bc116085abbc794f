// Who reaches the page, and who does not.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import test from "node:test";
import { FIXTURE, configFile, file, run } from "./support/codecell.mjs";
import { assertValue } from "./support/installation.mjs";
import { eventually } from "./support/processes.mjs";
import { bearer, serve } from "./support/serve.mjs";
import { BROWSER, openShop } from "./support/shop.mjs";
import { link, press, see, visit, withPage } from "./support/ui.mjs";

const LAX_BROWSER = { ...BROWSER, ssrfPolicy: { dangerouslyAllowPrivateNetwork: true, allowedHostnames: ["127.0.0.1", "localhost"] } };

/** Every address that needs a person, with its body if it is a POST. */
const guarded = (runId) => [
  ...["runs", "inbox", "tools", `runs/${runId}`, `runs/${runId}/calls/1`, `runs/${runId}/recording`].map((path) => [path]),
  [`runs/${runId}/decide`, { request: 1, approves: true }],
  [`runs/${runId}/cancel`, {}],
  [`runs/${runId}/save`, { name: "kept" }],
];

/** `fetch` would not send another Host. */
async function send(address, path, headers, body) {
  const options = { method: body ? "POST" : "GET", headers: { "content-type": "application/json", ...headers } };
  const [response] = await once(request(new URL(`/ui/api/${path}`, address), options).end(body && JSON.stringify(body)), "response");
  return response.resume().statusCode;
}

async function assertBrowserIsKeptOut(t, agent, port) {
  const shop = await openShop(t, () => `<h1>Shop</h1><script>
    window.reached = fetch("http://127.0.0.1:${port}/ui/api/session", { mode: "no-cors" }).then(() => true, () => false);</script>`);
  for (const host of ["127.0.0.1", "localhost"]) {
    const code = `return browser({ action: "navigate", url: "http://${host}:${port}/ui/" }).then(() => "reached", (error) => error.message)`;
    assert.match((await agent.call("exec", { code, awaitResults: true })).value, /codecell's own/);
  }
  assertValue(await agent.exec(`await page.goto("${shop.origin}/"); return page.evaluate("window.reached")`), false);
}

test("codecell ui", async (parent) => {
  const { page, ui, exec, codecell, site } = await withPage(parent, { browser: LAX_BROWSER, policy: { approve: ["put"] } });
  const { runId } = await exec("Held", 'await put({ key: "held" })');
  const address = new URL(page.url());

  await parent.test("a key works once, leaves the address, and is followed by another", async (t) => {
    const withKey = await ui.nextAddress();
    const first = await visit(t, withKey);
    await see(first, "Held");
    assert.doesNotMatch(first.url(), /key/);
    await first.reload();
    await see(first, "Held");
    const second = await visit(t, withKey);
    await see(second, "That key has been used");
    await see(second, "Open the last address");
    await second.goto(await ui.nextAddress());
    await see(second, "Held");
    await press(second, "Sign out");
    await see(second, "Sign in to codecell");
  });

  await parent.test("another Host, another Origin and a request with no token are refused", async () => {
    const signedIn = bearer(await page.evaluate(() => localStorage.getItem("codecell-token")));
    const unusedKey = (await ui.nextAddress()).split("=")[1];
    assert.equal(await send(address, "runs", { ...signedIn, origin: address.origin }), 200);
    for (const [path, body] of guarded(runId)) {
      for (const [headers, status] of [
        [{}, 401],
        [bearer(unusedKey), 401],
        [{ ...signedIn, host: `rebound.example:${address.port}` }, 403],
        [{ ...signedIn, origin: "http://127.0.0.1:1" }, 403],
        [{ ...signedIn, origin: "null" }, 403],
      ]) {
        assert.equal(await send(address, path, headers, body), status, `${path} ${Object.keys(headers)}`);
      }
    }
  });

  await parent.test("another site in the same browser can neither post to it nor frame it", async (t) => {
    const decide = `${address.origin}/ui/api/runs/${runId}/decide`;
    const shop = await openShop(t, () => `<iframe src="${address.origin}/ui/"></iframe>
      <form method=post enctype=text/plain action="${decide}"><input name='{"request":1,"approves":true,"reason":"' value='"}'><button>Win</button></form>`);
    const other = await page.context().newPage();
    await other.goto(shop.origin);
    assert.ok(!other.frames()[1].url().startsWith(address.origin));
    const [response] = await Promise.all([other.waitForResponse(decide), press(other, "Win")]);
    assert.equal(response.status(), 403);
    assert.deepEqual(site.effects(), []);
  });

  await parent.test("codecell's own browser refuses it", (t) => assertBrowserIsKeptOut(t, codecell, address.port));
});

test("codecell serve", async (parent) => {
  const auditLog = file("audit.jsonl", "");
  const { url, connect } = await serve(parent, {
    browser: LAX_BROWSER,
    mcpServers: { fixture: { ...FIXTURE, expose: undefined } },
    policy: { approve: ["*echo"], auditLog },
    serve: { tokens: { bot: "agent-token" }, operators: { ada: "operator-token" } },
  });
  const agent = await connect("agent-token");
  const { runId, reason } = await agent.exec('await MCP.fixture.echo({ value: 1 }); return "sent";');
  assert.equal(reason, "approval");

  await parent.test("an agent's token opens nothing of the page, and an operator's runs no cell", async () => {
    for (const [path, body] of guarded(runId)) assert.equal(await send(url, path, bearer("agent-token"), body), 401, path);
    await assert.rejects(connect("operator-token"), { code: 401 });
  });

  await parent.test("an operator signs in and approves, by name", async (t) => {
    const page = await visit(t, `${url.origin}/ui`);
    await page.getByLabel("Operator's token").fill("agent-token");
    await press(page, "Sign in");
    await see(page, "That is not an operator's token.");
    await page.getByLabel("Operator's token").fill("operator-token");
    await press(page, "Sign in");
    await link(page, /^Inbox/);
    await press(page, "Approve");
    await see(page, "Approved:");
    assertValue(await agent.wait(runId), "sent");
    await eventually(() => /"decision":"approved".*"by":"ada"/.test(readFileSync(auditLog, "utf8")), "the audit log named her");
    assert.deepEqual(page.faults, []);
  });

  await parent.test("codecell's own browser refuses it", (t) => assertBrowserIsKeptOut(t, agent, url.port));
});

test("with no operators nobody signs in to serve, even where agents need no token", async (t) => {
  const { url } = await serve(t);
  await see(await visit(t, `${url.origin}/ui/`), /Nobody can sign in yet.*serve.operators/);
  assert.equal(await send(url, "inbox", {}), 401);
  assert.equal(await send(url, "session", {}, { key: "" }), 403);
});

test("serve does not start if an agent has an operator's token", () => {
  const config = configFile({ serve: { tokens: { bot: "same" }, operators: { ada: "same" } } });
  const { status, stderr } = run(["serve", "--listen", "127.0.0.1:0", "--config", config], { timeout: 20_000 });
  assert.equal(status, 2);
  assert.match(stderr, /serve.operators.ada is also in serve.tokens/);
});
