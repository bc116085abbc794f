// `awaitResults`, progress notifications, and the images that a result carries.
import assert from "node:assert/strict";
import test from "node:test";
import { GATES, assertFailed, start } from "./support/codecell.mjs";

const BRIEF = { mcpServers: { gates: GATES }, codeMode: { timeoutMs: 600 } };
const PIXEL = { type: "image", mimeType: "image/png", data: "iVBORw0KGgo=" };

test("a held wait outlasts the timeout, and reports the call that it waits for", async (t) => {
  const { call, exec } = await start(t, BRIEF);
  const { runId } = await exec('return await hold({ key: "k" });');
  const reports = [];
  // The second report comes after the timeout.
  const onprogress = (report) => reports.push(report) === 2 && call("exec", { code: 'await release({ key: "k" });', awaitResults: true });
  assert.deepEqual(await call("wait", { runId, awaitResults: true }, { onprogress }), { status: "completed", value: { key: "k" } });
  assert.deepEqual(reports.slice(0, 2), [1, 2].map((progress) => ({ progress, message: "Calling hold" })));
});

test("a held call still ends at a yield, and still counts the time of JavaScript", async (t) => {
  const { call } = await start(t, BRIEF);
  const held = (code) => call("exec", { code, awaitResults: true });
  assert.equal((await held("await new Promise((done) => setTimeout(done, 800)); await yield_control();")).reason, "yield");
  assertFailed(await held("await events(); for (;;);"), "timeout", /still running/);
  assertFailed(await call("exec", { code: "1", awaitResults: "yes" }), "invalid_input", /true or false/);
});

test("images follow the JSON, each in the result that was open", async (t) => {
  const { client } = await start(t);
  const code = `text("before"); image(${JSON.stringify(PIXEL)}); await yield_control(); image({ mimeType: "image/gif", data: "R0lG" }); throw 1;`;
  const first = await client.callTool({ name: "exec", arguments: { code } });
  assert.equal(first.structuredContent.reason, "yield");
  assert.deepEqual(first.structuredContent.output, [{ type: "text", text: "before" }, { type: "image", mimeType: "image/png" }]);
  assert.deepEqual(first.content.slice(1), [PIXEL]);
  for (const _ of ["the result", "and its repetition"]) {
    const next = await client.callTool({ name: "wait", arguments: { runId: first.structuredContent.runId } });
    assert.deepEqual(next.content.slice(1), [{ type: "image", mimeType: "image/gif", data: "R0lG" }]);
  }
});

test("what is no picture is refused", async (t) => {
  const { exec } = await start(t);
  assertFailed(await exec('image("cat.png");'), "internal_error", /TypeError: image needs/);
  assertFailed(await exec('image({ mimeType: "image/png", data: "data:image/png;base64,AAAA" });'), "invalid_input", /plain base64/);
  assertFailed(await exec(`for (let i = 0; i < 21; i++) image(${JSON.stringify(PIXEL)});`), "invalid_input", /20 images/);
});
