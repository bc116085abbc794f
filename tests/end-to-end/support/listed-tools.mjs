// An MCP server that offers the tools in the JSON of $TOOLS. Each answers with the `result` that it is given.
import { createInterface } from "node:readline";

const tools = JSON.parse(process.env.TOOLS).map((tool) => ({ inputSchema: { type: "object" }, ...tool }));
const answers = {
  initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "listed", version: "1" } }),
  "tools/list": () => ({ tools }),
  "tools/call": (call) => ({ content: [], ...call.arguments.result }),
};
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  const outcome = answers[method] ? { result: answers[method](params) } : { error: { code: -32601, message: "no such method" } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...outcome }));
}
