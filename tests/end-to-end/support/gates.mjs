// An MCP server whose calls stay open until a test releases them.
//   hold({ key })            answers when the key is released
//   release({ key })
//   until({ key, event })    answers once a hold on the key was "held" or "cancelled"
//   events()                 all that has happened, in order
// Its arguments are the names of further tools, which are only listed.
import { createInterface } from "node:readline";

const events = [];
const latches = new Map();
const holds = new Map();

function latch(name) {
  if (!latches.has(name)) {
    const entry = {};
    entry.opened = new Promise((resolve) => (entry.open = resolve));
    latches.set(name, entry);
  }
  return latches.get(name);
}

function record(event, key) {
  events.push(`${event} ${key}`);
  latch(`${event} ${key}`).open();
}

const tools = {
  async hold({ key }, id) {
    holds.set(id, key);
    record("held", key);
    await latch(`released ${key}`).opened;
    return { key };
  },
  async release({ key }) {
    record("released", key);
    await new Promise(setImmediate); // The held calls are answered first.
    return {};
  },
  until: ({ key, event }) => latch(`${event} ${key}`).opened.then(() => ({})),
  events: () => ({ events }),
};

const methods = {
  initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "gates", version: "1" } }),
  "tools/list": () => ({ tools: [...Object.keys(tools), ...process.argv.slice(2)].map((name) => ({ name, inputSchema: { type: "object" } })) }),
  "tools/call": async ({ name, arguments: input }, id) => ({ content: [], structuredContent: await tools[name](input, id) }),
  "notifications/cancelled": ({ requestId }) => record("cancelled", holds.get(requestId)),
};

createInterface({ input: process.stdin })
  .on("line", async (line) => {
    const { id, method, params } = JSON.parse(line);
    const result = await methods[method]?.(params, id);
    const answer = result ? { result } : { error: { code: -32601, message: "no such method" } };
    if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
  })
  .on("close", () => process.exit());
