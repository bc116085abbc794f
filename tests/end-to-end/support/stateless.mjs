// A client of MCP 2026-07-28 on stdio that shows each message as it is.
import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { createInterface } from "node:readline";
import { BINARY, configFile } from "./codecell.mjs";

export const about = (name = "codecell-tests", capabilities = { elicitation: { form: {} } }) => ({
  "io.modelcontextprotocol/protocolVersion": "2026-07-28",
  "io.modelcontextprotocol/clientCapabilities": capabilities,
  "io.modelcontextprotocol/clientInfo": { name, version: "1" },
});

/** Starts `codecell mcp`, which ends with the test `t`. */
export function startStateless(t, config = {}, name = undefined) {
  const child = spawn(BINARY, ["mcp", "--config", configFile(config)], { stdio: ["pipe", "pipe", "ignore"] });
  const [ended, events, notices] = [once(child, "exit"), new EventEmitter(), []];
  t.after(() => (child.stdin.end(), ended));
  createInterface({ input: child.stdout }).on("line", (line) => {
    const message = JSON.parse(line);
    if (message.method) notices.push(message.method);
    events.emit(message.method ?? `reply ${message.id}`, message);
  });
  let lastId = 0;
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const next = async (event) => (await once(events, event))[0];
  function request(method, params) {
    const id = ++lastId;
    send({ id, method, params: { ...params, _meta: about(name) } });
    const cancel = () => send({ method: "notifications/cancelled", params: { requestId: id } });
    return Object.assign(next(`reply ${id}`).then(({ result, error }) => result ?? { error }), { cancel });
  }
  const call = (tool, input, more) => request("tools/call", { name: tool, arguments: input, ...more });
  return { request, call, next, notices, exec: (code, more) => call("exec", { code }, more) };
}

/** What repeats a request, with the same answer to each of its questions. */
export const answering = ({ requestState, inputRequests }, action, content) => ({
  requestState,
  inputResponses: Object.fromEntries(Object.keys(inputRequests).map((key) => [key, { action, content }])),
});
