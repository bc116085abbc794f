// Starts `codecell ui`, and opens its page in a Chromium of the test's own.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { on, once } from "node:events";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { chromium } from "playwright-core";
import { BINARY, configFile, file, start } from "./codecell.mjs";
import { installation } from "./installation.mjs";
import { eventually } from "./processes.mjs";

export const PHONE = { viewport: { width: 360, height: 740 } };

let launched;
after(async () => (await launched)?.close());

async function launch(t) {
  const codecell = await start(t, { browser: { headless: true } });
  return chromium.launch({ executablePath: await codecell.value('return (await browser({ action: "status" })).detectedExecutablePath') });
}

/** A page with storage of its own. `page.faults` has its script errors, breaches of its policy and requests to other origins. */
export async function visit(t, address, options) {
  const context = await (await (launched ??= launch(t))).newContext({ locale: "en-US", ...options });
  t.after(() => context.close());
  // The page asks for news once a second, which would be most of the tests' time.
  await context.addInitScript(() => {
    const later = setTimeout;
    window.setTimeout = (work, ms) => later(work, ms >= 1000 ? ms - 900 : ms);
  });
  const page = Object.assign(await context.newPage(), { faults: [] });
  page.setDefaultTimeout(20_000);
  page.on("pageerror", (error) => page.faults.push(error.message));
  page.on("console", (message) => /Content Security Policy|Trusted/.test(message.text()) && page.faults.push(message.text()));
  page.on("request", (request) => new URL(request.url()).origin === new URL(address).origin || page.faults.push(request.url()));
  await page.goto(address);
  return page;
}

/** `nextAddress()` gives each address that it prints, in turn. It ends with the test `t`. */
export function startUi(t, config) {
  const child = spawn(BINARY, ["ui", "--listen", "127.0.0.1:0", "--config", configFile(config)], { stdio: ["ignore", "pipe", "pipe"] });
  const exited = once(child, "exit");
  const stop = () => (child.kill("SIGTERM"), exited);
  t.after(stop);
  let log = "";
  child.stderr.on("data", (chunk) => (log += chunk));
  const lines = on(createInterface({ input: child.stdout }), "line", { close: ["close"] });
  async function nextAddress() {
    const { value } = await lines.next();
    return /^Open this address, which works once: (\S+)$/.exec(value?.[0])?.[1] ?? assert.fail(`${value}\n${log}`);
  }
  return { nextAddress, stop };
}

/** An installation with history and an audit log, an agent's codecell, and the page, signed in. */
export async function withPage(t, settings = {}, options) {
  const auditLog = file("audit.jsonl", "");
  const all = { history: { screenshots: true }, ...settings, policy: { auditLog, ...settings.policy } };
  const site = installation(t, {}, {}, all);
  const ui = startUi(t, { stateDir: site.stateDir, mcpServers: { tools: site.ledgerServer() }, ...all });
  const [codecell, page] = await Promise.all([site.launch(), ui.nextAddress().then((address) => visit(t, address, options))]);
  await page.getByRole("heading", { name: "Runs" }).waitFor();
  const audit = () => readFileSync(auditLog, "utf8").split("\n").slice(0, -1).map((line) => JSON.parse(line));
  return {
    site,
    ui,
    codecell,
    page,
    exec: (title, code, more) => codecell.call("exec", { title, code, ...more }),
    audited: (decision) => eventually(() => audit().find((line) => line.decision === decision), `the audit log had "${decision}"`),
  };
}

export const link = (page, name) => page.getByRole("link", { name }).click();
export const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();
export const see = (scope, text) => scope.getByText(text).first().waitFor();

/** Opens a run from the list, once it has this status. */
export async function openRun(page, title, status = "completed") {
  await link(page, /^Runs$/);
  await page.getByRole("row").filter({ has: page.getByText(status, { exact: true }) }).getByRole("link", { name: title, exact: true }).click();
  await page.getByRole("heading", { name: "Source" }).waitFor();
}

/** Waits until the elements have just these texts. */
export async function untilTexts(locator, wanted) {
  const isWanted = async () => JSON.stringify(await locator.allInnerTexts()) === JSON.stringify(wanted);
  await eventually(isWanted, "they had the texts").catch(async () => assert.deepEqual(await locator.allInnerTexts(), wanted));
}
