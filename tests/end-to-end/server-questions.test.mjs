// A server's questions and tasks, by each road to a person, and across a restart.
import assert from "node:assert/strict";
import { once } from "node:events";
import test from "node:test";
import { server, start } from "./support/codecell.mjs";
import { counting } from "./support/counting.mjs";
import { assertValue, installation } from "./support/installation.mjs";
import { eventually } from "./support/processes.mjs";
import { WHICH_SEAT, statelessServer } from "./support/stateless-server.mjs";
import { answering, startStateless } from "./support/stateless.mjs";

const BOOKED = { action: "accept", content: { seat: 14, meal: "fish" } };
const ASKING = server("tests/conformance/field/mock.mjs", { env: { MOCK: JSON.stringify({ tools: [{ name: "purge", asks: "Empty the bin?" }] }) } });

async function withServer(t) {
  const mock = await statelessServer(t);
  return { mock, site: installation(t, {}, {}, { mcpServers: { desk: mock.entry } }) };
}

test("a client that elicits is asked, and defaults are filled in", async (t) => {
  const [mock, asked] = [await statelessServer(t), []];
  const elicit = ({ message }) => (asked.push(message), { action: "accept", content: { seat: 14 } });
  const codecell = await start(t, { mcpServers: { desk: mock.entry } }, { elicit });
  assert.deepEqual(await codecell.value("return book()"), { ...BOOKED, requestState: "s1" });
  assert.deepEqual(asked, ['MCP server "desk" asks: Which seat?']);
});

test("a stateless client gets an older server's question as input_required", async (t) => {
  const codecell = startStateless(t, { mcpServers: { bin: ASKING } });
  const asked = await codecell.exec("return purge()");
  assert.match(Object.values(asked.inputRequests)[0].params.message, /Empty the bin/);
  assertValue((await codecell.exec("return purge()", answering(asked, "cancel"))).structuredContent, '{"action":"cancel"}');
});

test("with any other client the person answers from a shell, and a wrong answer is refused", async (t) => {
  const { site } = await withServer(t);
  const codecell = await site.launch();
  const { runId, reason, warnings } = await codecell.exec("return [await book(), await book()]");
  assert.equal(reason, "approval");
  assert.match(warnings.join(), /--answer JSON.*Which seat\?/);
  assert.match(site.command("runs", "show", runId).stdout, /Question 1 awaits an answer.*Which seat/);
  for (const [answer, complaint] of [["{}", /"seat" is a required/], ['{"seat":"A"}', /seat.*integer/], ['{"seat":1,"x":1}', /no field "x"/]]) {
    assert.match(site.command("runs", "approve", runId, "--answer", answer).stderr, complaint);
  }
  site.runs("approve", runId, "--answer", '{"seat":14}');
  assert.equal((await codecell.wait(runId)).reason, "approval");
  assert.equal(site.command("runs", "deny", runId, "--question", "1").status, 1);
  site.runs("deny", runId, "--reason", "one is enough");
  const result = await codecell.wait(runId);
  assertValue(result, [{ ...BOOKED, requestState: "s1" }, { action: "decline", requestState: "s1" }]);
  assert.match(result.warnings.join(), /one is enough/);
});

test("a question that nobody can be asked is cancelled, with a warning", async (t) => {
  const result = await (await start(t, { mcpServers: { bin: ASKING }, codeMode: { durable: false } })).exec("return purge()");
  assertValue(result, '{"action":"cancel"}');
  assert.match(result.warnings.join(), /cancelled.*Empty the bin/);
});

for (const ending of ["kill", "close"]) {
  test(`a task outlives a ${ending} of codecell, and is not started again`, async (t) => {
    const { mock, site } = await withServer(t);
    const first = await site.launch();
    const runId = await first.suspend("const built = build(); await yield_control(); await yield_control(); return built");
    await eventually(() => mock.count("tasks/get") > 1, "the task is followed");
    assert.equal((await first.wait(runId)).status, "waiting");
    await (ending === "kill" ? first.kill() : first.client.close());
    mock.task = { status: "completed", result: { content: [{ type: "text", text: "built" }] } };
    assertValue(await (await site.launch()).wait(runId), "built");
    assert.deepEqual([mock.count("tools/call"), mock.count("tasks/cancel")], [1, 0]);
  });
}

test("a task's question can be answered while no codecell runs", async (t) => {
  const { mock, site } = await withServer(t);
  mock.task = { status: "input_required", inputRequests: WHICH_SEAT };
  const first = await site.launch();
  const runId = await first.suspend("return build()");
  await first.kill();
  site.runs("approve", runId, "--answer", '{"seat":14}');
  assertValue(await (await site.launch()).wait(runId), BOOKED);
});

test("a failed task is failed, a cancelled one unknown, and a cancelled run cancels its task", async (t) => {
  const { mock, site } = await withServer(t);
  const codecell = await site.launch();
  for (const [task, status] of [[{ status: "failed", error: { code: 1, message: "no disk" } }, "failed"], [{ status: "cancelled" }, "unknown"]]) {
    mock.task = task;
    assert.equal((await codecell.exec("await build()")).calls[0].status, status);
  }
  mock.task = { status: "working" };
  const [followed, cancelled] = [once(mock, "tasks/get"), once(mock, "tasks/cancel")];
  const runId = await codecell.suspend("build(); await yield_control()");
  await followed;
  site.runs("cancel", runId);
  await cancelled;
});

test("a stateless server's changed list reaches a later cell", async (t) => {
  const mock = await statelessServer(t);
  const codecell = await start(t, { mcpServers: { desk: mock.entry } });
  await codecell.value("return 1");
  await eventually(() => mock.announce, "codecell listens");
  mock.tools = ["ship"];
  const listed = once(mock, "tools/list");
  mock.announce();
  await listed;
  assert.equal(await codecell.value("return typeof ship"), "function");
});

test("a question that its server withdraws cannot be answered, and the run is warned", async (t) => {
  const site = counting(t);
  const codecell = await site.launch();
  const runId = await codecell.suspend("return ask()");
  await codecell.value("return withdraw()");
  await eventually(() => site.runs("show", runId).questions.length === 0, "the question is gone");
  assert.match(site.command("runs", "approve", runId).stderr, /no such call/);
  await codecell.value("return release()");
  const result = await codecell.wait(runId);
  assertValue(result, "no answer");
  assert.match(result.warnings.join(), /withdrew its question.*Go on\?/);
  assert.deepEqual(site.seen("answer"), []);
});

test("a question that ended with its codecell is not said to be answered", async (t) => {
  const site = counting(t);
  const first = await site.launch();
  const runId = await first.suspend("return ask()");
  await first.kill();
  const { status, stdout, stderr } = site.command("runs", "approve", runId);
  assert.deepEqual([status, stdout], [1, ""]);
  assert.match(stderr, /nothing was sent.*`unknown`/);
  assert.equal((await (await site.launch()).wait(runId)).calls[0].status, "unknown");
});

test("a question on pipes lists the calls of the several runs that it may be about", async (t) => {
  const site = counting(t);
  const codecell = await site.launch();
  const holder = await codecell.suspend("const held = hold(); await yield_control(); return held");
  await site.until("hold");
  const asker = await codecell.suspend("return ask()");
  assert.match(site.runs("show", asker).questions[0].message, new RegExp(`did not name its call.*: ask in run ${asker}, hold in run ${holder}\\.`));
});
