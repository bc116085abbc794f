// A server of MCP 2026-07-28 on HTTP, whose tasks and questions a test controls.
import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const SEAT = { type: "object", properties: { seat: { type: "integer" }, meal: { type: "string", default: "fish" } }, required: ["seat"] };
export const WHICH_SEAT = { seat: { method: "elicitation/create", params: { mode: "form", message: "Which seat?", requestedSchema: SEAT } } };

export async function statelessServer(t) {
  const mock = Object.assign(new EventEmitter(), { seen: [], tools: ["build", "book"], task: { status: "working" } });
  const methods = {
    "server/discover": () => ({ supportedVersions: ["2026-07-28"], capabilities: { tools: { listChanged: true } } }),
    "tools/list": () => ({ tools: mock.tools.map((name) => ({ name, inputSchema: { type: "object" } })) }),
    "tools/call"({ name, inputResponses, requestState }) {
      if (name === "build") return { resultType: "task", taskId: "t1", createdAt: mock.createdAt, status: "working" };
      if (!inputResponses) return { resultType: "input_required", inputRequests: WHICH_SEAT, requestState: "s1" };
      return { content: [], structuredContent: { ...inputResponses.seat, requestState } };
    },
    "tasks/get": () => ({ taskId: "t1", createdAt: mock.createdAt, pollIntervalMs: 50, ...mock.task }),
    "tasks/update": ({ inputResponses }) => void (mock.task = { status: "completed", result: { content: [], structuredContent: inputResponses.seat } }),
    "tasks/cancel"() {},
  };
  const server = createServer(async (request, response) => {
    const { id, method, params } = await json(request);
    mock.seen.push(method);
    if (method === "subscriptions/listen") {
      response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
      mock.announce = () => response.write(`data: {"jsonrpc":"2.0","method":"notifications/tools/list_changed"}\n\n`);
    } else {
      const result = { resultType: "complete", ...methods[method](params) };
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ jsonrpc: "2.0", id, result }));
    }
    mock.emit(method);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const count = (method) => mock.seen.filter((seen) => seen === method).length;
  return Object.assign(mock, { count, entry: { url: `http://127.0.0.1:${server.address().port}/mcp`, expose: "global" } });
}
