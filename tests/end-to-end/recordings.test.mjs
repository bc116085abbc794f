// `--record` and `codecell replay`.
import assert from "node:assert/strict";
import { mkdirSync, readFileSync, readdirSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { FIXTURE, GATES, assertFailed, configFile, file, inRepository, run, scratch, start } from "./support/codecell.mjs";

const TOOLS = { mcpServers: { fx: FIXTURE } };
const SUM = 'text("adding");\nconst { sum } = await add({ a: 1, b: 2 });\nreturn sum;';
const SAMPLE = readFileSync(inRepository("tests/formats/recording-1.jsonl"), "utf8");

const read = (path) => readFileSync(path, "utf8");
const linesOf = (path) => read(path).trimEnd().split("\n").map(JSON.parse);
const lineWith = (text, part) => text.split("\n").findIndex((line) => line.includes(part)) + 1;
const filesIn = (folder) => readdirSync(folder).map((name) => join(folder, name));
const modeOf = (path) => statSync(path).mode & 0o777;
const inZone = (TZ, LC_ALL) => ({ env: { ...process.env, TZ, LC_ALL } });

function record(code, config = TOOLS, options = {}) {
  const path = join(scratch(), "run.jsonl");
  const { stderr } = run(["exec", "--config", configFile(config), "--record", path, "-e", code], options);
  assert.ok(statSync(path, { throwIfNoEntry: false }), stderr);
  return path;
}

async function startRecording(t, config = TOOLS) {
  const folder = join(scratch(), "runs");
  return { folder, ...(await start(t, config, { args: ["--record", folder] })) };
}

function assertPasses(args, count = 1, options = {}) {
  const { status, stdout, stderr } = run(["replay", ...args], options);
  assert.deepEqual([status, stdout], [0, `${count} passed, 0 failed\n`], stdout + stderr);
}

/** What the one recording fails with. */
function failureOf(...args) {
  const { status, stdout, stderr } = run(["replay", ...args]);
  assert.equal(status, 1, stdout + stderr);
  assert.match(stdout, /^FAIL [^]*\n\n0 passed, 1 failed\n$/);
  return stdout.slice("FAIL ".length, stdout.lastIndexOf("\n\n"));
}

test("a server records each run, however it ends, and all of them replay", async (t) => {
  const { folder, exec, wait } = await startRecording(t, { ...TOOLS, codeMode: { maxOutputBytes: 1024 } });
  const cells = [
    ["completed", 'await store("kept", null); await store("gone", undefined); return (await results.save([1])).bytes;'],
    ["completed", 'return [await load("kept"), await load("gone"), await results.load("none").catch((error) => error.code)];'],
    ["completed", 'text("a"); await yield_control(); image({ mimeType: "image/gif", data: "R0lG" }); json({ b: 1 });'],
    ["completed", 'for (let n = 0; n < 200; n++) text(n); return [(await big({ n: 3000 })).data];'],
    ["completed", 'const odd = { "$serde_json::private::RawValue": "1", "\\ud800": 5e-324 }; json(odd); return odd;'],
    ["completed", 'const n: number = 1;\r\nreturn [n, crypto.randomUUID(), "a\u2028b"];'],
    ["failed", 'await fail({ message: "no" });'],
    ["failed", 'sleep({ ms: 20 }); add({ a: "one" }).catch(() => {}); throw new Error("x".repeat(3000));'],
    ["failed", "return ("],
    ["failed", "await add({ a: 1, b: 1 }); const all = []; for (;;) all.push(new Array(1e5).fill(Date.now()));"],
  ];
  for (const [status, code] of cells) {
    let result = await exec(code);
    while (result.status === "waiting") result = await wait(result.runId);
    assert.equal(result.status, status, JSON.stringify(result));
  }
  assertPasses([folder], cells.length);
});

test("a retry is recorded with the replies that it reused", async (t) => {
  const { folder, exec, call } = await startRecording(t);
  const counting = "const tally = await counter({ key: `${Math.random()} ${Date.now()}` });";
  const { retryId } = await exec(`${counting} throw 1;`);
  const { value, reusedCalls } = await call("exec", { code: `${counting} return [tally.count, Date.now()];`, retryOf: retryId });
  assert.deepEqual([value[0], reusedCalls], [1, 1]);
  assertPasses([folder], 2);
});

test("a run that timed out is checked as far as its last request", () => {
  const path = record("await add({ a: 1, b: 2 });\nfor (;;);", { ...TOOLS, codeMode: { timeoutMs: 1000 } });
  assert.deepEqual(linesOf(path).at(-1), { result: { status: "stopped", code: "timeout" } });
  assertPasses([path]);
  assert.match(failureOf(file("run.jsonl", read(path).replace('"json":{"a":1', '"json":{"a":7'))), /a request differs/);
  const mended = file("cell.js", "return add({ a: 1, b: 2 });");
  assert.match(failureOf(path, "--cell", mended), /recorded: .*"timeout".*\n {2}happened: .*"sum":3/);
});

test("a cancelled run is recorded", async (t) => {
  const { folder, exec, value } = await startRecording(t, { mcpServers: { gates: GATES } });
  const abort = new AbortController();
  const held = exec('await hold({ key: "k" });', { signal: abort.signal });
  await value('await until({ key: "k", event: "held" });');
  abort.abort();
  await assert.rejects(held);
  await value('await until({ key: "k", event: "cancelled" });');
  // No caller is left to hear that the file is written.
  const cancelled = () => filesIn(folder).find((path) => path.endsWith(".jsonl") && linesOf(path).at(-1).result.code === "aborted");
  while (!cancelled()) await new Promise(setImmediate);
  assertPasses([folder], 3);
});

test("a replay has the recorded time zone and locale", () => {
  const code = "return [new Date(0).getHours(), (1234.5).toLocaleString(), new Date().toString()];";
  const path = record(code, {}, inZone("Asia/Tokyo", "de_DE.UTF-8"));
  assert.deepEqual(linesOf(path).at(-1).result.value.slice(0, 2), [9, "1.234,5"]);
  assertPasses([path], 1, inZone("America/Lima", "en_US.UTF-8"));
});

test("a replay does not sleep through a timer of a day", () => {
  const path = record("await new Promise((done) => setTimeout(done, 12));", {});
  const longer = read(path).replace("done, 12", "done, 86400000").replace('"sleep":12', '"sleep":86400000');
  assertPasses([file("run.jsonl", longer)], 1, { timeout: 60_000 });
});

test("a mismatch shows the line of the file, the line of the cell and both sides", () => {
  const path = record(SUM);
  const [request, output, result] = ["request", "output", "result"].map((kind) => `${path}:${lineWith(read(path), `{"${kind}":`)}`);
  const tried = (from, to) => failureOf(path, "--cell", file("cell.js", SUM.replace(from, to))).split("\n");
  assert.deepEqual(tried("b: 2", "b: 5"), [
    `${request}: a request differs`,
    "  at cell.js:2:23: const { sum } = await add({ a: 1, b: 5 });",
    '  recorded: add({"a":1,"b":2}) as request 1',
    '  happened: add({"a":1,"b":5}) as request 1',
  ]);
  assert.deepEqual(tried("return sum", "return -sum"), [
    `${result}: the result differs`,
    "  after cell.js:2:23: const { sum } = await add({ a: 1, b: 2 });",
    '  recorded: {"status":"completed","value":3}',
    '  happened: {"status":"completed","value":-3}',
  ]);
  assert.equal(tried("adding", "summing")[0], `${output}: the output differs`);
  assert.equal(tried("const", "return 0; const").at(-1), "  happened: the cell returned 0");
  assert.equal(tried("return sum", "await echo({})").at(-2), "  recorded: no request at this point");
  assert.match(tried("return sum", "Date.now(); return sum")[0], /reads the clock more often/);
  assertPasses([path, "--cell", file("cell.js", `\ufeff${SUM.replace("a: 1, b: 2", "b: 2, a: 1").replaceAll("\n", "\r\n")}`)]);
});

test("long sides are shown where they differ", () => {
  const cell = (end) => `await echo({ long: "x".repeat(5000) + "${end}" });`;
  assert.match(failureOf(record(cell("old")), "--cell", file("cell.js", cell("new"))), /recorded: …x+old.*\n {2}happened: …x+new/);
});

test("--update accepts a changed result, and neither a changed request nor a timeout", () => {
  const path = record(SUM);
  writeFileSync(path, read(path).replace(/"timeoutMs":\d+/, '"timeoutMs":1000'));
  const before = read(path);
  assert.match(failureOf(path, "--update", "--cell", file("cell.js", SUM.replace("b: 2", "b: 5"))), /a request differs/);
  assert.match(failureOf(path, "--update", "--cell", file("cell.js", SUM.replace("return sum", "for (;;)"))), /happened: .*timeout/);
  assertPasses([path, "--update"]);
  assert.equal(read(path), before);

  const { status, stdout } = run(["replay", path, "--update", "--cell", file("cell.js", SUM.replace("return sum", "return -sum"))]);
  assert.deepEqual([status, stdout], [0, `updated ${path}\n1 passed, 0 failed\n`]);
  assert.equal(read(path), before.replace("return sum", "return -sum").replace('"value":3}', '"value":-3}'));
  assertPasses([path]);
});

test("the status is 0 only if some recordings ran and none failed", () => {
  const folder = scratch();
  const last = (...args) => ((result) => [result.status, result.stdout.split("\n").at(-2)])(run(["replay", ...args]));
  writeFileSync(join(folder, "notes.txt"), "no recording");
  assert.deepEqual(last(folder), [1, "0 passed, 0 failed"]);
  mkdirSync(join(folder, "deeper"));
  writeFileSync(join(folder, "deeper", "any-name"), SAMPLE);
  assert.deepEqual(last(folder), [0, "1 passed, 0 failed"]);
  assert.deepEqual(last(folder, join(folder, "missing")), [1, "1 passed, 1 failed"]);
  writeFileSync(join(folder, "cut.jsonl"), "");
  assert.deepEqual(last(folder), [1, "1 passed, 1 failed"]);
  assert.deepEqual([last()[0], last(folder, "--cell", join(folder, "missing"))[0]], [2, 2]);
});

test("a cut, edited or newer recording is refused with its file and line", () => {
  const lines = SAMPLE.trimEnd().split("\n");
  const at = (kind) => lineWith(SAMPLE, `{"${kind}":`);
  const doubled = (kind) => [lines.toSpliced(at(kind), 0, lines[at(kind) - 1]).join("\n"), at(kind) + 1];
  for (const [text, line, cause] of [
    [SAMPLE.replace(":1}", ":2}"), 1, /format version 2.*upgrade/],
    ["return 1;", 1, /not a recording/],
    [Buffer.from(`\ufeff${SAMPLE}`, "utf16le"), 1, /not UTF-8/],
    [SAMPLE.slice(0, -20), lines.length, /cut short/],
    [lines.slice(0, -1).join("\n"), lines.length - 1, /cut short/],
    [SAMPLE + SAMPLE, lines.length + 1, /nothing may follow/],
    [SAMPLE.replace('{"clock":', '<<<<<<< HEAD\n{"clock":'), at("clock"), /damaged/],
    [SAMPLE.replace('"timeZone"', '"zone"'), 2, /unknown field `zone`/],
    [SAMPLE.replace(/^\{"tool":.*/m, '{"tool":5}'), at("tool"), /not an object/],
    [SAMPLE.replace('{"reply":{"id":1,', '{"reply":{"id":99,'), at("reply"), /no earlier line/],
    [...doubled("setup"), /second `setup`/],
    [...doubled("request"), /makes request 1 already/],
    [...doubled("reply"), /second reply/],
    [SAMPLE.replace("Asia/Tokyo", "UTC"), lines.length, /the result differs/],
  ]) {
    const path = file("run.jsonl", text);
    const failure = failureOf(path);
    assert.ok(failure.startsWith(`${path}:${line}: `), failure);
    assert.match(failure, cause);
  }
  assertPasses([file("run.jsonl", `\ufeff${SAMPLE.replaceAll("\n", "\r\n\r\n")}`)]);
});

test("recordings are private, and hold no credential of the configuration", async (t) => {
  const secrets = { env: { TOKEN: "hush-env" }, args: [...FIXTURE.args, "hush-argument"] };
  const mcpServers = { fx: { ...FIXTURE, ...secrets }, named: { ...FIXTURE, ...secrets, expose: undefined }, broken: { command: "hush-program", ...secrets } };
  const { folder, value } = await startRecording(t, { mcpServers });
  await value('await add.describe(); await MCP.$api(); await API.list(); try { await MCP.broken.add({}); } catch {} return MCP.named.add({ a: 1, b: 2 });');
  const [path] = filesIn(folder);
  assert.deepEqual([modeOf(folder), modeOf(path)], [0o700, 0o600]);
  assert.doesNotMatch(read(path), /hush-(env|argument)/);

  const [link, target] = [join(scratch(), "link"), join(scratch(), "target")];
  symlinkSync(target, link);
  assert.equal(run(["exec", "--config", configFile({}), "--record", link, "-e", "return 1;"]).status, 0);
  assert.equal(modeOf(target), 0o600);
});

test("a place that cannot be written is refused before the cell runs, or is a warning after it", async (t) => {
  for (const place of [scratch(), join(file("plain", ""), "run.jsonl")]) {
    const { status, stdout, stderr } = run(["exec", "--record", place, "-e", "text('ran');"]);
    assert.deepEqual([status, stdout], [2, ""]);
    assert.ok(stderr.includes(place), stderr);
  }
  const { folder, exec } = await startRecording(t, {});
  rmSync(folder, { recursive: true });
  const { value, warnings } = await exec("return 1;");
  assert.equal(value, 1);
  assert.match(warnings.join(), /not recorded: cannot write/);
});

/** Cells in which the order of replies, the clock and chance decide what is asked next. */
function* generatedCells(seed, count) {
  const below = (bound) => (seed = (seed * 48271) % 2147483647) % bound;
  const leaves = [
    () => `sleep({ ms: ${below(6)}, tag: String(Math.random()) })`,
    () => "echo({ at: Date.now(), id: crypto.randomUUID(), seen: log.length })",
    () => `fail({ ms: ${below(4)} }).catch((error) => error.code)`,
    () => `pause(Math.random() * ${below(8)}).then(Date.now)`,
    () => `((timer) => pause(${below(4)}).then(() => clearTimeout(timer)))(setTimeout(note, ${below(4)}, "rang"))`,
    () => 'store("k", Math.random()).then(() => load("k"))',
    () => "yield_control()",
  ];
  const branches = [
    (a, b) => `Promise.race([${a}, ${b}])`,
    (a, b) => `Promise.all([${a}, ${b}])`,
    (a, b) => `${a}.then(() => ${b})`,
    (a, b) => `((Date.now() + Math.random() * 2) & 1 ? ${a} : ${b})`,
  ];
  const step = (depth) =>
    `${depth ? branches[below(branches.length)](step(depth - 1), step(depth - 1)) : leaves[below(leaves.length)]()}.then(note)`;
  while (count--) {
    yield `const log = [], note = (value) => text(log.push([value, Date.now()])), pause = (ms) => new Promise((done) => setTimeout(done, ms));
      await ${step(1 + below(4))};
      ${below(5) ? "return log" : "throw new Error(JSON.stringify(log))"};`;
  }
}

test("generated cells with races, timers, clocks and chance replay as they ran", async (t) => {
  const { folder, exec, wait } = await startRecording(t, { ...TOOLS, codeMode: { maxPendingToolCalls: 6 } });
  const live = new Map();
  for (const code of generatedCells(20_240_229, 100)) {
    let result = await exec(code);
    while (result.status === "waiting") result = await wait(result.runId);
    if (code.includes("throw")) assertFailed(result, "internal_error", /^Error: \[\[/);
    else assert.equal(result.status, "completed", JSON.stringify(result));
    live.set(code, [...(live.get(code) ?? []), result.value ?? result.error]);
  }
  for (const lines of filesIn(folder).sort().map(linesOf)) {
    const { value, error } = lines.at(-1).result;
    assert.deepEqual(value ?? error, live.get(lines.flatMap((line) => line.source ?? []).join("\n")).shift());
  }
  assertPasses([folder], 100);
});

test("the recordings of the examples hold the examples as they are now", () => {
  const names = readdirSync(inRepository("examples/cells")).filter((name) => /^\d-/.test(name));
  assert.ok(names.length > 0);
  for (const name of names) {
    const source = linesOf(inRepository(`tests/recordings/${name.replace(/js$/, "jsonl")}`)).flatMap((line) => line.source ?? []);
    assert.equal(source.join("\n"), read(inRepository(`examples/cells/${name}`)));
  }
});
