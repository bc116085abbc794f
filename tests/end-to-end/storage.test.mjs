// What every storage must do. Each test runs on SQLite and on PostgreSQL.
import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { dirname } from "node:path";
import test, { after } from "node:test";
import { sampleId } from "../formats/sample.mjs";
import { assertFailed, file, inRepository, scratch } from "./support/codecell.mjs";
import { listed } from "./support/history.mjs";
import { assertReason, assertValue, installation, statuses, texts } from "./support/installation.mjs";
import { startPostgres } from "./support/postgres.mjs";
import { BALLAST, ballasted, eventually } from "./support/processes.mjs";

const postgres = await startPostgres(after);

for (const kind of ["SQLite", "PostgreSQL"]) {
  function on(t, codeMode, settings) {
    const database = kind === "PostgreSQL" ? postgres.newDatabase() : undefined;
    const site = installation(t, codeMode, {}, { storage: database && { url: database.url }, ...settings });
    /** The lease is ended here, so that the test need not sit it out. */
    const crash = (codecell) => codecell.kill().then(() => database?.sql("DELETE FROM hosts"));
    const untilStored = (count = 1) => eventually(() => site.runs("list").filter(({ state }) => state === "stored").length === count, "the runs left memory");
    return { ...site, crash, untilStored };
  }

  test(`${kind}: after a kill, answered calls are not sent again, and one in flight is unknown`, async (t) => {
    const site = on(t);
    const first = await site.launch();
    const runId = await first.suspend(`text("before"); const a = await act({ key: "a", odd: "\\0 \\x1e \\n ' é" }); await yield_control();
      const b = act({ key: "b", after: ${site.gate("never")} }).catch(({ code }) => code); await yield_control();
      text("after"); return [a.times, await b, (await act({ key: "c" })).times];`);
    await first.wait(runId);
    await site.untilEffect("b");
    await site.crash(first);
    const second = await site.launch();
    const result = await second.wait(runId);
    assertValue(result, [1, "effect_unknown", 1]);
    assert.deepEqual([texts(result), site.effects()], [["after"], ["a", "b", "c"]]);
    assertValue((await (await site.launch()).wait(runId)).lastResult, [1, "effect_unknown", 1]);
    assertReason(await second.wait(sampleId(1)), "invalid_input", "unknown_run");
  });

  test(`${kind}: of retries that several processes send at once, one pays`, async (t) => {
    const site = on(t);
    const all = await Promise.all([1, 2, 3].map(() => site.launch()));
    const failed = await all[0].exec('await act({ key: "a" }); throw 1;');
    const cell = 'await act({ key: "a" }); return (await act({ key: "pay" })).times;';
    const results = await Promise.all(all.map((codecell) => codecell.retry(failed, cell)));
    for (const result of results) assert.ok(result.value === 1 || result.reason === "retry_in_progress", JSON.stringify(result));
    assertValue(await all[1].retry(failed, cell), 1);
    assert.deepEqual(site.effects(), ["a", "pay"]);
  });

  test(`${kind}: a shell approves and cancels, whether or not a process has the run`, async (t) => {
    const site = on(t, {}, { policy: { approve: ["act"] } });
    const first = await site.launch();
    const suspend = (key) => first.suspend(`await look({ key: "read" }); return (await act({ key: "${key}" })).times;`);
    const ids = [await suspend("a"), await suspend("b"), await suspend("c"), await suspend("d")];
    site.runs("approve", ids[0]);
    site.runs("cancel", ids[1]);
    await site.untilEffect("a");
    assertValue(await first.wait(ids[0]), 1);
    assertReason(await first.wait(ids[1]), "invalid_input", "run_cancelled");
    await site.crash(first);
    site.runs("approve", ids[2]);
    site.runs("cancel", ids[3]);
    const second = await site.launch();
    assertValue(await second.wait(ids[2]), 1);
    assert.deepEqual(statuses(await second.wait(ids[3])), ["done"]);
    assert.deepEqual([site.effects().filter((key) => key !== "read"), site.runs("list")], [["a", "c"], []]);
  });

  test(`${kind}: a run that no process has expires, and can be retried`, async (t) => {
    const site = on(t, { snapshotTtlSeconds: 2, residentSeconds: 1 });
    const codecell = await site.launch();
    const runId = await codecell.suspend('await act({ key: "a" }); await yield_control();');
    await eventually(() => site.runs("list").length === 0, "the run expired");
    const result = await codecell.wait(runId);
    assertReason(result, "invalid_input", "run_expired");
    assert.equal((await codecell.retry(result, 'await act({ key: "a" });')).reusedCalls, 1);
  });

  test(`${kind}: an idle run leaves memory, and goes on as if it had not`, async (t) => {
    const site = on(t, { residentSeconds: 1 });
    const codecell = await site.launch();
    const { runId, output } = await codecell.exec(`const drawn = Math.random(); await store("k", 1); const { id } = await results.save([1]);
      json([drawn, id]); await act({ key: "a" }); await yield_control();
      return [drawn, await load("k"), await results.load(id).catch(() => "deleted")];`);
    const [drawn, id] = output[0].value;
    await codecell.value(`await results.delete("${id}");`);
    await site.untilStored();
    const result = await codecell.wait(runId);
    assertValue(result, [drawn, 1, "deleted"]);
    assert.deepEqual([result.output, site.effects()], [undefined, ["a"]]);
  });

  test(`${kind}: an approved call goes out with no wait, however long the person took`, async (t) => {
    const site = on(t, { residentSeconds: 1 }, { policy: { approve: ["act"] } });
    const codecell = await site.launch();
    const runId = await codecell.suspend(`${BALLAST} return (await act({ key: "held" })).times;`);
    await eventually(() => ballasted(codecell.pid).length === 0, "the run gave up its worker");
    site.runs("approve", runId);
    await site.untilEffect("held");
    assertValue(await codecell.wait(runId), 1);
  });

  test(`${kind}: a retry that has left memory and is cancelled can be retried`, async (t) => {
    const site = on(t, { residentSeconds: 1 });
    const codecell = await site.launch();
    const cut = await codecell.exec('await act({ key: "a" }); text("x".repeat(1e5));');
    const { runId } = await codecell.retry(cut, 'await act({ key: "a" }); await yield_control();');
    await site.untilStored();
    site.runs("cancel", runId);
    assert.equal((await codecell.retry(await codecell.wait(runId), 'await act({ key: "a" });')).reusedCalls, 1);
  });

  test(`${kind}: a run stays in memory while a call is in flight, or if its rebuild would be slow`, async (t) => {
    const site = on(t, { residentSeconds: 1 });
    const codecell = await site.launch();
    const slow = await codecell.suspend("for (const end = Date.now() + 700; Date.now() < end; ); await yield_control();");
    const calling = await codecell.suspend(`const call = act({ key: "a", after: ${site.gate("a")} }); await yield_control(); return (await call).times;`);
    const idle = await codecell.suspend("await yield_control();");
    await site.untilStored();
    assert.deepEqual(site.runs("list").map(({ runId, state }) => [runId, state]), [[slow, "live"], [calling, "live"], [idle, "stored"]]);
    site.open("a");
    await site.untilStored(2);
    assertValue(await codecell.wait(calling), 1);
  });

  test(`${kind}: a run that has left memory counts as waiting until it ends, wherever that is`, async (t) => {
    const site = on(t, { residentSeconds: 1, maxWaitingRuns: 1 });
    const [first, second, cell] = [await site.launch(), await site.launch(), "await yield_control(); return 1;"];
    const runId = await first.suspend(cell);
    await site.untilStored();
    assertFailed(await first.exec(cell), "invalid_input", /maxWaitingRuns/);
    assertValue(await second.wait(runId), 1);
    await eventually(async () => (await first.exec(cell)).status === "waiting", "there was room again");
  });

  test(`${kind}: the history is listed, searched, saved from and bounded`, async (t) => {
    const site = on(t, {}, { history: { maxBytes: 500_000 }, cellsDir: scratch() });
    const codecell = await site.launch();
    for (let n = 0; n < 10; n++) await codecell.call("exec", { title: `run ${n}`, code: `await act({ key: "k${n}", pad: 100000 });` });
    await codecell.client.close();
    const { runId } = await listed(site, "run 9", "completed");
    assert.deepEqual(site.runs("history").map(({ title }) => title), ["run 9", "run 8", "run 7", "run 6"]);
    assert.deepEqual(site.runs("history", "K8", "run").map(({ title }) => title), ["run 8"]);
    assert.equal(site.command("replay", site.runs("save", runId.slice(0, 8), "last").test).status, 0);
  });
}

test("the journals of waiting runs have a total limit in memory, past which the oldest leave", async (t) => {
  const site = installation(t);
  const codecell = await site.launch();
  const ids = [];
  for (const key of "abc") ids.push(await codecell.suspend(`for (let n = 0; n < 9; n++) await act({ key: "${key}", pad: 5e6 }); await yield_control(); return 1;`));
  await eventually(() => site.runs("list")[0].state === "stored", "the oldest run left memory");
  assertValue(await codecell.wait(ids[0]), 1);
  assert.equal(site.effects().length, 27);
});

test("storage migrate moves waiting runs, retries, verdicts and the history, and puts the files out of use", async (t) => {
  const site = installation(t, {}, {}, { history: {}, policy: { approve: ["put"] } });
  const shared = { storage: { url: postgres.newDatabase().url } };
  const command = (...args) => site.commandWith(shared, ...args);
  const first = await site.launch();
  const runId = await first.suspend('await act({ key: "a" }); return (await put({ key: "held" })).times;');
  const failed = await first.exec('for (let n = 0; n < 40; n++) await act({ key: "b" }); throw 1;');
  assert.match(command("storage", "migrate").stderr, /another codecell is using/);
  await first.client.close();
  site.runs("approve", runId);
  const history = site.runs("history").map((run) => run.runId);

  assert.match(command("storage", "migrate").stdout, /Moved 2 stored runs, and 2 runs of the history/);
  assert.deepEqual(JSON.parse(command("runs", "history", "--json").stdout).map((run) => run.runId), history);
  assert.deepEqual([site.runs("list"), readdirSync(site.stateDir).filter((name) => name.endsWith(".sqlite"))], [[], []]);
  const second = await site.launch({ config: shared });
  assertValue(await second.wait(runId), 1);
  assert.equal((await second.retry(failed, 'for (let n = 0; n < 40; n++) await act({ key: "b" });')).reusedCalls, 40);
  assert.equal(site.effects().length, 42);
});

for (const format of [1, 2, 3]) {
  test(`a run database of format ${format} is moved to PostgreSQL and resumed`, async (t) => {
    const stateDir = dirname(file("runs.sqlite", readFileSync(inRepository(`tests/formats/runs-${format}.sqlite`))));
    const site = installation(t, {}, {}, { stateDir, storage: { url: postgres.newDatabase().url } });
    assert.equal(site.command("storage", "migrate").status, 0);
    assertValue(await (await site.launch()).wait(sampleId(1)), { first: 1, refused: "tool_error", inFlight: "effect_unknown", kept: 7, saved: [1, 2], last: 1 });
  });
}
