// Every kind of process is killed at seeded points, while runs call servers, post forms, wait and are retried.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import test from "node:test";
import { setTimeout as delay } from "node:timers/promises";
import { installation } from "./support/installation.mjs";
import { eventually, killAll, ledgerServers, templates, workers } from "./support/processes.mjs";
import { BROWSER, browserProcesses, openShop } from "./support/shop.mjs";

const [ROUNDS, LANES, BUTTONS, seed] = [5, 3, 16, process.env.SEED ?? "1"];
const VICTIMS = { host: (pid) => [pid], workers, template: templates, servers: ledgerServers, chromium: browserProcesses };
const OUTCOMES = ["done", "tool_error", "effect_unknown", "retry_conflict"];

const draw = (name, below) => createHash("sha256").update(`${seed} ${name}`).digest().readUInt32BE() % below;
const shuffled = (names, round) => names.toSorted((a, b) => draw(`${round} ${a}`, 2 ** 32) - draw(`${round} ${b}`, 2 ** 32));

// Job n presses a button of its own on the page /n, so a post tells whose click it was.
const button = (n) => n % BUTTONS;
const page = (path) => `<form method=post>${Array.from({ length: BUTTONS }, (_, i) => `<button id=b${i} formaction="/pay${path}/${i}">B${i}</button>`).join("")}</form>`;
const postOf = (n) => `/pay/${n}/${button(n)}`;

/** The cell gives the outcome of each effect, under the name that the effect leaves in the ledger or at the shop. */
const job = (n, ending) => `const seen = {};
  const step = async (name, send) => (seen[name] = await outcome(send(name)));
  const call = (key) => act({ key });
  const early = step("${n}.early", call);
  await step("${postOf(n)}", async () => {
    const targetId = await newTab();
    await go("/${n}", { targetId });
    const target = ${draw(`target ${n}`, 3) ? `await refOf("B${button(n)}", { targetId })` : `"#b${button(n)}"`};
    await yield_control();
    await click(target, { targetId });
  });
  await Promise.all([early, step("${n}.middle", call)]);
  ${draw(`approval ${n}`, 3) ? "" : `await step("${n}.guarded", (key) => MCP.guarded.act({ key }));`}
  ${ending}
  await step("${n}.late", call);
  await yield_control();
  await step("${n}.last", call);
  return seen;`;

test("whatever is killed, no effect happens twice, unapproved or on another page, and no waiting run is lost", { timeout: 600_000 }, async (t) => {
  const [site, shop] = [installation(t, { timeoutMs: 5000 }), await openShop(t, page)];
  const mcpServers = { tools: site.ledgerServer(), guarded: site.ledgerServer({}, { expose: "namespace" }) };
  const launch = () => site.launch({ config: { mcpServers, browser: BROWSER, policy: { approve: ["MCP.guarded.act"] } } });
  const [reportedDone, approved, killedHosts, kills] = [new Set(), new Set(), new Set(), []];
  const counts = { started: 0, completed: 0, retried: 0, cutOff: 0 };
  let [host, stopping] = [launch(), false];

  /** Gives nothing if the host was killed before it answered. */
  async function ask(name, input) {
    const codecell = await host;
    const answer = await codecell.call(name, input).catch((error) => assert.ok(killedHosts.has(codecell.pid), error));
    return answer?.lastResult ?? answer;
  }

  /** Follows a run to its end, through any number of hosts. */
  async function finish(n, first) {
    const { runId } = first;
    let result = first;
    while (!result || result.status === "waiting") {
      if (result?.reason === "approval") {
        if (!approved.has(`${n}.guarded`)) assert.ok(!site.effects().includes(`${n}.guarded`), `seed ${seed}: job ${n} was not approved yet`);
        approved.add(`${n}.guarded`);
        site.command("runs", "approve", runId);
      }
      result = await ask("wait", { runId });
    }
    return result;
  }

  /** Sends the same retry until a host answers. One whose answer was lost may be waiting. */
  async function retry(n, { retryId }) {
    let answer;
    while (!answer) answer = await ask("exec", { code: shop.cell(job(n, "")), retryOf: retryId });
    if (answer.reason !== "retry_in_progress") return answer;
    const ids = answer.error.match(/[0-9a-f]{8}-[0-9a-f-]{27}/g);
    return { status: "waiting", runId: ids.find((id) => id !== retryId) };
  }

  async function work(n) {
    const fails = draw(`fails ${n}`, 2) === 0;
    const first = await ask("exec", { code: shop.cell(job(n, fails ? 'throw new Error("on purpose");' : "")) });
    if (!first) return; // No run was promised.
    let result = await finish(n, first);
    const context = () => `seed ${seed}, job ${n}, after ${kills.join(" ")}: ${JSON.stringify(result)}`;
    if (fails) {
      assert.match(result.error ?? "", /^Error: on purpose/, context());
      for (const { summary = "" } of result.calls.filter(({ status }) => status === "done")) {
        const name = summary.startsWith("click") ? postOf(n) : /key: "(.*)"/.exec(summary)?.[1];
        if (name) reportedDone.add(name);
      }
      result = await finish(n, await retry(n, result));
      counts.retried++;
    }
    assert.equal(result.status, "completed", context());
    for (const [name, outcome] of Object.entries(result.value)) {
      assert.ok(OUTCOMES.includes(outcome), context());
      if (outcome === "done") reportedDone.add(name);
      else counts.cutOff++;
    }
    counts.completed++;
  }

  async function lane() {
    while (!stopping) await work(counts.started++);
  }

  async function killer() {
    for (const kind of Array.from({ length: ROUNDS }, (_, round) => shuffled(Object.keys(VICTIMS), round)).flat()) {
      // Each kill meets a system that has recovered from the last.
      const [{ pid }, posts, effects] = [await host, shop.posts.length, site.effects().length];
      await eventually(() => stopping || (shop.posts.length > posts && site.effects().length > effects), `work went on after ${kills.join(" ")}`);
      await delay(draw(`delay ${kills.length}`, 400));
      if (stopping) return;
      const find = () => VICTIMS[kind](pid);
      const victims = await eventually(() => [find()].find((pids) => pids.length > 0), `there were ${kind} to kill`);
      if (kind === "host") killedHosts.add(pid);
      const gone = killAll(victims);
      if (kind === "host") host = gone.then(launch);
      await gone;
      kills.push(kind);
    }
  }

  const ends = await Promise.allSettled([killer, ...Array(LANES).fill(lane)].map((task) => task().finally(() => (stopping = true))));
  await host;
  for (const { status, reason } of ends) if (status === "rejected") throw reason;

  const happened = [...site.effects(), ...shop.posts];
  assert.deepEqual(happened.filter((name, index) => happened.indexOf(name) !== index), [], `seed ${seed}: these happened twice`);
  assert.deepEqual(shop.posts.filter((path) => path !== postOf(path.split("/")[2])), [], `seed ${seed}: these landed on another page`);
  assert.deepEqual([...reportedDone].filter((name) => !happened.includes(name)), [], `seed ${seed}: these were reported done`);
  assert.deepEqual(happened.filter((name) => name.endsWith(".guarded") && !approved.has(name)), [], `seed ${seed}: nobody approved these`);
  assert.deepEqual(kills.toSorted(), Object.keys(VICTIMS).flatMap((kind) => Array(ROUNDS).fill(kind)).toSorted());
  assert.ok(counts.retried > 0 && counts.cutOff > 0 && approved.size > 0 && counts.completed > counts.started / 2, JSON.stringify(counts));
  t.diagnostic(`${kills.length} kills, ${shop.posts.length} posts, ${site.effects().length} calls, ${approved.size} approvals, ${JSON.stringify(counts)}`);
});
