// The run database: its format, its privacy, and a stateDir that fails.
import assert from "node:assert/strict";
import { chmodSync, mkdirSync, readFileSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { SAMPLE_ORIGIN, sampleId } from "../formats/sample.mjs";
import { BINARY, assertFailed, file, inRepository } from "./support/codecell.mjs";
import { assertValue, installation } from "./support/installation.mjs";
import { BROWSER, openShop } from "./support/shop.mjs";

const FORMAT = 3;
const sample = (name) => readFileSync(inRepository(`tests/formats/runs-${name}.sqlite`));
const SAMPLE = sample(1);
const [WAITING, FAILED] = [1, 2].map(sampleId);
const USER_VERSION_OFFSET = 60;
const CELL = 'await yield_control(); return (await act({ key: "a" })).times;';

function plant(site, bytes) {
  mkdirSync(site.stateDir);
  writeFileSync(site.database, bytes);
}

/** The sample, with one text overwritten by another of the same length. */
function edited(from, to) {
  const bytes = Buffer.from(SAMPLE);
  assert.ok(bytes.includes(from) && from.length === to.length);
  bytes.write(to, bytes.indexOf(from));
  return bytes;
}

const everything = (folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name));

for (let format = 1; format <= FORMAT; format++) {
  test(`a database of format ${format} is resumed and retried`, async (t) => {
    const site = installation(t);
    assert.equal(sample(format).readUInt32BE(USER_VERSION_OFFSET), format);
    plant(site, sample(format));
    const codecell = await site.launch();
    const resumed = await codecell.wait(WAITING);
    assertValue(resumed, { first: 1, refused: "tool_error", inFlight: "effect_unknown", kept: 7, saved: [1, 2], last: 1 });
    assert.deepEqual(resumed.output, [{ type: "text", text: "after" }]);
    const retried = await codecell.retry({ retryId: FAILED }, 'await act({ key: "one" }); await act({ key: "two" });');
    assert.deepEqual([retried.reusedCalls, site.effects()], [2, ["last"]]);
  });
}

const [HELD_CLICK, HELD_CALL, WILL_CLICK, CLICKED] = [1, 2, 3, 4].map(sampleId);

/** A new browser shows a page of the same shape as the sample's, so that the old ids would fit it. */
async function withBrowserSample(t, policy) {
  const [site, shop] = [installation(t, {}, {}, { browser: BROWSER, policy }), await openShop(t)];
  plant(site, sample("1-browser"));
  const codecell = await site.launch();
  await codecell.value(shop.cell('await go("/new"); await refOf("Pay");'));
  return { site, shop, codecell };
}

test("of the calls that format 1 held, a server's is sent once, and a click reaches no new page", async (t) => {
  const { site, shop, codecell } = await withBrowserSample(t, { approve: ["act", "browser:act:click"] });
  for (const runId of [HELD_CALL, HELD_CLICK]) assert.equal(site.command("runs", "approve", runId).status, 0);
  assertValue(await codecell.wait(HELD_CALL), 1);
  assertValue(await codecell.wait(HELD_CLICK), "tool_error");
  assert.deepEqual([site.effects(), shop.posts], [["held"], []]);
});

test("the browser calls of format 1 are reused, and their refs reach no new page", async (t) => {
  const { shop, codecell } = await withBrowserSample(t, {});
  assertValue(await codecell.wait(WILL_CLICK), "tool_error");
  const retried = await codecell.retry({ retryId: CLICKED }, `
    const { url } = await browser({ action: "navigate", url: "${SAMPLE_ORIGIN}/old" });
    const { text } = await browser({ action: "snapshot" });
    const click = (name) => browser({ action: "act", kind: "click", targetId: "t1", ref: text.match(name + '" .ref=(e[0-9]+)')[1] });
    await click("Add");
    return [url, await click("Pay").then(() => "sent", () => "refused")];`);
  assertValue(retried, [`${SAMPLE_ORIGIN}/old`, "refused"]);
  assert.deepEqual([retried.reusedCalls, shop.posts], [3, []]);
});

test("a rebuilt cell that departs from its journal fails, and sends nothing", async (t) => {
  const site = installation(t);
  plant(site, edited("key: 'first'", "key: 'other'"));
  const result = await (await site.launch()).wait(WAITING);
  assertFailed(result, "internal_error", /sent nothing.*first.*other.*cell\.js:\d+/s);
  assert.deepEqual([result.reason, site.effects()], ["rebuild_diverged", []]);
});

test("a damaged journal is reported, and harms no other run", async (t) => {
  const site = installation(t);
  plant(site, edited('"reported"', '"rep#rted"'));
  const codecell = await site.launch();
  assertFailed(await codecell.wait(WAITING), "runtime_unavailable", /runs\.sqlite.*damaged/);
  assert.match(site.command("runs", "list").stderr, /damaged/);
  assertValue(await codecell.wait(await codecell.suspend(CELL)), 1);
});

const newer = Buffer.from(SAMPLE);
newer.writeUInt32BE(FORMAT + 1, USER_VERSION_OFFSET);
for (const [what, bytes, cause] of [
  ["garbage", Buffer.alloc(8192, "garbage"), /not a database/],
  ["cut short", SAMPLE.subarray(0, 6000), /malformed/],
  ["of a newer format", newer, /newer codecell/],
]) {
  test(`a database that is ${what} is reported and left as it is, and cells run`, async (t) => {
    const site = installation(t);
    plant(site, bytes);
    const codecell = await site.launch();
    assertFailed(await codecell.wait(WAITING), "runtime_unavailable", cause);
    const { runId, warnings } = await codecell.exec(CELL);
    assert.match(warnings[0], /will not survive a restart.*runs\.sqlite/);
    assertValue(await codecell.wait(runId), 1);
    const listed = site.command("runs", "list");
    assert.equal(listed.status, 1);
    assert.match(listed.stderr, cause);
    assert.ok(readFileSync(site.database).equals(bytes));
  });
}

test("a stateDir that cannot be written is reported, and is used once it is mended", async (t) => {
  const site = installation(t);
  writeFileSync(site.stateDir, "");
  const first = await site.launch();
  const failed = await first.exec('await act({ key: "b" }); throw 1;');
  assert.equal((await first.retry(failed, 'await act({ key: "b" });')).reusedCalls, 1);
  const { runId, warnings } = await first.exec(`await yield_control(); ${CELL}`);
  assert.match(warnings[0], /will not survive a restart/);
  rmSync(site.stateDir);
  assert.equal((await first.wait(runId)).warnings, undefined);
  await first.kill();
  assertValue(await (await site.launch()).wait(runId), 1);
});

test("on a full disk a run goes on, is never rebuilt from its stale journal, and the others are kept", async (t) => {
  const site = installation(t);
  const binary = file("limited", `#!/bin/sh\ntrap '' XFSZ\nulimit -f 1024\nexec "${BINARY}" "$@"\n`);
  chmodSync(binary, 0o755);
  const first = await site.launch({ binary });
  const small = await first.suspend(CELL);
  const large = await first.suspend('await yield_control(); await act({ key: "big", pad: 2e6 }); await act({ key: "next" }); await yield_control();');
  assert.match((await first.wait(large)).warnings[0], /will not survive a restart/);
  await first.kill();
  const second = await site.launch();
  assertFailed(await second.wait(large), "runtime_unavailable", /cannot be rebuilt/);
  assertValue(await second.wait(small), 1);
  assert.deepEqual(site.effects(), ["big", "next", "a"]);
});

test("the files are private, and hold no credential from the configuration", async (t) => {
  const site = installation(t, {}, { API_TOKEN: "made-up-credential" });
  const codecell = await site.launch();
  await codecell.suspend('await act({ key: "stored-argument" }); await yield_control();');
  await codecell.exec('await act({ key: "b", fails: true });');
  const paths = [site.stateDir, ...everything(site.stateDir)];
  for (const path of paths) assert.equal(statSync(path).mode & 0o077, 0, path);
  const held = Buffer.concat(paths.filter((path) => statSync(path).isFile()).map((path) => readFileSync(path)));
  assert.deepEqual([held.includes("stored-argument"), held.includes("made-up-credential")], [true, false]);
});

test("a cell that never suspends or fails leaves nothing on disk but the lists of tools and the shapes of results", async (t) => {
  const site = installation(t);
  const codecell = await site.launch();
  await codecell.value('await store("a", await act({ key: "a" })); await results.save([1]); text("x".repeat(1e5));');
  assertFailed(await codecell.wait(WAITING), "invalid_input", /Unknown runId/);
  await codecell.client.close();
  assert.deepEqual(readdirSync(site.stateDir).toSorted(), ["known-tools-1", "result-shapes-1.json"]);
});
