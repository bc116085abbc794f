// The launched browser as a process: its display, its trust in certificates, and its end.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as delay } from "node:timers/promises";
import { WebSocket, WebSocketServer } from "ws";
import { scratch, start } from "./support/codecell.mjs";
import { descendants, eventually, isAlive, killAll, status } from "./support/processes.mjs";
import { runningBrowser } from "./support/running-browser.mjs";
import { browserOf, browsing, site } from "./support/site.mjs";

const codeMode = { timeoutMs: 60_000 };
const outcome = (input) => `return await browser(${JSON.stringify(input)}).catch((error) => error.message);`;
const linux = { skip: process.platform !== "linux" };

test("a window without a display is refused by its code", linux, async (t) => {
  const codecell = await start(t, { browser: { headless: false } }, { env: { DISPLAY: "", WAYLAND_DISPLAY: "" } });
  assert.match(await codecell.value(outcome({ action: "start" })), /no_display_for_headed_profile/);
});

test("the browser exits when codecell is killed", { ...linux, timeout: 120_000 }, async (t) => {
  const codecell = await start(t, { browser: { headless: true }, codeMode });
  const { pid } = await codecell.value(outcome({ action: "start" }));
  assert.ok(isAlive(pid));
  process.kill(codecell.pid, "SIGKILL");
  while (isAlive(pid)) await delay(50, null, { signal: t.signal });
});

test("an untrusted certificate fails the load", async (t) => {
  const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout - -out -";
  const pem = execFileSync("openssl", request.split(" "), { stdio: "pipe" });
  const server = createServer({ key: pem, cert: pem }, (_, response) => response.end("Secret")).listen(0, "127.0.0.1");
  t.after(() => server.close());
  await once(server, "listening");
  const url = `https://127.0.0.1:${server.address().port}/`;
  const browser = { headless: true, ssrfPolicy: { allowedHostnames: ["127.0.0.1"] } };
  const codecell = await start(t, { browser, codeMode });
  assert.match(await codecell.value(outcome({ action: "navigate", url })), /ERR_CERT_.*not trusted/);
});

test("a temporary profile does not outlive a killed codecell", linux, async (t) => {
  const [config, env] = [{ ...browsing(), stateDir: scratch() }, { TMPDIR: scratch() }];
  const left = () => readdirSync(env.TMPDIR).filter((name) => name.startsWith("codecell-profile"));
  async function launch() {
    const codecell = await start(t, config, { env });
    await codecell.value(outcome({ action: "start" }));
    return codecell.pid;
  }
  await launch();
  const second = await launch();
  assert.equal(left().length, 1);
  await killAll([second]);
  await eventually(() => left().length === 0, "the profile was removed");

  // With all of its processes killed, the next launch removes it.
  const third = await launch();
  await killAll([...descendants(third).reverse(), third].map((pid) => (process.kill(pid, "SIGSTOP"), pid)));
  const [abandoned] = left();
  await launch();
  assert.deepEqual([typeof abandoned, left().length, left().includes(abandoned)], ["string", 1, false]);
});

test("the memory of a huge page is given back", linux, async (t) => {
  const rows = Array.from({ length: 20_000 }, (_, n) => `<tr><td>row ${n}<td><a href=/r${n}>open</a>`);
  const origin = await site(t, { "/": "Small", "/huge": `<table>${rows.join("")}` });
  const codecell = await start(t, browsing());
  const { call } = browserOf(codecell);
  const mib = () => status(codecell.pid, "RssAnon") / 1024;
  await call("navigate", { url: origin });
  const before = mib();
  await call("navigate", { url: `${origin}/huge`, timeoutMs: 50_000 });
  assert.equal((await call("snapshot", { query: 'cell 19999"', timeoutMs: 50_000 })).matchCount, 1);
  await call("close");
  await eventually(() => mib() < before + 20, "the host shrank");
});

test("a snap gets folders that it may write", linux, async (t) => {
  const installed = (await browserOf(await start(t, browsing())).call("status")).detectedExecutablePath;
  const home = scratch();
  const [snap, wrapper] = [join(home, "snap/bin/chromium"), join(home, "chromium-browser")];
  mkdirSync(join(home, "snap/bin"), { recursive: true });
  writeFileSync(snap, `#!/bin/sh\nexec ${installed} "$@"`, { mode: 0o755 });
  writeFileSync(wrapper, `#!/bin/sh\nexec ${snap} "$@"`, { mode: 0o755 });
  const origin = await site(t, { "/file": (_, response) => response.setHeader("content-disposition", "attachment").end("data") });
  const launch = async (browser) => browserOf(await start(t, { ...browsing(browser), stateDir: join(home, ".local/state") }, { env: { HOME: home } }));
  const snapCheck = async ({ call }) => (await call("doctor")).checks.find(({ id }) => id === "snap");

  const browser = await launch({ executablePath: wrapper });
  const { download } = await browser.call("navigate", { url: `${origin}/file` });
  for (const path of [download.path, (await browser.call("status")).userDataDir]) assert.ok(path.startsWith(join(home, "snap/chromium/common/")), path);
  assert.equal((await snapCheck(browser)).status, "pass");
  assert.match((await snapCheck(await launch({ executablePath: snap, downloadDir: "~/.downloads" }))).fixHint, /downloadDir/);
});

test("attaching works through a proxy that sends binary frames", async (t) => {
  const installed = (await browserOf(await start(t, browsing())).call("status")).detectedExecutablePath;
  const origin = await site(t, { "/": "Attached" });
  const { socket } = await runningBrowser(t, installed, "about:blank");
  const proxy = new WebSocketServer({ host: "127.0.0.1", port: 0 }).on("connection", (client) => {
    const upstream = new WebSocket(socket).on("message", (data) => client.send(data, { binary: true })).on("error", () => client.close());
    const opened = once(upstream, "open");
    client.on("message", (data) => opened.then(() => upstream.send(data.toString()))).on("close", () => upstream.close());
  });
  t.after(() => proxy.close());
  await once(proxy, "listening");
  const cdpUrl = `ws://127.0.0.1:${proxy.address().port}/devtools/browser/proxy`;
  const { call } = browserOf(await start(t, browsing({ defaultProfile: "proxied", profiles: { proxied: { cdpUrl } } })));
  await call("navigate", { url: origin });
  assert.match((await call("text")).text, /Attached/);
});
