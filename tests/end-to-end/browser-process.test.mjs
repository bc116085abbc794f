// The launched browser as a process: its display, its trust in certificates, and its end.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:https";
import { test } from "node:test";
import { setTimeout as delay } from "node:timers/promises";
import { start } from "./support/codecell.mjs";
import { isAlive } from "./support/processes.mjs";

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
  const site = createServer({ key: pem, cert: pem }, (_, response) => response.end("Secret")).listen(0, "127.0.0.1");
  t.after(() => site.close());
  await once(site, "listening");
  const url = `https://127.0.0.1:${site.address().port}/`;
  const browser = { headless: true, ssrfPolicy: { allowedHostnames: ["127.0.0.1"] } };
  const codecell = await start(t, { browser, codeMode });
  assert.match(await codecell.value(outcome({ action: "navigate", url })), /ERR_CERT_.*not trusted/);
});
