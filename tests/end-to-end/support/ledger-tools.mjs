// An MCP server that appends each call's `key` to the file that $LEDGER names, so that effects outlast codecell.
// `act`, `look` (read-only) and `put` (idempotent) answer { key, times }, and take:
//   after: PATH    answer only once that file exists
//   fails: true    answer with a tool error
//   pad: N         add N characters to the answer
//   raw: TEXT      answer with this text as the result
// $PREFIX goes before each key in the ledger, $SCHEMA is the tools' input schema, and the server does not start while
// the file $DOWN exists.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as delay } from "node:timers/promises";

const { LEDGER, PREFIX = "", SCHEMA = '{ "type": "object" }', DOWN } = process.env;
if (DOWN && existsSync(DOWN)) process.exit(1);

const ANNOTATIONS = { act: {}, look: { readOnlyHint: true }, put: { idempotentHint: true } };

const methods = {
  initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "ledger", version: "1" } }),
  "tools/list": () => ({ tools: Object.entries(ANNOTATIONS).map(([name, annotations]) => ({ name, annotations, inputSchema: JSON.parse(SCHEMA) })) }),
  async "tools/call"({ arguments: { key, after, fails, pad } }) {
    appendFileSync(LEDGER, `${PREFIX}${key}\n`);
    const times = readFileSync(LEDGER, "utf8").split("\n").filter((line) => line === `${PREFIX}${key}`).length;
    if (after) while (!existsSync(after)) await delay(5);
    if (fails) return { content: [{ type: "text", text: `${key} was refused` }], isError: true };
    return { content: [], structuredContent: { key, times, padding: pad && "x".repeat(pad) } };
  },
};

createInterface({ input: process.stdin })
  .on("line", async (line) => {
    const { id, method, params } = JSON.parse(line);
    if (id === undefined) return;
    const result = (await methods[method]?.(params)) ?? {};
    console.log(`{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":${params?.arguments?.raw ?? JSON.stringify(result)}}`);
  })
  .on("close", () => process.exit());
