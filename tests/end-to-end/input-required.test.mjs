// Approval, cancellation and subscriptions in MCP 2026-07-28.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { BINARY, FIXTURE, GATES, configFile, server, start } from "./support/codecell.mjs";
import { post, serve } from "./support/serve.mjs";
import { about, answering, startStateless } from "./support/stateless.mjs";

const GUARDED = { mcpServers: { fx: FIXTURE, gates: GATES }, policy: { approve: ["add"] } };
const SUM = 'await release({ key: "once" }); text("before"); return (await add({ a: 40, b: 2 })).sum;';
const EVENTS = "return (await events()).events;";

test("the official client is asked on stdio and over HTTP, and the model gets one whole result", async (t) => {
  const stdio = new StdioClientTransport({ command: BINARY, args: ["mcp", "--config", configFile(GUARDED)], env: process.env });
  for (const transport of [stdio, new StreamableHTTPClientTransport((await serve(t, GUARDED)).url)]) {
    const client = new Client({ name: "tests", version: "1" }, { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode: { pin: "2026-07-28" } } });
    const asked = [];
    client.setRequestHandler("elicitation/create", ({ params }) => (asked.push(params.message), { action: "accept", content: {} }));
    await client.connect(transport);
    await client.listTools();
    const exec = async (code) => (await client.callTool({ name: "exec", arguments: { code } })).structuredContent;
    const results = [await exec(SUM), (await exec(EVENTS)).value];
    await client.close();
    assert.deepEqual(results, [{ status: "completed", value: 42, output: [{ type: "text", text: "before" }] }, ["released once"]]);
    assert.match(asked.join(), /^Allow this call of add\?.*\{"a":40,"b":2\}$/s);
  }
});

test("a state works once, unchanged, and only for its own request", async (t) => {
  const codecell = startStateless(t, { ...GUARDED, codeMode: { durable: false } });
  const asked = await codecell.exec(SUM);
  const yes = answering(asked, "accept");
  const altered = asked.requestState.replace(/.$/, (last) => (last === "0" ? "1" : "0"));
  for (const [code, requestState] of [[SUM, altered], [SUM, "nonsense"], [SUM, asked.requestState.split(".")[0]], ["return 1;", asked.requestState]]) {
    assert.match((await codecell.exec(code, { ...yes, requestState })).error.message, /^Nothing was approved/);
  }
  assert.equal((await codecell.exec(SUM, yes)).structuredContent.value, 42);
  assert.match((await codecell.exec(SUM, yes)).error.message, /call wait with runId/);
  assert.deepEqual((await codecell.exec(EVENTS)).structuredContent.value, ["released once"]);
  assert.equal((await codecell.exec(SUM, { inputResponses: yes.inputResponses })).resultType, "input_required", "answers with no state approve nothing");
});

test("another token cannot use a state, and a question holds no running slot", async (t) => {
  const { url, metric } = await serve(t, { ...GUARDED, serve: { tokens: { ada: "of-ada", bob: "of-bob" } } });
  const exec = async (token, more) => JSON.parse(/\{.*\}/.exec(await (await post(url, token, "tools/call", { name: "exec", arguments: { code: SUM }, _meta: about(), ...more })).text())[0]);
  const yes = answering((await exec("of-ada")).result, "accept");
  assert.equal(await metric("running_cells", "of-ada"), 0);
  assert.equal((await exec("of-bob", yes)).error.code, -32602);
  assert.equal((await exec("of-ada", yes)).result.structuredContent.value, 42);
});

test("a question of an earlier revision holds no running slot either", async (t) => {
  const elicit = async () => (assert.equal(await codecell.value("return 1;"), 1), { action: "accept", content: {} });
  const codecell = await start(t, { ...GUARDED, codeMode: { maxRunningCells: 1 } }, { elicit });
  assert.equal(await codecell.value(SUM), 42);
});

test("each call has its own answer, a missing one is asked for again, and a dismissed one leaves the run waiting", async (t) => {
  const codecell = startStateless(t, GUARDED);
  const both = "return (await Promise.allSettled([add({ a: 1, b: 1 }), add({ a: 2, b: 2 })])).map((end) => end.value?.sum ?? end.reason.code);";
  const first = await codecell.exec(both);
  const [one, other] = Object.keys(first.inputRequests);
  const second = await codecell.exec(both, { requestState: first.requestState, inputResponses: { [one]: { action: "decline" } } });
  assert.deepEqual(Object.keys(second.inputRequests), [other]);
  const { structuredContent: waiting } = await codecell.exec(both, answering(second, "cancel"));
  assert.deepEqual([waiting.status, waiting.reason], ["waiting", "approval"]);
  const third = await codecell.call("wait", { runId: waiting.runId });
  assert.deepEqual((await codecell.call("wait", { runId: waiting.runId }, answering(third, "accept"))).structuredContent.value, ["denied", 4]);
});

test("the model gets the run's id before a client would give up on its rounds", async (t) => {
  const codecell = startStateless(t, GUARDED);
  const code = "for (let a = 0; a < 12; a++) await add({ a, b: 1 });";
  let [result, rounds] = [await codecell.exec(code), 0];
  for (; result.inputRequests; rounds++) result = await codecell.exec(code, answering(result, "accept"));
  assert.deepEqual([rounds, result.structuredContent.reason], [8, "approval"]);
});

test("cancelling on stdio ends the run", async (t) => {
  const codecell = startStateless(t, GUARDED);
  const held = codecell.exec('await hold({ key: "k" });');
  await codecell.exec('await until({ key: "k", event: "held" });');
  held.cancel();
  assert.equal((await codecell.exec('await until({ key: "k", event: "cancelled" });')).structuredContent.status, "completed");
});

test("a client on stdio hears of changed tools only once it has subscribed", async (t) => {
  const mcpServers = { changing: server("tests/end-to-end/support/changing-tools.mjs") };
  const [deaf, listener] = [startStateless(t, { mcpServers }), startStateless(t, { mcpServers })];
  await listener.exec("return 1;");
  listener.request("subscriptions/listen", { notifications: { toolsListChanged: true } });
  await listener.next("notifications/subscriptions/acknowledged");
  await Promise.all([listener.next("notifications/tools/list_changed"), listener.exec("await grow({});"), deaf.exec("await grow({});")]);
  assert.equal((await deaf.exec("return typeof grown3;")).structuredContent.value, "function");
  assert.deepEqual(deaf.notices, []);
});
