// However a run ends, its client learns why, what it did, and how to go on.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { GATES } from "./support/codecell.mjs";
import { assertReason, assertValue, installation, statuses, texts } from "./support/installation.mjs";
import { eventually } from "./support/processes.mjs";
import { JSON_RPC, serve } from "./support/serve.mjs";

const ONE = 'await act({ key: "one" });';
const TWO = 'return (await act({ key: "two" })).times;';
const ONE_DONE = [{ n: 1, tool: "act", summary: 'act key: "one"', status: "done" }];
const untilNoneWaits = (site) => eventually(() => site.runs("list").length === 0, "no run was waiting");

test("each failure has its reason", async (t) => {
  const site = installation(t, { timeoutMs: 2000, maxWaitingRuns: 1 }, {}, { browser: {}, policy: { deny: ["browser:tabs"] } });
  const { call, exec, wait, retry, suspend } = await site.launch();
  const failed = await exec(`${ONE} throw 1;`);
  const runId = await suspend(`await yield_control(); await act({ key: "slow", after: ${site.gate("g")} });`);
  const seen = {
    exception: failed,
    too_many_waiting_runs: await exec("await yield_control();"),
    empty_cell: await exec(""),
    cell_too_large: await exec(`// ${"x".repeat(4 << 20)}`),
    invalid_arguments: await call("exec", { code: "1", awaitResults: "yes" }),
    unknown_run: await wait(randomUUID()),
    unknown_retry: await retry({ retryId: randomUUID() }, ONE),
    invalid_rerun: await retry(failed, ONE, [2]),
    syntax_error: await exec("return (;"),
    tool_error: await exec('await act({ key: "no", fails: true });'),
    denied: await exec('await browser({ action: "tabs" });'),
    timeout: await exec("for (;;);"),
    out_of_memory: await exec("new Uint8Array(1 << 30).fill(1);"),
  };
  const waiting = call("wait", { runId, awaitResults: true });
  await site.untilEffect("slow");
  seen.run_busy = await wait(runId);
  site.open("g");
  await waiting;
  seen.run_finished = await wait(runId);
  assert.deepEqual(Object.values(seen).map(({ status, reason }) => [status, reason]), Object.keys(seen).map((reason) => ["failed", reason]));
});

for (const live of [true, false]) {
  for (const [reason, codeMode, end] of [
    ["run_expired", { snapshotTtlSeconds: 3 }, untilNoneWaits],
    ["run_cancelled", {}, (site, runId) => assert.equal(site.command("runs", "cancel", runId).status, 0)],
  ]) {
    test(`${reason}, ${live ? "in its process" : "with no process"}, comes with the calls and a retryId`, async (t) => {
      const site = installation(t, codeMode);
      const first = await site.launch();
      const codecell = live ? first : await site.launch();
      const runId = await first.suspend(`${ONE} await yield_control(); ${TWO}`);
      if (!live) await first.kill();
      await end(site, runId);
      const ended = await codecell.wait(runId);
      assertReason(ended, "invalid_input", reason);
      assert.deepEqual(ended.calls, ONE_DONE);
      assertValue(await codecell.retry(ended, ONE + TWO), 1);
      assert.deepEqual(site.effects(), ["one", "two"]);
    });
  }
}

/** Sends a request, and cancels it once the call `slow` has reached the server. */
async function cancelInFlight(site, send) {
  const cancel = new AbortController();
  const cancelled = assert.rejects(send({ signal: cancel.signal }));
  await site.untilEffect("slow");
  cancel.abort();
  await cancelled;
}

test("a cancelled wait leaves its calls, a retryId, and the output that nobody received", async (t) => {
  const site = installation(t);
  const codecell = await site.launch();
  const slow = `act({ key: "slow", after: ${site.gate("never")} })`;
  const runId = await codecell.suspend(`text("seen"); await yield_control(); text("unseen"); ${ONE} await ${slow};`);
  await cancelInFlight(site, (options) => codecell.wait(runId, options));
  await untilNoneWaits(site);
  const ended = await codecell.wait(runId);
  assertReason(ended, "invalid_input", "run_cancelled");
  assert.deepEqual([statuses(ended), texts(ended)], [["done", "unknown"], ["unseen"]]);
  assertValue(await codecell.retry(ended, `${ONE} return ${slow}.catch(({ code }) => code);`), "effect_unknown");
  assert.deepEqual(site.effects(), ["one", "slow"]);
});

test("a cancelled exec that had effects is named in the next result, once", async (t) => {
  const site = installation(t);
  const codecell = await site.launch();
  await cancelInFlight(site, (options) => codecell.exec(`${ONE} await act({ key: "slow", after: ${site.gate("never")} });`, options));
  // The next cell may overtake the end of the cancelled one.
  const [warning] = await eventually(async () => (await codecell.exec("return 1;")).warnings, "a result had a warning");
  assert.match(warning, /cancelled/);
  assert.equal((await codecell.exec("return 1;")).warnings, undefined);
  assertValue(await codecell.retry({ retryId: /[0-9a-f]{8}-[0-9a-f-]{27}/.exec(warning)[0] }, ONE + TWO), 1);
  assert.deepEqual(site.effects(), ["one", "slow", "two"]);
});

const RESERVE_AND_PAY = `${ONE} return (await put({ key: "pay" })).times;`;

for (const live of [true, false]) {
  test(`a run that awaits approval outlasts snapshotTtlSeconds, ${live ? "in its process" : "with no process"}`, async (t) => {
    const site = installation(t, { snapshotTtlSeconds: 1 }, {}, { policy: { approve: ["put"] } });
    const first = await site.launch();
    const runId = await first.suspend(RESERVE_AND_PAY);
    const later = await first.suspend("await yield_control();");
    if (!live) await first.kill();
    await eventually(() => site.runs("list").every((run) => run.runId !== later), "a later run expired");
    assert.equal(site.command("runs", "approve", runId).status, 0);
    assertValue(await (live ? first : await site.launch()).wait(runId), 1);
    assert.deepEqual(site.effects(), ["one", "pay"]);
  });
}

test("after approvalTtlSeconds a run expires, and its retry asks again", async (t) => {
  const site = installation(t, {}, {}, { policy: { approve: ["put"], approvalTtlSeconds: 1 } });
  const codecell = await site.launch();
  const runId = await codecell.suspend(RESERVE_AND_PAY);
  await untilNoneWaits(site);
  assert.notEqual(site.command("runs", "approve", runId).status, 0);
  const ended = await codecell.wait(runId);
  assertReason(ended, "invalid_input", "run_expired");
  assert.deepEqual(ended.calls, ONE_DONE);
  assert.equal((await codecell.retry(ended, RESERVE_AND_PAY)).reason, "approval");
  assert.deepEqual(site.effects(), ["one"]);
});

/** A run whose `wait` lost its connection while the call `hold` was open. */
async function dropped(t) {
  const server = await serve(t, { mcpServers: { gates: GATES }, codeMode: { timeoutMs: 60_000 } });
  const client = await server.connect();
  const { runId } = await client.exec('await yield_control(); text("before"); await hold({ key: "k" }); text("receipt"); await yield_control(); text("bye");');
  const [abort, params] = [new AbortController(), { name: "wait", arguments: { runId } }];
  const headers = { ...JSON_RPC, "mcp-session-id": client.transport.sessionId };
  const body = JSON.stringify({ jsonrpc: "2.0", id: "dropped", method: "tools/call", params });
  const sent = fetch(server.url, { method: "POST", headers, body, signal: abort.signal });
  const lost = assert.rejects(sent.then((response) => response.text()));
  await client.value('await until({ key: "k", event: "held" });');
  abort.abort();
  await lost;
  return { server, client, runId, release: () => client.value('await release({ key: "k" });') };
}

test("after a connection drops in a session, the next wait takes over, with the output", async (t) => {
  const { client, runId, release } = await dropped(t);
  const [next] = await Promise.all([client.wait(runId), release()]);
  assert.deepEqual([next.status, texts(next)], ["waiting", ["before", "receipt"]], JSON.stringify(next));
  assert.deepEqual(texts(await client.wait(runId)), ["bye"]);
});

test("output of a step that ended after a drop in a session comes with the next wait", async (t) => {
  const { server, client, runId, release } = await dropped(t);
  await release();
  await server.untilMetric("running_cells", 0);
  const results = [await client.wait(runId)];
  if (results[0].status === "waiting") results.push(await client.wait(runId));
  assert.deepEqual([results.at(-1).status, results.flatMap(texts)], ["completed", ["before", "receipt", "bye"]]);
});

function dropClaims({ stateDir }) {
  for (const name of readdirSync(join(stateDir, "owners"))) rmSync(join(stateDir, "owners", name));
}

test("a process whose claim was taken sends nothing more", async (t) => {
  const site = installation(t);
  const first = await site.launch();
  const runId = await first.suspend(`await yield_control(); ${ONE} await yield_control(); ${TWO}`);
  dropClaims(site);
  const second = await site.launch();
  assert.equal((await second.wait(runId)).status, "waiting");
  const lost = await first.wait(runId);
  assert.deepEqual([lost.status, lost.reason], ["failed", "claim_lost"]);
  assertValue(await second.wait(runId), 1);
  assert.deepEqual(site.effects(), ["one", "two"]);
});

test("a process that loses its claim in the middle of a call sends no other", async (t) => {
  const site = installation(t);
  const first = await site.launch();
  const runId = await first.suspend(`await yield_control(); await act({ key: "slow", after: ${site.gate("g")} }).catch(() => {}); ${TWO}`);
  const waiting = first.wait(runId);
  await site.untilEffect("slow");
  dropClaims(site);
  assertValue(await (await site.launch()).wait(runId), 1);
  site.open("g");
  assert.deepEqual([(await waiting).reason, site.effects()], ["claim_lost", ["slow", "two"]]);
});
