// Mixed cells through the real binary, with every answer checked. See scripts/soak.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readdirSync } from "node:fs";
import { parseArgs } from "node:util";
import { FIXTURE, GATES, assertFailed, start } from "./end-to-end/support/codecell.mjs";
import { BALLAST, allGone, ballasted, descendants, engineProcesses, eventually, killAll, status, templates } from "./end-to-end/support/processes.mjs";

const option = (value) => ({ type: "string", default: value });
const { seed, workers, cells } = parseArgs({ options: { seed: option("1"), workers: option("fork"), cells: option("10000") } }).values;
assert.ok(cells >= 1, "--cells takes a positive number");

const ROUNDS = 5;
const LANES = 4;
const BATCHES_A_ROUND = 10;
const MAX_GROWTH_KIB = 1024;
const READY_WORKERS = 3;

const cleanups = [];
const codeMode = { workers, timeoutMs: 2000, snapshotTtlSeconds: 2 };
const codecell = await start({ after: (cleanup) => cleanups.push(cleanup) }, { mcpServers: { fx: FIXTURE, gates: GATES }, codeMode });
const { pid, exec, wait, value } = codecell;

/** How often each kind of cell comes in a thousand, and how it is run and checked. `n` is the cell's number. */
const MIX = {
  trivial: [499, async (n) => assert.equal(await value(`return ${n} * 2;`), n * 2)],
  calls: [200, async (n) => assert.deepEqual(await value(`return Promise.all([add({ a: ${n}, b: 1 }), echo({ n: ${n} })]);`), [{ sum: n + 1 }, { n }])],
  timer: [40, async (n) => assert.equal(await value(`await new Promise((done) => setTimeout(done, 1)); return ${n};`), n)],
  throws: [80, async (n) => assertFailed(await exec(`throw new Error("cell ${n}.");`), "internal_error", new RegExp(`cell ${n}\\.`))],
  "failed call": [40, async (n) => assert.match(await value(`return fail({ message: "no ${n}" }).catch(String);`), new RegExp(`no ${n}`))],
  "bad syntax": [20, async () => assertFailed(await exec("return (;"), "invalid_input", /SyntaxError/)],
  "huge buffer": [8, async () => assertFailed(await exec("return new Uint8Array(1 << 30).fill(1).length;"), "runtime_unavailable", /memory/)],
  "full heap": [2, async () => assertFailed(await exec("for (const all = []; ; ) all.push(new Array(1e6).fill(0));"), "runtime_unavailable", /memory/)],
  timeout: [1, async () => assertFailed(await exec("for (;;);"), "timeout", /still running/)],
  yields: [90, async (n) => {
    const { runId, output } = await exec(`text("cell ${n}"); await yield_control(); return ${n};`);
    assert.deepEqual(output, [{ type: "text", text: `cell ${n}` }]);
    assert.equal((await wait(runId)).value, n);
  }],
  cancelled: [20, async (n) => {
    const cancel = new AbortController();
    const cancelled = assert.rejects(exec(`await hold({ key: "${n}" });`, { signal: cancel.signal }));
    await value(`await until({ key: "${n}", event: "held" });`);
    cancel.abort();
    await cancelled;
    await value(`await until({ key: "${n}", event: "cancelled" });`);
  }],
};
const DECK = Object.entries(MIX).flatMap(([kind, [share]]) => Array(share).fill(kind));
const draw = (n) => DECK[createHash("sha256").update(`${seed} ${n}`).digest().readUInt32BE() % DECK.length];

const counts = {};
const count = (kind) => (counts[kind] = (counts[kind] ?? 0) + 1);
const atRest = () => eventually(() => engineProcesses(pid).length - templates(pid).length === READY_WORKERS, "only the ready workers were left");

let next = 0;
async function lane(end) {
  while (next < end) {
    const [n, kind] = [next, draw(next++)];
    count(kind);
    await MIX[kind][1](n).catch((cause) => Promise.reject(new Error(`cell ${n} (${kind}) went wrong`, { cause })));
  }
}

/** Runs alone, so that it is known which cell must be rebuilt. */
async function kill(victim) {
  count(`killed ${victim}`);
  await atRest();
  const { runId } = await exec(`${BALLAST} await yield_control(); return ballast.length;`);
  const doomed = victim === "template" ? engineProcesses(pid) : ballasted(pid);
  await killAll(victim === "template" ? templates(pid) : doomed);
  await allGone(doomed);
  assert.equal((await wait(runId)).value, 40 << 20);
  assert.equal(await value("return 1;"), 1);
}

async function expire() {
  const runs = await Promise.all(Array.from({ length: 10 }, () => exec("await yield_control();")));
  await atRest();
  for (const { runId } of runs) {
    count("expired");
    assertFailed(await wait(runId), "invalid_input", /expired/);
  }
}

function measure() {
  const memory = (process) => Number(status(process, "RssAnon"));
  const descriptors = (process) => readdirSync(`/proc/${process}/fd`).length;
  // Rebuilt runs have a template of their own.
  const ofTemplates = (amount) => templates(pid).reduce((sum, template) => sum + amount(template), 0);
  return {
    cells: next,
    "host KiB": memory(pid),
    "template KiB": ofTemplates(memory),
    descriptors: descriptors(pid) + ofTemplates(descriptors),
    processes: descendants(pid).length,
  };
}

try {
  const began = Date.now();
  const figures = [];
  for (let batch = 1; batch <= ROUNDS * BATCHES_A_ROUND; batch++) {
    await Promise.all(Array.from({ length: LANES }, () => lane((batch * cells) / (ROUNDS * BATCHES_A_ROUND))));
    // Templates are killed in the first two rounds only, so that a leak in the last one has time to show.
    await kill(workers === "fork" && batch < 2 * BATCHES_A_ROUND && batch % 2 ? "template" : "worker");
    if (batch % BATCHES_A_ROUND === 0) {
      await expire();
      figures.push(measure());
    }
  }
  console.log(`seed ${seed}, ${workers} mode, ${Math.round((Date.now() - began) / 1000)} s`, counts);
  console.table(figures);

  // The first round fills the caches and the allocator.
  const [warm, last] = [figures[1], figures.at(-1)];
  for (const key of ["host KiB", "template KiB"]) assert.ok(last[key] - warm[key] <= MAX_GROWTH_KIB, `${key} grew`);
  for (const key of ["descriptors", "processes"]) assert.ok(last[key] <= warm[key], `${key} grew`);
  console.log("flat");
} finally {
  for (const cleanup of cleanups) await cleanup();
}
