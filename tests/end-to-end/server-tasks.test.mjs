// A task is followed across restarts, and never taken for another.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import test from "node:test";
import { InMemoryTaskStore } from "@modelcontextprotocol/sdk/experimental/tasks/index.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { counting } from "./support/counting.mjs";
import { assertValue, installation, statuses } from "./support/installation.mjs";
import { eventually } from "./support/processes.mjs";
import { statelessServer } from "./support/stateless-server.mjs";

const OLD = (input) => `const old = job(${JSON.stringify({ name: "old", ...input })}); await yield_control(); await yield_control(); return await old`;
const NEW = 'return job({ name: "new", done: true })';

/** Gives a waiting run whose task is stored. */
async function begin(codecell, isFollowed, code = OLD()) {
  const runId = await codecell.suspend(code);
  await eventually(isFollowed, "the task is followed");
  assert.equal((await codecell.wait(runId)).status, "waiting");
  return runId;
}

function assertUnknown(result, cause) {
  assert.deepEqual([result.status, statuses(result)], ["failed", ["unknown"]], JSON.stringify(result));
  assert.match(result.error, cause);
}

for (const [kind, env] of [["with createdAt", {}], ["without createdAt", { UNDATED: "1" }]]) {
  test(`after a restart of codecell, a task ${kind} does not get the result of a new one with its id`, async (t) => {
    const site = counting(t, env);
    const first = await site.launch();
    const runId = await begin(first, () => site.seen("tasks/get").length);
    await first.client.close();
    const second = await site.launch();
    assert.equal(await second.value(NEW), "new");
    assertUnknown(await second.wait(runId), /given that id to another call/);
    assert.deepEqual(site.seen("tasks/cancel"), []);
  });

  test(`after a restart of its server, a task ${kind} ends when a new call gets its id`, async (t) => {
    const site = counting(t, env);
    const codecell = await site.launch();
    const runId = await begin(codecell, () => site.seen("tasks/get").length, OLD({ poll: 60_000 }));
    await codecell.exec("await crash()");
    await eventually(async () => (await codecell.exec(NEW)).value === "new", "the server is back");
    assertUnknown(await codecell.wait(runId), /given that id to another call/);
    assert.deepEqual(site.seen("tasks/cancel"), []);
  });
}

test("a cancelled run cancels nothing on a restarted server that cannot show its task", async (t) => {
  const site = counting(t);
  const codecell = await site.launch();
  const runId = await begin(codecell, () => site.seen("tasks/get").length, OLD({ poll: 60_000 }));
  await codecell.exec("await crash()");
  await eventually(async () => (await codecell.exec("return release()")).value, "the server is back");
  site.runs("cancel", runId);
  await site.until("tasks/get", 2);
  await codecell.value("return release()");
  assert.deepEqual(site.seen("tasks/cancel"), []);
});

test("a server with no sessions that has restarted unseen is found out by createdAt", async (t) => {
  const mock = await statelessServer(t);
  mock.createdAt = "2026-01-01T00:00:00Z";
  const codecell = await installation(t, {}, {}, { mcpServers: { desk: mock.entry } }).launch();
  const runId = await begin(codecell, () => mock.count("tasks/get"), OLD().replace("job", "build"));
  Object.assign(mock, { createdAt: "2026-01-02T00:00:00Z", task: { status: "completed", result: { content: [] } } });
  assertUnknown(await codecell.wait(runId), /given that id to another call/);
});

/** The official SDK shows a task only to the session that made it. */
async function sdkServer(t, store = new InMemoryTaskStore()) {
  const mock = { store, sessions: new Map(), polls: 0 };
  const connect = async () => {
    const server = new McpServer({ name: "sdk", version: "1" }, { taskStore: store, capabilities: { tasks: { cancel: {}, requests: { tools: { call: {} } } } } });
    server.experimental.tasks.registerToolTask("job", { inputSchema: {}, execution: { taskSupport: "required" } }, {
      createTask: async (_, { taskStore }) => ({ task: await taskStore.createTask({ pollInterval: 50 }) }),
      getTask: (_, { taskStore, taskId }) => taskStore.getTask(taskId),
      getTaskResult: (_, { taskStore, taskId }) => taskStore.getTaskResult(taskId),
    });
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID, onsessioninitialized: (id) => mock.sessions.set(id, transport) });
    await server.connect(transport);
    return transport;
  };
  const getTask = store.getTask.bind(store);
  store.getTask = (id, session) => (mock.polls++, getTask(id, mock.isShared ? undefined : session));
  const listener = createServer(async (request, response) => {
    const id = request.headers["mcp-session-id"];
    const transport = id ? mock.sessions.get(id) : await connect();
    return transport ? transport.handleRequest(request, response) : response.writeHead(404).end();
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  t.after(() => listener.close().closeAllConnections());
  const site = installation(t, {}, {}, { mcpServers: { s: { url: `http://127.0.0.1:${listener.address().port}/mcp`, expose: "global" } } });
  const first = await site.launch();
  const runId = await begin(first, () => mock.polls > 2, OLD().replace("return await", "await yield_control(); return await"));
  await first.client.close();
  const second = await site.launch();
  assert.equal((await second.wait(runId)).status, "waiting");
  return Object.assign(mock, { site, runId, second, task: () => store.getAllTasks()[0] });
}

test("a task of the official SDK outlives a restart of codecell, in its own session", async (t) => {
  const { store, task, second, runId } = await sdkServer(t);
  await store.storeTaskResult(task().taskId, "completed", { content: [{ type: "text", text: "built" }] });
  assertValue(await second.wait(runId), "built");
  assert.equal(store.getAllTasks().length, 1);
});

test("it is cancelled in that session too", async (t) => {
  const mock = await sdkServer(t);
  const polls = mock.polls;
  await eventually(() => mock.polls > polls, "the task is followed");
  mock.site.runs("cancel", mock.runId);
  await eventually(() => mock.task().status === "cancelled", "the task is cancelled");
});

test("once its session is gone, the new one is asked", async (t) => {
  const mock = await sdkServer(t);
  const getTaskResult = mock.store.getTaskResult.bind(mock.store);
  mock.store.getTaskResult = (id) => getTaskResult(id);
  mock.isShared = true;
  mock.sessions.delete(mock.sessions.keys().next().value);
  await mock.store.storeTaskResult(mock.task().taskId, "completed", { content: [{ type: "text", text: "built" }] });
  assertValue(await mock.second.wait(mock.runId), "built");
});
