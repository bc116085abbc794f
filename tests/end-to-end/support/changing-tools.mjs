// A server on stdio whose tools change, one to a page. With GATE set, it starts once that loopback port hangs up.
import { once } from "node:events";
import { connect } from "node:net";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const names = ["grow", "die", "pid"];
const server = new Server({ name: "changing", version: "1" }, { capabilities: { tools: { listChanged: true } } });
server.setRequestHandler(ListToolsRequestSchema, ({ params }) => {
  const page = Number(params?.cursor ?? 0);
  const nextCursor = page + 1 < names.length ? String(page + 1) : undefined;
  return { tools: [{ name: names[page], inputSchema: { type: "object" } }], nextCursor };
});
server.setRequestHandler(CallToolRequestSchema, async ({ params: { name } }) => {
  if (name === "die") process.exit(3);
  if (name === "grow") {
    names.push(`grown${names.length}`);
    await server.sendToolListChanged();
  }
  return { content: [{ type: "text", text: name === "pid" ? String(process.pid) : name }] };
});
if (process.env.GATE) await once(connect(Number(process.env.GATE), "127.0.0.1").resume(), "close");
await server.connect(new StdioServerTransport());
