// Finished runs are kept when `history` asks for it, and what is dropped is gone from the files.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import test from "node:test";
import { file, inRepository, scratch } from "./support/codecell.mjs";
import { listed, query, storedBytes } from "./support/history.mjs";
import { assertValue, installation } from "./support/installation.mjs";
import { allGone } from "./support/processes.mjs";
import { BROWSER, openShop } from "./support/shop.mjs";

const keeping = (t, history = {}, settings = {}) => installation(t, {}, {}, { history, ...settings });
const titles = (site, ...words) => site.runs("history", ...words).map(({ title }) => title);

test("without the setting nothing is kept, and the command says how to turn it on", async (t) => {
  const site = installation(t);
  assert.equal(site.command("exec", "-e", 'await act({ key: "a" });').status, 0);
  const { status, stderr } = site.command("runs", "history");
  assert.deepEqual([status, existsSync(join(site.stateDir, "history.sqlite"))], [1, false]);
  assert.match(stderr, /history: \{\}/);
});

test("the cells that doctor tries are not kept", (t) => {
  const site = keeping(t);
  site.command("exec", "-e", "return 1;");
  assert.match(site.command("doctor").stdout, /pass +memory/);
  assert.deepEqual(titles(site), ["return 1;"]);
});

test("each way for a run to end is listed, newest first, with its client and its calls", async (t) => {
  const site = keeping(t);
  const codecell = await site.launch();
  const exec = (title, code) => codecell.call("exec", { title, code });
  await exec("Two calls", 'await act({ key: "a" }); await act({ key: "b" });');
  await exec("Throws", 'throw new Error("100% sold_out");');
  await exec("Does not parse", "return (;");
  const { runId } = await exec("Is cancelled", "await yield_control();");
  await listed(site, "Is cancelled", "waiting");
  assert.equal(site.command("runs", "cancel", runId).status, 0);
  await codecell.client.close();
  assert.deepEqual(site.runs("history").map(({ title, status, client, calls }) => [title, status, client, calls]), [
    ["Is cancelled", "cancelled", "codecell-tests", 0],
    ["Does not parse", "failed", "codecell-tests", 0],
    ["Throws", "failed", "codecell-tests", 0],
    ["Two calls", "completed", "codecell-tests", 2],
  ]);
  assert.deepEqual([titles(site, "0% SOLD_"), titles(site, "calls", "two"), titles(site, "tw%ls"), titles(site, "' OR 1=1 --")], [["Throws"], ["Two calls"], [], []]);
  assert.deepEqual(site.runs("show", site.runs("history", "two")[0].runId).calls.map((call) => call.arguments.key), ["a", "b"]);
});

test("a run that waits across a kill is one run, whose recording replays", async (t) => {
  const cellsDir = scratch();
  const site = keeping(t, {}, { cellsDir });
  const first = await site.launch();
  const code = 'await act({ key: "a" }); await yield_control(); return (await act({ key: "b" })).times;';
  const { runId } = await first.call("exec", { title: "Waits", code });
  await listed(site, "Waits", "waiting");
  await first.kill();
  assertValue(await (await site.launch()).wait(runId), 1);
  assert.equal((await listed(site, "Waits", "completed")).calls, 2);
  assert.equal(site.command("replay", site.runs("save", runId, "waits").test).status, 0);
  assert.deepEqual([titles(site), site.effects()], [["Waits"], ["a", "b"]]);
});

test("a retry names the run that it retries", async (t) => {
  const site = keeping(t);
  const codecell = await site.launch();
  const { retryId } = await codecell.call("exec", { title: "First", code: 'await act({ key: "a" }); throw 1;' });
  await codecell.call("exec", { title: "Second", code: 'await act({ key: "a" });', retryOf: retryId });
  assert.equal((await listed(site, "Second", "completed")).retryOf, (await listed(site, "First", "failed")).runId);
});

test("over maxBytes the oldest runs go, and their text is in no file", async (t) => {
  const maxBytes = 1_000_000;
  const site = keeping(t, { maxBytes });
  const codecell = await site.launch();
  for (let n = 10; n < 50; n++) await codecell.call("exec", { title: `run ${n}`, code: `await act({ key: "mark-${n}", pad: 100000 });` });
  await codecell.client.close();
  const [kept, bytes] = [titles(site), storedBytes(site)];
  assert.deepEqual(kept, kept.map((_, age) => `run ${49 - age}`));
  assert.ok(kept.length >= 4 && bytes.length < maxBytes * 1.2, `${kept.length} runs, ${bytes.length} bytes`);
  for (let n = 10; n < 50; n++) assert.equal(bytes.includes(`mark-${n}`), kept.includes(`run ${n}`), `run ${n}`);
});

test("a run that is older than days goes, and its text is in no file", async (t) => {
  const site = keeping(t, { days: 2 });
  for (const key of ["three-days-old", "one-day-old"]) site.command("exec", "-e", `await act({ key: "${key}" });`);
  const age = (words, days) => query(site, "UPDATE history SET started_at = started_at - ? WHERE words LIKE ?", days * 86_400_000, `%${words}%`);
  age("three-days-old", 3);
  age("one-day-old", 1);
  assert.equal(titles(site).length, 1);
  assert.deepEqual(["three-days-old", "one-day-old"].map((key) => storedBytes(site).includes(key)), [false, true]);
});

test("a run too large to keep whole pushes no other out, and is not saved as if it were whole", async (t) => {
  const site = keeping(t, { maxBytes: 1_000_000 }, { cellsDir: scratch() });
  site.command("exec", "-e", "return 1;");
  site.command("exec", "-e", 'await act({ key: "a", pad: 2e6 });');
  site.command("exec", file("long.js", `// ${"x".repeat(990_000)}\nreturn 1;`));
  const runs = site.runs("history");
  assert.equal(runs.length, 3);
  for (const { runId } of runs.slice(0, 2)) assert.match(site.command("runs", "save", runId, "large").stderr, /only a part/);
});

test("maxBytes holds when each run has a large catalog of its own", (t) => {
  const site = keeping(t, { maxBytes: 1_000_000 }, { cellsDir: dirname(file("long.js", `// ${"x".repeat(300_000)}`)) });
  for (let n = 0; n < 6; n++) site.command("exec", "-e", `return ${n};`, "--input", `${n}`);
  assert.deepEqual(titles(site), ["return 5;", "return 4;", "return 3;"]);
});

test("a run that a signal stops is kept with its call, and is not shown as running", async (t) => {
  const site = keeping(t);
  const codecell = await site.launch();
  const unanswered = codecell.exec(`await act({ key: "a", after: ${site.gate("never")} });`).catch(() => {});
  await site.untilEffect("a");
  process.kill(codecell.pid, "SIGTERM");
  await Promise.all([unanswered, allGone([codecell.pid])]);
  assert.deepEqual(site.runs("history").map(({ status, calls }) => [/^(interrupted|cancelled)$/.test(status), calls]), [[true, 1]]);
});

test("what a run's end deletes from the run database is in no file, and the files shrink", async (t) => {
  const site = installation(t);
  const codecell = await site.launch();
  const runId = await codecell.suspend('await act({ key: "private-word", pad: 3e6 }); await yield_control();');
  assert.ok(storedBytes(site).includes("private-word"));
  await codecell.wait(runId);
  await codecell.client.close();
  const bytes = storedBytes(site);
  assert.ok(!bytes.includes("private-word") && bytes.length < 300_000, `${bytes.length} bytes`);
});

test("a damaged history is reported and left as it is, and cells run", async (t) => {
  const site = keeping(t);
  const [path, garbage] = [join(site.stateDir, "history.sqlite"), Buffer.alloc(8192, "garbage")];
  mkdirSync(site.stateDir);
  writeFileSync(path, garbage);
  const { status, stderr } = site.command("exec", "-e", "return 1;");
  assert.equal(status, 0);
  assert.match(stderr, /missing from the history.*history\.sqlite.*not a database/);
  assert.match(site.command("runs", "history").stderr, /not a database/);
  assert.ok(readFileSync(path).equals(garbage));
});

test("a history of format 1 is listed, and its run replays", (t) => {
  const site = keeping(t, { days: 1_000_000 }, { cellsDir: scratch() });
  mkdirSync(site.stateDir);
  writeFileSync(join(site.stateDir, "history.sqlite"), readFileSync(inRepository("tests/formats/history-1.sqlite")));
  const runs = site.runs("history");
  assert.deepEqual(runs.map(({ title, status, calls }) => [title, status, calls]), [["Fails", "failed", 1], ["Completes", "completed", 2]]);
  assert.equal(site.command("replay", site.runs("save", runs[1].runId, "old").test).status, 0);
});

/** The requests of the run with this title that have a picture. That of its failure is 0. */
async function pictures(site, title, status) {
  const { runId } = await listed(site, title, status);
  const rows = query(site, "SELECT position, content FROM history_parts WHERE run = ? AND kind = 'picture' ORDER BY 1", runId);
  for (const { content } of rows) assert.ok(content.startsWith("/9j/") && content.length < 50_000, "a small JPEG");
  return rows.map(({ position }) => position);
}

test("with screenshots there is a picture after each act and at a failure, and without it none", async (t) => {
  const shop = await openShop(t);
  const code = shop.cell('await go("/a"); await read(); await click("#add"); await page.getByLabel("Agree").check(); throw 1;');
  for (const [screenshots, count] of [[true, 4], [false, 0]]) {
    const site = keeping(t, { screenshots }, { browser: BROWSER });
    const codecell = await site.launch();
    const result = await codecell.call("exec", { title: "Shops", code });
    assert.doesNotMatch(JSON.stringify(result), /\/9j\//);
    const found = await pictures(site, "Shops", "failed");
    assert.deepEqual([found.length, found.includes(0)], [count, screenshots]);
    assert.equal(statSync(join(site.stateDir, "history.sqlite")).mode & 0o077, 0);
    await codecell.client.close();
  }
});

test("no picture is kept while a secret is typed in, shown, or shown in a frame", async (t) => {
  const WORD = "k7Qz9wXv";
  const bodies = { "/shown": `<b>k7Qz</b><i>9wXv</i>`, "/framed": '<iframe src="/shown"></iframe>', "/form": "<input aria-label=Word>" };
  const shop = await openShop(t, (path) => `${bodies[path] ?? ""}<button>Next</button>`);
  const site = keeping(t, { screenshots: true }, { browser: BROWSER, secrets: { word: { value: "${WORD}", origins: [shop.origin] } } });
  const codecell = await site.launch({ env: { WORD } });
  const next = 'await page.getByRole("button").click(); throw 1;';
  for (const [title, code, count] of [
    ["Typed", `await go("/form"); await page.getByLabel("Word").fill(secret("word")); ${next}`, 1],
    ["Shown", `await go("/shown"); ${next}`, 0],
    ["Framed", `await go("/framed"); ${next}`, 0],
    ["Left", `await go("/other"); ${next}`, 3],
  ]) {
    await codecell.call("exec", { title, code: shop.cell(code) });
    assert.equal((await pictures(site, title, "failed")).length, count, title);
  }
  assert.ok(!storedBytes(site).includes(WORD));
});
