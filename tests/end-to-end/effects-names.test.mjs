// A name, a rule or an approval never comes to mean another server's tool.
import assert from "node:assert/strict";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { scratch } from "./support/codecell.mjs";
import { assertValue, installation } from "./support/installation.mjs";
import { eventually } from "./support/processes.mjs";

const NAMES = 'return (await catalog.all()).filter(({ toolName }) => toolName === "act").map(({ callableName }) => callableName);';
const OUTCOME = '.then(() => "done", ({ code }) => code)';

/** Two servers with the same tools. With both up from the start, staging has `act`, and prod's has a suffix. */
function twins(t) {
  const [site, DOWN] = [installation(t), join(scratch(), "down")];
  const mcpServers = { staging: site.ledgerServer({ PREFIX: "staging ", DOWN }), prod: site.ledgerServer({ PREFIX: "prod " }) };
  return {
    ...site,
    mcpServers,
    launch: (config) => site.launch({ config: { mcpServers, ...config } }),
    stagingDown: () => writeFileSync(DOWN, ""),
    stagingUp: () => rmSync(DOWN),
  };
}

async function suffixedName(site) {
  const codecell = await site.launch();
  const [plain, suffixed] = await codecell.value(NAMES);
  assert.match(`${plain} ${suffixed}`, /^act act_[0-9a-f]{8}$/);
  await codecell.client.close();
  return suffixed;
}

for (const known of [true, false]) {
  for (const rule of ["deny", "approve"]) {
    test(`${rule} holds for a suffixed name while the other server is down, ${known ? "and was up before" : "and has never been up"}`, async (t) => {
      const site = twins(t);
      const name = await suffixedName(known ? site : twins(t));
      site.stagingDown();
      const codecell = await site.launch({ policy: { [rule]: [name] } });
      const result = await codecell.exec(`for (const tool of await catalog.all()) if (tool.toolName === "act") await tool({ key: "pay" })${OUTCOME};`);
      assert.deepEqual([result.status, result.reason], rule === "deny" ? ["completed", undefined] : ["waiting", "approval"]);
      assert.deepEqual(site.effects(), []);
    });
  }
}

test("names stay with their servers in a launch where one is down, or the order has changed", async (t) => {
  const site = twins(t);
  const suffixed = await suffixedName(site);
  const callBoth = (key) => `if (typeof act === "function") await act({ key: "plain ${key}" })${OUTCOME}; await ${suffixed}({ key: "suffixed ${key}" });`;
  site.stagingDown();
  const partial = await site.launch();
  await partial.value(callBoth(1));
  await partial.client.close();
  site.stagingUp();
  const { staging, prod } = site.mcpServers;
  await (await site.launch({ mcpServers: { prod, staging } })).value(callBoth(2));
  assert.deepEqual(site.effects(), ["prod suffixed 1", "staging plain 2", "prod suffixed 2"]);
});

test("a late server takes no name, then or at the next launch", async (t) => {
  const site = twins(t);
  site.stagingDown();
  const first = await site.launch();
  const [name] = await first.value(NAMES);
  await first.value(`await ${name}({ key: 1 });`);
  site.stagingUp();
  await eventually(async () => (await first.value(NAMES)).length === 2, "staging joined");
  await first.value(`await ${name}({ key: 2 });`);
  await first.client.close();
  await (await site.launch()).value(`await ${name}({ key: 3 });`);
  assert.deepEqual(site.effects(), ["prod 1", "prod 2", "prod 3"]);
});

for (const [what, relaunch] of [
  ["down", (site, policy) => (site.stagingDown(), site.launch({ policy }))],
  ["no longer configured", (site, policy) => site.launch({ policy, mcpServers: { prod: site.mcpServers.prod } })],
]) {
  for (const approval of [true, false]) {
    test(`${approval ? "an approved call" : "a stored run's call"} goes to no other server when its own is ${what}`, async (t) => {
      const [site, policy] = [twins(t), { approve: approval ? ["act"] : [] }];
      const first = await site.launch({ policy });
      const runId = await first.suspend(`${approval ? "" : "await yield_control();"} return act({ key: "pay" })${OUTCOME};`);
      await first.kill();
      if (approval) assert.equal(site.command("runs", "approve", runId).status, 0);
      assertValue(await (await relaunch(site, policy)).wait(runId), "tool_error");
      assert.deepEqual(site.effects(), []);
    });
  }
}

test("an approved call has the approved arguments, although the schema's defaults have changed", async (t) => {
  const site = installation(t, {}, {}, { policy: { approve: ["MCP.ledger.act"] } });
  function launch(properties) {
    const ledger = site.ledgerServer({ SCHEMA: JSON.stringify({ type: "object", properties }) }, { expose: "namespace" });
    return site.launch({ config: { mcpServers: { ledger } } });
  }
  const first = await launch({ key: { default: "small" } });
  const runId = await first.suspend("return (await MCP.ledger.act({})).structuredContent;");
  assert.deepEqual(site.runs("show", runId).awaitingApproval.map((call) => call.arguments), [{ key: "small" }]);
  await first.kill();
  assert.equal(site.command("runs", "approve", runId).status, 0);
  const second = await launch({ key: { default: "large" }, pad: { default: 3 } });
  assertValue(await second.wait(runId), { key: "small", times: 1 });
  assert.deepEqual(site.effects(), ["small"]);
});

test("an approval does not follow a server's name to another command", async (t) => {
  const site = installation(t, {}, {}, { policy: { approve: ["act"] } });
  const launch = (argument) => {
    const ledger = site.ledgerServer();
    return site.launch({ config: { mcpServers: { ledger: { ...ledger, args: [...ledger.args, argument] } } } });
  };
  const first = await launch("--staging");
  const runId = await first.suspend('return act({ key: "pay" }).catch(({ message }) => message);');
  await first.kill();
  assert.equal(site.command("runs", "approve", runId).status, 0);
  assert.match((await (await launch("--prod")).wait(runId)).value, /command or address has changed/);
  assert.deepEqual(site.effects(), []);
});
