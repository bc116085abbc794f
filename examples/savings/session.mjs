// An MCP session that counts what a model would read and write.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

/** @typedef {{ roundTrips: number, read: number, definitions: number, written: number }} Counts */
/** @typedef {(tool: string, input: Record<string, unknown>) => Promise<string>} Call Gives a result's text, or throws it. */

/**
 * @param {{ command: string, args: string[], cwd: string }} server
 * @returns {Promise<{ counts: Counts, call: Call, close(): Promise<void> }>}
 */
export async function openSession(server) {
  const client = new Client({ name: "codecell-savings", version: "1.0.0" });
  await client.connect(new StdioClientTransport(server));
  const tools = (await client.listTools()).tools.map(({ name, description, inputSchema }) => ({ name, description, inputSchema }));
  const definitions = JSON.stringify(tools).length + (client.getInstructions() ?? "").length;
  const counts = { roundTrips: 0, read: 0, definitions, written: 0 };
  return {
    counts,
    async call(name, input) {
      const { content, isError } = await client.callTool({ name, arguments: input }, undefined, { timeout: 600_000 });
      const text = content.map((block) => block.text).join("");
      if (isError) throw new Error(`${name}: ${text}`);
      counts.roundTrips += 1;
      counts.written += name.length + JSON.stringify(input).length;
      counts.read += text.length;
      return text;
    },
    close: () => client.close(),
  };
}
