// A server on stdio that numbers its tasks from 1 in each process. Files in $DIR steer it, and $DIR/log tells what it got.
import { appendFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";

const { DIR, UNDATED, HEADERS, KEYS, DATABASE_URL } = process.env;
const log = (line) => appendFileSync(join(DIR, "log"), `${line}\n`);
const has = (name) => existsSync(join(DIR, name));
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const text = (words) => ({ content: [{ type: "text", text: words }] });
const [tasks, held, askers] = [[], [], new Map()];
const view = (taskId) => ({ taskId, createdAt: tasks[taskId - 1].createdAt, pollInterval: tasks[taskId - 1].poll ?? 50, status: tasks[taskId - 1].done ? "completed" : "working" });
const quoted = [HEADERS && JSON.parse(HEADERS).Authorization.split(" ")[1], KEYS?.split(",")[1], DATABASE_URL && decodeURIComponent(new URL(DATABASE_URL).password)];

const tools = {
  job: (input) => ({ task: view(String(tasks.push({ ...input, createdAt: UNDATED ? undefined : new Date().toISOString() }))) }),
  crash: () => process.exit(1),
  hold: () => new Promise((reply) => held.push(reply)),
  async ask() {
    const id = `q${askers.size}`;
    send({ id, method: "elicitation/create", params: { message: "Go on?", requestedSchema: { type: "object", properties: {} } } });
    return text((await new Promise((answered) => askers.set(id, answered))).action);
  },
  withdraw() {
    for (const requestId of askers.keys()) send({ method: "notifications/cancelled", params: { requestId } });
    return text("withdrawn");
  },
  release() {
    held.forEach((reply) => reply(text("released")));
    askers.forEach((answered) => answered({ action: "no answer" }));
    return text("released");
  },
};
const methods = {
  initialize: () => ({ protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo: { name: "counting", version: "1" }, instructions: `Uses ${quoted.join(" ")}` }),
  "tools/list": () => ({ tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: "object" }, ...(name === "job" && { execution: { taskSupport: "required" } }) })) }),
  "tools/call": ({ name, arguments: input }) => tools[name](input),
  "tasks/get": ({ taskId }) => view(taskId),
  "tasks/result": ({ taskId }) => text(tasks[taskId - 1].name),
};

log(`start ${process.pid}`);
const hangs = has("hang");
createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params, result } = JSON.parse(line);
  log(method === "tools/call" ? params.name : (method ?? "answer"));
  if (!method) return askers.get(id)(result);
  if (hangs || id === undefined) return;
  try {
    send({ id, result: await methods[method](params) });
  } catch {
    send({ id, error: { code: -32602, message: "no such task or method" } });
  }
});
