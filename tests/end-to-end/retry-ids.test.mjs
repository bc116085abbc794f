// A retryId knows what its retries did.
import assert from "node:assert/strict";
import test from "node:test";
import { assertReason, assertValue, installation } from "./support/installation.mjs";

const LOOK = 'await act({ key: "look" });';
const MENDED = `${LOOK} return (await act({ key: "pay" })).times;`;

async function setUp(t, codeMode) {
  const site = installation(t, codeMode);
  const first = await site.launch();
  return { site, first, failed: await first.exec(`${LOOK} throw 1;`) };
}

for (const [where, codeMode, next] of [
  ["in the same process", {}, (_, first) => first],
  ["with durable: false", { durable: false }, (_, first) => first],
  ["in another process", {}, (site) => site.launch()],
  ["after a kill", {}, (site, first) => first.kill().then(() => site.launch())],
]) {
  test(`the same retry, sent again ${where}, repeats nothing`, async (t) => {
    const { site, first, failed } = await setUp(t, codeMode);
    assertValue(await first.retry(failed, MENDED), 1);
    const again = await (await next(site, first)).retry(failed, MENDED);
    assertValue(again, 1);
    assert.deepEqual([again.reusedCalls, site.effects()], [2, ["look", "pay"]]);
  });

  test(`the same rerun, sent again ${where}, is carried out again only for another source`, async (t) => {
    const { site, first, failed } = await setUp(t, codeMode);
    const cell = 'return (await act({ key: "look" })).times;';
    const once = await first.retry(failed, cell, [1]);
    assertValue(once, 2);
    const second = await next(site, first);
    const twice = await second.retry(failed, cell, [1]);
    assertValue(twice, 2);
    assert.deepEqual([once.warnings, twice.warnings?.length], [undefined, 1]);
    assert.match(twice.warnings[0], /rerun/);
    assertValue(await second.retry(failed, `text("again"); ${cell}`, [1]), 3);
    assert.deepEqual(site.effects(), ["look", "look", "look"]);
  });
}

test("the process of a failed run knows what another's retry did", async (t) => {
  const { site, first, failed } = await setUp(t);
  assertValue(await (await site.launch()).retry(failed, MENDED), 1);
  assertValue(await first.retry(failed, MENDED), 1);
  assert.deepEqual(site.effects(), ["look", "pay"]);
});

test("each id of a chain knows all that the others did", async (t) => {
  const { site, first, failed } = await setUp(t);
  const second = await first.retry(failed, `${LOOK} await act({ key: "two" }); throw 2;`);
  const cell = `await act({ key: "two" }); ${MENDED}`;
  assertValue(await first.retry(failed, cell), 1);
  assertValue(await first.retry(second, cell), 1);
  assert.deepEqual(site.effects(), ["look", "two", "pay"]);
});

test("after a kill in the middle of a retry, its answered call is reused, and the one in flight is unknown", async (t) => {
  const { site, first, failed } = await setUp(t);
  const cell = `${LOOK} await act({ key: "answered" }); return act({ key: "in flight", after: ${site.gate("g")} }).catch(({ code }) => code);`;
  const lost = assert.rejects(first.retry(failed, cell));
  await site.untilEffect("in flight");
  await first.kill();
  await lost;
  site.open("g");
  assertValue(await (await site.launch()).retry(failed, cell), "effect_unknown");
  assert.deepEqual(site.effects(), ["look", "answered", "in flight"]);
});

for (const durable of [true, false]) {
  test(`with durable: ${durable}, a retry that is running or waiting shuts out another`, async (t) => {
    const { site, first, failed } = await setUp(t, { durable });
    const rivals = durable ? [first, await site.launch()] : [first];
    const refusals = [];
    const intrude = async () => refusals.push(...(await Promise.all(rivals.map((rival) => rival.retry(failed, 'await act({ key: "rival" });')))));
    const running = first.retry(failed, `await act({ key: "slow", after: ${site.gate("g")} }); await yield_control(); ${MENDED}`);
    await site.untilEffect("slow");
    await intrude();
    site.open("g");
    const { runId } = await running;
    await intrude();
    for (const refusal of refusals) {
      assertReason(refusal, "invalid_input", "retry_in_progress");
      assert.ok(refusal.error.includes(runId), refusal.error);
    }
    assertValue(await first.wait(runId), 1);
    assertValue(await rivals.at(-1).retry(failed, MENDED), 1);
    assert.deepEqual(site.effects(), ["look", "slow", "pay"]);
  });
}

test("of retries that several processes send at once, one pays", async (t) => {
  const { site, first, failed } = await setUp(t);
  const all = [first, ...(await Promise.all([site.launch(), site.launch()]))];
  const results = await Promise.all([...all, ...all].map((codecell) => codecell.retry(failed, MENDED)));
  for (const result of results) {
    if (result.status === "completed") assertValue(result, 1);
    else assertReason(result, "invalid_input", "retry_in_progress");
  }
  assert.deepEqual(site.effects(), ["look", "pay"]);
});
