// codecell behaves the same, whichever way it was installed and started.
import assert from "node:assert/strict";
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createReadStream, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { constants } from "node:os";
import { join } from "node:path";
import { before, describe, test } from "node:test";
import { promisify } from "node:util";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { eventually } from "../end-to-end/support/processes.mjs";
import { FOLDER, NPM_PACKAGE, WAYS, newHome } from "./ways.mjs";

const CONFIG = { browser: { headless: true, ssrfPolicy: { allowedHostnames: ["127.0.0.1"] } } };
const SIGNALS = ["SIGTERM", "SIGINT", "SIGHUP", "SIGKILL"];
const INITIALIZE = { jsonrpc: "2.0", id: 1, method: "initialize", params: { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "t", version: "1" } } };

/** From ps, since macOS has no /proc. */
const processes = () =>
  execFileSync("ps", ["-A", "-ww", "-o", "pid=,ppid=,stat=,args="], { encoding: "utf8" }).trim().split("\n")
    .map((line) => line.trim().split(/\s+/))
    .map(([pid, parent, state, program]) => ({ pid: Number(pid), parent: Number(parent), state, program }))
    .filter(({ state }) => !state.startsWith("Z"));
const below = (pid, all) => all.filter(({ parent }) => parent === pid).flatMap((child) => [child, ...below(child.pid, all)]);
const family = (root, all = processes()) => [all.find(({ pid }) => pid === root), ...below(root, all)];
const hostIn = (members) => members.find(({ program }) => /(^|\/)codecell$/.test(program));
const allGone = (members) => eventually(() => !processes().some(({ pid }) => members.some((member) => member.pid === pid)), "every process ended");

const loadedFiles = (pid) =>
  process.platform === "linux"
    ? readFileSync(`/proc/${pid}/maps`, "utf8").match(/\/.*\.so\b.*/g)
    : execFileSync("lsof", ["-a", "-p", `${pid}`, "-d", "txt", "-Fn"], { encoding: "utf8" }).match(/\/.*\.dylib/g) ?? [];

async function listen(t, handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  t.after(() => server.close().closeAllConnections());
  await once(server, "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

test("the tests do not run as root", () => assert.notEqual(process.getuid(), 0));

for (const [way, { install, passes = SIGNALS, endsWith = [], isCached = false, isSlow }] of Object.entries(WAYS)) {
  describe(way, { timeout: 600_000 }, () => {
    const home = newHome();
    const hasLauncher = passes !== SIGNALS;
    let program, args;
    const codecell = (more, options) => home.attempt([program, ...args, ...more], options);
    before(() => {
      [program, ...args] = install(home);
      writeFileSync(join(home.path, "config.json"), JSON.stringify(CONFIG));
    });

    async function connect(t) {
      const transport = new StdioClientTransport({ command: program, args: [...args, "mcp", "--config", "config.json"], ...home.options });
      const client = new Client({ name: "codecell-tests", version: "1.0.0" });
      t.after(() => client.close());
      await client.connect(transport);
      async function exec(code) {
        const call = async (name, input) => (await client.callTool({ name, arguments: input })).structuredContent;
        let result = await call("exec", { code });
        while (result.status === "waiting") result = await call("wait", { runId: result.runId });
        assert.equal(result.status, "completed", JSON.stringify(result));
        return result.value;
      }
      return { client, exec, pid: transport.pid };
    }

    /** A server that has answered, and whose input stays open when its launcher ends. */
    async function serve(t) {
      const holder = spawn("cat", { stdio: ["pipe", "pipe", "inherit"] });
      const child = spawn(program, [...args, "mcp"], { ...home.options, stdio: [holder.stdout, "pipe", "inherit"], detached: true });
      const [ended, close] = [once(child, "exit"), () => holder.stdin.end()];
      t.after(close);
      holder.stdin.write(`${JSON.stringify(INITIALIZE)}\n`);
      assert.match(String(await once(child.stdout, "data")), /^\{.*"serverInfo"/);
      return { child, ended, close, members: family(child.pid) };
    }

    test("an MCP client runs a cell, on the package's own libraries", async (t) => {
      const { client, exec, pid } = await connect(t);
      assert.ok((await client.listTools()).tools.some(({ name }) => name === "exec"));
      assert.equal(await exec("return (1234.5).toLocaleString('de')"), "1.234,5");
      const host = hostIn(family(pid));
      if (!hasLauncher) assert.equal(host.pid, pid, "there is no launcher");
      const files = family(host.pid).flatMap((member) => {
        try {
          return loadedFiles(member.pid) ?? [];
        } catch {
          return []; // A worker has ended.
        }
      });
      if (process.platform === "linux") assert.ok(files.length);
      assert.deepEqual(files.filter((path) => !path.startsWith(home.path) && !/^\/(usr\/lib|lib|System)/.test(path)), []);
    });

    test("a cell drives the browser", async (t) => {
      const page = `<!doctype html><button onclick="this.textContent = 'Booked'">Book</button>`;
      const origin = await listen(t, (_, response) => response.setHeader("content-type", "text/html").end(page));
      const { client, exec, pid } = await connect(t);
      const code = `await page.goto("${origin}"); await page.getByRole("button").click(); return page.getByRole("button").textContent()`;
      assert.equal(await exec(code), "Booked");
      const members = family(pid);
      await client.close();
      await allGone(members);
    });

    test("init names a program that runs, and warns if that is in a cache", () => {
      const { status, stdout } = codecell(["init", "--client", "cursor", "--yes"]);
      assert.equal(status, 0);
      const { command } = JSON.parse(readFileSync(join(home.path, ".cursor/mcp.json"), "utf8")).mcpServers.codecell;
      assert.match(home.run(command, "--version"), /^codecell \d/);
      assert.equal(stdout.includes("in the cache of npx or uvx"), isCached, stdout);
    });

    if (isSlow) return;

    test("input, output, errors and the exit status pass through", () => {
      const passed = codecell(["exec", "-"], { input: `return "é".length + ${" ".repeat(20_000)} 41` });
      assert.deepEqual([passed.status, passed.stdout], [0, "42\n"]);
      const failed = codecell(["exec", "-e", "throw new Error('two  $words')"]);
      assert.deepEqual([failed.status, failed.stdout], [1, ""]);
      assert.match(failed.stderr, /two {2}\$words/);
      assert.equal(codecell(["--no-such-option"]).status, 2);
    });

    test("a browser outlives the command that opened it", async (t) => {
      const origin = await listen(t, (_, response) => response.setHeader("content-type", "text/html").end("<p>Still here"));
      const browser = (...words) => promisify(execFile)(program, [...args, "--config", "config.json", "browser", ...words], home.options);
      t.after(() => browser("stop"));
      await browser("open", origin);
      assert.match((await browser("text")).stdout, /Still here/);
    });

    test("the end of its input ends it", async (t) => {
      const { ended, close, members } = await serve(t);
      close();
      assert.deepEqual(await ended, [0, null]);
      await allGone(members);
    });

    for (const signal of SIGNALS) {
      test(`${signal} to the process group ends it`, async (t) => {
        const { child, members } = await serve(t);
        process.kill(-child.pid, signal);
        await allGone(members);
      });
    }

    for (const signal of passes) {
      test(`${signal} to the first process reaches it`, async (t) => {
        const { child, ended, members } = await serve(t);
        child.kill(signal);
        assert.deepEqual(await ended, signal === "SIGKILL" ? [null, signal] : [128 + constants.signals[signal], null]);
        await allGone(members);
      });
    }

    for (const signal of process.platform === "linux" ? endsWith : []) {
      test(`${signal} to its launcher ends it, with its input still open`, async (t) => {
        const { child, members } = await serve(t);
        child.kill(signal);
        await allGone(members);
      });
    }

    for (const signal of SIGNALS.filter((other) => !passes.includes(other))) {
      test(`after ${signal} to its launcher, the end of its input ends it`, async (t) => {
        const { child, close, members } = await serve(t);
        child.kill(signal);
        close();
        await allGone(members);
      });
    }

    test("its death by a signal shows", async (t) => {
      const { ended, members } = await serve(t);
      process.kill(hostIn(members).pid, "SIGKILL");
      const [status, signal] = await ended;
      assert.ok(signal === "SIGKILL" || (hasLauncher && status === 137), `${status} ${signal}`);
      await allGone(members);
    });
  });
}

test("`npx codecell` works from a registry that has the package", async (t) => {
  const { options, run } = newHome();
  const manifest = JSON.parse(run("tar", "-xOf", NPM_PACKAGE, "package/package.json"));
  const registry = await listen(t, (request, response) => {
    if (request.url.endsWith(".tgz")) return createReadStream(NPM_PACKAGE).pipe(response);
    const versions = { [manifest.version]: { ...manifest, dist: { tarball: `${registry}/codecell.tgz` } } };
    response.end(JSON.stringify({ name: "codecell", "dist-tags": { latest: manifest.version }, versions }));
  });
  const env = { ...options.env, npm_config_offline: "false", npm_config_registry: registry, npm_config_audit: "false" };
  assert.equal((await promisify(execFile)("npx", ["codecell", "exec", "-e", "return 6 * 7"], { ...options, env })).stdout, "42\n");
});

test("`uvx codecell` works from an index that has the wheel", () => {
  assert.equal(newHome().run("uvx", "--no-index", "--find-links", FOLDER, "codecell", "exec", "-e", "return 6 * 7"), "42\n");
});
