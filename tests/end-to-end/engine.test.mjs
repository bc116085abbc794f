// The worker's confinement as it looks from outside, and the ways in which V8 lets an embedder down.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import test from "node:test";
import { BINARY, FIXTURE, assertFailed, configFile, file, run, start } from "./support/codecell.mjs";
import { BALLAST, ballasted, proc, status, templates } from "./support/processes.mjs";

test("a worker has one descriptor, one thread, no environment and no privileges", async (t) => {
  const codecell = await start(t, {}, { env: { SECRET: "only for the host" } });
  await codecell.exec(`${BALLAST} await yield_control();`);
  const [worker] = ballasted(codecell.pid);
  assert.deepEqual(readdirSync(`/proc/${worker}/fd`), ["0"]);
  assert.equal(proc(worker, "environ"), "");
  assert.deepEqual(["NoNewPrivs", "Seccomp", "Threads", "CapPrm"].map((field) => Number(status(worker, field))), [1, 2, 1, 0]);
  assert.match(proc(worker, "limits"), /^Max core file size +0 +0 /m);
  assert.match(proc(worker, "limits"), /^Max data size +\d+ +\d+ /m);
  // V8 starts in the template, where no other thread exists.
  assert.deepEqual(templates(codecell.pid).map((template) => status(template, "Threads")), ["1"]);
});

test("Intl, time zones, WebAssembly, compiled code and large buffers work when confined", async (t) => {
  const codecell = await start(t, { codeMode: { timeoutMs: 60_000 } }, { env: { TZ: "America/New_York" } });
  const addModule = "0,97,115,109,1,0,0,0,1,7,1,96,2,127,127,1,127,3,2,1,0,7,7,1,3,97,100,100,0,0,10,9,1,7,0,32,0,32,1,106,11";
  for (const [source, expected] of [
    ["return [new Date(0).getHours(), new Date(2020, 6, 1).getTimezoneOffset()];", [19, 240]],
    ["return new Date(0).toLocaleTimeString('en-GB', { timeZone: 'Asia/Kathmandu' });", "05:30:00"],
    ["return new Intl.DateTimeFormat('ja-JP-u-ca-japanese', { era: 'long' }).format(1.6e12).slice(0, 2);", "令和"],
    ["return ['z', 'ä'].sort(new Intl.Collator('sv').compare);", ["z", "ä"]],
    ["return [...new Intl.Segmenter('th', { granularity: 'word' }).segment('ภาษาไทย')].length;", 2],
    [`const { add } = (await WebAssembly.instantiate(new Uint8Array([${addModule}]))).instance.exports;
      let sum = 0;
      for (let i = 0; i < 3e6; i++) sum = add(sum, 2);
      return sum;`, 6e6],
    ["const memory = new WebAssembly.Memory({ initial: 1, maximum: 512, shared: true }); memory.grow(511); return memory.buffer.byteLength;", 32 << 20],
    ["return new Uint8Array(new SharedArrayBuffer(48 << 20)).fill(1).length;", 48 << 20],
    ["let total = 0; for (let i = 0; i < 20; i++) total += new Uint8Array(16 << 20).fill(1).at(-1); return total;", 20],
  ]) {
    assert.deepEqual(await codecell.value(source), expected);
  }
});

test("an allocation that aborts V8 is a memory error in that cell alone", async (t) => {
  const codecell = await start(t, { codeMode: { timeoutMs: 60_000 } });
  const { runId } = await codecell.exec("await yield_control(); return 1;");
  for (const source of ["'x'.repeat(4e8).split('');", "new Array(1e8).fill(1.5);", "for (const all = []; ; ) all.push(new Uint8Array(1 << 20));"]) {
    assertFailed(await codecell.exec(source), "runtime_unavailable", /ran out of memory/);
  }
  assert.equal((await codecell.wait(runId)).value, 1);
});

test("a cell that is stopped is reported as stopped, wherever it was", async (t) => {
  const codecell = await start(t, { codeMode: { timeoutMs: 100 } });
  for (const source of [
    "try { for (;;); } finally { return 'finished'; }",
    "(async () => { for (;;) await 0; })(); return 'finished';",
    "return { get value() { for (;;); } };",
    "throw { get message() { for (;;); }, toString() { for (;;); } };",
    "Array.prototype.indexOf.call({ length: 2 ** 53 - 1 }, 1);",
  ]) {
    assertFailed(await codecell.exec(source), "timeout", /timeoutMs/);
  }
});

test("cancelling cells while the engine starts harms no later cell", async (t) => {
  const codecell = await start(t);
  for (let i = 0; i < 20; i++) {
    const cancel = new AbortController();
    const cancelled = assert.rejects(codecell.exec("for (;;);", { signal: cancel.signal }));
    await new Promise(setImmediate);
    cancel.abort();
    await cancelled;
  }
  assert.equal(await codecell.value("return 1;"), 1);
  assert.doesNotMatch(codecell.log(), /panic/);
});

test("cells end in any order", async (t) => {
  const codecell = await start(t);
  const runs = [];
  for (let i = 0; i < 5; i++) runs.push(await codecell.exec(`await yield_control(); return ${i};`));
  for (const i of [0, 3, 1, 4, 2]) assert.equal((await codecell.wait(runs[i].runId)).value, i);
});

test("an engine that cannot start gives the cause and a remedy", () => {
  const limited = ["-c", 'ulimit -v 600000 && exec "$@"', "sh", BINARY, "doctor", "--config", configFile({})];
  const { status: code, stdout, stderr } = spawnSync("/bin/sh", limited, { encoding: "utf8" });
  assert.equal(code, 1, stdout + stderr);
  assert.match(stdout, /^FAIL {2}engine: .*could not start.*ulimit -v/m);
});

test("an argument that is too large is refused before it is copied, in the same words each time", async (t) => {
  const codecell = await start(t, { mcpServers: { fx: FIXTURE }, codeMode: { maxSnapshotBytes: 4096 } });
  const source = "try { await add({ a: 'x'.repeat(16 << 20) }); } catch (error) { return error.message; }";
  const message = await codecell.value(source);
  assert.match(message, /4,?096/);
  assert.equal(await codecell.value(source), message);
});

test("with no configuration, time and memory are bounded", async (t) => {
  const codecell = await start(t);
  assertFailed(await codecell.exec("new Uint8Array(128 << 20);"), "runtime_unavailable", /64 MiB/);
  assertFailed(await codecell.exec("for (;;);"), "timeout", /10000 ms/);
});

test("doctor has a line for each check, and fails only if one does", () => {
  const { status: code, stdout } = run(["doctor"]);
  const subjects = stdout.trimEnd().split("\n").map((line) => /^(?:pass|warn|FAIL) {2}(.*?):/.exec(line)[1]);
  assert.deepEqual(subjects.slice(0, 8), ["configuration", "engine", "seccomp", "Landlock (files)", "Landlock (TCP)", "Landlock (scopes)", "memory", "state folder"]);
  assert.match(subjects.slice(8).join(), /^(browser \([\w-]+\),?)+$/);
  assert.match(stdout, /^pass {2}configuration.*\npass {2}engine.*\npass {2}seccomp/);
  assert.equal(code, stdout.includes("FAIL") ? 1 : 0);
});

test("doctor names a fault in the configuration, and checks the rest", () => {
  const { status: code, stdout } = run(["doctor", "--config", file("config.json", "{\n  oops\n}")]);
  assert.equal(code, 1);
  assert.match(stdout, /^FAIL {2}configuration: .*line 3.*\npass {2}engine/);
});
