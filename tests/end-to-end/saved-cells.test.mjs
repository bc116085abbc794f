// The files in `cellsDir` are functions of every cell.
import assert from "node:assert/strict";
import { readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { assertFailed, file, scratch } from "./support/codecell.mjs";
import { assertValue, installation } from "./support/installation.mjs";
import { BROWSER } from "./support/shop.mjs";

const BOOK = `/**
 * Reserves a seat on the ferry.
 * @param {{ seat: string }} input
 */
const { times } = await act({ key: input.seat });
if (input.seat === "roof") throw new Error("no such seat");
return times;`;

function withCells(t, files, settings) {
  const cellsDir = scratch();
  const write = (name, text) => writeFileSync(join(cellsDir, name), text);
  for (const [name, text] of Object.entries(files)) write(name, text);
  return { ...installation(t, {}, {}, { cellsDir, ...settings }), cellsDir, write };
}

test("a saved cell is found by its description, has its input's type, and is called", async (t) => {
  const site = withCells(t, { "book.js": BOOK, "add-up.ts": "/** Sums. */\nconst terms: number[] = input as number[];\nreturn terms.reduce((a, b) => a + b) + await cells.book({ seat: 'c' });" });
  const codecell = await site.launch();
  const found = await codecell.value('const [hit] = await catalog.search("reserve a ferry seat"); return [hit.callableName, hit.input, await hit({ seat: "a" })];');
  assert.deepEqual(found, ["cells.book", "{ seat: string }", 1]);
  assert.deepEqual(await codecell.value('return [await cells.book({ seat: "b" }), await cells.addUp([1, 2])];'), [1, 4]);
  assert.deepEqual(site.effects(), ["a", "b", "c"]);
  assert.deepEqual(await codecell.value("return Object.keys(cells);"), ["addUp", "book"]);
  assertFailed(await codecell.exec("await cells.bok();"), "internal_error", /Object\.keys\(cells\) lists/);
});

test("its errors name its file and line, and a retry does not repeat its calls", async (t) => {
  const site = withCells(t, { "book.js": BOOK, "typed.ts": "interface A {\n  a: 1\n}\nthrow new Error('typed');", "broken.js": "/** Broken. */\n\nreturn (;" });
  const codecell = await site.launch();
  const failed = await codecell.exec('\nawait cells.book({ seat: "roof" });');
  assertFailed(failed, "internal_error", /no such seat.*cells\/book\.js:6:/s);
  assertValue(await codecell.retry(failed, 'await cells.book({ seat: "roof" }).catch(() => {}); return 1;'), 1);
  assert.deepEqual(site.effects(), ["roof"]);
  assert.match((await codecell.exec("await cells.typed();")).error, /cells\/typed\.ts:4:/);
  assert.match((await codecell.exec("await cells.broken();")).error, /SyntaxError.*cells\/broken\.js:3:/s);
});

test("its calls meet the policy", async (t) => {
  const site = withCells(t, { "book.js": BOOK }, { policy: { approve: ["act"] } });
  const codecell = await site.launch();
  const runId = await codecell.suspend('return await cells.book({ seat: "a" });');
  assert.deepEqual(site.effects(), []);
  assert.equal(site.command("runs", "deny", runId, "--reason", "too dear").status, 0);
  assert.match((await codecell.wait(runId)).error, /too dear/);
  assert.deepEqual(site.effects(), []);
});

test("a run keeps the text that it started with, across a kill, and the next run has the new one", async (t) => {
  const site = withCells(t, { "word.js": 'return "old";', "gone.js": 'return "here";' });
  const first = await site.launch();
  const cell = "await yield_control(); return [await cells.word(), await cells.gone()];";
  const [resident, stored] = [await first.suspend(cell), await first.suspend(cell)];
  site.write("word.js", 'return "newer";');
  rmSync(join(site.cellsDir, "gone.js"));
  assert.deepEqual(await first.value('return [await cells.word(), "gone" in cells];'), ["newer", false]);
  assertValue(await first.wait(resident), ["old", "here"]);
  await first.kill();
  assertValue(await (await site.launch()).wait(stored), ["old", "here"]);
});

test("it sees none of its caller's variables, and a caller may have its own cells and input", async (t) => {
  const codecell = await withCells(t, { "peek.js": "return typeof mine;" }).launch();
  assert.equal(await codecell.value("const mine = 1; return await cells.peek();"), "undefined");
  assert.equal(await codecell.value("const cells = 1, input = 2; return cells + input;"), 3);
});

test("a tool named cells or input keeps the name", async (t) => {
  const tools = file("tools.mjs", `import { createInterface } from "node:readline";
    for await (const line of createInterface(process.stdin)) {
      const { id, method, params } = JSON.parse(line);
      const result = method === "initialize" ? { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "t", version: "1" } }
        : method === "tools/list" ? { tools: ["cells", "input"].map((name) => ({ name, inputSchema: { type: "object" } })) }
        : { content: [{ type: "text", text: "tool " + params?.name }] };
      if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
    }`);
  const site = withCells(t, { "book.js": "/** Reserves a seat. */ return await input();" }, { mcpServers: { t: { command: process.execPath, args: [tools], expose: "global" } } });
  const { stdout } = site.command("exec", "--json", "-e", 'return [await cells(), await input(), await (await catalog.search("reserves"))[0]()];');
  assertValue(JSON.parse(stdout), ["tool cells", "tool input", "tool input"]);
});

test("a file with a byte order mark and CRLF works, and one that is left out is named", async (t) => {
  const site = withCells(t, { "book.js": `\ufeff${BOOK.replaceAll("\n", "\r\n")}`, "wide.js": Buffer.from("\ufeffreturn 1;", "utf16le"), "book.ts": "", "._book.js": "\0" });
  const result = await (await site.launch()).exec('return await cells.book({ seat: "a" });');
  assertValue(result, 1);
  assert.deepEqual(result.warnings.map((warning) => warning.match(/book\.ts.*book\.js has its name|wide\.js.*UTF-8/) !== null), [true, true]);
});

test("exec gives a file its --input as data, and refuses one that is not JSON", (t) => {
  const site = withCells(t, { "book.js": BOOK });
  const exec = (...args) => site.command("exec", join(site.cellsDir, "book.js"), ...args);
  const seat = '"); throw 1; ("';
  assertValue(JSON.parse(exec("--json", "--input", JSON.stringify({ seat })).stdout), 1);
  const { status, stderr } = exec("--input", "{ seat: 1 }");
  assert.deepEqual([status, site.effects()], [2, [seat]]);
  assert.match(stderr, /--input.*JSON/);
});

test("runs save keeps a run as a cell, whose recording tests the file as it is now", async (t) => {
  const site = withCells(t, {}, { history: {} });
  const codecell = await site.launch();
  await codecell.call("exec", { title: "Pay the rent */", code: 'return (await act({ key: "rent" })).times + Math.random() * 0;' });
  await codecell.exec("throw 1;");
  await codecell.client.close();
  const [failed, paid] = site.runs("history").map(({ runId }) => runId);
  const saved = site.runs("save", paid.slice(0, 8), "payRent");
  assert.equal(site.command("replay", saved.test).status, 0);
  assert.equal(await (await site.launch()).value('return await (await catalog.search("rent"))[0]();'), 2);

  for (const [run, name, cause] of [[paid, "payRent", /exists/], [paid, "../out", /a name has/], [failed, "other", /completed/], ["zz", "other", /no kept run/]]) {
    assert.match(site.command("runs", "save", run, name).stderr, cause);
  }
  assert.deepEqual(readdirSync(site.cellsDir).sort(), ["payRent.cell.jsonl", "payRent.js"]);
  writeFileSync(saved.cell, readFileSync(saved.cell, "utf8").replace('"rent"', '"gas"'));
  const replayed = site.command("replay", saved.test);
  assert.deepEqual([replayed.status, site.effects()], [1, ["rent", "rent"]]);
  assert.match(replayed.stdout + replayed.stderr, /gas/);
});

test("a saved cell's test holds no other cell, and fails if a cell that it calls breaks or it is gone itself", (t) => {
  const site = withCells(t, { "add-up.js": "return 1;", "other.js": 'return "private-word";' }, { history: {} });
  site.command("exec", "-e", "return await cells.addUp();");
  const [{ runId }] = site.runs("history");
  assert.match(site.command("runs", "save", runId, "addUp").stderr, /add-up\.js exists/);
  const saved = site.runs("save", runId, "outer");
  const replay = (...more) => site.command("replay", site.cellsDir, ...more);
  assert.equal(replay().status, 0);
  site.write("add-up.js", "return 2;");
  assert.deepEqual([replay().status, replay("--update").status, replay().status], [1, 0, 0]);
  assert.doesNotMatch(readFileSync(saved.test, "utf8"), /private-word/);
  rmSync(saved.cell);
  assert.match(replay().stdout, /FAIL.*outer that it tests is not beside it/);
});

test("cellsDir may not be where a cell's downloads go", (t) => {
  const downloadDir = scratch();
  for (const cellsDir of [downloadDir, join(downloadDir, "cells")]) {
    const { status, stderr } = withCells(t, {}, { cellsDir, browser: { ...BROWSER, downloadDir } }).command("exec", "-e", "return 1;");
    assert.equal(status, 2);
    assert.match(stderr, /cellsDir.*downloadDir/);
  }
});
