// `importprofile`, from a profile that the test's own Chromium writes in a scratch home.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import test from "node:test";
import { promisify } from "node:util";
import { BINARY, configFile, scratch, start } from "./support/codecell.mjs";

const linux = { skip: process.platform !== "linux" };
const COOKIES = ["plain=quince1", "hidden=quince2; HttpOnly; SameSite=Strict", "part=quince3; Secure; SameSite=None; Partitioned"];
const caller = (codecell) => (input) => codecell.value(`return await browser(${JSON.stringify(input)}).catch((error) => error.message);`);
// Every Chromium keeps "Crash Reports" in the default folder, whatever profile it runs.
const contents = (folder) =>
  readdirSync(folder, { recursive: true }).filter((name) => !name.startsWith("Crash Reports")).map((name) => [name, statSync(join(folder, name)).mtimeMs]);

test("the action is refused off macOS, and when it is turned off", linux, async (t) => {
  for (const [browser, refusal] of [[{}, /macOS only/], [{ allowSystemProfileImport: false }, /allowSystemProfileImport/], [{ importPasswordEnv: "IMPORT_UNSET" }, /is not set/]]) {
    assert.match(await caller(await start(t, { browser }))({ action: "importprofile" }), refusal);
  }
});

test("cookies are copied into a profile that lasts", linux, async (t) => {
  let sent;
  const server = createServer((request, response) => {
    if (request.url === "/in") response.setHeader("set-cookie", COOKIES.map((cookie) => `${cookie}; Max-Age=9999`));
    if (request.url === "/check") sent = request.headers.cookie?.split("; ").toSorted() ?? [];
    response.setHeader("content-type", "text/html").end("hello");
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  const at = (host, path) => `http://${host}:${server.address().port}/${path}`;
  const [home, stateDir] = [scratch(), scratch()];
  const source = join(home, ".config/chromium");
  const base = { headless: true, ssrfPolicy: { allowedHostnames: ["127.0.0.1", "localhost"] } };
  const codeMode = { timeoutMs: 60_000 };

  const writer = caller(await start(t, { codeMode, browser: { ...base, profiles: { codecell: { userDataDir: source } } } }));
  for (const host of ["127.0.0.1", "localhost"]) await writer({ action: "navigate", url: at(host, "in") });
  const { executablePath } = await writer({ action: "status" });
  await writer({ action: "stop" });
  const before = contents(source);

  const env = { HOME: home, XDG_CONFIG_HOME: "", PASSWORD: "peanuts", RUST_LOG: "codecell_browser=trace" };
  const config = { stateDir, codeMode, browser: { ...base, executablePath, importPasswordEnv: "PASSWORD" } };
  const first = await start(t, config, { env });
  let call = caller(first);
  const importing = (input) => call({ action: "importprofile", browser: "chromium", ...input });
  async function cookiesAt(host) {
    sent = undefined;
    await call({ action: "navigate", profile: "imported", url: at(host, "check") });
    return sent;
  }
  const all = ["hidden=quince2", "part=quince3", "plain=quince1"];

  const { systemProfiles } = await call({ action: "profiles" });
  assert.deepEqual(systemProfiles.map(({ browser, id, hasCookies }) => [browser, id, hasCookies]), [["chromium", "Default", true]]);
  const cookies = { total: 6, imported: 6, failed: 0, skipped: 0 };
  assert.deepEqual(await importing(), { ok: true, browser: "chromium", systemProfile: "Default", into: "imported", cookies, domains: ["127.0.0.1", "localhost"] });
  const shell = async (...args) => {
    const command = ["browser", "--json", "--config", configFile(config), ...args];
    return JSON.parse((await promisify(execFile)(BINARY, command, { env: { ...process.env, ...env } })).stdout);
  };
  assert.equal((await shell("--browser-profile=imported", "status")).owner?.pid, first.pid, "a shell finds the server's import");
  assert.deepEqual(await cookiesAt("127.0.0.1"), all);

  // The browser outlives the command, or session cookies would be lost with it.
  t.after(() => shell("--browser-profile=shell", "stop"));
  for (let round = 0; round < 2; round++) {
    assert.deepEqual((await shell("call", "importprofile", "browser=chromium", "into=shell")).cookies, cookies);
    assert.equal((await shell("--browser-profile=shell", "status")).running, true);
  }
  await assert.rejects(shell("call", "importprofile", "into=a/b"), /`into` must be/);
  await shell("--browser-profile=shell", "stop");

  const fn = "async () => (await cookieStore.getAll()).map(({ name, partitioned }) => `${name} ${partitioned}`).sort()";
  assert.deepEqual((await call({ action: "act", profile: "imported", kind: "evaluate", fn })).result, ["part true", "plain false"]);

  assert.deepEqual((await importing({ domains: [".LOCALHOST"] })).cookies, { ...cookies, imported: 3, skipped: 3 });
  assert.deepEqual(await cookiesAt("127.0.0.1"), []);

  mkdirSync(join(stateDir, "browser/profile-earlier"));
  for (const into of ["codecell", "openclaw", "user", "earlier"]) assert.match(await importing({ into }), /is not an import/);
  assert.match(await importing({ into: "a/b" }), /`into` must be/);
  assert.match(await importing({ systemProfile: "Profile 9" }), /has no profile/);
  assert.match(await importing({ browser: "safari" }), /Unknown `browser`/);
  assert.match(await importing({ domains: ["https://localhost/"] }), /is not a host/);
  assert.match(await importing({ domains: ["host"] }), /nothing was imported/);
  assert.deepEqual(contents(source), before);
  assert.doesNotMatch(first.log(), /quince|peanuts/);
  await call({ action: "stop", profile: "imported" });

  // The prefix v11 marks a value whose key is from a keyring, and so from the supplied password.
  const database = ["Default/Network/Cookies", "Default/Cookies"].map((path) => join(source, path)).find(existsSync);
  writeFileSync(database, readFileSync(database, "latin1").replaceAll("v10", "v11"), "latin1");
  assert.equal((await importing({ into: "keyring" })).cookies.imported, 6);
  await first.client.close();

  call = caller(await start(t, config, { env: { ...env, PASSWORD: "wrong" } }));
  assert.match(await importing(), /No cookie could be decrypted/);
  assert.ok((await call({ action: "profiles" })).profiles.some(({ name }) => name === "imported"));
  assert.deepEqual(await cookiesAt("localhost"), all);
});
