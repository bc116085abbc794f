// Servers that others wrote in Python, which scripts/setup installs.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import test from "node:test";
import { inRepository, scratch, start } from "./support/codecell.mjs";

const env = { PYTHONPATH: inRepository(".python-servers"), HOME: scratch(), FASTMCP_CHECK_FOR_UPDATES: "off" };
const FASTMCP = inRepository("tests/end-to-end/support/fastmcp-server.py");

async function listening(t, transport) {
  const child = spawn("python3", [FASTMCP, transport], { env: { ...process.env, ...env }, stdio: ["ignore", "ignore", "pipe"] });
  t.after(() => child.kill("SIGKILL"));
  const origin = await new Promise((found, failed) => {
    createInterface({ input: child.stderr }).on("line", (line) => /running on (\S+)/.exec(line)?.slice(1).forEach(found));
    child.on("exit", () => failed(new Error("FastMCP ended")));
  });
  return { url: `${origin}/${transport === "sse" ? "sse" : "mcp"}` };
}

test("mcp-server-git adds and commits", async (t) => {
  const repo = scratch();
  execFileSync("git", ["init", "--quiet", repo]);
  writeFileSync(join(repo, "a.txt"), "a");
  const codecell = await start(t, { mcpServers: { git: { command: "python3", args: ["-m", "mcp_server_git"], env } } });
  const log = await codecell.value(`
    const repo_path = ${JSON.stringify(repo)};
    await MCP.git.gitAdd({ repo_path, files: ["a.txt"] });
    const [commit] = await catalog.search("record changes to the repository");
    await commit({ repo_path, message: "First" });
    return JSON.stringify((await MCP.git.gitLog({ repo_path })).data);`);
  assert.match(log, /First/);
});

for (const transport of ["stdio", "http", "sse"]) {
  test(`FastMCP on ${transport}`, async (t) => {
    const entry = transport === "stdio" ? { command: "python3", args: [FASTMCP], env } : await listening(t, transport);
    const codecell = await start(t, { mcpServers: { shelf: entry, flat: { ...entry, expose: "global" } } });
    const { value, warnings } = await codecell.exec(`return [
      (await MCP.shelf.add({ a: 2, b: 3 })).data, await titles(), await lend({ title: "Emma" }).catch(({ message }) => /Emma is out/.test(message)),
      (await MCP.shelf.resources.read({ uri: "shelf://rules" })).contents[0].text, (await MCP.shelf.$api()).header.includes("dozens")]`);
    assert.deepEqual([value, warnings], [[{ result: 5 }, { result: ["Emma", "Ulysses"] }, true, "Quiet, please.", true], undefined]);
  });
}

test("with protocolVersion, FastMCP on http keeps its session's state and can ask, and the error without it says so", async (t) => {
  const [entry, elicit] = [await listening(t, "http"), () => ({ action: "accept", content: { value: "Ann" } })];
  const launch = (protocolVersion) => start(t, { mcpServers: { shelf: { ...entry, expose: "global", protocolVersion } } }, { elicit });
  assert.match((await (await launch()).exec("return reader()")).error, /set "protocolVersion": "2025-11-25"/);
  assert.match((await (await launch("2025")).exec("return 1")).warnings.join(), /"protocolVersion" is "2025". Give one of .*2025-11-25/);
  const codecell = await launch("2025-11-25");
  assert.deepEqual(await codecell.value("return [await visits(), await visits(), await reader()]"), [{ result: 1 }, { result: 2 }, { result: "Ann" }]);
});
