// Result types that are learned from calls.
import assert from "node:assert/strict";
import { readFileSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { configFile, run, scratch, server, start } from "./support/codecell.mjs";

const listing = (names, expose) =>
  server("tests/end-to-end/support/listed-tools.mjs", { expose, env: { TOOLS: JSON.stringify(names.map((name) => ({ name }))) } });
const mcpServers = { plain: listing(["give"], "global"), spaced: listing(["give"]) };
const give = (value, tool = "give") => `await ${tool}({ result: { structuredContent: ${JSON.stringify(value)} } });`;
const OBSERVED = "return (await give.describe()).observedOutput;";
const keyed = (keys, value) => Object.fromEntries(keys.map((key) => [key, value]));

test("shapes merge, and keys that are data are not kept", async (t) => {
  const dataKeys = ["ada@example.com", "2026-01-02", "src/main.rs", "notes.txt", "42", "PROJ-12", "user_7", "U024BE7LH", "cus_NffrFeUfNVxHib", "f47ac10b-58cc-4372-a567-0e02b2c3d479", "Ada Lovelace"];
  const cases = [
    [[{ a: 1, b: "x" }, { a: null, c: [true, 1] }], "{ a: number | null; b?: string; c?: (number | boolean)[] }"],
    [[{ rows: [] }, { rows: [{ sha256: "x" }, { sha256: "y", "content-type": "z" }] }], '{ rows: { "content-type"?: string; sha256: string }[] }'],
    [[keyed(["ada", "bob", "cy", "di"], { age: 1 })], "Record<string, { age: number }>"],
    [[{ ada: 1 }, { "bob@example.com": 2 }], "Record<string, number>"],
    [[{ total: 1, next: "x", "a@b.c": true }], "({ next: string; total: number } & Record<string, boolean>)"],
    ...dataKeys.map((key) => [[{ by: { [key]: 1 } }], "{ by: Record<string, number> }"]),
  ];
  const codecell = await start(t, { mcpServers: { plain: listing(cases.map((_, n) => `t${n}`), "global") } });
  for (const [n, [values, hint]] of cases.entries()) {
    const calls = values.map((value) => give(value, `t${n}`)).join("");
    assert.equal(await codecell.value(`${calls} return (await t${n}.describe()).observedOutput;`), hint, JSON.stringify(values));
  }
});

test("JSON in text counts, failures do not, and the API files follow", async (t) => {
  const codecell = await start(t, { mcpServers });
  const files = 'return [(await API.read("tools/give.d.ts")).content, (await API.read("mcp/spaced.d.ts")).content];';
  assert.doesNotMatch((await codecell.value(files)).join(), /observed/);
  const [global, method] = await codecell.value(`
    const result = { content: [{ type: "text", text: '\\n{"id": 7}' }] };
    await MCP.spaced.give({ result: { isError: true, structuredContent: { fault: 1 } } });
    await give({ result }), await MCP.spaced.give({ result });
    return [(await give.describe()).observedOutput, (await MCP.spaced.give.describe()).observedOutput];`);
  assert.equal(global, "string /* JSON: { id: number } */");
  assert.match(method, /text: string \/\* JSON: { id: number }/);
  assert.doesNotMatch(method, /fault/);
  for (const content of await codecell.value(files)) assert.match(content, /observed.*id: number/);
});

test("a wide and deep result gives a bounded hint", async (t) => {
  const codecell = await start(t, { mcpServers });
  const hint = await codecell.value(`
    const tree = (depth) => depth ? Object.fromEntries([..."abcdefgh"].map((key, n) => ["field_" + key, n ? tree(depth - 1) : 1])) : "x";
    await give({ result: { structuredContent: tree(5) } }); ${OBSERVED}`);
  assert.ok(hint.length <= 2000 && hint.includes("field_a: number"), hint);
});

test("shapes outlast the process in a private file, which is written only on a change", () => {
  const stateDir = scratch();
  const path = join(stateDir, "result-shapes-1.json");
  const exec = (code, codeMode) => run(["exec", "-e", code, "--config", configFile({ stateDir, mcpServers, codeMode })]).stdout.trim();
  assert.equal(exec(give({ name: "Marmalade" }) + OBSERVED, { durable: false }), "{ name: string }");
  assert.deepEqual(readdirSync(stateDir), []);

  writeFileSync(path, "damaged");
  exec(give({ name: "Marmalade" }));
  const { ino, mode } = statSync(path);
  assert.equal(mode & 0o777, 0o600);
  assert.doesNotMatch(readFileSync(path, "utf8"), /Marmalade/);
  assert.equal(exec(OBSERVED), "{ name: string }");
  exec(give({ name: "Quince" }));
  assert.equal(statSync(path).ino, ino);
});
