#!/usr/bin/env node
// Locators on a small page and a very large one, through `page` and on playwright-core. See README.md.
import { deepStrictEqual as equal, ok } from "node:assert";
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";
import { builds, finish, measure, notSkipped, open, options, selected, startCommand, timed } from "./lib.mjs";
import { servePages } from "./pages.mjs";

const site = await servePages();
const AsyncFunction = (async () => {}).constructor;

const playwright = {
  name: "playwright",
  peer: true,
  async start() {
    const executablePath = execFileSync("which", [options.chromium], { encoding: "utf8" }).trim();
    const browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });
    const page = await browser.newPage();
    return { run: (code) => new AsyncFunction("page", code)(page), close: () => browser.close() };
  },
};

const product = {
  name: "command",
  async start() {
    const server = await startCommand({ browser: { headless: true, ssrfPolicy: { allowedHostnames: ["127.0.0.1"] } } }, this.program);
    async function run(code) {
      let result = await server.exec(`page.setDefaultTimeout(30000); ${code}`);
      while (result.status === "waiting") result = await server.wait(result.runId);
      ok(result.status === "completed", result.error);
      return result.value;
    }
    return { run, close: server.close };
  },
};

const [FORM, TABLE] = ["/form", "/table?rows=20000"];
const forEachField = (code) => `let n = 0; for (let i = 1; i <= 20; i++) n += ${code}; return n;`;
const cases = [
  ["form-20-reads", FORM, forEachField('await page.getByRole("textbox", { name: `Field ${i}`, exact: true }).count()'), 20],
  ["form-20-fills", FORM, forEachField('await page.getByLabel(`Field ${i}`, { exact: true }).fill(`${Date.now()}`).then(() => 1)'), 20],
  ["table-css", TABLE, 'return page.locator("a[href$=\'=19999\']").innerText();', "Order 19999"],
  ["table-text", TABLE, 'return page.getByText("Order 19999").count();', 1],
  ["table-role", TABLE, 'return page.getByRole("link", { name: "Order 19999" }).count();', 1],
  ["table-evaluate-all", TABLE, 'return page.locator("td a").evaluateAll((links) => links.length);', 20000],
];

const subjects = [];
for (const contender of [playwright, ...builds(product)].filter(notSkipped)) subjects.push(await open(contender));
for (const [name, path, code, expected] of cases) {
  const scenario = {
    name,
    rounds: path === FORM ? 10 : 3,
    async prepare(subject) {
      if (subject.path !== path) await subject.run(`await page.goto("${site.origin}${path}");`);
      subject.path = path;
    },
    sample: (subject) => timed(() => subject.run(code), (value) => equal(value, expected)),
  };
  if (selected(scenario)) await measure(scenario, subjects);
}
for (const subject of subjects) await subject.close?.();
finish();
