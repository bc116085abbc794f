// The life of a run, and of its worker.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chmodSync } from "node:fs";
import test from "node:test";
import { BINARY, FIXTURE, GATES, assertFailed, file, start } from "./support/codecell.mjs";
import { BALLAST, allGone, ballasted, engineProcesses, eventually, isAlive, killAll, proc, templates } from "./support/processes.mjs";

const gated = (t, codeMode) => start(t, { mcpServers: { gates: GATES }, codeMode });

async function suspended(codecell, rest) {
  const { runId } = await codecell.exec(`${BALLAST} await yield_control(); ${rest}`);
  const workers = ballasted(codecell.pid);
  assert.equal(workers.length, 1);
  return { runId, workers };
}

test("the worker of a finished run is gone, and its result can be read again", async (t) => {
  const codecell = await start(t);
  const { runId, workers } = await suspended(codecell, "text('once'); return ballast.length;");
  const result = await codecell.wait(runId);
  assert.deepEqual(result, { status: "completed", value: 40 << 20, output: [{ type: "text", text: "once" }] });
  await allGone(workers);
  const again = await codecell.wait(runId);
  assertFailed(again, "invalid_input", /finished/);
  assert.deepEqual(again.lastResult, result);
});

test("the worker of a failed run is gone", async (t) => {
  const codecell = await start(t, { codeMode: { timeoutMs: 1000 } });
  for (const [rest, code] of [["null.x;", "internal_error"], ["for (;;);", "timeout"]]) {
    const { runId, workers } = await suspended(codecell, rest);
    assert.equal((await codecell.wait(runId)).code, code);
    await allGone(workers);
  }
});

test("an expired run loses its worker, and its calls are cancelled", async (t) => {
  const codecell = await gated(t, { snapshotTtlSeconds: 1 });
  const { runId } = await codecell.exec(`${BALLAST} hold({ key: "a" }); await yield_control();`);
  const workers = ballasted(codecell.pid);
  await codecell.value('await until({ key: "a", event: "cancelled" });');
  await allGone(workers);
  assertFailed(await codecell.wait(runId), "invalid_input", /expired/);
});

test("cancelling wait cancels the calls, starts no more, and ends the worker", async (t) => {
  const codecell = await gated(t);
  const { runId, workers } = await suspended(codecell, 'await hold({ key: "a" }).finally(() => hold({ key: "later" }));');
  const cancel = new AbortController();
  const cancelled = assert.rejects(codecell.wait(runId, { signal: cancel.signal }));
  await codecell.value('await until({ key: "a", event: "held" });');
  cancel.abort();
  await cancelled;
  await codecell.value('await until({ key: "a", event: "cancelled" });');
  await allGone(workers);
  assert.deepEqual(await codecell.value("return (await events()).events;"), ["held a", "cancelled a"]);
  assertFailed(await codecell.wait(runId), "invalid_input", /cancelled/);
});

test("cancelling exec stops a busy cell", async (t) => {
  const codecell = await start(t, { codeMode: { timeoutMs: 60_000 } });
  const cancel = new AbortController();
  const cancelled = assert.rejects(codecell.exec(`${BALLAST} for (;;);`, { signal: cancel.signal }));
  const worker = await eventually(() => ballasted(codecell.pid)[0], "the cell ran");
  cancel.abort();
  await cancelled;
  await allGone([worker]);
});

test("an unknown run id says what to pass", async (t) => {
  const codecell = await start(t);
  for (const runId of ["1", "00000000-0000-0000-0000-000000000000"]) assertFailed(await codecell.wait(runId), "invalid_input", /Unknown runId/);
});

test("replies that arrive during a suspension are delivered in their order of arrival", async (t) => {
  const codecell = await gated(t);
  const { runId, pendingToolCalls } = await codecell.exec(`
    const order = [];
    const all = ["a", "b", "c"].map((key) => hold({ key }).then(() => order.push(key)));
    await yield_control();
    await Promise.all(all);
    return order;`);
  assert.deepEqual(pendingToolCalls.map((call) => call.method), ["callValue", "callValue", "callValue", "yield"]);
  await codecell.value('for (const key of ["c", "a", "b"]) await release({ key });');
  assert.deepEqual((await codecell.wait(runId)).value, ["c", "a", "b"]);
});

test("a cell that has thrown lets its calls in flight finish, and drops those that are queued", async (t) => {
  const codecell = await gated(t, { maxPendingToolCalls: 1 });
  const thrown = codecell.exec('hold({ key: "sent" }); hold({ key: "queued" }); throw new Error("early");');
  await codecell.value('await until({ key: "sent", event: "held" }); await release({ key: "sent" });');
  assertFailed(await thrown, "internal_error", /early/);
  assert.deepEqual(await codecell.value("return (await events()).events;"), ["held sent", "released sent"]);
});

test("a cell that has thrown fails by the deadline, however long its calls take", async (t) => {
  const codecell = await gated(t, { timeoutMs: 300 });
  const result = await codecell.exec('hold({ key: "a" }); throw new Error("early");');
  assertFailed(result, "internal_error", /early/);
  assert.equal(result.bridgeDispatchStarted, true);
});

test("timers that are due together ring in the order in which they were set", async (t) => {
  const codecell = await start(t, { mcpServers: { fx: FIXTURE } });
  const order = await codecell.value(`
    const order = [];
    for (let i = 0; i < 40; i++) setTimeout(() => order.push(i), 5);
    return order;`);
  assert.deepEqual(order, Array.from({ length: 40 }, (_, i) => i));
});

test("the engine starts before the first cell", async (t) => {
  const codecell = await start(t);
  const template = await eventually(() => templates(codecell.pid)[0], "a template started");
  assert.equal(await codecell.value("return 1;"), 1);
  assert.deepEqual(templates(codecell.pid), [template]);
});

function underUlimit(flags) {
  const binary = file("limited", `#!/bin/sh\nulimit ${flags} && exec "$REAL" "$@"\n`);
  chmodSync(binary, 0o755);
  return { binary, env: { REAL: BINARY } };
}

test("a low soft limit on open files does not bound the waiting runs", async (t) => {
  const codecell = await start(t, {}, underUlimit("-Sn 40"));
  for (let i = 0; i < 30; i++) assert.equal((await codecell.exec("await yield_control();")).status, "waiting");
});

test("past the room for workers, the runs that have waited longest give theirs up, and lose nothing", async (t) => {
  const codecell = await start(t, { mcpServers: { gates: GATES } }, underUlimit("-n 80"));
  const oldest = await suspended(codecell, "return ballast.length;");
  const runIds = [];
  for (let n = 0; n < 50; n++) {
    const { runId } = await codecell.exec(`const held = hold({ key: "k" }); text("once"); await yield_control(); return (await held).key + ${n};`);
    runIds.push(runId);
  }
  await allGone(oldest.workers);
  const latest = await suspended(codecell, "return 0;");

  await codecell.value(`await release({ key: "k" });`);
  assert.equal((await codecell.wait(oldest.runId)).value, 40 << 20);
  for (const [n, runId] of runIds.entries()) {
    const { value, output = [] } = await codecell.wait(runId);
    assert.deepEqual([value, output], [`k${n}`, []]);
  }
  assert.equal(await codecell.value(`return (await events({})).events.filter((event) => event === "held k").length;`), 50);
  assert.ok(latest.workers.every(isAlive));
});

/** Returns the function that gives them back. */
function denyDescriptors(pid) {
  const [, before] = /^Max open files\s+(\d+)/m.exec(proc(pid, "limits"));
  const limit = (count) => execFileSync("prlimit", [`--pid=${pid}`, `--nofile=${count}:`]);
  limit(3);
  return () => limit(before);
}

test("a run that cannot get a new worker goes on waiting", async (t) => {
  const codecell = await start(t);
  const { runId } = await codecell.exec("const kept = 42; await yield_control(); return kept;");
  const allowDescriptors = denyDescriptors(codecell.pid);
  await killAll(engineProcesses(codecell.pid));
  await codecell.client.ping();
  for (let i = 0; i < 2; i++) assertFailed(await codecell.wait(runId), "runtime_unavailable", /still waiting.*open files/s);
  allowDescriptors();
  assert.equal((await codecell.wait(runId)).value, 42);
});

test("a large reply reaches its cell when no descriptor is left", async (t) => {
  const codecell = await gated(t);
  const { runId } = await codecell.exec(`await yield_control(); const key = "k".repeat(2e6); return (await Promise.all([hold({ key }), release({ key })]))[0].key.length;`);
  denyDescriptors(codecell.pid);
  assert.equal((await codecell.wait(runId)).value, 2e6);
});

test("runs that await no tool give up their workers, however large their replies may be", async (t) => {
  const codeMode = { maxSnapshotBytes: 128 << 20, memoryLimitBytes: 128 << 20 };
  const codecell = await start(t, { codeMode }, underUlimit("-n 80"));
  for (let i = 0; i < 50; i++) assert.equal((await codecell.exec("await yield_control();")).status, "waiting");
});
