// What a server's failure says of its effect, and so whether a retry sends the call again.
import assert from "node:assert/strict";
import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import test from "node:test";
import { scratch } from "./support/codecell.mjs";
import { assertReason, assertValue, installation, statuses } from "./support/installation.mjs";
import { eventually, killAll, ledgerServers } from "./support/processes.mjs";

const untilUp = (codecell, call) => eventually(async () => (await codecell.exec(`await ${call};`)).status === "completed", "the server was up");

for (const [what, input, status] of [
  ["is not JSON", { raw: '{"content":[],"structuredContent":{"x":NaN}}' }, "unknown"],
  ["is misshapen", { raw: '{"content":"ok"}' }, "unknown"],
  ["is too large to read", { pad: 129 << 20 }, "unknown"],
  ["is too large for a cell", { pad: 11 << 20 }, "done"],
]) {
  test(`a call whose reply ${what} is ${status}, and is not sent again`, async (t) => {
    const site = installation(t);
    const codecell = await site.launch();
    const cell = `await act(${JSON.stringify({ key: "pay", ...input })}); throw 1;`;
    const failed = await codecell.exec(cell);
    assert.deepEqual(statuses(failed), [status]);
    assert.equal((await codecell.retry(failed, cell)).status, "failed");
    assert.deepEqual(site.effects(), ["pay"]);
  });
}

test("a call that outlasts its server's timeoutMs is unknown", async (t) => {
  const site = installation(t);
  const codecell = await site.launch({ config: { mcpServers: { tools: site.ledgerServer({}, { timeoutMs: 300 }) } } });
  const cell = `await act({ key: "pay", after: ${site.gate("never")} });`;
  const failed = await codecell.exec(cell);
  assert.deepEqual(statuses(failed), ["unknown"]);
  assertReason(await codecell.retry(failed, cell), "internal_error", "effect_unknown");
  await site.untilEffect("pay");
  assert.deepEqual(site.effects(), ["pay"]);
});

test("when a server dies, its call is unknown, and one that it never got is sent by a retry", async (t) => {
  const [site, DOWN] = [installation(t), join(scratch(), "down")];
  const codecell = await site.launch({ config: { mcpServers: { tools: site.ledgerServer({ DOWN }) } } });
  const cell = `const first = await act({ key: "cut off", after: ${site.gate("never")} }).catch(({ code }) => code);
    await yield_control(); await act({ key: "next" }); return first;`;
  const running = codecell.suspend(cell);
  await site.untilEffect("cut off");
  writeFileSync(DOWN, "");
  await killAll(ledgerServers(codecell.pid));
  const runId = await running;
  await eventually(async () => (await codecell.exec("return 1;")).warnings, "the server was known to be down");
  const failed = await codecell.wait(runId);
  assert.deepEqual(statuses(failed), ["unknown", "failed"]);
  rmSync(DOWN);
  await untilUp(codecell, 'look({ key: "up" })');
  assertValue(await codecell.wait((await codecell.retry(failed, cell)).runId), "effect_unknown");
  assert.deepEqual(site.effects(), ["cut off", "up", "next"]);
});

test("a namespaced tool's own error is failed, although its call resolves", async (t) => {
  const site = installation(t);
  const codecell = await site.launch({ config: { mcpServers: { ledger: site.ledgerServer({}, { expose: "namespace" }) } } });
  const call = 'const { isError } = await MCP.ledger.act({ key: "no", fails: true });';
  const failed = await codecell.exec(`${call} throw 1;`);
  assert.deepEqual(statuses(failed), ["failed"]);
  assertValue(await codecell.retry(failed, `${call} return isError;`), true);
  assert.deepEqual(site.effects(), ["no", "no"]);
});

test("a run that is rebuilt while its server is down reaches it once it is back", async (t) => {
  const DOWN = join(scratch(), "down");
  const site = installation(t, {}, { DOWN });
  const first = await site.launch();
  const runId = await first.suspend('await yield_control(); await yield_control(); return (await act({ key: "pay" })).times;');
  await first.kill();
  writeFileSync(DOWN, "");
  const second = await site.launch();
  assert.equal((await second.wait(runId)).status, "waiting");
  rmSync(DOWN);
  await untilUp(second, 'look({ key: "up" })');
  assertValue(await second.wait(runId), 1);
  assert.deepEqual(site.effects(), ["up", "pay"]);
});

/** A server on HTTP whose tool `pay` answers with the `status` and `body` that it is given. */
async function remote(t) {
  const calls = [];
  const http = createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const { id, method, params } = await json(request);
    const reply = (status, body) => response.writeHead(status, { "content-type": "application/json" }).end(`{"jsonrpc":"2.0","id":${JSON.stringify(id)},${body}}`);
    const answer = (result) => reply(200, `"result":${JSON.stringify(result)}`);
    if (id === undefined) return response.writeHead(202).end();
    if (method === "initialize") return answer({ protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "remote", version: "1" } });
    if (method === "tools/list") return answer({ tools: [{ name: "pay", inputSchema: { type: "object" } }] });
    const { status, body } = params?.arguments ?? {};
    if (!status) return answer(method === "tools/call" ? { content: [] } : {});
    calls.push(status);
    if (body) reply(status, body);
    else response.writeHead(status, { "content-type": "text/plain" }).end("no");
  }).listen(0, "127.0.0.1");
  t.after(() => http.close().closeAllConnections());
  await once(http, "listening");
  return { calls, entry: { url: `http://127.0.0.1:${http.address().port}/`, expose: "global" } };
}

const RPC_ERROR = '"error":{"code":-32603,"message":"Internal error"}';
for (const [what, input, status] of [
  ...[429, 413, 403, 400].map((code) => [`a ${code}`, { status: code }, "failed"]),
  ["a JSON-RPC error in a 200", { status: 200, body: RPC_ERROR }, "failed"],
  ["a JSON-RPC error in a 400", { status: 400, body: RPC_ERROR }, "failed"],
  ["a JSON-RPC error in a 500", { status: 500, body: RPC_ERROR }, "unknown"],
  ["a 504", { status: 504 }, "unknown"],
  ["a 200 that is not JSON", { status: 200, body: '"result":NaN' }, "unknown"],
  ["a 200 that is plain text", { status: 200 }, "unknown"],
]) {
  test(`over HTTP, ${what} is ${status}, and a retry ${status === "failed" ? "sends" : "does not send"} the call again`, async (t) => {
    const { calls, entry } = await remote(t);
    const codecell = await installation(t).launch({ config: { mcpServers: { remote: entry } } });
    const cell = `await pay(${JSON.stringify(input)});`;
    const failed = await codecell.exec(cell);
    assert.deepEqual(statuses(failed), [status]);
    await untilUp(codecell, "pay({})");
    assertReason(await codecell.retry(failed, cell), "internal_error", status === "failed" ? "tool_error" : "effect_unknown");
    assert.equal(calls.length, status === "failed" ? 2 : 1);
  });
}
