// A worker that is killed, crashes or is slow, and what becomes of its run's calls.
import assert from "node:assert/strict";
import test from "node:test";
import { assertReason, assertValue, installation, statuses, texts } from "./support/installation.mjs";
import { BALLAST, ballasted, eventually, isAlive, killAll } from "./support/processes.mjs";

const workerOf = (codecell) => eventually(() => ballasted(codecell.pid)[0], "the cell ran");
const spin = (ms) => `for (const start = Date.now(); Date.now() - start < ${ms}; );`;

for (const durable of [true, false]) {
  test(`with durable: ${durable}, a run whose worker is killed during wait goes on, each time`, async (t) => {
    const site = installation(t, { durable });
    const codecell = await site.launch();
    const runId = await codecell.suspend(`${BALLAST} text("seen"); await yield_control(); const times = [];
      for (const [key, after] of [["a", ${site.gate("a")}], ["b", ${site.gate("b")}]]) { text(key); times.push((await act({ key, after })).times); }
      return times;`);
    const waiting = codecell.wait(runId);
    for (const key of ["a", "b"]) {
      await site.untilEffect(key);
      await killAll([await workerOf(codecell)]);
      site.open(key);
    }
    const result = await waiting;
    assertValue(result, [1, 1]);
    assert.deepEqual([texts(result), site.effects()], [["a", "b"], ["a", "b"]]);
  });
}

test("the calls of a run go on while it is rebuilt, and hold up no other run's", async (t) => {
  const site = installation(t, { timeoutMs: 10_000 });
  const codecell = await site.launch({ config: { mcpServers: { serial: site.ledgerServer({}, { expose: "namespace" }) } } });
  const runId = await codecell.suspend(`${BALLAST} for (let i = 0, x = 0; i < 1e8; i++) globalThis.x = x = (x * 31 + i) | 0;
    const call = MCP.serial.act({ key: "first", after: ${site.gate("g")} }); await yield_control(); return (await call).structuredContent.times;`);
  await killAll([await workerOf(codecell)]);
  const waiting = codecell.wait(runId);
  const rebuilding = await workerOf(codecell);
  process.kill(rebuilding, "SIGSTOP");
  site.open("g");
  const other = await codecell.exec('await MCP.serial.act({ key: "other" }); return 1;').finally(() => process.kill(rebuilding, "SIGCONT"));
  assertValue(other, 1);
  assertValue(await waiting, 1);
  assert.deepEqual(site.effects(), ["first", "other"]);
});

for (const workers of ["fork", "spawn"]) {
  test(`${workers}: a crash of the engine is reported and logged by its signal, and can be retried`, async (t) => {
    const site = installation(t, { workers });
    const codecell = await site.launch();
    const signals = ["SIGABRT", "SIGILL", "SIGTRAP", "SIGSEGV"];
    for (const signal of signals) {
      const call = `const { times } = await act({ key: "${signal}" });`;
      const running = codecell.exec(`${call} ${BALLAST} for (;;);`);
      const worker = await workerOf(codecell);
      // A handler that expects the fault to recur lets the first SIGSEGV pass.
      await eventually(() => !isAlive(worker) || !signalled(worker, signal), "the worker ended");
      const failed = await running;
      assertReason(failed, "runtime_unavailable", "engine_crashed");
      assert.match(failed.error, new RegExp(signal));
      assert.doesNotMatch(failed.error, /memory/i);
      assert.deepEqual(statuses(failed), ["done"]);
      await eventually(() => codecell.log().includes(signal), `the log named ${signal}`);
      assertValue(await codecell.retry(failed, `${call} return times;`), 1);
    }
    assert.deepEqual(site.effects(), signals);
  });
}

function signalled(pid, signal) {
  try {
    return process.kill(pid, signal);
  } catch (error) {
    if (error.code !== "ESRCH") throw error;
    return false;
  }
}

for (const [what, cell] of [
  ["works on each of many queued replies", `await Promise.all(Array.from({ length: 30 }, async (_, key) => { await look({ key }); ${spin(100)} }));`],
  ["is busy as the deadline passes", `await new Promise((done) => setTimeout(done, 700)); ${spin(500)} await new Promise((done) => setTimeout(done, 50));`],
]) {
  test(`a cell that ${what} is waiting, and then completes`, async (t) => {
    const codecell = await installation(t, { timeoutMs: 1000 }).launch();
    await eventually(async () => (await codecell.exec('await look({ key: "up" });')).status === "completed", "the server was up");
    const runId = await codecell.suspend(`${cell} return "done";`);
    let result;
    do result = await codecell.wait(runId);
    while (result.status === "waiting");
    assertValue(result, "done");
  });
}
