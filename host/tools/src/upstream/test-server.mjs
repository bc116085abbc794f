// An MCP server that misbehaves on request, for the tests beside it. Its argument selects how it starts.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { createInterface } from "node:readline";

const [mode] = process.argv.slice(2);
const write = (text) => process.stdout.write(text);
const send = (message) => write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const data = (value) => ({ content: [], structuredContent: value });
const never = () => new Promise(() => {});
const events = [];

const tools = {
  /** Writes `text` as it is, with the request's id in place of `ID`. */
  raw({ text }, id) {
    write(text.replaceAll("ID", id));
    return never();
  },
  hang() {
    events.push("hang");
    return never();
  },
  huge: ({ bytes }, id) => tools.raw({ text: `{"result":{"id":0,"a":"${"x".repeat(bytes)}"},"jsonrpc":"2.0","id":ID}\n` }, id),
  events: () => data(events),
  where: () => data([process.cwd(), process.env.TOKEN]),
  async ping() {
    const answer = once(process, "answer");
    send({ id: "from-server", method: "ping" });
    return data((await answer)[0]);
  },
  die() {
    console.error(`cannot sign in with ${process.env.TOKEN}`);
    process.exit(3);
  },
  /** Starts a child that shares our pipes, ignores SIGTERM, and stays connected to `port` while it lives. */
  child({ port }) {
    const script = `process.on("SIGTERM", () => {}); require("net").connect(${port}, "127.0.0.1");`;
    spawn(process.execPath, ["-e", script], { stdio: ["ignore", "inherit", "inherit"] });
    process.on("SIGTERM", () => {});
    return data({});
  },
};

const methods = {
  async initialize({ protocolVersion }) {
    if (mode === "crash") tools.die();
    if (mode === "gated") await once(connect(Number(process.env.PORT), "127.0.0.1").resume(), "close");
    const capabilities = mode === "toolless" ? { resources: {} } : { tools: {}, resources: {} };
    return { protocolVersion: mode === "ancient" ? "1999-01-01" : protocolVersion, capabilities, serverInfo: { name: "test", version: "1" } };
  },
  "tools/list"({ cursor }) {
    if (mode === "toolless") throw new Error("method not found");
    if (mode === "endless") return { tools: [], nextCursor: `${Number(cursor ?? 0) + 1}` };
    if (!cursor) return { tools: Object.keys(tools).map((name) => ({ name })), nextCursor: "odd" };
    let deep = {};
    for (let level = 0; level < 300; level++) deep = { properties: { deep } };
    return { tools: [{ name: "deep", inputSchema: deep, description: 5 }, { name: "raw" }, {}, null], nextCursor: null };
  },
  "tools/call": ({ name, arguments: input }, id) => tools[name](input, id),
  "resources/list": ({ cursor }) => (cursor ? { resources: [{ uri: "b" }] } : { resources: [{ uri: "a" }], nextCursor: "2" }),
  "notifications/cancelled": () => events.push("cancelled"),
};

console.log("a banner on the wrong stream");
createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params, result } = JSON.parse(line);
  if (method === undefined) process.emit("answer", result);
  else if (id === undefined) methods[method]?.();
  else {
    try {
      send({ id, result: await methods[method](params, id) });
    } catch (error) {
      send({ id, error: { code: -32601, message: error.message } });
    }
  }
});
