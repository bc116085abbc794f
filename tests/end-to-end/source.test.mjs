// The forms in which a cell's source may come: fenced, typed, or as an editor saved it.
import assert from "node:assert/strict";
import test from "node:test";
import { assertFailed, start } from "./support/codecell.mjs";

const at = (words, position) => new RegExp(`${words}.*\\n +at cell\\.js:${position}$`);

test("one fence around the source is dropped", async (t) => {
  const codecell = await start(t);
  for (const source of [
    "```\nreturn 7;\n```",
    "```python title=a\nreturn 7; // done\n```",
    "\ufeff\r\n\r\n  ```ts\r\nreturn 7 as number;\r\n  ```  \r\n\r\n",
    "```js\rreturn 7;\r```",
    "~~~~js\nreturn `\n~~~~\n`.length + 1;\n~~~~~",
    "````js\n/*\n```\n*/ return 7;\n````",
    "```js\nreturn +`7````",
    "```js return 7```",
    "```return 7;\n```",
    "```js const n = 7;\nreturn n;\n```",
    "~~~1; return 7;",
  ]) {
    assert.equal(await codecell.value(source), 7, source);
  }
  for (const source of ["```js\nreturn 7;", "```js\nreturn 7;\n```\nDone.", "```js\ntext(1)\n```\nthen\n```js\ntext(2)\n```"]) {
    assertFailed(await codecell.exec(source), "invalid_input", /not one fenced block/);
  }
  assertFailed(await codecell.exec("```bash\nls -la\n```"), "invalid_input", /shell command/);
});

test("types are stripped unchecked, and JavaScript keeps its meaning", async (t) => {
  const codecell = await start(t);
  for (const [source, value] of [
    ["const a = 1, b = 2, c = 0; return a < b > (c);", true],
    ["const n: string = await Promise.resolve<number>(2); if (n) return n!;", 2],
    ["type A = { n: 1 }\ninterface B extends A {}\ndeclare const c: B;\nnamespace N { export type T = 1 }\nreturn { n: 1 } satisfies A;", { n: 1 }],
    ["abstract class A<T> { abstract f(): T; private readonly n?: number = 3; }\nclass B extends A<1> implements A<1> {}\nreturn new B();", { n: 3 }],
    ["function f(a: 1): 1;\nfunction f(this: any, a?: any) { return a; }\nconst g = async <T,>(x: T): Promise<T> => x;\nreturn g(f(4));", 4],
    ["let a: number = 1\ntype T = 1\n(a = 5)\nreturn a", 5],
    ["const sloppy: boolean = (function () { return this; })() === globalThis; undeclared = 1; return sloppy;", true],
  ]) {
    assert.deepEqual(await codecell.value(source), value, source);
  }
});

test("positions are those of the source as sent", async (t) => {
  const codecell = await start(t);
  for (const [source, position] of [
    ['let a: "é漢😀" = 1; throw new Error("here");', "1:26"],
    ['\n```ts\r\ninterface A {\r\n  é: 1\r\n}\r\n  throw new Error("here");\r\n```', "6:9"],
    ['\ufeffthrow new Error("here");', "1:7"],
    ['```js throw new Error("here");```', "1:13"],
  ]) {
    assertFailed(await codecell.exec(source), "internal_error", at("here", position));
  }
});

test("of two failed readings, the one that got further is reported", async (t) => {
  const codecell = await start(t);
  for (const [source, words, position] of [
    ["const a = ;", "Unexpected token ';'", "1:11"],
    ["1;\r2;\rconst a = ;", "Unexpected token ';'", "3:11"],
    ['const a: "😀" = 1; const b = ;', "Expression expected", "1:30"],
    ["```ts\nlet a: number;\nlet a: string;\n```", "already been declared", "3:5"],
    ["const a: number = 1; }\nreturn a;", "token '}'", "1:22"],
    ["let a: 1;\nif (a) {\n  return 1;\n", "end of input", "3:12"],
  ]) {
    assertFailed(await codecell.exec(source), "invalid_input", at(`^SyntaxError.*${words}`, position));
  }
});

test("syntax that needs generated code is refused by name, and modules stay refused", async (t) => {
  const codecell = await start(t);
  for (const [source, words, position] of [
    ["text(1);\nenum A { B }", "enum.*Use an object", "2:1"],
    ["const enum A { B }", "enum", "1:1"],
    ["namespace A { export const b = 1; }", "namespace.*Use an object", "1:1"],
    ["class A { constructor(private b: 1) {} }", "parameter property.*this.x = x", "1:31"],
    ["return <number>1;", "value as T", "1:8"],
    ["class A { @log b(): void {} }", "decorator", "1:11"],
    ['import type { A } from "a";', "no modules", "1:\\d+"],
    ['let a: 1;\nimport type B from "b";', "no modules", "2:\\d+"],
    ["let a: 1;\nexport type B = 1;", "no modules", "2:\\d+"],
    ['let a: "é";\nif (a) (require as any)("fs");', "no modules", "2:8"],
  ]) {
    assertFailed(await codecell.exec(source), "invalid_input", at(words, position));
  }
});

test("source that is too deep or too large to parse is refused as such", async (t) => {
  const codecell = await start(t);
  const deep = 100_000;
  for (const source of [
    `return ${"[".repeat(deep)}${"]".repeat(deep)};`,
    `let a: 1; return ${"[".repeat(deep)}${"]".repeat(deep)};`,
    `let a: 1; if (a) return ${"!".repeat(deep)}a;`,
    `let a: 1; ${"if (a) ".repeat(3000)} ${"[".repeat(deep)}`,
    `let a: ${"A<".repeat(deep)}1${">".repeat(deep)};`,
  ]) {
    assertFailed(await codecell.exec(source), "invalid_input", /nested too deeply/);
  }
  assertFailed(await codecell.exec(`return ${"[".repeat(1000)};`), "invalid_input", at("token ';'", "1:1008"));
  assertFailed(await codecell.exec(`let a: 1; // ${"a".repeat(1 << 20)}`), "invalid_input", /over 1 MiB/);
  assert.equal(await codecell.value(`let a: 1; return ${"[".repeat(100)}${"]".repeat(100)}.length;`), 1);
});

test("only whole words count as module access, and a type argument that ran is named", async (t) => {
  const codecell = await start(t);
  assertFailed(await codecell.exec("let important; let important;"), "invalid_input", /already been declared/);
  assertFailed(await codecell.exec('if (false) require?.("fs");'), "invalid_input", /no modules/);
  assertFailed(await codecell.exec('new Set<string>(["a"]);'), "internal_error", /type argument/);
});
