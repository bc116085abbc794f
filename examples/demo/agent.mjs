// Plays an agent: sends the cells of examples/cells to codecell over MCP, and prints each with its answer.
// usage: node agent.mjs PATH-TO-CODECELL [--record DIR] [--ui]
import { mkdtempSync, readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { showPage } from "./page.mjs";
import { serveSite } from "./site.mjs";

const CELLS = new URL("../cells/", import.meta.url);
const ORIGIN_IN_CELLS = "http://127.0.0.1:8080";

/**
 * @param {Client} client
 * @param {"exec" | "wait"} name
 * @param {{ code: string, title?: string, retryOf?: string } | { runId: string }} input
 * @returns {Promise<{ status: string, runId?: string, retryId?: string }>}
 */
async function call(client, name, input) {
  console.log(`\n── ${name} ${"─".repeat(70)}\n${"code" in input ? input.code.trim() : JSON.stringify(input)}`);
  const started = performance.now();
  const { structuredContent: result } = await client.callTool({ name, arguments: input });
  console.log(`\n→ ${JSON.stringify(result)}  (${(performance.now() - started).toFixed(0)} ms)`);
  return result;
}

const [binary, ...options] = process.argv.slice(2);
const wantsPage = options.includes("--ui");
const site = await serveSite();
const scratch = mkdtempSync(join(tmpdir(), "codecell-demo-"));
const config = join(scratch, "config.json");
// The browser refuses private addresses unless they are named.
const browser = { headless: true, ssrfPolicy: { allowedHostnames: ["127.0.0.1"] } };
const forPage = { history: { screenshots: true }, cellsDir: join(scratch, "cells"), policy: { approve: ["browser:act:press"] } };
writeFileSync(config, JSON.stringify({ stateDir: scratch, browser, ...(wantsPage && forPage) }));

const client = new Client({ name: "codecell-demo", version: "1.0.0" });
try {
  const args = ["mcp", "--config", config, ...options.filter((option) => option !== "--ui")];
  await client.connect(new StdioClientTransport({ command: binary, args }));
  const { tools } = await client.listTools();
  console.log(`The site is at ${site.origin}. The agent's only tools are ${tools.map((tool) => tool.name).join(" and ")}.`);

  for (const file of readdirSync(CELLS).filter((name) => /^\d-.*\.js$/.test(name)).sort()) {
    const code = readFileSync(new URL(file, CELLS), "utf8").replaceAll(ORIGIN_IN_CELLS, site.origin);
    let result = await call(client, "exec", { code });
    while (result.status === "waiting") result = await call(client, "wait", { runId: result.runId });
    if (result.status !== "completed") {
      process.exitCode = 1;
      break;
    }
  }
  if (wantsPage) await showPage({ binary, config, origin: site.origin, client, call: (name, input) => call(client, name, input) });
} finally {
  await client.close();
  site.close();
  rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
}
