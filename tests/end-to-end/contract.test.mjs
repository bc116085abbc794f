// The edges of the cell contract: a few lines of JavaScript, and the exact reply.
import assert from "node:assert/strict";
import test from "node:test";
import { FIXTURE, GATES, assertFailed, start } from "./support/codecell.mjs";

const mcpServers = { fx: FIXTURE, "my-server": { ...FIXTURE, expose: "namespace" } };
const nest = (levels, leaf) => `let deep = ${leaf}; for (let i = 1; i < ${levels}; i++) deep = { deep };`;
const SERDE_KEY = "$serde_json::private::RawValue";

const VALUES = {
  "half a surrogate pair in arguments": [String.raw`return echo({ s: "a\ud800", "\udc00": "\\ud800" });`, { s: "a�", "�": "\\ud800" }],
  "deep arguments are not altered": [
    `${nest(110, String.raw`{ path: "C:\\udo" }`)} return JSON.stringify(await echo(deep)) === JSON.stringify(deep);`,
    true,
  ],
  "numbers keep every digit": ["return echo({ n: [1e21, 0.1 + 0.2, 5e-324, 2 ** 64, -0] });", { n: [1e21, 0.1 + 0.2, 5e-324, 2 ** 64, 0] }],
  "keys keep their order": ["return Object.keys(await echo({ b: 1, a: 2 }));", ["b", "a"]],
  "a key that the JSON library knows is data": [`return [{ "${SERDE_KEY}": "[1]" }, { "${SERDE_KEY}": 1 }];`, [{ [SERDE_KEY]: "[1]" }, { [SERDE_KEY]: 1 }]],
  "long arrays keep every member": ["return Array.from({ length: 513 }, (_, i) => i);", Array.from({ length: 513 }, (_, i) => i)],
  "helpers on Object.prototype": ["Object.prototype.get = Object.prototype.set = () => {}; return fail().catch((e) => e.code);", "tool_error"],
  "replaced built-ins": [
    `Promise = JSON = Object = Uint8Array = ArrayBuffer = Array.prototype[Symbol.iterator] = null;
     return [await add({ a: 1, b: 2 }), new TextDecoder().decode(new TextEncoder().encode("é"))];`,
    [{ sum: 3 }, "é"],
  ],
  "a timer's id as an object's key": ["const ids = { [setTimeout(() => fail())]: 1 }; for (const id in ids) clearTimeout(id); return 1;", 1],
  "cleared timers hold no slot": ["for (let i = 0; i < 1000; i++) clearTimeout(setTimeout(() => {}, 1e6)); return 1;", 1],
  "a request that is too large": ['return echo({ s: "x".repeat(11e6) }).catch((e) => e.code);', "invalid_input"],
  "paths that list nothing, or are refused": [
    'return Promise.all(["mcp/", "nope", "..", "./tools"].map((path) => API.list(path).then((r) => r.files.length, (e) => e.code)));',
    [2, 0, "invalid_input", "invalid_input"],
  ],
};

const ERRORS = {
  "a misspelt tool": ["listInvoices();", /^ReferenceError: listInvoices is not defined.*list_invoices or MCP\.myServer\.listInvoices\?\n +at cell\.js:1:1$/],
  "an unknown name": ["nope();", /nope is not defined.*catalog\.search/],
  "an unknown name, with built-ins replaced": ["String.prototype.replace = RegExp.prototype.exec = null; nope();", /nope is not defined.*catalog\.search/],
  "a method under its original name": ["MCP.myServer.list_invoices();", /not a function.*MCP\.myServer\.listInvoices/],
  "an unknown method": ["MCP.myServer.nope();", /not a function.*MCP\.myServer\.\$api\(\)/],
  "the tools object of other runtimes": ["tools.add();", /catalog\.all\(\)/],
  Buffer: ['Buffer.from("a");', /TextEncoder/],
  "a cause": ['throw new Error("outer", { cause: "inner" });', /^Error: outer\n +at cell\.js:1:7\nCaused by: inner$/],
  "a cause that is the error itself": ['const e = new Error("e"); e.cause = e; throw e;', /^Error: e\n.*(\nCaused by: Error: e\n.*){5}$/],
  "Promise.any": ['await Promise.any([fail({ message: "one" }), fail({ message: "two" })]);', /^AggregateError.*Caused by: Error: one.*Caused by: Error: two/s],
  "a rejection in an async timer": ['setTimeout(async () => { throw new Error("late"); }); return 1;', /^Error: late\n +at cell\.js:1:32$/],
  "a getter in the value": ['return { get a() { throw new Error("getter"); } };', /^Error: getter/],
};

test("values", async (t) => {
  const codecell = await start(t, { mcpServers });
  for (const [name, [source, value]] of Object.entries(VALUES)) {
    await t.test(name, async () => assert.deepEqual(await codecell.value(source), value));
  }
});

test("errors", async (t) => {
  const codecell = await start(t, { mcpServers });
  for (const [name, [source, pattern]] of Object.entries(ERRORS)) {
    await t.test(name, async () => assertFailed(await codecell.exec(source), "internal_error", pattern));
  }
});

test("each size limit says what to send instead", async (t) => {
  const codecell = await start(t, { mcpServers });
  for (const [source, pattern] of [
    [`return 1;${" ".repeat(4 << 20)}`, /4194304.*with a tool/],
    [`return ${"[".repeat(1e5)}${"]".repeat(1e5)};`, /nested too deeply.*JSON\.parse/],
    [`${nest(128, "{}")} await echo(deep);`, /not called.*127 levels/],
    ["for (let i = 0; i < 145; i++) setTimeout(() => {});", /144.*in batches/],
  ]) {
    assertFailed(await codecell.exec(source), "invalid_input", pattern);
  }
});

test("a truncated value stays within reach, however many members it has", async (t) => {
  const codecell = await start(t, { codeMode: { timeoutMs: 60_000 } });
  const { reference } = await codecell.value("return Array(1.5e6).fill(1);");
  assert.deepEqual([reference.bytes, reference.count], [3_000_001, 1.5e6]);
  assert.equal(await codecell.value(`return (await results.load("${reference.id}")).length;`), 1.5e6);
  const wide = await codecell.value("return { ...Array(4e5).fill(1) };");
  assert.equal(await codecell.value(`return (await results.load("${wide.reference.id}"))[399999];`), 1);
});

test("a result spends nothing on indentation or empty fields", async (t) => {
  const { client } = await start(t);
  const { content } = await client.callTool({ name: "exec", arguments: { code: "return { a: [1] };" } });
  assert.deepEqual(content, [{ type: "text", text: '{"status":"completed","value":{"a":[1]}}' }]);
});

test("a call that nobody awaited shows as pending, wait blocks for it, and a reply with no news is tiny", async (t) => {
  const codecell = await start(t, { mcpServers: { gates: GATES } });
  const waiting = await codecell.exec('hold({ key: "a" }); yield_control(); return "done";');
  assert.deepEqual(waiting.pendingToolCalls.map(({ method }) => method), ["callValue", "yield"]);
  assert.ok(JSON.stringify(waiting).length < 256);
  const resumed = codecell.wait(waiting.runId);
  await codecell.value('await until({ key: "a", event: "held" }); await release({ key: "a" });');
  assert.deepEqual(await resumed, { status: "completed", value: "done" });
});

test("run ids are random, and differ from one launch to the next", async (t) => {
  const ids = [];
  for (const codecell of [await start(t), await start(t)]) {
    for (let i = 0; i < 2; i++) ids.push((await codecell.exec("await yield_control();")).runId);
  }
  assert.equal(new Set(ids).size, 4);
  for (const id of ids) assert.match(id, /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[\da-f]{4}-[\da-f]{12}$/);
});
