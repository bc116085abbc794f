// What one client, or a crowd, can take of the host: connections, bodies, open files and the processor.
import assert from "node:assert/strict";
import { once } from "node:events";
import { chmodSync } from "node:fs";
import { connect } from "node:net";
import { getPriority } from "node:os";
import { test } from "node:test";
import { BINARY, GATES, configFile, file, run, start } from "./support/codecell.mjs";
import { eventually, proc, workers } from "./support/processes.mjs";
import { JSON_RPC, bearer, post, serve } from "./support/serve.mjs";
import { startUi } from "./support/ui.mjs";

const TOKEN = "a".repeat(32);
const CONFIG = { serve: { tokens: { ada: TOKEN } } };

function withOpenFiles(count) {
  const binary = file("limited", `#!/bin/sh\nulimit -n ${count} && exec "${BINARY}" "$@"\n`);
  chmodSync(binary, 0o755);
  return { binary };
}

/** A connection that has sent `text`. `closed` gives all that it was sent. */
async function open(t, url, text = "") {
  const socket = connect(url.port, "127.0.0.1").setEncoding("utf8").on("error", () => {});
  t.after(() => socket.destroy());
  let heard = "";
  const first = new Promise((resolve) => socket.once("data", resolve));
  const closed = new Promise((resolve) => socket.on("data", (chunk) => (heard += chunk)).on("close", () => resolve(heard)));
  await once(socket, "connect");
  socket.write(text);
  return { socket, first, closed };
}

const head = (length, path = "/mcp") =>
  `POST ${path} HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-length: ${length}\r\n` +
  Object.entries({ ...JSON_RPC, ...bearer(TOKEN) }).map(([name, value]) => `${name}: ${value}\r\n`).join("") + "\r\n";

test("silent connections give way to clients, and leave descriptors for workers", async (t) => {
  const server = await serve(t, CONFIG, withOpenFiles(512));
  const [early, silent] = [await server.connect(TOKEN), []];
  for (let i = 0; i < 600; i++) silent.push(await open(t, server.url, i % 2 ? "POST /mcp HTTP/1.1\r\n" : ""));
  assert.equal(await silent[0].closed, "");
  for (const client of [await server.connect(TOKEN), early]) assert.equal(await client.value("return 1"), 1);
  assert.match(server.log(), /\d+ connections are open, which is the limit/);
});

test("once clients have every connection, the next is told so", async (t) => {
  const { url } = await serve(t, CONFIG, withOpenFiles(256));
  const held = [];
  do held.push(await open(t, url, `${head(2)}{}`));
  while (!(await held.at(-1).first).startsWith("HTTP/1.1 503") && held.length < 256);
  assert.match(await held.pop().closed, /overloaded: \d+ connections are open.*ulimit -n/);
  assert.ok(held.every(({ socket }) => !socket.destroyed));
  held[0].socket.destroy();
  await eventually(async () => (await fetch(new URL("/healthz", url))).ok, "there was room again");
});

test("serve and ui end a request whose headers or body do not come", async (t) => {
  const addresses = [[(await serve(t, CONFIG)).url, "/mcp"], [new URL(await startUi(t, {}).nextAddress()), "/ui/api/session"]];
  await Promise.all(addresses.map(async ([url, path]) => {
    const [headers, body] = [await open(t, url, "GET / HTTP/1.1\r\n"), await open(t, url, `${head(100, path)}{`)];
    assert.equal(await headers.closed, "");
    assert.match(await body.closed, /^HTTP\/1.1 408.*body paused for 10 s/s);
  }));
});

test("large bodies have a total, which does not hold up small ones", async (t) => {
  const { url } = await serve(t, CONFIG);
  async function exec(padding) {
    const response = await post(url, TOKEN, "tools/call", { name: "exec", arguments: { code: `return 1;${" ".repeat(padding)}` } });
    return `${response.status} ${await response.text()}`;
  }
  const senders = [];
  for (let i = 0; i < 8; i++) senders.push(await open(t, url, `${head(32 << 20)} `));
  const alive = setInterval(() => senders.forEach(({ socket }) => socket.write(" ")), 500);
  t.after(() => clearInterval(alive));
  await exec(0); // By its answer, the server has heard the senders.
  assert.match(await exec(100_000), /^503 overloaded: .* 256 MiB/);
  assert.match(await exec(0), /^200 .*completed/s);
  senders.pop().socket.destroy();
  await eventually(async () => (await exec(100_000)).startsWith("200"), "there was room again");
});

test("under a low limit on open files, cells queue", async (t) => {
  const codecell = await start(t, { mcpServers: { gates: GATES }, codeMode: { timeoutMs: 60_000 } }, withOpenFiles(160));
  await codecell.value("return 1");
  const [, running] = await eventually(() => /160 open files lets (\d+) cells run at once.*ulimit -n/.exec(codecell.log()), "it warned");
  // The first cells stay until the last that has room has begun, and by then all have been sent.
  const cell = (n) => `await ${n === running - 1 ? "release" : "hold"}({ key: "k" }); return ${n};`;
  const numbers = [...Array(90).keys()];
  assert.deepEqual(await Promise.all(numbers.map((n) => codecell.value(cell(n)))), numbers);
});

for (const mode of ["fork", "spawn"]) {
  test(`a runaway cell yields the processor, and a quick one does not (${mode})`, { skip: getPriority() === 19 }, async (t) => {
    const codecell = await start(t, { codeMode: { workers: mode, timeoutMs: 60_000 } });
    const niceness = (pid) => Number(proc(pid, "stat").split(") ")[1]?.split(" ")[16]);
    const lowered = () => workers(codecell.pid).filter((pid) => niceness(pid) > getPriority());
    const quick = await codecell.exec("await yield_control();");
    const stop = new AbortController();
    const runaway = codecell.exec("for (;;);", { signal: stop.signal }).catch(() => {});
    await eventually(async () => (await codecell.value("return 1")) && lowered().length, "the runaway's priority fell");
    stop.abort();
    await runaway;
    await eventually(() => !lowered().length, "only workers of the usual priority were left");
    assert.equal((await codecell.wait(quick.runId)).status, "completed");
  });
}

test("doctor tries the limit on a cell's memory", () => {
  const { stdout } = run(["doctor", "--config", configFile({ codeMode: { memoryLimitBytes: 32 << 20 } })]);
  assert.match(stdout, /^pass {2}memory: a cell is held to 32 MiB: a buffer of 96 MiB was refused$/m);
});
