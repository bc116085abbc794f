// Starts `codecell serve` on a free loopback port, and talks to it with the official MCP client.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { BINARY, configFile } from "./codecell.mjs";
import { about } from "./stateless.mjs";

export const JSON_RPC = { "content-type": "application/json", accept: "application/json, text/event-stream" };
export const bearer = (token) => (token ? { authorization: `Bearer ${token}` } : {});

/** A request in the revision of the protocol that has no sessions. */
export function post(url, token, method, params, signal) {
  const version = "2026-07-28";
  const headers = { ...JSON_RPC, ...bearer(token), "mcp-protocol-version": version, "mcp-method": method };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params: { _meta: about(undefined, {}), ...params } });
  if (params.name) headers["mcp-name"] = params.name;
  return fetch(url, { method: "POST", headers, body, signal });
}

/** The server and its clients end with the test `t`. */
export async function serve(t, config = {}, { env, binary = BINARY } = {}) {
  const args = ["serve", "--listen", "127.0.0.1:0", "--config", configFile(config)];
  const child = spawn(binary, args, { env: { ...process.env, ...env }, stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(child, "exit");
  const clients = [];
  t.after(async () => {
    await Promise.all(clients.map((client) => client.close()));
    child.kill("SIGKILL");
    await exited;
  });
  let log = "";
  const url = await new Promise((resolve, reject) => {
    child.stderr.on("data", (chunk) => {
      log = (log + chunk).slice(-100_000);
      const found = /listening on (\S+)\n/.exec(log);
      if (found) resolve(new URL(found[1]));
    });
    exited.then(() => reject(new Error(log)), reject);
  });

  async function connect(token, options) {
    const transport = new StreamableHTTPClientTransport(url, { requestInit: { headers: bearer(token) } });
    const client = new Client({ name: "codecell-tests", version: "1.0.0" }, options);
    clients.push(client);
    await client.connect(transport);
    const call = async (name, input, how) => (await client.callTool({ name, arguments: input }, undefined, how)).structuredContent;
    const exec = (code, how) => call("exec", { code }, how);
    async function value(code) {
      const result = await exec(code);
      assert.equal(result.status, "completed", JSON.stringify(result));
      return result.value;
    }
    return { client, transport, call, exec, value, wait: (runId, how) => call("wait", { runId }, how) };
  }

  async function metric(name, token) {
    const text = await (await fetch(new URL("/metrics", url), { headers: bearer(token) })).text();
    return Number(text.split("\n").find((line) => line.startsWith(`codecell_${name} `))?.split(" ").at(-1));
  }

  async function untilMetric(name, wanted) {
    while ((await metric(name)) !== wanted) await setTimeout(10, undefined, { signal: t.signal });
  }

  return { url, child, exited, log: () => log, connect, metric, untilMetric };
}
