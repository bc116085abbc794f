// A server whose tool `meta` answers with the `_meta` of its request, and whose tool `fail` fails.
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const server = new Server({ name: "meta", version: "1.0.0" }, { capabilities: { tools: {} } });
server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: ["meta", "fail"].map((name) => ({ name, inputSchema: { type: "object" } })) }));
server.setRequestHandler(CallToolRequestSchema, ({ params }) =>
  params.name === "meta" ? { content: [], structuredContent: { ...params._meta } } : { content: [{ type: "text", text: "private error" }], isError: true },
);
await server.connect(new StdioServerTransport());
