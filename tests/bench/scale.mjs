#!/usr/bin/env node
// Whether codecell's cost grows faster than its work, at ten times the benchmarks' sizes. See README.md.
import { deepStrictEqual as equal, ok } from "node:assert";
import { fileURLToPath } from "node:url";
import { ORDERS } from "./bench-tools.mjs";
import { finish, measure, open, selected, startCommand, timed } from "./lib.mjs";
import { servePages } from "./pages.mjs";

const site = await servePages();
const sizes = [
  { name: "baseline", peer: true, tools: 1000, calls: 100, megabytes: 1, rows: 2000 },
  { name: "command", tools: 10000, calls: 1000, megabytes: 9, rows: 20000 },
];

function start({ tools, megabytes }) {
  const args = [fileURLToPath(new URL("bench-tools.mjs", import.meta.url)), String(tools), String(megabytes)];
  return startCommand({
    mcpServers: { fx: { command: process.execPath, args, expose: "global" } },
    browser: { headless: true, ssrfPolicy: { dangerouslyAllowPrivateNetwork: true } },
  });
}

/** Runs a cell to its end, through `wait` if it is slow, and resolves to its value. */
async function run(server, code) {
  let result = await server.exec(code);
  while (result.status === "waiting") result = await server.wait(result.runId);
  ok(result.status === "completed", result.error);
  return result.value;
}

let serial = 0;
function cell(server, body, expected) {
  const n = ++serial;
  return timed(() => run(server, `${body}\nreturn [${n}, value];`), (value) => equal(value, [n, expected]));
}

const scenarios = [
  {
    name: "scale-tools",
    rounds: 5,
    async sample({ tools }) {
      const last = `ledger_${tools - 1}_add`;
      const probe = (server) => cell(server, `const value = typeof ${last};`, "function");
      const begin = performance.now();
      const server = await start({ tools, megabytes: 1 });
      try {
        await probe(server);
        return {
          "start (ms)": performance.now() - begin,
          "cell (ms)": await probe(server),
          "search (ms)": await cell(server, `const value = (await catalog.search("ledger ${tools - 1}"))[0].callableName;`, last),
        };
      } finally {
        await server.close();
      }
    },
  },
  {
    name: "scale-calls-sequential",
    turn: 3,
    sample: (server) =>
      cell(server, `let value = 0; for (let i = 0; i < ${server.calls}; i++) value = (await add({ a: value, b: 1 })).sum;`, server.calls),
  },
  {
    // A cell may have only so many calls pending, so they go out a hundred at a time.
    name: "scale-calls-parallel",
    turn: 3,
    sample: (server) =>
      cell(
        server,
        `let value = 0;
         for (let sent = 0; sent < ${server.calls}; sent += 100) {
           const results = await Promise.all(Array.from({ length: 100 }, (_, a) => add({ a, b: 1 })));
           value += results.filter(({ sum }, a) => sum === a + 1).length;
         }`,
        server.calls,
      ),
  },
  {
    name: "scale-result",
    turn: 3,
    sample: (server) =>
      cell(
        server,
        `const value = (await list_orders({})).orders.filter((order) => order.state === "open").length;`,
        server.megabytes * ORDERS.filter((order) => order.state === "open").length,
      ),
  },
  {
    name: "scale-table",
    rounds: 5,
    prepare: (server) => run(server, `await browser({ action: "navigate", url: "${site.origin}/table?rows=${server.rows}" });`),
    sample: (server) =>
      timed(
        () => run(server, `return (await browser({ action: "snapshot", maxChars: 1e7 })).stats.refs;`),
        (refs) => ok(refs > server.rows, `the snapshot has only ${refs} refs`),
      ),
  },
];

const servers = [];
for (const size of sizes) servers.push(await open({ ...size, start }, size));
for (const scenario of scenarios.filter(selected)) await measure(scenario, servers);
for (const server of servers) await server.close?.();
finish();
