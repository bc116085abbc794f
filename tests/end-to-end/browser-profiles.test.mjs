// The kinds of profile, and the grants of camera and microphone.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { test } from "node:test";
import { serveSite } from "../../examples/demo/site.mjs";
import { configFile, inRepository, run, scratch, start } from "./support/codecell.mjs";
import { runningBrowser } from "./support/running-browser.mjs";

const slow = { timeout: 180_000 };

async function tool(t, settings, { env, stateDir = scratch() } = {}) {
  const browser = { headless: true, ssrfPolicy: { allowedHostnames: ["127.0.0.1"] }, ...settings };
  const codecell = await start(t, { browser, stateDir, codeMode: { timeoutMs: 60_000 } }, { env: { HOME: scratch(), ...env } });
  const cell = (action, fields) => `return await browser(${JSON.stringify({ action, ...fields })})`;
  return {
    ...codecell,
    call: (action, fields) => codecell.value(cell(action, fields)),
    error: (action, fields) => codecell.value(`${cell(action, fields)}.then(() => "no error", (error) => error.message)`),
  };
}

async function listen(t, server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return server.address().port;
}

async function site(t) {
  const seen = [];
  const port = await listen(t, createServer(({ url, headers }, response) => {
    seen.push(url);
    if (url === "/away") response.writeHead(302, { location: `http://localhost:${port}/refused` });
    else if (url === "/file") response.writeHead(200, { "content-disposition": "attachment; filename=tides.txt" });
    else response.writeHead(200, { "content-type": "text/html", ...(url.startsWith("/as/") && { "set-cookie": `who=${url.slice(4)}; Max-Age=3600; Path=/` }) });
    response.end(`<p>Signed in: ${headers.cookie ?? "nobody"}</p><a href="/popup" target="_blank">More</a>`);
  }));
  return { origin: `http://127.0.0.1:${port}`, seen };
}

async function withBrowser(t) {
  const { detectedExecutablePath } = await (await tool(t)).call("status");
  const { origin, seen } = await site(t);
  return { origin, seen, chromium: await runningBrowser(t, detectedExecutablePath, `${origin}/as/ada`) };
}

/** Stands before a browser, and passes on each WebSocket that `admit` resolves to true for. */
async function doorway(t, chromium, admit) {
  const sockets = [];
  const cut = () => sockets.splice(0).forEach((socket) => socket.destroy());
  t.after(cut);
  const server = createServer((_, response) => response.end(JSON.stringify({ webSocketDebuggerUrl: chromium.socket })));
  server.on("upgrade", async (request, near) => {
    sockets.push(near.on("error", () => {}));
    if (!(await admit(request))) return near.end("HTTP/1.1 401 Unauthorized\r\n\r\n");
    const far = connect(chromium.port, "127.0.0.1").on("error", () => {});
    sockets.push(far);
    const headers = Object.entries(request.headers).map(([name, value]) => `${name}: ${value}\r\n`);
    far.write(`GET ${request.url.split("?")[0]} HTTP/1.1\r\n${headers.join("")}\r\n`);
    near.pipe(far).pipe(near);
  });
  return { port: await listen(t, server), cut };
}

const connection = (report) => report.checks.find(({ id }) => id === "connection");

test("each form of address attaches, and stop only disconnects", slow, async (t) => {
  const { origin, chromium } = await withBrowser(t);
  const { port, socket, dataDir } = chromium;
  const profiles = {
    http: { cdpUrl: `http://127.0.0.1:${port}` },
    socket: { cdpUrl: socket },
    bare: { cdpUrl: `ws://127.0.0.1:${port}` },
    port: { cdpPort: port, attachOnly: true },
    folder: { driver: "existing-session", userDataDir: dataDir },
    session: { driver: "existing-session", cdpUrl: `http://127.0.0.1:${port}` },
  };
  const { call, error } = await tool(t, { profiles }, { env: chromium.env });
  const listed = (await call("profiles")).profiles.find(({ name }) => name === "http");
  assert.deepEqual([listed.running, listed.tabCount, listed.isRemote, listed.cdpUrl], [true, 1, false, profiles.http.cdpUrl]);
  for (const profile of [...Object.keys(profiles), "user"]) {
    assert.deepEqual((await call("tabs", { profile })).tabs.map(({ url }) => url), [`${origin}/as/ada`], profile);
    const report = await call("doctor", { profile });
    assert.deepEqual([report.ok, connection(report).status, report.status.cdpPort, report.status.pid], [true, "pass", port, null]);
    const stopped = await call("stop", { profile });
    assert.deepEqual([stopped.running, stopped.cdpReady, stopped.attachOnly], [true, false, true]);
  }
  await chromium.end();
  for (const [profile, fix] of [["http", /--remote-debugging-port/], ["user", /chrome:\/\/inspect\/#remote-debugging/]]) {
    assert.match(await error("tabs", { profile }), fix);
    const report = await call("doctor", { profile });
    assert.deepEqual([report.ok, report.status.running], [false, false]);
    assert.match(connection(report).fixHint, fix);
  }
});

test("the person's browser has their sign-ins, and their tabs are left alone", slow, async (t) => {
  const { origin, seen, chromium } = await withBrowser(t);
  const { call, error, client } = await tool(t, { defaultProfile: "user" }, { env: chromium.env });
  const [theirs] = (await call("tabs")).tabs;
  assert.match(await error("close"), /no open tab/);
  assert.notEqual((await call("navigate", { url: `${origin}/mine` })).targetId, theirs.targetId);
  assert.match((await call("text")).text, /who=ada/);

  assert.match(await error("navigate", { url: `${origin}/away` }), /navigation_blocked/);
  assert.ok(!seen.includes("/refused"));
  const { download } = await call("navigate", { url: `${origin}/file` });
  assert.match(readFileSync(download.path, "utf8"), /who=ada/);
  await call("act", { kind: "click", selector: "a" });

  // A tab that the person opens is neither paused nor held to the policy.
  const own = `${origin.replace("127.0.0.1", "localhost")}/own`;
  await fetch(`http://127.0.0.1:${chromium.port}/json/new?${own}`, { method: "PUT" });
  while (!seen.includes("/own") || !seen.includes("/popup")) await call("tabs");
  for (let count = 0; count < 6; count++) await call("open", { url: "about:blank" });
  assert.match((await call("snapshot", { targetId: theirs.tabId })).text, /Signed in/);
  await client.close();
  assert.equal((await chromium.pages()).length, 10);
});

test("credentials are sent and never shown, and a lost connection is made again", slow, async (t) => {
  const { chromium } = await withBrowser(t);
  const basic = `Basic ${btoa("ada:hush@1")}`;
  const door = await doorway(t, chromium, ({ headers, url }) => headers.authorization === basic && url.endsWith("?token=hush2"));
  const profiles = {
    right: { cdpUrl: `http://ada:hush%401@127.0.0.1:${door.port}?token=hush2` },
    wrong: { cdpUrl: `ws://ada:hush3@127.0.0.1:${door.port}/hush4?token=hush5` },
    broken: { cdpUrl: "ada:hush6@127.0.0.1" },
  };
  const { call, error, log } = await tool(t, { profiles, defaultProfile: "right" }, { env: { RUST_LOG: "trace" } });
  assert.equal((await call("tabs")).tabCount, 1);
  door.cut();
  while ((await call("status")).cdpReady);
  assert.equal((await call("tabs")).tabCount, 1);
  const shown = [await error("tabs", { profile: "wrong" }), await error("tabs", { profile: "broken" }), await call("profiles")];
  assert.match(shown[0], /HTTP 401/);
  assert.match(shown[1], /`cdpUrl` .* is not/);
  for (const profile of Object.keys(profiles)) shown.push(await call("doctor", { profile }));
  assert.doesNotMatch(JSON.stringify(shown) + log(), new RegExp(`hush|${basic}`));
});

test("the person is asked once, and may approve late", slow, async (t) => {
  const { chromium } = await withBrowser(t);
  let approve;
  const approval = new Promise((resolve) => (approve = resolve));
  let prompts = 0;
  const door = await doorway(t, chromium, () => (prompts++, approval));
  const user = { driver: "existing-session", cdpUrl: `ws://127.0.0.1:${door.port}${new URL(chromium.socket).pathname}` };
  const { call, error } = await tool(t, { profiles: { user }, defaultProfile: "user" });
  assert.deepEqual([(await call("doctor")).ok, prompts], [true, 0]);
  assert.match(await error("start", { timeoutMs: 1000 }), /choose Allow/);
  approve(true);
  assert.deepEqual([(await call("tabs")).tabCount, prompts], [1, 1]);
});

test("managed profiles keep their own sign-ins across a restart", slow, async (t) => {
  const { origin } = await site(t);
  const [settings, stateDir] = [{ profiles: { work: {}, home: {} } }, scratch()];
  const first = await tool(t, settings, { stateDir });
  for (const profile of ["work", "home"]) {
    assert.match((await first.call("navigate", { profile, url: `${origin}/as/${profile}` })).url, /as/);
    await first.call("stop", { profile });
  }
  await first.client.close();
  const { call } = await tool(t, settings, { stateDir });
  for (const profile of ["work", "home"]) {
    await call("navigate", { profile, url: origin });
    assert.match((await call("text", { profile })).text, new RegExp(`Signed in: who=${profile}`));
  }
});

test("a meeting gets the camera and microphone only at a named origin", slow, async (t) => {
  const [named, other] = [await serveSite(), await serveSite()];
  t.after(() => [named, other].forEach((server) => server.close()));
  const permissions = { camera: [named.origin], microphone: [named.origin] };
  const { call, value } = await tool(t, { permissions, extraArgs: ["--use-fake-device-for-media-stream"] });
  const cell = readFileSync(inRepository("examples/cells/join-a-meeting.js"), "utf8");
  const join = ({ origin }) => value(cell.replace("http://127.0.0.1:8080", origin));
  const waiting = await join(other);
  assert.equal(waiting.joined, false);
  assert.match(waiting.screen, /permission to use your camera and microphone/);
  for (let attempt = 0; attempt < 2; attempt++) assert.match((await join(named)).screen, /Joined with audio and video/);
  assert.deepEqual((await call("tabs")).tabs.map(({ label }) => label), ["meet"]);
});

test("a grant to anything but an origin stops codecell at launch", () => {
  for (const entry of ["meet.example.com", "https://*.example.com", "https://example.com/room"]) {
    const { status, stderr } = run(["mcp", "--config", configFile({ browser: { permissions: { camera: [entry] } } })]);
    assert.notEqual(status, 0);
    assert.match(stderr, /is not an origin/);
  }
});
