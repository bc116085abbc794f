import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import test from "node:test";
import { BINARY, FIXTURE, configFile, file, inRepository, run, scratch } from "./support/codecell.mjs";

const ADD = "return (await add({ a: 1, b: 2 })).sum;";
const exec = (config, code, env) => run(["exec", "--config", config, "-e", code], { env: { ...process.env, ...env } });

test("a file of another MCP client works as it is, and without a word", () => {
  for (const pasted of [
    { mcpServers: { fx: { ...FIXTURE, autoApprove: [] } }, globalShortcut: "", preferences: {} },
    { servers: { fx: { type: "stdio", ...FIXTURE } }, inputs: [{ id: "key", type: "promptString" }] },
    { "editor.fontSize": 14, "[rust]": {}, mcp: { inputs: [], servers: { fx: FIXTURE } } },
    { "mcp.servers": { fx: FIXTURE } },
    { gateway: {}, mcp: { servers: { fx: FIXTURE, off: { command: "absent", enabled: false } } }, tools: { profile: "coding", codeMode: true } },
    { mcpServers: { codecell: { command: BINARY, args: ["mcp"] }, fx: FIXTURE }, tools: { codeMode: { enabled: true } } },
  ]) {
    const { status, stdout, stderr } = exec(configFile(pasted), ADD);
    assert.deepEqual([status, stdout, stderr], [0, "3\n", ""], JSON.stringify(pasted));
  }
});

test("tools.codeMode sets limits, and codeMode wins key by key", () => {
  const tools = { codeMode: { timeoutMs: 150 } };
  assert.match(exec(configFile({ tools, codeMode: { durable: false } }), "for (;;);").stderr, /150 ms/);
  assert.match(exec(configFile({ tools, codeMode: { timeoutMs: 120 } }), "for (;;);").stderr, /120 ms/);
  assert.match(exec(configFile({ tools: { codeMode: { durable: 1 } } }), "1").stderr, /tools\.codeMode\.durable: invalid type/);
});

test("an unknown key is a warning with the nearest known one, at every level", () => {
  const config = configFile({
    mcpservers: {},
    mcp: { server: {}, servers: { "a.b": { disabled: true, comand: "x" } } },
    tools: { codeMode: { timeout: 5 } },
    browser: { enabled: false, headles: true, profiles: { work: { cdpURL: "" } }, ssrfPolicy: { allowedHosts: [] } },
  });
  const { status, stderr } = exec(config, "1");
  assert.equal(status, 0, stderr);
  assert.deepEqual(Object.fromEntries([...stderr.matchAll(/unknown key (\S+) .*"(\w+)"\?/g)].map((match) => match.slice(1))), {
    mcpservers: "mcpServers",
    "mcp.server": "servers",
    "mcp.servers.a.b.comand": "command",
    "tools.codeMode.timeout": "timeoutMs",
    "browser.headles": "headless",
    "browser.profiles.work.cdpURL": "cdpUrl",
    "browser.ssrfPolicy.allowedHosts": "allowedHostnames",
  });
});

test("a codecell started through a script, with the same file, starts no servers", () => {
  const config = configFile({});
  const inner = { command: "/bin/sh", args: ["-c", 'exec "$0" mcp --config "$1"', BINARY, config] };
  writeFileSync(config, JSON.stringify({ stateDir: "state", mcpServers: { inner, fx: FIXTURE } }));
  const { stdout, stderr } = exec(config, "return [typeof add, (await MCP.inner.exec({ code: 'return typeof add' })).structuredContent.value].join();");
  assert.equal(stdout, "function,undefined\n", stderr);
});

test("stateDir may start with ~, or from the file's folder", () => {
  const [home, relative] = [scratch(), configFile({ stateDir: "kept" })];
  run(["doctor", "--config", relative], { cwd: home });
  run(["doctor", "--config", configFile({ stateDir: "~/mine" })], { env: { ...process.env, HOME: home } });
  assert.deepEqual([join(dirname(relative), "kept"), join(home, "mine"), join(home, "kept")].map(existsSync), [true, true, false]);
});

test("the published schema is current", () => {
  const published = readFileSync(inRepository("docs/config.schema.json"), "utf8");
  assert.equal(published, run(["config-schema"]).stdout, "Run: target/debug/codecell config-schema > docs/config.schema.json");
});

test("doctor checks each server, the state folder and the browser", () => {
  const mcpServers = { fx: FIXTURE, broken: { command: "no-such-program-anywhere" } };
  const config = configFile({ mcpServers, codemode: {}, stateDir: file("taken", ""), browser: { executablePath: "/no/such/chromium" } });
  const { status, stdout } = run(["doctor", "--config", config]);
  assert.equal(status, 1);
  assert.match(stdout, /^warn {2}configuration: .*"codeMode"/m);
  assert.match(stdout, /^pass {2}server fx: started; tools: [1-9]/m);
  assert.match(stdout, /^FAIL {2}server broken: .*no-such-program-anywhere/m);
  assert.match(stdout, /^FAIL {2}state folder: .*stateDir/m);
  assert.match(stdout, /^FAIL {2}browser.*\/no\/such\/chromium/m);
});

test("completions are printed for each shell", () => {
  for (const shell of ["bash", "zsh", "fish"]) assert.match(run(["completions", shell]).stdout, /codecell.*retry-of/s);
  assert.equal(run(["completions", "cmd"]).status, 2);
});

test("the help of each command has an example", () => {
  const visit = (path) => {
    const help = run([...path, "--help"]).stdout;
    if (path.length) assert.match(help, /^Examples?:\n.*codecell /m, path.join(" "));
    const commands = /^Commands:\n(.*?)\n\n/ms.exec(help)?.[1] ?? "";
    for (const [, name] of commands.matchAll(/^ {2}(?!help)(\S+)/gm)) visit([...path, name]);
  };
  visit([]);
});

test("exec prints each warning once", () => {
  const { stderr } = exec(configFile({ mcpServers: { broken: { command: "no-such-program-anywhere" } } }), "await yield_control();");
  assert.match(stderr, /^warning: MCP server "broken"[^\n]*\n$/);
});

test("exec shows a terminal the call in progress", { skip: process.platform !== "linux" }, () => {
  const env = { ...process.env, TERM: "xterm", BINARY, CONFIG: configFile({ mcpServers: { fx: FIXTURE } }), CELL: "await sleep({ ms: 1500 }); return 7;" };
  const { stdout } = spawnSync("script", ["-qec", '"$BINARY" exec --config "$CONFIG" -e "$CELL"', "/dev/null"], { env, encoding: "utf8" });
  assert.ok(stdout.includes("Calling sleep (") && stdout.endsWith("\x1b[K7\r\n"), JSON.stringify(stdout));
});

test("the log has a line for each run and call, and none of their data", () => {
  const config = configFile({ mcpServers: { fx: FIXTURE } });
  const log = (RUST_LOG) => exec(config, "return add({ a: 7000000001, b: 1 });", { RUST_LOG, CODECELL_LOG_FORMAT: "json" }).stderr;
  const ends = (text) => text.trimEnd().split("\n").map((line) => JSON.parse(line)).filter(({ fields }) => /^(run|call) ended$/.test(fields.message));
  assert.deepEqual(ends(log("info")).map(({ fields }) => [fields.status, fields.calls]), [["completed", 1]]);
  const verbose = log("trace");
  const [call, end] = ends(verbose);
  assert.deepEqual([call.spans[0].id, call.span.name, call.fields.ok], [end.span.id, "call", true]);
  assert.match(call.span.tool, /add/);
  assert.doesNotMatch(verbose, /700000000[12]/);
  assert.match(run(["exec", "--log-format", "json", "-e", "null.a"], { env: { ...process.env, RUST_LOG: "info" } }).stderr, /^\{.*"status":"failed"/);
});
