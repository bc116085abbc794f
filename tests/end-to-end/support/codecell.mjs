// Starts the real binary, and talks to it with the official MCP client.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

export const inRepository = (path) => fileURLToPath(new URL(`../../../${path}`, import.meta.url));
export const BINARY = process.env.CODECELL ?? inRepository("target/debug/codecell");

const root = mkdtempSync(join(tmpdir(), "codecell-test-"));
process.on("exit", () => rmSync(root, { recursive: true, force: true, maxRetries: 5 }));
export const scratch = () => mkdtempSync(join(root, "d"));

// No test reads the configuration or the state of the person who runs it.
process.env.XDG_CONFIG_HOME = process.env.XDG_STATE_HOME = root;
delete process.env.CODECELL_CONFIG;

export function file(name, content) {
  const path = join(scratch(), name);
  writeFileSync(path, content);
  return path;
}

export const server = (path, settings) => ({ command: process.execPath, args: [inRepository(path)], expose: "global", ...settings });
export const FIXTURE = server("tests/conformance/fixture-tools.mjs");
export const GATES = server("tests/end-to-end/support/gates.mjs");

export const configFile = (config) =>
  file("config.json", JSON.stringify({ stateDir: scratch(), browser: { enabled: false }, ...config }));

/** Starts `codecell mcp`, which ends with the test `t`. */
export async function start(t, config = {}, { env, binary = BINARY, args: more = [], elicit } = {}) {
  const args = ["mcp", "--config", configFile(config), ...more];
  const transport = new StdioClientTransport({ command: binary, args, env: { ...process.env, ...env }, stderr: "pipe" });
  let log = "";
  transport.stderr.on("data", (chunk) => (log += chunk));
  const client = new Client({ name: "codecell-tests", version: "1.0.0" }, { capabilities: elicit ? { elicitation: {} } : {} });
  if (elicit) client.setRequestHandler(ElicitRequestSchema, ({ params }) => elicit(params));
  t.after(() => client.close());
  await client.connect(transport);

  const call = async (name, input, options) => (await client.callTool({ name, arguments: input }, undefined, options)).structuredContent;
  const exec = (code, options) => call("exec", { code }, options);
  return {
    client,
    pid: transport.pid,
    log: () => log,
    call,
    exec,
    wait: (runId, options) => call("wait", { runId }, options),
    /** The value of a cell that must complete. */
    async value(code) {
      const result = await exec(code);
      assert.equal(result.status, "completed", JSON.stringify(result));
      return result.value;
    },
  };
}

export const run = (args, options) => spawnSync(BINARY, args, { encoding: "utf8", ...options });

export function assertFailed(result, code, pattern) {
  assert.deepEqual([result.status, result.code], ["failed", code], JSON.stringify(result).slice(0, 600));
  assert.match(result.error, pattern);
}
