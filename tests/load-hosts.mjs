// Cells with counted effects go round several hosts, which are killed, paused and cut off, while PostgreSQL restarts.
// See scripts/load.
import assert from "node:assert/strict";
import { resolve } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { parseArgs } from "node:util";
import { hostsOn } from "./end-to-end/support/hosts.mjs";
import { startPostgres } from "./end-to-end/support/postgres.mjs";

const option = (fallback) => ({ type: "string", default: fallback });
const { values } = parseArgs({ options: { hosts: option("3"), seconds: option("120"), clients: option("12"), binary: { type: "string" } } });
const [hostCount, seconds, clientCount] = [values.hosts, values.seconds, values.clients].map(Number);
assert.ok(hostCount >= 2 && hostCount <= 8 && seconds >= 10 && seconds <= 3600 && clientCount >= 1, "Give 2 to 8 hosts, 10 to 3,600 seconds and at least 1 client.");

const PAST_THE_LEASE_MS = 18_000;
const STEPS = 3;
/** After the faults, no run may take longer than this. */
const LAST_ANSWERS_MS = 90_000;
const cleanUps = [];
const t = { after: (end) => cleanUps.push(end) };
const tally = new Map();
const count = (what) => tally.set(what, (tally.get(what) ?? 0) + 1);

/** Each step has a call in flight across a suspension. */
const cell = (name) => `const outcomes = [];
  for (let step = 0; step < ${STEPS}; step++) {
    await yield_control();
    const call = act({ key: "${name}/" + step }).then(({ times }) => times, ({ code }) => code);
    await yield_control();
    outcomes.push(await call);
  }
  return outcomes;`;

async function load() {
  const postgres = await startPostgres(t.after, []);
  const database = postgres.newDatabase();
  const site = hostsOn(t, database, { timeoutMs: 5000, maxWaitingRuns: 10_000, residentSeconds: 1 });
  const links = await Promise.all(Array.from({ length: hostCount }, () => database.link(t)));
  const launch = (n) => site.host({ url: links[n].url, binary: values.binary && resolve(values.binary) });
  const hosts = await Promise.all(links.map((_, n) => launch(n)));
  const paused = new Set();
  let [turn, end] = [0, Infinity];

  /** Round robin. As a proxy's health check would, it passes over a host that is paused. */
  async function send(name, input) {
    assert.ok(Date.now() < end + LAST_ANSWERS_MS, `no end to ${JSON.stringify(input)}`);
    let host;
    do host = hosts[turn++ % hostCount];
    while (paused.has(host));
    return (await host.call(name, input).catch(() => undefined)) ?? { status: "broken" };
  }

  async function finish(runId, mayBeLost) {
    for (let misses = 0; ; ) {
      const answer = await send("wait", { runId });
      const result = answer.lastResult ?? answer;
      if (result.status === "completed") return result.value;
      if (result.status === "waiting") continue;
      count(`wait was sent again: ${answer.reason ?? "broken connection"}`);
      // Its host stores it as soon as it can, unless that host is killed first.
      if (answer.reason === "unknown_run" && mayBeLost && misses++ > 200) return undefined;
      const passes = ["storage_failed", "run_busy", "closing", undefined, mayBeLost && "unknown_run"].includes(answer.reason);
      assert.ok(passes, `run ${runId} was lost: ${JSON.stringify(answer)}`);
      await delay(100);
    }
  }

  const finished = new Map();
  async function client(id) {
    for (let n = 0; Date.now() < end; n++) {
      const name = `${id}-${n}`;
      const { runId, warnings = [] } = await send("exec", { code: cell(name) });
      // Some runs are left for long enough to leave memory.
      await delay(!runId ? 100 : n % 8 === 0 ? 1500 : 0);
      if (!runId) continue;
      const outcomes = await finish(runId, /not survive a restart/.test(warnings.join()));
      if (outcomes) finished.set(name, outcomes);
      else count("runs lost that had warned of it, with the database away");
    }
  }

  const replace = (signal) => async (n) => {
    hosts[n].child.kill(signal);
    await hosts[n].exited;
    hosts[n] = await launch(n);
  };
  const faults = {
    killed: replace("SIGKILL"),
    async paused(n) {
      paused.add(hosts[n]);
      hosts[n].child.kill("SIGSTOP");
      await delay(PAST_THE_LEASE_MS);
      hosts[n].child.kill("SIGCONT");
      paused.delete(hosts[n]);
    },
    "cut off": (n) => (links[n].cut(), delay(PAST_THE_LEASE_MS).then(links[n].mend)),
    "PostgreSQL restarted": () => postgres.stop().then(() => delay(2000)).then(postgres.start),
    "closed by SIGTERM": replace("SIGTERM"),
  };
  async function causeFaults() {
    const all = Object.entries(faults);
    for (let n = 0; Date.now() < end; n++) {
      const [name, cause] = all[n % all.length];
      await delay(4000);
      await cause(n % hostCount);
      count(name);
      // The runs of a killed host stand still until its lease is over.
      if (name === "killed") await delay(PAST_THE_LEASE_MS - 4000);
    }
  }

  end = Date.now() + seconds * 1000;
  await Promise.all([causeFaults(), ...Array.from({ length: clientCount }, (_, id) => client(id))]);

  const effects = new Set();
  for (const key of site.effects()) assert.ok(!effects.has(key) && effects.add(key), `${key} happened twice`);
  for (const [name, outcomes] of finished) {
    assert.equal(outcomes.length, STEPS);
    for (const [step, outcome] of outcomes.entries()) {
      assert.ok(outcome === "effect_unknown" || (outcome === 1 && effects.has(`${name}/${step}`)), `${name}/${step} gave ${outcome}`);
      if (outcome !== 1) count("calls that ended as unknown");
    }
  }
  console.log(`${hostCount} hosts, ${clientCount} clients, ${seconds} s: ${finished.size} runs, ${effects.size} effects`);
  for (const [what, times] of [...tally].toSorted()) console.log(`${String(times).padStart(6)}  ${what}`);
  console.log("no effect twice, and no stored run lost");
}

try {
  await load();
} finally {
  for (const end of cleanUps.toReversed()) await end();
}
