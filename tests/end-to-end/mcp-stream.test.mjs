// The MCP server, byte by byte: what no well-behaved client library would send.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import test from "node:test";
import { BINARY, FIXTURE, assertFailed, configFile } from "./support/codecell.mjs";
import { allGone, descendants } from "./support/processes.mjs";

async function connect(t, config, stderr = "ignore") {
  const child = spawn(BINARY, ["mcp", "--config", configFile(config)], { stdio: ["pipe", "pipe", stderr], env: { ...process.env, RUST_LOG: "trace" } });
  t.after(() => child.kill());
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const send = (line) => child.stdin.write(`${line}\n`);
  const next = async () => JSON.parse((await lines.next()).value);
  const request = (id, method, params) => (send(`{"jsonrpc":"2.0","id":${JSON.stringify(id)},"method":"${method}","params":${params}}`), next());
  await request(0, "initialize", '{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"raw","version":"1"}}');
  send('{"jsonrpc":"2.0","method":"notifications/initialized"}');
  return { child, send, next, request, exec: (id, args) => request(id, "tools/call", `{"name":"exec","arguments":${args}}`) };
}

test("half an emoji in a cell is repaired", async (t) => {
  const { exec } = await connect(t);
  const { result } = await exec(1, String.raw`{"code":"return '\ud83d';"}`);
  assert.equal(result.structuredContent.value, "\ufffd");
});

test("a request that cannot be read is answered under its id, and the next one works", async (t) => {
  const { send, exec, request } = await connect(t);
  send("not JSON at all");
  send("");
  for (const [id, answer, cause] of [
    ["deep", () => exec("deep", `{"code":${"[".repeat(5000)}${"]".repeat(5000)}}`), /nested|recursion/],
    ["large", () => exec("large", `{"code":"${"x".repeat(40 << 20)}"}`), /limit/],
    [7, () => request(7, "tools/call", '{"name":"add"}'), /exec and wait/],
  ]) {
    const reply = await answer();
    assert.equal(reply.id, id);
    assert.match(reply.error.message, cause);
  }
  assert.equal((await exec(8, '{"code":"return 8;"}')).result.structuredContent.value, 8);
});

test("bad arguments give a failed result that says what to send", async (t) => {
  const { exec } = await connect(t);
  for (const [args, cause] of [
    [{}, /needs `code`/],
    [{ code: ["return 1;"] }, /`code` must be a string/],
    [{ code: "1", title: "t".repeat(121) }, /120/],
    [{ code: `//${"x".repeat(5 << 20)}` }, /over the limit/],
  ]) {
    const { result } = await exec(1, JSON.stringify(args));
    assert.equal(result.isError, true);
    assertFailed(result.structuredContent, "invalid_input", cause);
  }
});

test("when the input ends, a running call is answered as cancelled", async (t) => {
  const { child, send, next } = await connect(t, { codeMode: { timeoutMs: 60_000 } });
  const exited = once(child, "exit");
  send('{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"exec","arguments":{"code":"for (;;);"}}}');
  child.stdin.end();
  assertFailed((await next()).result.structuredContent, "aborted", /cancelled/);
  assert.deepEqual(await exited, [0, null]);
});

test("a client may close the log", async (t) => {
  const { child, exec } = await connect(t, {}, "pipe");
  await once(child.stderr.destroy(), "close");
  assert.equal((await exec(1, '{"code":"return 1;"}')).result.structuredContent.value, 1);
});

for (const ending of ["closed input", "SIGTERM", "SIGKILL"]) {
  test(`${ending} leaves no process behind`, async (t) => {
    const { child, exec, send } = await connect(t, { mcpServers: { fx: FIXTURE }, browser: { headless: true }, codeMode: { timeoutMs: 60_000 } });
    const waiting = await exec(1, '{"code":"await (await catalog.search(`browser`))[0]({ action: `start` }); await yield_control();"}');
    assert.equal(waiting.result.structuredContent.status, "waiting");
    send('{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"exec","arguments":{"code":"for (;;);"}}}');
    await exec(3, '{"code":"return 1;"}');
    const family = descendants(child.pid);
    if (ending === "closed input") child.stdin.end();
    else child.kill(ending);
    await once(child, "exit");
    await allGone(family);
  });
}
