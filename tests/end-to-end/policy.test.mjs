// `policy.deny`, `policy.approve` and the audit log.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { FIXTURE, assertFailed, configFile, file, run, start } from "./support/codecell.mjs";
import { assertValue, installation } from "./support/installation.mjs";
import { serve } from "./support/serve.mjs";

const approving = (t, codeMode, policy) => installation(t, codeMode, {}, { policy: { approve: ["ac*"], ...policy } });
const TWO_CALLS = 'return Promise.all(["a", "b"].map((key) => act({ key }).then(({ times }) => times, ({ code }) => code)));';

test("a denied tool is absent everywhere, and deny wins", async (t) => {
  const policy = { deny: ["MCP.fx.a*", "nothing"], approve: ["MCP.fx.add"] };
  const config = { mcpServers: { fx: { ...FIXTURE, expose: "namespace" } }, policy };
  const codecell = await start(t, config);
  const seen = await codecell.value(`return [typeof MCP.fx.add, typeof MCP.fx.greet,
    (await catalog.search("add")).some((tool) => tool.toolName === "add"), (await API.read("mcp/fx.d.ts")).content.includes("function add(")];`);
  assert.deepEqual(seen, ["undefined", "function", false, false]);
  const { stderr } = run(["exec", "-e", "1", "--config", configFile(config)]);
  assert.deepEqual(stderr.match(/pattern ".*" matches no tool/g), ['pattern "nothing" matches no tool']);
});

test("a denied action or act rejects, however it is nested, and launches nothing", async (t) => {
  const codecell = await start(t, { browser: {}, policy: { deny: ["browser:screen*", "browser:act:evaluate", "*status*"] } });
  const evaluate = { kind: " evaluate ", fn: "" };
  for (const input of [
    { action: "screenshot" },
    { action: "act", ...evaluate },
    { action: "act", request: evaluate },
    { action: "act", kind: "wait", fn: "true" },
    { action: "act", kind: "batch", actions: [{ kind: "press", key: "a" }, { kind: "batch", actions: [evaluate] }] },
  ]) {
    assert.equal(await codecell.value(`return browser(${JSON.stringify(input)}).catch(({ code }) => code);`), "denied");
  }
  assert.equal(await codecell.value('return (await browser({ action: "status" })).running;'), false);
});

test("a person answers each call from a shell, and the audit log has a line for each", async (t) => {
  const auditLog = file("audit.jsonl", "");
  const site = approving(t, {}, { auditLog });
  const codecell = await site.launch();
  const { runId, reason } = await codecell.call("exec", { code: TWO_CALLS, awaitResults: true, approve: true });
  assert.deepEqual([reason, site.effects()], ["approval", []]);
  assert.match(site.command("runs", "show", runId).stdout, /Request 2 awaits approval: act\({"key":"b"}\)/);
  assert.equal(site.command("runs", "approve", runId, "--request", "1").stdout, 'Approved act({"key":"a"})\n');
  assert.equal(site.command("runs", "deny", runId).stdout, 'Denied act({"key":"b"})\n');
  assertValue(await codecell.wait(runId), [1, "denied"]);
  assert.deepEqual(site.effects(), ["a"]);
  const lines = readFileSync(auditLog, "utf8").trim().split("\n").map((line) => JSON.parse(line));
  assert.deepEqual(lines.map((line) => [line.client, line.run, line.tool, line.decision, line.outcome]).toSorted(), [
    ["local", runId, "act", "approved", "done"],
    ["local", runId, "act", "refused", "not_sent"],
  ]);
});

test("approval works after a restart, and covers no later call", async (t) => {
  const site = approving(t);
  const first = await site.launch();
  const runId = await first.suspend('await act({ key: "a" }); await act({ key: "a" });');
  await first.kill();
  assert.equal(site.command("runs", "approve", runId).status, 0);
  assert.equal((await (await site.launch()).wait(runId)).reason, "approval");
  assert.deepEqual(site.effects(), ["a"]);
});

test("a retry asks again only for what it sends", async (t) => {
  const site = approving(t);
  const questions = [];
  const codecell = await site.launch({ elicit: ({ message }) => (questions.push(message), { action: "accept", content: {} }) });
  const failed = await codecell.exec('await act({ key: "a" }); throw 1;');
  assertValue(await codecell.retry(failed, TWO_CALLS), [1, 1]);
  assert.deepEqual(questions.map((message) => message.split("\n").at(-1)), ['{"key":"a"}', '{"key":"b"}']);
});

test("elicitation stops the cell's clock, and a dismissed question leaves the run waiting", async (t) => {
  const site = approving(t, { timeoutMs: 1000 });
  const actions = ["decline", "cancel"];
  const codecell = await site.launch({
    async elicit() {
      // Another cell outlasts its own deadline meanwhile.
      if (actions.length === 2) await codecell.suspend("await new Promise((done) => setTimeout(done, 1e6));");
      return { action: actions.shift() };
    },
  });
  const { runId, reason } = await codecell.exec(TWO_CALLS);
  assert.deepEqual([reason, actions], ["approval", []]);
  assert.deepEqual(site.runs("show", runId).awaitingApproval, [{ request: 2, tool: "act", arguments: { key: "b" } }]);
  assert.deepEqual(site.effects(), []);
});

test("with nobody to ask, the call is denied", async (t) => {
  const site = approving(t, { durable: false });
  assertValue(await (await site.launch()).exec(TWO_CALLS), ["denied", "denied"]);
});

test("over HTTP a run belongs to its token, and each call is asked about, counted and audited", async (t) => {
  const config = { mcpServers: { fx: FIXTURE }, policy: { approve: ["greet"] }, serve: { tokens: { ada: "ada-secret", bob: "bob-secret" } } };
  const server = await serve(t, config);
  const [ada, again, bob] = await Promise.all(["ada", "ada", "bob"].map((name) => server.connect(`${name}-secret`)));
  const { runId } = await ada.exec("await yield_control(); await add({ a: 1, b: 2 }); throw 1;");
  assertFailed(await bob.wait(runId), "invalid_input", /Unknown runId/);
  const { retryId } = await again.wait(runId);
  assertFailed(await bob.wait(runId), "invalid_input", /Unknown runId/);
  const retry = { code: "return add({ a: 1, b: 2 });", retryOf: retryId };
  assertFailed(await bob.call("exec", retry), "invalid_input", /Unknown retryOf/);
  assert.equal((await ada.call("exec", retry)).reusedCalls, 1);

  const asked = await server.connect("bob-secret", { capabilities: { elicitation: {} } });
  asked.client.setRequestHandler(ElicitRequestSchema, () => ({ action: "accept", content: {} }));
  assert.match((await asked.value('return greet({ name: "Bob" });')).message, /Bob/);
  assert.equal(await server.metric('tool_calls_total{tool="add",outcome="done"}', "ada-secret"), 1);
  assert.match(server.log(), /audit.*ada#\d.*tool="add" decision="allowed" outcome="done"/);
});

test("an approval does not cover a call that came with a later result", async (t) => {
  const site = approving(t);
  const codecell = await site.launch();
  const runId = await codecell.suspend('act({ key: "seen" }); await yield_control(); await act({ key: "unseen" });');
  assert.equal((await codecell.wait(runId)).reason, "approval");
  assert.equal(site.command("runs", "approve", runId).stdout, 'Approved act({"key":"seen"})\n');
  assert.deepEqual(site.runs("show", runId).awaitingApproval.map((call) => call.arguments.key), ["unseen"]);
});

test("SIGTERM turns an open question into a waiting run", async (t) => {
  const server = await serve(t, { mcpServers: { fx: FIXTURE }, policy: { approve: ["greet"] } });
  const asked = await server.connect(undefined, { capabilities: { elicitation: {} } });
  asked.client.setRequestHandler(ElicitRequestSchema, () => new Promise(() => server.child.kill("SIGTERM")));
  assert.equal((await asked.exec('await greet({ name: "Ada" });')).reason, "approval");
});
