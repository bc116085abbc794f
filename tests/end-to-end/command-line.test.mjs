import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import test from "node:test";
import { BINARY, FIXTURE, configFile, file, inRepository, run } from "./support/codecell.mjs";

test("exec takes a cell from an argument, a file or standard input", () => {
  const cell = "text('first'); return { n: 1 };";
  const runs = [run(["exec", "-e", cell]), run(["exec", file("cell.js", cell)]), run(["exec", "-"], { input: cell }), run(["exec"], { input: cell })];
  for (const { status, stdout } of runs) assert.deepEqual([status, stdout], [0, 'first\n{\n  "n": 1\n}\n']);
});

test("exec waits by itself, and --json has the output of every part", () => {
  const { status, stdout } = run(["exec", "--json", "-e", "text('a'); await yield_control(); json([1]); return 2;"]);
  const output = [{ type: "text", text: "a" }, { type: "json", value: [1] }];
  assert.deepEqual([status, JSON.parse(stdout)], [0, { status: "completed", value: 2, output }]);
});

test("a file with a byte-order mark and CRLF runs, and keeps its positions", () => {
  for (const [cell, position] of [["const a = null;\r\n\r\na.b;\r\n", "3:3"], ["null.b;\r\n", "1:6"]]) {
    const { status, stderr } = run(["exec", file("cell.js", `\ufeff${cell}`)]);
    assert.equal(status, 1);
    assert.match(stderr, new RegExp(`TypeError.*\n.*cell\\.js:${position}\n`));
  }
});

test("wrong use has status 2, and names the cause", () => {
  for (const [args, cause] of [
    [["exec", "no-such-cell.js"], /cannot read no-such-cell\.js/],
    [["exec", file("cell.js", Buffer.from("\ufeffreturn 1;", "utf16le"))], /not UTF-8/],
    [["exec", file("cell.js", " ".repeat(5 << 20))], /over the limit/],
    [["exec", "-e", "1", "--config", "no-such-config.json"], /no-such-config\.json/],
    [["mcp", "--config", file("config.json", "{ policy: { denny: [] } }")], /policy\.denny/],
    [["mcp", "--config", file("config.json", "{\n  oops\n}")], /line 3/],
    [["frobnicate"], /Usage/],
  ]) {
    const { status, stdout, stderr } = run(args);
    assert.deepEqual([status, stdout], [2, ""], stderr);
    assert.match(stderr, cause);
  }
});

test("a server that will not start is named, and the others work", () => {
  const config = configFile({ mcpServers: { broken: { command: "no-such-program-anywhere" }, fx: FIXTURE } });
  const { status, stdout } = run(["exec", "--json", "--config", config, "-e", "return add({ a: 1, b: 2 });"]);
  const { value, warnings } = JSON.parse(stdout);
  assert.deepEqual([status, value], [0, { sum: 3 }]);
  assert.match(warnings.join(), /broken.*no-such-program-anywhere/s);
});

test("a server that never answers is named, and the cell runs without it", () => {
  const config = configFile({ mcpServers: { mute: { command: process.execPath, args: ["-e", "process.stdin.resume()"] } } });
  const { status, stdout, stderr } = run(["exec", "--config", config, "-e", "return 1;"]);
  assert.deepEqual([status, stdout], [0, "1\n"]);
  assert.match(stderr, /"mute" is still starting/);
});

test("a missing browser is named, with the setting that mends it", () => {
  const config = configFile({ browser: { executablePath: "/no/such/chromium" } });
  const { status, stderr } = run(["exec", "--config", config, "-e", "await browser({ action: 'start' });"]);
  assert.equal(status, 1);
  assert.match(stderr, /\/no\/such\/chromium/);
  assert.match(stderr, /executablePath/);
});

test("the demo books its crossing", () => {
  const { status, stdout, stderr } = spawnSync(process.execPath, [inRepository("examples/demo/agent.mjs"), BINARY], { encoding: "utf8" });
  assert.equal(status, 0, stdout + stderr);
  assert.match(stdout, /"status":"waiting".*── wait.*"value":"Booked: 4 seats at 13:05 for Ada\."/s);
});

test("a reader that leaves early is no failure, and does not change the status of one", async () => {
  for (const [status, ...args] of [[0, "config-schema"], [0, "completions", "bash"], [0, "types"], [2, "exec", "missing.js"]]) {
    const child = spawn(BINARY, args);
    child.stdout.destroy();
    child.stderr.destroy();
    assert.deepEqual(await once(child, "exit"), [status, null], args[0]);
  }
});

test("login with no configuration points to --config", () => {
  const { status, stderr } = run(["login", "notes"]);
  assert.equal(status, 2);
  assert.match(stderr, /no server is configured.*--config/);
});
