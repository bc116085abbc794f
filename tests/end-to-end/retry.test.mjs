// A failed cell is mended, and nothing is done twice.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import test from "node:test";
import { assertFailed } from "./support/codecell.mjs";
import { assertValue, installation, statuses } from "./support/installation.mjs";
import { eventually } from "./support/processes.mjs";

const range = (from, to) => Array.from({ length: to - from + 1 }, (_, index) => from + index);
const ONE = 'const one = await act({ key: "one" });';

async function setUp(t, codeMode) {
  const site = installation(t, codeMode);
  return { site, codecell: await site.launch() };
}

test("a cell that fails at call 40 of 64 goes on from there", async (t) => {
  const { site, codecell } = await setUp(t);
  const cell = (bad) => `let sum = 0; for (let key = 1; key <= 64; key++) sum += (await act({ key, fails: key === ${bad} })).key; return sum;`;
  const failed = await codecell.exec(cell(40));
  assert.deepEqual(failed.calls, range(1, 40).map((n) => ({ n, tool: "act", summary: `act key: ${n}, fails: ${n === 40}`, status: n === 40 ? "failed" : "done" })));
  assert.equal(failed.omittedCalls, undefined);
  assert.match(failed.retryHint, /retryOf/);
  const mended = await codecell.retry(failed, cell(0));
  assertValue(mended, 2080);
  assert.equal(mended.reusedCalls, 39);
  assert.deepEqual(site.effects().map(Number), [...range(1, 40), ...range(40, 64)]);
});

test("50 calls are listed: those that are not done, and then the latest", async (t) => {
  const { codecell } = await setUp(t);
  const failed = await codecell.exec("for (let key = 1; key <= 64; key++) await act({ key, fails: key === 3 }).catch(() => {}); throw 1;");
  assert.deepEqual(failed.calls.map(({ n }) => n), [3, ...range(16, 64)]);
  assert.equal(failed.omittedCalls, 14);
});

test("keys match in any order, equal calls are reused in order, and a failed call is sent again", async (t) => {
  const { site, codecell } = await setUp(t);
  const refused = 'await act({ key: "no", fails: true })';
  const failed = await codecell.exec(`for (const _ of [1, 2]) await act({ key: "a", deep: [{ x: 1, y: 2 }] }); ${refused};`);
  const mended = await codecell.retry(failed, `const times = [];
    for (const _ of [1, 2, 3]) times.push((await act({ deep: [{ y: 2, x: 1 }], key: "a" })).times);
    ${refused}.catch(() => {}); return times;`);
  assertValue(mended, [1, 2, 3]);
  assert.deepEqual(site.effects(), ["a", "a", "no", "a", "no"]);
});

for (const [what, ending, code, pattern] of [
  ["a timeout", "for (;;);", "timeout", /still running/],
  ["running out of memory", "new Uint8Array(1 << 30).fill(1);", "runtime_unavailable", /memory/],
]) {
  test(`a retry follows ${what}`, async (t) => {
    const { site, codecell } = await setUp(t, { timeoutMs: 2000 });
    const failed = await codecell.call("exec", { code: ONE + ending, awaitResults: true });
    assertFailed(failed, code, pattern);
    assertValue(await codecell.retry(failed, `${ONE} return one.times;`), 1);
    assert.deepEqual(site.effects(), ["one"]);
  });
}

test("an unanswered call is sent again only if its tool is safe to repeat, or it is in rerun", async (t) => {
  const { site, codecell } = await setUp(t, { timeoutMs: 2000 });
  const calls = `[act, look, put].map((tool, key) => tool({ key, after: ${site.gate("g")} }))`;
  const failed = await codecell.exec(`${calls}; await act({ key: "last" }); throw 1;`);
  assert.deepEqual(statuses(failed), ["unknown", "unknown", "unknown", "done"]);
  site.open("g");
  const cell = `return Promise.all(${calls}.map((call) => call.then(({ times }) => times, ({ code }) => code)));`;
  assertValue(await codecell.retry(failed, cell), ["effect_unknown", 2, 2]);
  assertValue(await codecell.retry(failed, cell, [1]), [2, 2, 2]);
});

test("a chain of retries knows all that the earlier runs did, even through a syntax error", async (t) => {
  const { site, codecell } = await setUp(t);
  const first = await codecell.exec(`${ONE} throw 1;`);
  const second = await codecell.retry(first, 'await act({ key: "two" }); throw 2;');
  const third = await codecell.retry(second, "return (;");
  assert.deepEqual(statuses(third), ["done", "done"]);
  const last = await codecell.retry(third, `await act({ key: "two" }); ${ONE} return one.times;`);
  assertValue(last, 1);
  assert.deepEqual([last.reusedCalls, site.effects()], [2, ["one", "two"]]);
});

test("a retry has the same seed and clock, after a kill too", async (t) => {
  const { site, codecell } = await setUp(t);
  const call = "const { key } = await act({ key: [Math.random(), Date.now(), crypto.randomUUID(), new Date().toISOString()].join() });";
  const failed = await codecell.exec(`${call} throw 1;`);
  assertValue(await codecell.retry(failed, `${call} return key;`), site.effects()[0]);
  await codecell.kill();
  assertValue(await (await site.launch()).retry(failed, `${call} return key;`), site.effects()[0]);
  assert.equal(site.effects().length, 1);
});

test("another part of a truncated result costs no call", async (t) => {
  const { site, codecell } = await setUp(t, { maxOutputBytes: 1024 });
  const call = 'const { padding } = await act({ key: "big", pad: 5000 });';
  const cut = await codecell.exec(`${call} text(padding);`);
  assertValue(await codecell.retry(cut, `${call} return padding.length;`), 5000);
  assert.deepEqual(site.effects(), ["big"]);
});

test("an unknown or expired retryId, or a wrong rerun, runs nothing", async (t) => {
  const { site, codecell } = await setUp(t, { snapshotTtlSeconds: 2 });
  const failed = await codecell.exec(`${ONE} throw 1;`);
  assertFailed(await codecell.retry(failed, ONE, [2]), "invalid_input", /`rerun` has 2/);
  for (const retryId of ["nonsense", randomUUID()]) assertFailed(await codecell.retry({ retryId }, ONE), "invalid_input", /Unknown retryOf/);
  await eventually(async () => /Unknown retryOf/.test((await codecell.retry(failed, ONE)).error), "the retryId expired");
  assert.deepEqual(site.effects(), ["one"]);
});

test("exec --retry-of goes on from an earlier command", (t) => {
  const site = installation(t);
  const failed = site.command("exec", "-e", `${ONE} throw 1;`);
  assert.equal(failed.status, 1);
  const mended = ["exec", "--retry-of", /--retry-of (\S+)/.exec(failed.stderr)[1], "-e", `${ONE} return one.times;`];
  assert.equal(site.command(...mended).stdout, "1\n");
  assert.equal(site.command(...mended, "--rerun", "1").stdout, "2\n");
});
