import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";
import { BINARY, configFile, file, scratch, start } from "./support/codecell.mjs";
import { SECRET, protectedServer } from "./support/oauth-server.mjs";

const WHOAMI = "return JSON.stringify(await whoami())";
const VERBOSE = { RUST_LOG: "trace,rmcp=trace" };

async function setUp(t, options) {
  const mock = await protectedServer(t, options);
  return { mock, config: { stateDir: scratch(), mcpServers: { notes: { url: mock.url, expose: "global" } } } };
}

/** Runs `codecell login`, and gives the address that it prints to `visit`. */
async function login(config, { args = ["notes"], env, visit = fetch } = {}) {
  const child = spawn(BINARY, ["login", ...args, "--config", configFile(config)], { env: { ...process.env, BROWSER: "", ...env } });
  const result = { stdout: "", stderr: "" };
  let visited;
  child.stdout.on("data", (chunk) => (result.stdout += chunk));
  child.stderr.on("data", (chunk) => {
    result.stderr += chunk;
    result.address = result.stderr.match(/^(http:\S+)\n/m)?.[1];
    if (result.address) visited ??= Promise.resolve(visit(result.address));
  });
  [result.status] = await once(child, "close");
  await visited;
  return result;
}

async function signIn(config, options) {
  const result = await login(config, options);
  assert.deepEqual([result.status, result.stdout], [0, 'Signed in to "notes".\n'], result.stderr.slice(-2000));
  return result;
}

const savedFiles = ({ stateDir }) => readdirSync(join(stateDir, "sign-ins")).map((name) => join(stateDir, "sign-ins", name));
const warningsOf = async (codecell) => String((await codecell.exec("return 1")).warnings);

test("a sign-in is private, reaches the server, and stays out of the logs", async (t) => {
  const { config } = await setUp(t);
  const { stderr, address } = await signIn(config, { env: VERBOSE });
  assert.equal(new URL(address).searchParams.get("scope"), "notes");
  assert.equal(statSync(join(config.stateDir, "sign-ins")).mode & 0o777, 0o700);
  assert.deepEqual(savedFiles(config).map((path) => statSync(path).mode & 0o777), [0o600, 0o600]);
  const codecell = await start(t, config, { env: VERBOSE });
  assert.match(await codecell.value(WHOAMI), /Ada/);
  assert.ok(!(stderr + codecell.log()).includes(SECRET));
});

test("a running codecell says how to sign in, and picks the sign-in up", async (t) => {
  const { config } = await setUp(t);
  const codecell = await start(t, config);
  assert.match(await warningsOf(codecell), /codecell login notes/);
  let onChange;
  codecell.client.setNotificationHandler(ToolListChangedNotificationSchema, () => onChange?.());
  await signIn(config);
  for (;;) {
    const changed = new Promise((resolve) => (onChange = resolve));
    if ((await codecell.exec(WHOAMI)).status === "completed") break;
    await changed;
  }
});

test("an expired token is refreshed once, and processes share the new one", async (t) => {
  const { mock, config } = await setUp(t);
  mock.lifetime = 0;
  await signIn(config);
  mock.lifetime = 3600;
  const first = await start(t, config);
  assert.match(await first.value(WHOAMI), /Ada/);
  const second = await start(t, config);
  assert.match(await second.value(WHOAMI), /Ada/);
  assert.equal(mock.refreshes, 1);

  // A refresh token is good for one use, so each process needs the one that the other saved.
  mock.access.clear();
  for (const value of await Promise.all([first.value(WHOAMI), second.value(WHOAMI)])) assert.match(value, /Ada/);
});

test("a revoked sign-in asks for a new one, and keeps the registration", async (t) => {
  const { mock, config } = await setUp(t);
  await signIn(config);
  const codecell = await start(t, config);
  await codecell.value(WHOAMI);
  mock.access.clear();
  mock.refresh.clear();
  assert.match((await codecell.exec(WHOAMI)).error, /codecell login notes/);
  assert.match((await (await start(t, config)).exec(WHOAMI)).error, /codecell login notes/);
  assert.equal(mock.refreshes, 1);
  await signIn(config);
  assert.equal(mock.clients.size, 1);
  assert.match(await (await start(t, config)).value(WHOAMI), /Ada/);
  await signIn(config, { args: ["notes", "--register"] });
  assert.equal(mock.clients.size, 2);
});

test("a token is not sent to another URL", async (t) => {
  const { mock, config } = await setUp(t);
  await signIn(config);
  const moved = await start(t, { ...config, mcpServers: { notes: { url: `${mock.url}-other` } } });
  assert.match(await warningsOf(moved), /codecell login notes/);
  assert.deepEqual(mock.bearers, []);
});

test("a refusal, a stray callback and the time limit leave the earlier sign-in in force", async (t) => {
  const { mock, config } = await setUp(t);
  await signIn(config, {
    async visit(address) {
      const stray = await fetch(`${new URL(address).searchParams.get("redirect_uri")}?code=old&state=old`);
      assert.match(await (await fetch(address)).text(), /Close this tab/);
      assert.equal(stray.status, 400);
    },
  });
  mock.denies = true;
  const refused = await login(config, { args: ["notes", "--register"] });
  const late = await login(config, { args: ["notes", "--timeout", "200ms"], visit() {} });
  assert.deepEqual([refused.status, late.status], [1, 1]);
  assert.match(refused.stderr, /refused: "access_denied"/);
  assert.match(late.stderr, /no answer came within 200ms/);
  assert.match(await (await start(t, config)).value(WHOAMI), /Ada/);
});

test("a client registered by the user is remembered, and $BROWSER opens the page", async (t) => {
  const { mock, config } = await setUp(t, { registers: false });
  assert.match((await login(config)).stderr, /--client-id/);
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  const args = ["notes", "--client-id", "mine", "--port", String(port)];
  assert.match((await login(config, { args })).stderr, /cannot listen on port/);
  await once(probe.close(), "close");
  mock.clients.set("mine", { client_secret: SECRET, redirect_uris: [`http://127.0.0.1:${port}/callback`] });
  await signIn(config, { args, env: { CODECELL_CLIENT_SECRET: SECRET } });

  const browser = file("browser.mjs", `#!${process.execPath}\nawait fetch(process.argv[2]);`);
  chmodSync(browser, 0o755);
  await signIn(config, { env: { BROWSER: browser }, visit() {} });
});

test("a damaged file is named, and signing in replaces it", async (t) => {
  const { config } = await setUp(t);
  await signIn(config);
  writeFileSync(savedFiles(config).find((path) => path.endsWith(".json")), `"${SECRET}"`);
  const warnings = await warningsOf(await start(t, config));
  assert.match(warnings, /is damaged.*codecell login notes/);
  assert.ok(!warnings.includes(SECRET));
  await signIn(config);
});

test("an unknown server and a page that is not on the web are refused", async (t) => {
  const { config } = await setUp(t, { metadata: { authorization_endpoint: `file://${file("page.html", "")}` } });
  const [unknown, local] = [await login(config, { args: ["nodes"] }), await login(config)];
  assert.deepEqual([unknown.status, local.status, local.address], [2, 1, undefined]);
  assert.match(unknown.stderr, /"nodes".*no enabled server.*"notes"/);
  assert.match(local.stderr, /file:/);
});
