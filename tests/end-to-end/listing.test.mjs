// What a client is told, and how results are fitted to it.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { test } from "node:test";
import { ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";
import { FIXTURE, GATES, start } from "./support/codecell.mjs";
import { startStateless } from "./support/stateless.mjs";

test("the instructions name the browser and the servers, and the description fits whatever there is", async (t) => {
  const many = Array.from({ length: 400 }, (_, n) => `a_tool_with_a_long_name_${n}`);
  const absent = Object.fromEntries(many.map((name) => [name, { args: [] }]));
  const secrets = Object.fromEntries(many.map((name) => [name, { value: "a long secret", origins: ["https://a.test"] }]));
  const codecell = await start(t, { browser: {}, secrets, mcpServers: { gates: { ...GATES, args: [...GATES.args, ...many] }, ...absent } });
  assert.match(codecell.client.getInstructions(), /^.{50,400}\n.*browser.*\n.*: gates, a_tool.{500,1300}, \d+ more\.$/);
  await codecell.exec("return 1;");
  const { description } = (await codecell.client.listTools()).tools[0];
  assert.ok(description.length <= 4096, `${description.length} characters`);
  assert.match(description.slice(0, 2048), /guides\/browser\.md.*catalog\.search.*API\.list.*retryOf.*may be pending\.\n/s);
  assert.match(description, /\d+ more are not listed; catalog\.search\(query\) finds them\.$/);
  assert.doesNotMatch((await start(t)).client.getInstructions(), /browser|servers/);
});

test("a listing does not wait for a slow server, a cell does, and the client is told to list again", async (t) => {
  const gate = createServer().listen(0, "127.0.0.1");
  t.after(() => gate.close());
  await once(gate, "listening");
  const script = `require("net").connect(${gate.address().port}, "127.0.0.1").resume().on("close", () => import(${JSON.stringify(GATES.args[0])}))`;
  const connected = once(gate, "connection");
  const { client, value } = await start(t, { mcpServers: { slow: { ...GATES, args: ["-e", script] } } });
  const told = new Promise((resolve) => client.setNotificationHandler(ToolListChangedNotificationSchema, resolve));
  const cell = value("return typeof hold;");
  assert.match((await client.listTools()).tools[0].description, /"slow": not up yet/);
  (await connected)[0].end();
  assert.equal(await cell, "function");
  await told;
  assert.match((await client.listTools()).tools[0].description, /^- hold\(/m);
});

test("only a client that needs it gets a smaller cut, or loses structuredContent beside a picture", async (t) => {
  async function seenBy(name, codeMode) {
    const codecell = startStateless(t, { mcpServers: { fx: FIXTURE }, codeMode }, name);
    const { structuredContent: { value } } = await codecell.exec('return "x".repeat(60_000);');
    const whole = value.length ?? (await codecell.exec(`return (${/await results\.load\(.*\)/.exec(value.guidance)[0]}).length;`)).structuredContent.value;
    assert.equal(whole, 60_000);
    const picture = await codecell.exec('image((await picture()).content.find((block) => block.type === "image"));');
    assert.equal(picture.content[1].type, "image");
    const [exec] = (await codecell.request("tools/list")).tools;
    return [Math.round((value.prefix ?? value).length / 1000), "structuredContent" in picture, "outputSchema" in exec];
  }
  assert.deepEqual(await seenBy("codex-mcp-client"), [10, false, false]);
  assert.deepEqual(await seenBy("codex-mcp-client", { maxOutputBytes: 100_000 }), [60, false, false]);
  assert.deepEqual(await seenBy("opencode"), [44, true, true]);
  for (const name of ["claude-code", "another"]) assert.deepEqual(await seenBy(name), [60, true, true]);
});

test("a cell that shows nothing says what it called", async (t) => {
  const { exec } = await start(t, { mcpServers: { fx: FIXTURE } });
  const calls = "await add({ a: 1, b: 2 }); await fail({ message: 'no' }).catch(() => {}); await add({ a: 1, b: 3 });";
  assert.deepEqual((await exec(calls)).called, ["add ×2", "fail (failed)"]);
  for (const code of [`${calls} return 0;`, `${calls} text("done");`, "return;"]) assert.equal((await exec(code)).called, undefined);
});

test("oversized values make room for saved ones, and never the reverse", async (t) => {
  const { exec, value } = await start(t, { codeMode: { maxOutputBytes: 2000, maxSnapshotBytes: 10_000 } });
  const large = 'return ["x".repeat(3000)];';
  const kept = await value('return (await results.save("k".repeat(3000))).id;');
  const ids = [];
  for (let n = 0; n < 3; n++) ids.push((await value(large)).reference.id);
  await value('await results.save("k".repeat(3000));');
  const loads = await Promise.all([kept, ...ids].map((id) => exec(`await results.load("${id}");`)));
  assert.deepEqual(loads.map(({ status }) => status), ["completed", "failed", "failed", "completed"]);
  assert.match(loads[1].error, /made room/);
});
