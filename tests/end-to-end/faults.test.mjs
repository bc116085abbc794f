// What happens when a process is killed, the catalog changes, or the binary is replaced.
import assert from "node:assert/strict";
import { constants, copyFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { BINARY, FIXTURE, GATES, scratch, start } from "./support/codecell.mjs";
import { BALLAST, allGone, ballasted, descendants, engineProcesses, eventually, killAll, proc, templates } from "./support/processes.mjs";

const SUSPEND = "const kept = 41; await yield_control(); return kept + 1;";
const HELD = `text("before"); ${BALLAST} const { key } = await hold({ key: "k" }); text("after"); return key;`;
const UNTIL_HELD = 'await until({ key: "k", event: "held" });';

/** The cell HELD ends as if nothing had happened to it. */
async function assertGoesOn(codecell, running) {
  await codecell.value('await release({ key: "k" });');
  assert.deepEqual(await running, { status: "completed", value: "k", output: ["before", "after"].map((text) => ({ type: "text", text })) });
  assert.deepEqual(await codecell.value("return (await events()).events;"), ["held k", "released k"]);
}

for (const workers of ["fork", "spawn"]) {
  const launch = (t, config, options) => start(t, { codeMode: { workers, timeoutMs: 60_000 }, ...config }, options);

  test(`${workers}: a worker has no environment, and the right parent`, async (t) => {
    const codecell = await launch(t);
    await codecell.exec(`${BALLAST} await yield_control();`);
    const [worker] = ballasted(codecell.pid);
    assert.match(proc(worker, "cmdline"), workers === "fork" ? /template/ : /worker/);
    assert.equal(proc(worker, "comm"), "codecell-engine\n");
    assert.equal(proc(worker, "environ"), "");
    assert.equal(templates(codecell.pid).length, workers === "fork" ? 1 : 0);
  });

  test(`${workers}: a worker that is killed in the middle of exec is rebuilt, and harms no other`, async (t) => {
    const codecell = await launch(t, { mcpServers: { gates: GATES } });
    const neighbour = await codecell.exec(SUSPEND);
    const running = codecell.exec(HELD);
    await codecell.value(UNTIL_HELD);
    await killAll([await eventually(() => ballasted(codecell.pid)[0], "the cell ran")]);
    await assertGoesOn(codecell, running);
    assert.equal((await codecell.wait(neighbour.runId)).value, 42);
    assert.equal(await codecell.value("return 1;"), 1);
  });

  test(`${workers}: a suspended run whose worker was killed is rebuilt`, async (t) => {
    const codecell = await launch(t);
    const { runId } = await codecell.exec(`${BALLAST} ${SUSPEND}`);
    await killAll(ballasted(codecell.pid));
    assert.equal((await codecell.wait(runId)).value, 42);
  });

  test(`${workers}: workers that are killed while they wait for a cell fail none`, async (t) => {
    const codecell = await launch(t);
    const ready = () => engineProcesses(codecell.pid).filter((pid) => !templates(codecell.pid).includes(pid));
    await eventually(() => ready().length === 3, "three workers were ordered");
    await killAll(ready());
    assert.equal(await codecell.value("return 1;"), 1);
  });

  test(`${workers}: a killed host leaves no process behind`, async (t) => {
    // The server has a child that ignores both the end of its input and SIGTERM.
    const wrapped = { ...GATES, command: "sh", args: ["-c", `(trap '' TERM; exec sleep 600) & exec "$@"`, "sh", GATES.command, ...GATES.args] };
    const codecell = await launch(t, { mcpServers: { wrapped } });
    await codecell.exec(SUSPEND);
    const lost = assert.rejects(codecell.exec(`${BALLAST} for (;;);`));
    await eventually(() => ballasted(codecell.pid)[0], "the cell ran");
    const all = descendants(codecell.pid);
    assert.ok(all.some((pid) => proc(pid, "comm") === "sleep\n"));
    await killAll([codecell.pid]);
    await allGone(all);
    await lost;
  });

  test(`${workers}: a new engine comes from the running binary, whatever is on the disk`, async (t) => {
    const binary = join(scratch(), "codecell");
    copyFileSync(BINARY, binary, constants.COPYFILE_FICLONE);
    const codecell = await launch(t, {}, { binary });
    await eventually(() => engineProcesses(codecell.pid).length === (workers === "fork" ? 4 : 3), "the engine started");
    writeFileSync(`${binary}.new`, "#!/bin/sh\nexit 1\n", { mode: 0o755 });
    renameSync(`${binary}.new`, binary);
    await killAll(engineProcesses(codecell.pid));
    assert.equal(await codecell.value("return 1;"), 1);
  });
}

test("a killed template takes its workers with it, and is replaced, and their cells go on", async (t) => {
  const codecell = await start(t, { mcpServers: { gates: GATES }, codeMode: { timeoutMs: 60_000 } });
  const running = codecell.exec(HELD);
  await codecell.value(UNTIL_HELD);
  const [engine, [template]] = [engineProcesses(codecell.pid), templates(codecell.pid)];
  await killAll([template]);
  await allGone(engine);
  await assertGoesOn(codecell, running);
  assert.equal(await codecell.value("return 1;"), 1);
  assert.equal(templates(codecell.pid).length, 1);
});

test("a change of catalog harms no running or waiting cell, and the old engine ends after them", async (t) => {
  const change = async (workers) => {
    const go = join(scratch(), "go");
    const late = { ...FIXTURE, command: "sh", args: ["-c", 'until [ -e "$0" ]; do sleep 0.1; done; exec "$@"', go, FIXTURE.command, ...FIXTURE.args] };
    const codecell = await start(t, { mcpServers: { gates: GATES, late }, codeMode: { workers, timeoutMs: 60_000 } });
    const waiting = await codecell.exec("await yield_control(); return [typeof add, await events()];");
    const running = codecell.exec('return [await hold({ key: "a" }), typeof add];');
    await codecell.value('await until({ key: "a", event: "held" });');
    const old = engineProcesses(codecell.pid);

    writeFileSync(go, "");
    await eventually(() => codecell.value('return typeof add === "function";'), "the late server joined");
    await codecell.value('await release({ key: "a" });');
    assert.deepEqual((await running).value, [{ key: "a" }, "undefined"]);
    assert.deepEqual((await codecell.wait(waiting.runId)).value, ["undefined", { events: ["held a", "released a"] }]);
    await allGone(old);
  };
  // Side by side, since cells wait ten seconds for a late server.
  await Promise.all(["fork", "spawn"].map(change));
});
