// What a cell and a waiting run cost one host and its database. See scripts/load.
import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { Agent, request } from "node:http";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { parseArgs } from "node:util";
import { scratch } from "./end-to-end/support/codecell.mjs";
import { startPostgres } from "./end-to-end/support/postgres.mjs";
import { descendants, proc, status } from "./end-to-end/support/processes.mjs";
import { JSON_RPC, serve } from "./end-to-end/support/serve.mjs";
import { about } from "./end-to-end/support/stateless.mjs";

const options = { costs: { type: "boolean" }, postgres: { type: "boolean" }, waiting: { type: "string", default: "10000" }, binary: { type: "string" } };
const { values } = parseArgs({ options });
const waiting = Number(values.waiting);
assert.ok(waiting >= 1000 && waiting <= 100_000, "Give 1,000 to 100,000 waiting runs.");

const SAMPLES = 200;
const CELL = "await yield_control(); return 1;";
const cleanUps = [];
const t = { after: (end) => cleanUps.push(end) };
const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
const ticks = (pid, fields) => proc(pid, "stat").split(") ").at(-1).split(" ").slice(11, 11 + fields).reduce((sum, field) => sum + Number(field), 0);
/** Of a process, its descendants, and those that they have reaped. */
const treeMs = (pid) => 10 * [pid, ...descendants(pid)].reduce((sum, one) => sum + ticks(one, 4), 0);

async function measure() {
  const postgres = values.postgres ? await startPostgres(t.after, []) : undefined;
  const [database, stateDir] = [postgres?.newDatabase(), scratch()];
  // No client may have all of maxWaitingRuns, so two tokens share the runs.
  const tokens = { a: "a".repeat(32), b: "b".repeat(32) };
  const codeMode = { maxWaitingRuns: 100_000, snapshotTtlSeconds: 86_400, residentSeconds: 1 };
  const server = await serve(t, { stateDir, storage: database && { url: database.url }, codeMode, serve: { tokens } }, { binary: values.binary && resolve(values.binary) });
  const [{ pid }, agent] = [server.child, new Agent({ keepAlive: true })];
  t.after(() => agent.destroy());

  // fetch would take more of the processors than the host does.
  async function call(name, input, n = 0) {
    const headers = { ...JSON_RPC, authorization: `Bearer ${n % 2 ? tokens.b : tokens.a}`, "mcp-protocol-version": "2026-07-28", "mcp-method": "tools/call", "mcp-name": name };
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: input, _meta: about(undefined, {}) } });
    const answer = await text(await new Promise((done, fail) => request(server.url, { method: "POST", headers, agent }, done).on("error", fail).end(body)));
    return JSON.parse(answer.slice(answer.indexOf("{"))).result.structuredContent;
  }

  async function costOf(what, count, work) {
    const used = () => [performance.now(), 10 * ticks(pid, 2), postgres ? treeMs(postgres.pid()) : 0];
    const before = used();
    let next = 0;
    await Promise.all(Array.from({ length: 8 }, async () => {
      while (next < count) await work(next++);
    }));
    const [wall, host, stored] = used().map((ms, n) => (ms - before[n]) / count);
    console.log(`${what}: ${Math.round(1000 / wall)} a second; processor time of the host ${host.toFixed(2)} ms${postgres ? `, of PostgreSQL ${stored.toFixed(2)} ms` : ""}`);
  }

  async function resumeMs(runIdOf) {
    const times = [];
    for (let n = 0; n < SAMPLES; n++) {
      const runId = await runIdOf(n);
      await delay(10);
      const began = performance.now();
      assert.equal((await call("wait", { runId }, n)).value, 1);
      times.push(performance.now() - began);
    }
    return median(times).toFixed(1);
  }

  await costOf("a cell that does not wait", 2000, async (n) => assert.equal((await call("exec", { code: "return 1;" }, n)).value, 1));
  const resident = await resumeMs(async (n) => (await call("exec", { code: CELL }, n)).runId);
  const runIds = [];
  await costOf("a cell that is suspended", waiting, async (n) => assert.ok((runIds[n] = (await call("exec", { code: CELL }, n)).runId)));
  await delay(5000);
  const bytes = database ? database.sql("SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relkind = 'r' AND relnamespace = 'codecell'::regnamespace") : statSync(join(stateDir, "runs.sqlite")).size;
  console.log(`${waiting} runs waiting: the host has ${Math.round(status(pid, "VmRSS") / 1024)} MiB (RSS), and the database ${Math.round(bytes / waiting)} bytes a run`);
  console.log(`a wait takes ${resident} ms for a run in memory, and ${await resumeMs((n) => runIds[n])} ms for one that has left it`);
}

try {
  await measure();
} finally {
  for (const end of cleanUps.toReversed()) await end();
}
