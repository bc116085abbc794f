// `codecell browser`, and who owns a profile's browser.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, readdirSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { BINARY, configFile, file, scratch, start } from "./support/codecell.mjs";
import { allGone, eventually, killAll } from "./support/processes.mjs";

const site = createServer((_, response) => {
  response.setHeader("content-type", "text/html");
  response.end(`<title>Counter</title><button onclick="this.textContent += '!'">Press</button>`);
});
await once(site.listen(0, "127.0.0.1").unref(), "listening");
const url = `http://127.0.0.1:${site.address().port}/`;
const browser = { headless: true, ssrfPolicy: { allowedHostnames: ["127.0.0.1"] } };

/** A command is over once its output has closed, so an owner that kept it open would hang the test. */
function shell(t, stateDir = scratch(), overrides = {}) {
  const config = { stateDir, browser: { ...browser, ...overrides }, codeMode: { timeoutMs: 60_000 } };
  const path = configFile(config);
  const run = (args, input) =>
    new Promise((resolve) => {
      const done = (error, stdout, stderr) => resolve({ status: error?.code ?? 0, stdout, stderr });
      execFile(BINARY, ["browser", "--config", path, ...args], done).stdin.on("error", () => {}).end(input);
    });
  const json = async (...args) => {
    const { status, stdout, stderr } = await run(["--json", ...args]);
    assert.equal(status, 0, stdout + stderr);
    return JSON.parse(stdout);
  };
  t.after(() => run(["stop"]));
  return { config, run, json };
}

test("looking starts nothing, and wrong use has status 2", async (t) => {
  const stateDir = join(scratch(), "state");
  const { run, json, config } = shell(t, stateDir);
  for (const command of ["status", "tabs", "stop"]) assert.equal((await json(command)).running, false);
  assert.equal((await json("doctor")).ok, true);
  assert.equal(await (await start(t, config)).value("return 1"), 1);
  for (const [args, pattern, input] of [
    [["batch"], /--actions/],
    [["batch", "--actions", "[{}]", "--actions-file", "-"], /cannot be used with/],
    [["batch", "--actions", "[]"], /non-empty/],
    [["batch", "--actions-file", "-"], /1000000 bytes/, "[{}]".padEnd(1_000_001)],
    [["batch", "--actions-file", file("plan.json", Buffer.from("\ufeff[{}]", "utf16le"))], /UTF-8/],
    [["tab", "select", "0"], /invalid value/],
    [["call", "act", "kind"], /KEY=TEXT/],
  ]) {
    const { status, stderr } = await run(args, input);
    assert.equal(status, 2, stderr);
    assert.match(stderr, pattern);
  }
  assert.match((await run(["--browser-profile", "nobody", "start"])).stderr, /no browser profile "nobody"/);
  assert.equal(existsSync(stateDir), false);

  const broken = await shell(t, scratch(), { executablePath: join(scratch(), "absent") }).run(["doctor", "--deep"]);
  assert.equal(broken.status, 1);
  assert.match(broken.stdout, /^fail +Executable: .* Fix: /m);
});

test("racing commands share one owner, whose tabs and refs last and serve cells too", async (t) => {
  const stateDir = join(scratch(), "long".repeat(30));
  const { run, json, config } = shell(t, stateDir);
  await Promise.all([json("open", url, "--label", "a"), json("open", url, "--label", "b")]);
  const { tabs } = await json("tabs");
  assert.deepEqual(tabs.map((tab) => tab.label).toSorted(), ["a", "b"]);
  assert.equal((await json("tab", "select", "2")).targetId, tabs[1].targetId);
  assert.equal((await run(["tab", "select", "3"])).status, 1);
  const folder = join(stateDir, "browser-owners");
  const socket = join(folder, readdirSync(folder).find((name) => name.endsWith(".sock")));
  assert.deepEqual([folder, socket].map((path) => statSync(path).mode & 0o777), [0o700, 0o600]);

  await json("navigate", url);
  const [, ref] = /button "Press".*?\[ref=(\w+)\]/.exec((await run(["snapshot"])).stdout);
  const plan = JSON.stringify([{ kind: "click", ref: "e999" }, { kind: "click", ref }], null, 1);
  const saved = file("plan.json", `\ufeff${plan.replaceAll("\n", "\r\n")}`);
  const batch = await run(["batch", "--actions-file", saved, "--continue"]);
  assert.equal(batch.status, 1);
  assert.match(batch.stdout, /^1\. failed: .*\n2\. ok\n$/);
  const stopped = await run(["batch", "--json", "--actions-file", "-"], plan.padEnd(1_000_000));
  assert.equal(JSON.parse(stopped.stdout).results.length, 1);
  assert.equal((await json("call", "act", "kind=evaluate", "fn=document.body.innerText")).result, "Press!");
  assert.equal((await json("doctor", "--deep")).checks.at(-1).status, "pass");
  assert.equal((await json("profiles")).profiles.find((profile) => profile.isDefault).tabCount, 2);

  const server = await start(t, config);
  assert.match(await server.value(`return (await browser({ action: "text" })).text`), /Press!/);
  const code = `image(await browser({ action: "screenshot" }))`;
  const { content } = await server.client.callTool({ name: "exec", arguments: { code } });
  assert.ok(content.some((block) => block.type === "image"), JSON.stringify(content));

  for (const [key, value] of [["evaluateEnabled", false], ["ssrfPolicy", {}], ["permissions", { camera: [url.slice(0, -1)] }]]) {
    const refused = await shell(t, stateDir, { [key]: value }).run(["snapshot"]);
    assert.equal(refused.status, 1);
    assert.match(refused.stderr, new RegExp(`another \`browser.${key}\``));
  }

  const { pid, owner } = await json("status");
  assert.equal((await json("stop")).running, false);
  await allGone([pid, owner.pid]);
  await server.value(`await browser({ action: "open", url: "${url}", label: "cell" })`);
  assert.deepEqual((await json("status")).owner, { pid: server.pid, background: false });
  assert.match((await run(["tabs"])).stdout, /^1\. t\d+ +cell /);
  const second = await start(t, config);
  assert.equal(await second.value(`return (await browser({ action: "start" })).temporaryProfile`), true);
});

test("a batch says where its downloads went", async (t) => {
  const { run, json } = shell(t);
  assert.notEqual((await json("open", url)).title, "about:blank");
  await json("navigate", url);
  await json("call", "act", "kind=evaluate", `fn=document.body.innerHTML = '<a download="page.html" href="/">Save</a>'`);
  const { stdout } = await run(["batch", "--actions", '[{"kind":"click","selector":"a"}]']);
  assert.match(readFileSync(/^downloaded (.*)$/m.exec(stdout)[1], "utf8"), /Counter/);
});

test("a killed owner is replaced, and an idle one ends", async (t) => {
  const { run, json } = shell(t);
  const { pid, owner } = await json("start");
  await killAll([owner.pid]);
  await allGone([pid]);
  assert.equal((await json("status")).running, false);
  const again = await json("start");
  assert.deepEqual([again.running, again.temporaryProfile], [true, undefined]);
  await json("stop");
  await eventually(async () => !(await json("status")).owner, "the owner ended");
  assert.equal((await run(["own", "--idle-seconds", "1"])).status, 0);
});
