// A waiting run outlasts its process.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import test from "node:test";
import { setTimeout as delay } from "node:timers/promises";
import { assertFailed } from "./support/codecell.mjs";
import { assertValue, installation } from "./support/installation.mjs";
import { allGone, eventually } from "./support/processes.mjs";

const AROUND_A_YIELD = 'await act({ key: "before" }); await yield_control(); return (await act({ key: "after" })).times;';

test("after kill -9, parallel calls settle in their first order, and one in flight is unknown", async (t) => {
  const site = installation(t);
  const first = await site.launch();
  const runId = await first.suspend(`const order = [];
    const calls = Object.entries({ a: ${site.gate("a")}, b: ${site.gate("b")}, c: ${site.gate("c")} })
      .map(([key, after]) => act({ key, after }).then(() => order.push(key), ({ code }) => order.push(code)));
    await yield_control(); await Promise.all(calls); return order;`);
  for (const [key, index] of [["c", 2], ["a", 0]]) {
    site.open(key);
    await eventually(() => site.runs("show", runId).calls[index].status === "done", `the answer to ${key} was stored`);
  }
  await first.kill();
  assertValue(await (await site.launch()).wait(runId), ["c", "a", "effect_unknown"]);
  assert.deepEqual(site.effects().sort(), ["a", "b", "c"]);
});

test("a rebuilt run repeats no output, and has its store, saved results, seed and clock", async (t) => {
  const site = installation(t);
  const first = await site.launch();
  const { runId, output } = await first.exec(`const drawn = [Math.random(), Date.now()].join(); text(drawn);
    await store("kept", 7); const { id } = await results.save([1, 2]);
    await yield_control(); text("later"); return [drawn, await load("kept"), await results.load(id)];`);
  await first.kill();
  const second = await site.launch();
  const result = await second.wait(runId);
  assertValue(result, [output[0].text, 7, [1, 2]]);
  assert.deepEqual(result.output, [{ type: "text", text: "later" }]);
  assert.equal(await second.value('return load("kept");'), 7);

  await second.kill();
  const again = await (await site.launch()).wait(runId);
  assertFailed(again, "invalid_input", /finished/);
  assert.deepEqual(again.lastResult, result);
});

test("timers that fell due while no process ran ring in the order of their times", async (t) => {
  const site = installation(t);
  const first = await site.launch();
  const runId = await first.suspend(`const order = [], long = setTimeout(() => order.push("long"), 3_600_000);
    const timers = [900, 300, 600].map((ms) => new Promise((done) => setTimeout(() => done(order.push(ms)), ms)));
    await yield_control(); await Promise.all(timers); clearTimeout(long); return order;`);
  await first.kill();
  await delay(900);
  assertValue(await (await site.launch()).wait(runId), [300, 600, 900]);
});

test("of several processes, one has a run, and its claim ends with it", async (t) => {
  const site = installation(t);
  const [owner, ...others] = await Promise.all([site.launch(), site.launch(), site.launch()]);
  const runId = await owner.suspend('await yield_control(); await act({ key: "once" }); await yield_control();');
  assertFailed(await others[0].wait(runId), "invalid_input", /another codecell process/);
  await owner.kill();
  const results = await Promise.all(others.map((other) => other.wait(runId)));
  assert.deepEqual(results.map(({ status }) => status).sort(), ["failed", "waiting"], JSON.stringify(results));
  assert.deepEqual(site.effects(), ["once"]);
});

test("a clean exit keeps the waiting runs", async (t) => {
  const site = installation(t);
  const first = await site.launch();
  const runId = await first.suspend(AROUND_A_YIELD);
  await first.client.close();
  await allGone([first.pid]);
  assertValue(await (await site.launch()).wait(runId), 1);
  assert.deepEqual([site.effects(), site.runs("list")], [["before", "after"], []]);
});

test("a stored run expires", async (t) => {
  const site = installation(t, { snapshotTtlSeconds: 1 });
  const first = await site.launch();
  const runId = await first.suspend(AROUND_A_YIELD);
  await first.kill();
  await eventually(() => site.runs("list").length === 0, "the run expired");
  assertFailed(await (await site.launch()).wait(runId), "invalid_input", /expired/);
});

test("with durable: false, waiting and retry work in memory alone", async (t) => {
  const site = installation(t, { durable: false });
  const first = await site.launch();
  const failed = await first.wait(await first.suspend(AROUND_A_YIELD.replace("return", "throw")));
  assertValue(await first.wait((await first.retry(failed, AROUND_A_YIELD)).runId), 1);
  const runId = await first.suspend(AROUND_A_YIELD);
  await first.kill();
  assertFailed(await (await site.launch()).wait(runId), "invalid_input", /Unknown runId/);
  assert.equal(existsSync(site.database), false);
});

test("runs lists, shows and cancels, whether or not a process has the run", async (t) => {
  const site = installation(t);
  assert.equal(site.command("runs", "list").stdout, "No run is waiting.\n");
  const first = await site.launch();
  const stored = await first.suspend(AROUND_A_YIELD);
  await first.kill();
  const second = await site.launch();
  const live = await second.suspend(AROUND_A_YIELD);
  assert.deepEqual(site.runs("list").map(({ runId, state, calls }) => [runId, state, calls]), [[stored, "stored", 1], [live, "live", 1]]);
  const shown = site.command("runs", "show", stored.slice(0, 8)).stdout;
  assert.ok(shown.includes(AROUND_A_YIELD), shown);
  assert.match(shown, /1\. act\(\{"key":"before"\}\)\n +done in \d+ ms: .*"times":1/);
  for (const runId of [stored, live]) {
    assert.equal(site.command("runs", "cancel", runId).status, 0);
    assertFailed(await second.wait(runId), "invalid_input", /cancelled/);
    assert.match(site.command("runs", "show", runId).stderr, /no waiting run/);
  }
  assert.deepEqual(site.effects(), ["before", "before"]);
});

test("across 300 runs and kills at seeded points, no effect happens twice and no waiting run is lost", async (t) => {
  const [RUNS, NEW_RUNS_A_HOST, LANES, seed] = [300, 25, 8, process.env.SEED ?? "1"];
  const draw = (name, below) => createHash("sha256").update(`${seed} ${name}`).digest().readUInt32BE() % below;
  const cell = (n) => `const send = (step) => act({ key: "${n}." + step }).then(({ times }) => times, ({ code }) => code);
    const all = [send(0)]; await yield_control();
    all.push(send(1), send(2)); await Promise.race(all); all.push(await send(3)); await yield_control();
    all.push(await send(4)); return Promise.all(all);`;
  const site = installation(t, { maxWaitingRuns: RUNS });
  const [waiting, values] = [new Map(), new Map()];
  let [started, kills] = [0, 0];

  while (started < RUNS || waiting.size > 0) {
    const codecell = await site.launch();
    const quota = Math.min(RUNS, started + NEW_RUNS_A_HOST);
    const queue = [...waiting.keys()];
    let answersLeft = started < RUNS ? 20 + draw(`answers ${kills}`, 60) : Infinity;
    let killed;
    const kill = () => (killed ??= delay(draw(`delay ${kills++}`, 20)).then(codecell.kill));
    const lane = async () => {
      while (queue.length > 0 || started < quota) {
        const n = queue.shift() ?? started++;
        do {
          const call = waiting.has(n) ? codecell.wait(waiting.get(n)) : codecell.exec(cell(n));
          const answer = await call.catch((error) => assert.ok(killed, error));
          if (!answer) return;
          const result = answer.lastResult ?? answer;
          assert.notEqual(result.status, "failed", `seed ${seed}, run ${n}: ${JSON.stringify(result)}`);
          if (result.status === "waiting") waiting.set(n, result.runId);
          else values.set(n, result.value);
          if (--answersLeft === 0) kill();
        } while (!values.has(n));
        waiting.delete(n);
      }
    };
    await Promise.all(Array.from({ length: LANES }, lane));
    await (killed ?? codecell.kill());
  }

  const effects = new Set(site.effects());
  assert.equal(effects.size, site.effects().length, `seed ${seed}: an effect happened twice`);
  for (const [n, steps] of values) {
    assert.equal(steps.length, 5);
    steps.forEach((outcome, step) => assert.ok(outcome === "effect_unknown" || (outcome === 1 && effects.has(`${n}.${step}`)), `${n}.${step}: ${outcome}`));
  }
  const unknown = [...values.values()].flat().filter((outcome) => outcome !== 1).length;
  assert.ok(kills >= 5 && values.size > RUNS / 2);
  t.diagnostic(`${kills} kills, ${values.size} runs completed, ${unknown} calls cut off`);
});
