// Upstream servers: the reference ones from npm, and mocks that fail on request.
import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { dirname } from "node:path";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";
import { file, inRepository, server, start } from "./support/codecell.mjs";

const reference = (name) => inRepository(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
const CHANGING = server("tests/end-to-end/support/changing-tools.mjs");
const SECRET = "correct-horse-battery";

async function everything(t, mode, port = 0) {
  const execArgv = ["--import", inRepository("tests/end-to-end/support/on-loopback.mjs")];
  const child = fork(reference("everything"), [mode], { execArgv, env: { PORT: String(port) }, stdio: ["ignore", "pipe", "ignore", "ipc"] });
  child.stdout.resume();
  t.after(() => child.kill("SIGKILL"));
  [port] = await once(child, "message");
  return { child, port, url: `http://127.0.0.1:${port}/${mode === "sse" ? "sse" : "mcp"}` };
}

async function listening(t, handler) {
  const http = createServer(handler).listen(0, "127.0.0.1");
  t.after(() => http.close().closeAllConnections());
  await once(http, "listening");
  return http;
}

/** A server on HTTP that wants SECRET as its token, and emits each message by its method. */
async function mock(t) {
  const state = Object.assign(new EventEmitter(), { session: 1, calls: [] });
  const http = await listening(t, async (request, response) => {
    if (request.headers.authorization !== `Bearer ${SECRET}`) return response.writeHead(401).end(request.url);
    if (request.method !== "POST") return response.writeHead(405).end();
    const { id, method, params } = await json(request);
    const headers = { "content-type": "application/json", "mcp-session-id": String(state.session) };
    const reply = (body) => response.writeHead(200, headers).end(JSON.stringify({ jsonrpc: "2.0", id, ...body }));
    if (method === "initialize") {
      return reply({ result: { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "mock", version: "1" } } });
    }
    if (request.headers["mcp-session-id"] !== String(state.session)) return response.writeHead(404).end();
    state.emit(method, params);
    if (id === undefined) return response.writeHead(202).end();
    if (method === "ping") return reply({ result: {} });
    if (method === "tools/list") return reply({ result: { tools: [{ name: "act", inputSchema: { type: "object" } }] } });
    const { how } = params.arguments;
    state.calls.push(how);
    if (how === "drop") request.socket.destroy();
    else if (how === "cut") response.writeHead(200, { "content-type": "text/event-stream" }).end(": nothing\n\n");
    else if (how === "gateway") response.writeHead(502).end(request.url);
    else if (how === "quote") reply({ error: { code: -32000, message: `refused ${request.url} ${request.headers.authorization}` } });
    else if (how !== "hang") reply({ result: { content: [{ type: "text", text: how }] } });
  });
  state.entry = { url: `http://127.0.0.1:${http.address().port}/mcp?key=${SECRET}-url`, headers: { Authorization: `Bearer ${SECRET}` }, expose: "global" };
  return state;
}

/** Nothing tells a client that a server is back with the same tools, so this asks. */
async function eventually(codecell, code, accept = (result) => result.status === "completed") {
  for (;;) {
    const result = await codecell.exec(code);
    if (accept(result)) return result;
    await pause(50);
  }
}

for (const transport of ["stdio", "streamableHttp"]) {
  test(`server-everything on ${transport} gives results, images, resources and prompts`, async (t) => {
    const all = transport === "stdio" ? { command: process.execPath, args: [reference("everything")] } : { serverUrl: (await everything(t, transport)).url };
    const codecell = await start(t, { mcpServers: { all } });
    await eventually(codecell, "MCP.all.echo.name");
    const value = await codecell.value(`
      const { resources } = await MCP.all.resources.list();
      const { prompts } = await MCP.all.prompts.list();
      return [
        (await MCP.all.echo({ message: "é🙂" })).content[0].text,
        (await MCP.all.getTinyImage({})).content.find((block) => block.type === "image").mimeType,
        typeof (await MCP.all.getStructuredContent({ location: "Chicago" })).structuredContent.temperature,
        (await MCP.all.resources.read({ uri: resources[0].uri })).contents[0].uri === resources[0].uri,
        (await MCP.all.prompts.get({ name: prompts[0].name })).messages[0].role,
      ];`);
    assert.deepEqual(value, ["Echo: é🙂", "image/png", "number", true, "user"]);
  });
}

test("variables are expanded, and one that is unset takes down only its server", async (t) => {
  const note = file("note.txt", "hello");
  const mcpServers = {
    files: { type: "stdio", command: "${NODE}", args: [reference("filesystem"), "."], cwd: "${env:NOTES}" },
    all: { transport: "stdio", command: "${NODE}", args: [reference("everything")], env: { A: 80, B: "${UNSET:-b}$${C}${1 + 1}" } },
    unset: { url: "http://127.0.0.1:1/${UNSET}" },
    off: { command: "no-such-program", enabled: false },
  };
  const codecell = await start(t, { mcpServers }, { env: { NODE: process.execPath, NOTES: dirname(note) } });
  const { value, warnings } = await eventually(codecell, `
    const { A, B } = JSON.parse((await MCP.all.getEnv({})).content[0].text);
    return [A, B, (await MCP.files.readTextFile({ path: ${JSON.stringify(note)} })).content[0].text, await catalog.search("zzzz")];`);
  assert.deepEqual(value, ["80", "b${C}${1 + 1}", "hello", []]);
  assert.equal(warnings.length, 1);
  assert.match(warnings[0], /"unset" failed to start: the environment variable UNSET is not set/);
});

test("a changed tool list reaches the very next cell, and a server that dies is restarted", async (t) => {
  const codecell = await start(t, { mcpServers: { changing: CHANGING } });
  const { value: pid } = await eventually(codecell, "return await pid({})");
  for (const name of ["grown3", "grown4", "grown5"]) {
    await codecell.value("await grow({})");
    assert.equal(await codecell.value(`return await ${name}({})`), name);
  }
  const died = await codecell.value("return await die({}).catch((error) => error.message)");
  assert.match(died, /"changing" has stopped: it exited \(exit status: 3\).*restarting/);
  const back = await eventually(codecell, "return await pid({})");
  assert.notEqual(back.value, pid);
  assert.equal(await codecell.value("return typeof grown3"), "undefined");
});

test("a server that is slow at launch is named, and announced when it joins", async (t) => {
  const gate = await listening(t);
  const held = once(gate, "connection");
  const codecell = await start(t, { mcpServers: { slow: { ...CHANGING, env: { GATE: gate.address().port } } } });
  assert.match((await codecell.exec("return await catalog.search('pid')")).warnings[0], /"slow" is still starting/);
  const announced = new Promise((resolve) => codecell.client.setNotificationHandler(ToolListChangedNotificationSchema, resolve));
  (await held)[0].destroy();
  await announced;
  assert.equal(await codecell.value("return typeof pid"), "function");
});

test("an HTTP server that dies in a call is named while it is down, and used again when it is back", async (t) => {
  const { child, port, url } = await everything(t, "streamableHttp");
  const codecell = await start(t, { mcpServers: { all: { url, supportsParallelToolCalls: true } }, codeMode: { timeoutMs: 60000 } });
  const echo = "return await MCP.all.echo({ message: 'a' })";
  await eventually(codecell, echo);
  const { runId } = await codecell.exec(`
    const long = MCP.all.triggerLongRunningOperation({ duration: 600, steps: 1 });
    await MCP.all.echo({ message: "a" });
    await yield_control();
    await long;`);
  child.kill("SIGKILL");
  assert.equal((await codecell.wait(runId)).calls[0].status, "unknown");
  const down = await eventually(codecell, echo, (result) => result.warnings?.length);
  assert.match(down.error, /not sent. MCP server "all" has stopped: it cannot be reached/);
  const second = await everything(t, "streamableHttp", port);
  await eventually(codecell, echo);
  // Unseen by codecell. This server refuses the old session with a 400.
  second.child.kill("SIGKILL");
  await once(second.child, "exit");
  await everything(t, "streamableHttp", port);
  await eventually(codecell, echo);
});

test("over HTTP a lost session is made again, no call runs twice, and no credential shows", async (t) => {
  const remote = await mock(t);
  const mcpServers = { remote: remote.entry, locked: { url: remote.entry.url }, gone: { url: `http://ada:${SECRET}@127.0.0.1:1/?key=${SECRET}` } };
  const codecell = await start(t, { mcpServers }, { env: { RUST_LOG: "debug" } });
  remote.session += 1;
  assert.equal(await codecell.value("return await act({ how: 'first' })"), "first");
  remote.session += 1;
  assert.equal(await codecell.value("return await act({ how: 'second' })"), "second");
  const statuses = { drop: "unknown", cut: "unknown", gateway: "unknown", quote: "failed" };
  for (const [how, status] of Object.entries(statuses)) {
    const result = await codecell.exec(`await act({ how: "${how}" })`);
    assert.equal(result.calls[0].status, status, JSON.stringify(result));
    assert.match(result.warnings[0], /"locked".*sign-in is needed.*`codecell login locked`/);
    assert.match(result.warnings[1], /"gone".*cannot be reached/);
    assert.doesNotMatch(JSON.stringify(result), /correct-horse/);
  }
  assert.deepEqual(remote.calls, ["first", "second", ...Object.keys(statuses)]);
  assert.doesNotMatch(codecell.log(), /correct-horse/);
});

test("an HTTP server is told of a call that is cancelled", async (t) => {
  const remote = await mock(t);
  const codecell = await start(t, { mcpServers: { remote: remote.entry } });
  const [called, cancelled] = [once(remote, "tools/call"), once(remote, "notifications/cancelled")];
  const abort = new AbortController();
  const running = codecell.exec("await act({ how: 'hang' })", { signal: abort.signal });
  await called;
  abort.abort();
  await assert.rejects(running);
  await cancelled;
  assert.equal(await codecell.value("return await act({ how: 'next' })"), "next");
});

for (const type of ["sse", undefined]) {
  test(`a server with only the old SSE transport works, with the type ${type}`, async (t) => {
    const config = { mcpServers: { old: { type, url: (await everything(t, "sse")).url } } };
    const codecell = await start(t, config, { elicit: () => ({ action: "decline" }) });
    assert.equal(await codecell.value("return (await MCP.old.echo({ message: 'hi' })).data"), "Echo: hi");
    assert.match(await codecell.value("return (await MCP.old.triggerElicitationRequest()).data"), /declined/);
  });
}

test("the reference server's task runs to its result, and its question reaches the person", async (t) => {
  const asked = [];
  const elicit = ({ message, requestedSchema }) => {
    asked.push(message);
    return { action: "accept", content: { interpretation: requestedSchema.properties.interpretation.oneOf[0].const } };
  };
  const codecell = await start(t, { mcpServers: { all: { command: process.execPath, args: [reference("everything")] } } }, { elicit });
  const code = "return (await MCP.all.simulateResearchQuery({ topic: 'python', ambiguous: true })).data";
  assert.match((await codecell.call("exec", { code, awaitResults: true })).value, /Research Report: python/);
  assert.match(asked.join(), /^MCP server "all" asks: .*python/);
});
