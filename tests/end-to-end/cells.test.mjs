// What a cell sees, and how its faults read.
import assert from "node:assert/strict";
import test from "node:test";
import { GATES, assertFailed, start } from "./support/codecell.mjs";

test("a syntax error is placed at its cause", async (t) => {
  const codecell = await start(t);
  for (const [source, words, position] of [
    ["return 1 }", "token '}'", "1:10"],
    ["if (1) {}\n} // }\nreturn 2;", "token '}'", "2:1"],
    ["await text(`é${1}}`);\n});", "token '}'", "2:1"],
    ["1;\n}); (async () => {", "token '}'", "2:1"],
    ["let a; let a; }", "already been declared", "1:12"],
    ["if (1) {\n  return 1;\n", "end of input", "2:12"],
    [`[{},${"1,".repeat(1_000_000)};`, "token ';'", "1:2000005"],
  ]) {
    assertFailed(await codecell.exec(source), "invalid_input", new RegExp(`^SyntaxError.*${words}.*\\n +at cell\\.js:${position}$`));
  }
});

test("large data may hold words that look like module access, and real access is still refused", async (t) => {
  const codecell = await start(t);
  assert.equal(await codecell.value(`return ["required", "import duty", ${"1,".repeat(1_000_000)}].length;`), 1_000_002);
  for (const call of ["require ('a')", "(require)('a')", "import /* a */ ('a')", "import\n('a')"]) {
    assertFailed(await codecell.exec(`if (false) ${call};`), "invalid_input", /no modules/);
  }
});

test("every way to run out of memory has one code", async (t) => {
  const codecell = await start(t);
  const moduleWithMemory = "new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0, 5, 4, 1, 0, 128, 64])";
  for (const source of [
    "new ArrayBuffer(2 ** 29);",
    "new ArrayBuffer(0, { maxByteLength: 2 ** 29 }).resize(2 ** 29);",
    "new SharedArrayBuffer(0, { maxByteLength: 2 ** 29 }).grow(2 ** 29);",
    "new WebAssembly.Memory({ initial: 8192 });",
    "new WebAssembly.Memory({ initial: 1 }).grow(8192);",
    `await WebAssembly.instantiate(${moduleWithMemory});`,
  ]) {
    assertFailed(await codecell.exec(source), "runtime_unavailable", /memoryLimitBytes/);
  }
  assertFailed(await codecell.exec("new WebAssembly.Memory({ initial: 1, maximum: 1 }).grow(1);"), "internal_error", /Maximum/);
});

test("no tool takes the name of a global", async (t) => {
  const bare = await start(t, { mcpServers: { gates: { ...GATES, expose: "namespace" } } });
  const globals = await bare.value(`
    const names = new Set();
    for (let o = globalThis; o; o = Object.getPrototypeOf(o)) for (const name of Object.getOwnPropertyNames(o)) names.add(name);
    return [...names];`);
  assert.ok(["MCP", "Array", "toString"].every((name) => globals.includes(name)));
  const crowded = await start(t, { mcpServers: { gates: { ...GATES, args: [...GATES.args, ...globals] } } });
  const callable = await crowded.value("return catalog.all().map((tool) => tool.callableName);");
  assert.ok(callable.length > globals.length);
  // Cells written for OpenClaw may call a tool named `image`, so that one keeps its name.
  assert.deepEqual(callable.filter((name) => globals.includes(name)), ["image"]);
});
