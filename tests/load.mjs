// Many clients, many waiting runs and one client of runaway cells, against one `codecell serve`. See scripts/load.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import { GATES, assertFailed } from "./end-to-end/support/codecell.mjs";
import { engineProcesses, proc, status } from "./end-to-end/support/processes.mjs";
import { serve } from "./end-to-end/support/serve.mjs";

const option = (fallback) => ({ type: "string", default: fallback });
const options = { seconds: option("120"), clients: option("64"), waiting: option("1000"), binary: { type: "string" } };
const { values } = parseArgs({ options });
const [seconds, clientCount, waitingCount] = [values.seconds, values.clients, values.waiting].map(Number);
assert.ok(seconds >= 10 && clientCount >= 1 && waitingCount >= 0, "Give at least 10 seconds and 1 client.");

// The official client adds a listener to one signal for each of its requests.
setMaxListeners(0);
const PATIENT = { timeout: 600_000 };
const FLOOD = 600;
const tokens = { team: randomUUID(), runaway: randomUUID() };
const config = {
  mcpServers: { gates: GATES },
  codeMode: { maxWaitingRuns: 2 * waitingCount + 64, snapshotTtlSeconds: 86_400 },
  serve: { tokens },
};
const times = (count, make) => Promise.all(Array.from({ length: count }, (_, n) => make(n)));
const percentile = (numbers, part) => numbers.toSorted((a, b) => a - b)[Math.floor((numbers.length - 1) * part)];
const mebibytes = (kibibytes) => Math.round(kibibytes / 1024);

/** Shares out the numbers below `count`, so that each client has one call in flight. */
function spread(clients, count, work) {
  let next = 0;
  return times(clients.length, async (n) => {
    while (next < count) await work(clients[n], next++);
  });
}

/** Each answer depends on the client and the turn, so one that goes astray is seen. */
async function work(client, id, isOver, latencies) {
  for (let turn = 0; !isOver(); turn++) {
    const mark = `${id}/${turn}`;
    const [code, wanted] = [
      [`await store("mark", "${mark}"); return ${turn} * ${id};`, turn * id],
      [`return await load("mark");`, `${id}/${turn - 1}`],
      [`return (await hold({ key: "open" })).key + "${mark}";`, `open${mark}`],
    ][turn % 3];
    const began = performance.now();
    assert.equal(await client.value(code), wanted);
    latencies.push(performance.now() - began);
  }
}

async function runAway(client, isOver) {
  while (!isOver()) assertFailed(await client.exec("for (;;);", PATIENT), "timeout", /timeoutMs/);
}

/** Fills one client's queue, and times the call after that. `other` must still get through, to end the flood. */
async function overload(client, other) {
  const send = (n) => client.call("exec", { code: `await hold({ key: "flood" }); return ${n};`, awaitResults: true }, PATIENT);
  const flood = Array.from({ length: FLOOD }, (_, n) => send(n));
  const isRefused = (result) => result.code === "overloaded";
  assert.ok(isRefused(await Promise.race(flood)));
  await Promise.race([flood.at(-1), setTimeout(5000)]);
  const began = performance.now();
  assertFailed(await send(0), "overloaded", /maxRunningCells/);
  const refusalMs = performance.now() - began;
  await other.value(`await release({ key: "flood" });`);
  for (const [n, result] of (await Promise.all(flood)).entries()) assert.ok(isRefused(result) || result.value === n, JSON.stringify(result));
  return refusalMs;
}

async function load(server) {
  const { pid } = server.child;
  const clients = await times(clientCount, () => server.connect(tokens.team));
  await clients[0].value(`await release({ key: "open" });`);
  const runIds = [];
  await spread(clients, waitingCount, async (client, n) => {
    const result = await client.exec(`const mine = ${n}; await yield_control(); return mine;`, PATIENT);
    assert.equal(result.status, "waiting", JSON.stringify(result));
    runIds[n] = result.runId;
  });

  const runaway = await server.connect(tokens.runaway);
  const began = performance.now();
  const isOver = () => performance.now() - began > seconds * 1000;
  const [latencies, resident] = [[], []];
  async function watchMemory() {
    for (; !isOver(); await setTimeout(250)) resident.push(Number(status(pid, "VmRSS")));
  }
  const [elapsed] = await Promise.all([
    times(clientCount, (n) => work(clients[n], n + 1, isOver, latencies)).then(() => (performance.now() - began) / 1000),
    runAway(runaway, isOver),
    watchMemory(),
  ]);
  const proportional = (one) => Number(/^Pss:\s+(\d+)/m.exec(proc(one, "smaps_rollup"))?.[1] ?? 0);
  const total = [pid, ...engineProcesses(pid)].reduce((sum, one) => sum + proportional(one), 0);
  const third = Math.floor(resident.length / 3);
  const [middle, last] = [resident.slice(third, -third), resident.slice(-third)].map((part) => percentile(part, 0.5));
  console.log(`${clientCount} clients, ${waitingCount} runs waiting, one client of runaway cells, ${seconds} s`);
  console.log(`${latencies.length} cells, ${Math.round(latencies.length / elapsed)} a second`);
  console.log(`p50 ${percentile(latencies, 0.5).toFixed(1)} ms, p99 ${percentile(latencies, 0.99).toFixed(1)} ms`);
  console.log(`host ${mebibytes(middle)} MiB in the middle third, ${mebibytes(last)} MiB in the last; ${mebibytes(total)} MiB with the workers (PSS)`);

  const refusalMs = await overload(runaway, clients[0]);
  assert.equal(await runaway.value("return 1;"), 1, "the server did not recover");
  console.log(`past capacity: overloaded in ${refusalMs.toFixed(1)} ms, and then recovered`);

  await spread(clients, waitingCount, async (client, n) => assert.equal((await client.wait(runIds[n], PATIENT)).value, n, "a run was lost"));
  assert.equal(await server.metric("waiting_runs", tokens.team), 0);
  assert.ok(last <= middle * 1.1 + 8 * 1024, "the host's memory grows");
  console.log("no wrong answer, no lost run, flat memory");
}

let end;
try {
  await load(await serve({ after: (cleanUp) => (end = cleanUp) }, config, { binary: values.binary && resolve(values.binary) }));
} finally {
  await end?.();
}
