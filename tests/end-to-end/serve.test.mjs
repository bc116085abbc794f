import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { test } from "node:test";
import { ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";
import { GATES, assertFailed, configFile, run, scratch, server, start } from "./support/codecell.mjs";
import { JSON_RPC, bearer, post, serve } from "./support/serve.mjs";

const TOKENS = { ada: "${ADA_TOKEN}", bob: "secret-of-bob" };
const ENV = { env: { ADA_TOKEN: "secret-of-ada" } };
const PING = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "ping" });
const YIELD = "await yield_control(); return 7;";
const hold = (client, key) => client.call("exec", { code: `return (await hold({ key: "${key}" })).key;`, awaitResults: true });
const gated = (codeMode, more) => ({ mcpServers: { gates: GATES }, codeMode, ...more });

async function status(url, headers, body) {
  const sent = request(url, { method: body ? "POST" : "GET", headers: { ...JSON_RPC, ...headers }, agent: false });
  const [response] = await once(sent.on("error", () => {}).end(body), "response");
  return response.resume().statusCode;
}

async function sessionless(url, token, name, input, signal) {
  const text = await (await post(url, token, "tools/call", { name, arguments: input }, signal)).text();
  return JSON.parse(/\{.*\}/.exec(text)[0]).result.structuredContent;
}

test("a client is a session, or else its token, and tokens keep to their own sessions", async (t) => {
  const { url, connect, log, metric } = await serve(t, { serve: { tokens: TOKENS } }, ENV);
  const [first, second] = [await connect("secret-of-ada"), await connect("secret-of-ada")];
  const read = `return (await load("k")) ?? "nothing";`;
  await first.value(`await store("k", 1);`);
  assert.deepEqual([await first.value(read), await second.value(read)], [1, "nothing"]);
  await sessionless(url, "secret-of-ada", "exec", { code: `await store("k", 2);` });
  assert.equal((await sessionless(url, "secret-of-ada", "exec", { code: read })).value, 2);
  assert.equal((await sessionless(url, "secret-of-bob", "exec", { code: read })).value, "nothing");

  const inSession = (token) => status(url, { "mcp-session-id": first.transport.sessionId, ...bearer(token) }, PING);
  assert.deepEqual(await Promise.all(["secret-of-ada", "secret-of-bob", "wrong", ""].map(inSession)), [200, 404, 401, 401]);
  assert.deepEqual([await status(new URL("/metrics", url)), await status(new URL("/healthz", url))], [401, 200]);
  assert.equal(await metric('cells_total{outcome="completed"}', "secret-of-bob"), 6);
  assert.equal(await metric("cell_duration_seconds_count", "secret-of-bob"), 6);
  assert.doesNotMatch(log(), /secret-of/);
});

test("a bad set-up stops the server, and its message quotes no token", () => {
  for (const [listen, settings, pattern] of [
    ["0.0.0.0:0", {}, /needs a bearer token/],
    ["0", { tokens: "secret" }, /names and strings/],
    ["0", { tokens: { a: "secret", b: "secret" } }, /the same as/],
    ["0", { tokens: { a: "" } }, /is empty/],
    ["0", { tokens: { a: "${CODECELL_UNSET}" } }, /CODECELL_UNSET is not set/],
  ]) {
    const result = run(["serve", "--listen", listen, "--config", configFile({ serve: settings })], { timeout: 30_000 });
    assert.equal(result.status, 2);
    assert.match(result.stderr, pattern);
    assert.doesNotMatch(result.stderr, /secret/);
  }
});

test("Host, Origin and the size of a request are checked", async (t) => {
  const { url, connect } = await serve(t, { serve: { allowedHosts: ["cells.test"], allowedOrigins: ["https://app.test"] } });
  const session = { "mcp-session-id": (await connect()).transport.sessionId };
  for (const [headers, wanted] of [
    [{ host: "other.test" }, 403],
    [{ host: "cells.test:8443" }, 200],
    [{ origin: "https://other.test" }, 403],
    [{ origin: "null" }, 403],
    [{ origin: "http://127.0.0.1:1" }, 403],
    [{ origin: url.origin }, 200],
    [{ origin: "https://app.test" }, 200],
  ]) {
    assert.equal(await status(url, { ...session, ...headers }, PING), wanted, JSON.stringify(headers));
    assert.equal(await status(new URL("/metrics", url), headers), wanted);
  }
  assert.equal(await status(url, session, " ".repeat(2 ** 25 + 1)), 413);
});

test("sessions are bounded, and an idle one makes room", async (t) => {
  const { connect, untilMetric } = await serve(t, { serve: { maxSessions: 1, sessionIdleSeconds: 2 } });
  const first = await connect();
  await assert.rejects(connect(), /serve\.maxSessions/);
  const { runId } = await first.exec(YIELD);
  await first.client.close();
  await untilMetric("sessions", 0);
  assert.equal((await (await connect()).wait(runId)).value, 7);
});

test("sessions and subscribers hear that the tools have changed", async (t) => {
  const { url, connect, child } = await serve(t, { mcpServers: { changing: server("tests/end-to-end/support/changing-tools.mjs") } });
  const clients = [await connect(), await connect()];
  const heard = clients.map(({ client }) => new Promise((resolve) => client.setNotificationHandler(ToolListChangedNotificationSchema, resolve)));
  await clients[0].client.listTools();
  const subscription = await post(url, "", "subscriptions/listen", { notifications: { toolsListChanged: true } });
  await clients[0].value("await grow({});");
  await Promise.all(heard);
  assert.equal(await clients[1].value("return typeof grown3;"), "function");
  child.kill("SIGTERM");
  assert.match(await subscription.text(), /notifications\/tools\/list_changed/);
});

test("a wait is cancelled by a notification in a session, and by hanging up outside one", async (t) => {
  const { url, connect, untilMetric, metric } = await serve(t, gated({ timeoutMs: 60_000 }));
  const client = await connect();
  for (const key of ["sessionless", "session"]) {
    const { runId } = await client.exec(`await yield_control(); return (await hold({ key: "${key}" })).key;`);
    const abort = new AbortController();
    const waiting = key === "session" ? client.wait(runId, { signal: abort.signal }) : sessionless(url, "", "wait", { runId }, abort.signal);
    await client.value(`await until({ key: "${key}", event: "held" });`);
    abort.abort();
    await assert.rejects(waiting);
    await client.value(`await until({ key: "${key}", event: "cancelled" });`);
    await untilMetric("waiting_runs", 0);
    assertFailed(await client.wait(runId), "invalid_input", /was cancelled/);
  }
  assert.equal(await metric("running_cells"), 0);
});

test("a wait outlasts its session", async (t) => {
  const { connect, untilMetric } = await serve(t, gated({ timeoutMs: 60_000 }));
  const [leaver, heir] = [await connect(), await connect()];
  const { runId } = await leaver.exec(`await yield_control(); return (await hold({ key: "kept" })).key;`);
  const calls = Promise.allSettled([leaver.wait(runId), hold(leaver, "exec")]);
  await heir.value(`await until({ key: "kept", event: "held" }); await until({ key: "exec", event: "held" });`);
  await leaver.transport.terminateSession();
  await leaver.client.close();
  await calls;
  await heir.value(`await until({ key: "exec", event: "cancelled" }); await release({ key: "kept" });`);
  await untilMetric("waiting_runs", 0);
  assert.equal((await heir.wait(runId)).lastResult.value, "kept");
  await untilMetric("sessions", 1);
});

test("a flood is refused at its own share, and loses no run", async (t) => {
  const { connect, untilMetric } = await serve(t, gated({ maxRunningCells: 4 }));
  const [flooder, other] = [await connect(), await connect()];
  const { runId } = await flooder.exec(YIELD);
  const flood = Array.from({ length: 3 + 16 }, () => hold(flooder, "flood"));
  await untilMetric("running_cells", 3);
  await untilMetric("queued_cells", 16);
  assertFailed(await flooder.exec("return 1;"), "overloaded", /this client/);
  assertFailed(await flooder.wait(runId), "overloaded", /this client/);
  await other.value(`await release({ key: "flood" });`);
  assert.deepEqual(new Set((await Promise.all(flood)).map((result) => result.value)), new Set(["flood"]));
  assert.equal((await flooder.wait(runId)).value, 7);
});

test("a token's hoard of waiting runs leaves room, however many sessions it opens", async (t) => {
  const { connect } = await serve(t, { codeMode: { maxWaitingRuns: 3 }, serve: { tokens: TOKENS } }, ENV);
  const suspend = async (token) => (await connect(token)).exec(YIELD);
  const { runId } = await suspend("secret-of-ada");
  await suspend("secret-of-ada");
  assertFailed(await suspend("secret-of-ada"), "invalid_input", /this token has 2 runs waiting/);
  assert.equal((await suspend("secret-of-bob")).status, "waiting");
  await (await connect("secret-of-ada")).wait(runId);
  assert.equal((await suspend("secret-of-ada")).status, "waiting");
});

test("on stdio, the call after a full queue is overloaded", async (t) => {
  const client = await start(t, gated({ maxRunningCells: 1 }));
  const abort = new AbortController();
  const first = client.call("exec", { code: `await hold({ key: "k" });`, awaitResults: true }, { signal: abort.signal });
  const queued = Array.from({ length: 32 }, (_, n) => client.value(`return ${n};`));
  assertFailed(await client.exec("return 1;"), "overloaded", /maxRunningCells/);
  abort.abort();
  await assert.rejects(first);
  assert.deepEqual(await Promise.all(queued), [...queued.keys()]);
});

test("SIGTERM lets running cells finish, and keeps the waiting ones", async (t) => {
  const config = { stateDir: scratch() };
  const { connect, child, exited, untilMetric } = await serve(t, config);
  const client = await connect();
  const { runId } = await client.exec(YIELD);
  const running = client.value("await new Promise((resolve) => setTimeout(resolve, 1500)); return 5;");
  await untilMetric("running_cells", 1);
  child.kill("SIGTERM");
  assert.equal(await running, 5);
  assert.deepEqual(await exited, [0, null]);
  assert.equal((await (await (await serve(t, config)).connect()).wait(runId)).value, 7);
});
