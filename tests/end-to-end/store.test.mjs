// `store` and `load`.
import assert from "node:assert/strict";
import test from "node:test";
import { start } from "./support/codecell.mjs";

const outcome = (call) => `await ${call}.then(() => "kept", (error) => error instanceof RangeError ? "range" : error.name)`;

test("a write is private until its cell completes", async (t) => {
  const { exec, wait, value } = await start(t);
  await value('await store("a", 1); await store("gone", 1);');
  const held = await exec('await store("a", 2); await store("gone", undefined); await yield_control(); return [await load("a"), typeof await load("gone")];');
  assert.deepEqual(await value('return [await load("a"), await load("gone")];'), [1, 1]);
  assert.deepEqual((await wait(held.runId)).value, [2, "undefined"]);
  assert.deepEqual(await value('return [await load("a"), typeof await load("gone")];'), [2, "undefined"]);
});

test("values are copies, and null is a value", async (t) => {
  const { value } = await start(t);
  await value('const list = [1]; store("__proto__", list); list.push(2); store("null", null);');
  assert.deepEqual(await value('(await load("__proto__")).push(3); return [await load("__proto__"), await load("null") === null];'), [[1], true]);
});

test("keys and sizes have limits", async (t) => {
  const { value } = await start(t);
  const calls = {
    'store("", 1)': "TypeError",
    "store(7, 1)": "TypeError",
    'store("k".repeat(257), 1)': "TypeError",
    "load()": "TypeError",
    'store("k".repeat(256), 1)': "kept",
    'store("a", "x".repeat(256 * 1024 - 2))': "kept",
    'store("a", "é".repeat(128 * 1024))': "range",
    'store("a", "x".repeat(11 << 20))': "range",
    'store("b", "x".repeat(256 * 1024 - 2))': "kept",
    'store("c", "x".repeat(256 * 1024 - 2))': "kept",
    'store("d", "x".repeat(256 * 1024 - 2))': "range",
    'store("c", "y".repeat(256 * 1024 - 2))': "kept",
  };
  assert.deepEqual(await value(`return [${Object.keys(calls).map(outcome)}];`), Object.values(calls));
});

test("a cell whose writes no longer fit completes with a warning, and writes nothing", async (t) => {
  const { exec, wait, value } = await start(t);
  const fill = (prefix) => `for (const n of [1, 2, 3]) await store("${prefix}" + n, "x".repeat(250000));`;
  const held = await exec(`${fill("late")} await yield_control();`);
  await value(fill("early"));
  const result = await wait(held.runId);
  assert.equal(result.status, "completed");
  assert.match(result.warnings[0], /Nothing that this cell stored was kept/);
  assert.equal(await value('return typeof await load("late1");'), "undefined");
});
