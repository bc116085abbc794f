// Does one task as a cell and as single calls, and prints what a model would read and write each way.
// usage: node measure.mjs PATH-TO-CODECELL
import assert from "node:assert/strict";
import { copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { runInNewContext } from "node:vm";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { serveSite } from "../demo/site.mjs";

/** @param {string} path */
const beside = (path) => fileURLToPath(new URL(path, import.meta.url));
/** @param {{ content: { text: string }[] }} result */
const textOf = (result) => result.content.map(({ text }) => text).join("");

class Tally {
  roundTrips = 0;
  read = 0;
  written = 0;

  /** @param {{ name: string, description?: string, inputSchema: object }[]} tools */
  constructor(tools) {
    this.definitions = JSON.stringify(tools.map(({ name, description, inputSchema }) => ({ name, description, inputSchema }))).length;
  }

  /** @param {object} input @param {string} result */
  count(input, result) {
    this.roundTrips += 1;
    this.written += JSON.stringify(input).length;
    this.read += result.length;
  }
}

/** @param {Client} codecell @param {string} code @param {Tally} [tally] @returns {Promise<any>} the cell's value */
async function run(codecell, code, tally) {
  for (let call = { name: "exec", arguments: { code } }; ; ) {
    const result = await codecell.callTool(call);
    tally?.count(call.arguments, textOf(result));
    const { status, runId, value } = result.structuredContent;
    if (status === "completed") return value;
    assert.equal(status, "waiting", textOf(result));
    call = { name: "wait", arguments: { runId } };
  }
}

/** @param {Client} codecell @param {string} cell */
async function asCell(codecell, cell) {
  const tally = new Tally((await codecell.listTools()).tools);
  // What a model looks at before it can write the cell.
  await run(codecell, `
    const tools = await Promise.all(["read_text_file", "write_file"].map((name) => catalog.search(name, { limit: 1 })));
    return {
      tools: await Promise.all(tools.map(([tool]) => tool.describe())),
      parties: (await MCP.files.readTextFile({ path: "parties.csv" })).structuredContent.content,
      form: await page.goto("${site.origin}/book.html").then(() => page.snapshot({ interactive: true })),
      timetable: await page.goto("${site.origin}/index.html").then(() => page.markdown()),
    };`, tally);
  await run(codecell, cell, tally);
  return tally;
}

/** Runs the task's logic here, so that each call is a round trip. @param {Client} codecell @param {Client} files @param {string} cell */
async function oneByOne(codecell, files, cell) {
  const { description, parameters } = await run(codecell, `return (await catalog.search("browser"))[0].describe()`);
  assert.ok(parameters);
  const tally = new Tally([...(await files.listTools()).tools, { name: "browser", description, inputSchema: parameters }]);
  const browser = async (input) => {
    const value = await run(codecell, `return browser(${JSON.stringify(input)})`);
    tally.count(input, JSON.stringify(value));
    return value;
  };
  const direct = (name) => async (input) => {
    const result = await files.callTool({ name, arguments: input });
    tally.count(input, textOf(result));
    return result;
  };
  const MCP = { files: { readTextFile: direct("read_text_file"), writeFile: direct("write_file") } };
  await runInNewContext(`(async () => {${cell}})()`, { browser, MCP });
  return tally;
}

const site = await serveSite();
const folder = mkdtempSync(join(tmpdir(), "codecell-savings-"));
const server = { command: process.execPath, args: [beside("../../node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"), folder] };
const config = join(folder, "config.json");
const settings = { headless: true, ssrfPolicy: { allowedHostnames: ["127.0.0.1"] } };
writeFileSync(config, JSON.stringify({ stateDir: folder, browser: settings, mcpServers: { files: server } }));
copyFileSync(beside("parties.csv"), join(folder, "parties.csv"));

function takeTickets() {
  const tickets = readFileSync(join(folder, "tickets.txt"), "utf8");
  rmSync(join(folder, "tickets.txt"));
  return tickets;
}

const [codecell, files] = [1, 2].map(() => new Client({ name: "codecell-savings", version: "1.0.0" }));
try {
  await codecell.connect(new StdioClientTransport({ command: process.argv[2], args: ["mcp", "--config", config] }));
  await files.connect(new StdioClientTransport({ ...server, stderr: "ignore" }));
  const source = (/** @type {string} */ path) => readFileSync(beside(path), "utf8").replace("http://127.0.0.1:8080", site.origin);
  const single = await oneByOne(codecell, files, source("one-by-one.js"));
  const tickets = takeTickets();
  const codeMode = await asCell(codecell, source("../cells/book-from-a-file.js"));
  assert.equal(takeTickets(), tickets);
  console.log(JSON.stringify({ oneByOne: single, codeMode, tickets: tickets.split("\n") }, null, 2));
} finally {
  await Promise.all([codecell.close(), files.close()]);
  site.close();
  rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
}
