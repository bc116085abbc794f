// Does one job in Django's admin in three ways, checks each outcome, and prints what a model would read and write.
// usage: node measure.mjs PATH-TO-CODECELL
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { byCells, byPlaywrightCode } from "./by-code.mjs";
import { bySteps } from "./by-steps.mjs";
import { findChromium, installDjango, installPlaywrightMcp } from "./install.mjs";
import { checkOutcome } from "./job.mjs";
import { openSession } from "./session.mjs";
import { serveAdmin } from "./site.mjs";

/** @typedef {(folder: string) => { command: string, args: string[] }} Server */

const [binary] = process.argv.slice(2);
if (!binary || !existsSync(binary)) {
  console.error("usage: node examples/savings/measure.mjs PATH-TO-CODECELL");
  process.exit(2);
}
const chromium = findChromium();
const django = installDjango();
const playwrightScript = installPlaywrightMcp();

/** These options only say how to start the browser. @type {Server} */
const playwrightMcp = () => ({
  command: process.execPath,
  args: [playwrightScript, "--headless", "--isolated", "--executable-path", chromium, ...(process.getuid() === 0 ? ["--no-sandbox"] : [])],
});

/** @type {Server} */
function codecell(folder) {
  const config = join(folder, "codecell.json");
  const browser = { headless: true, executablePath: chromium, ssrfPolicy: { allowedHostnames: ["127.0.0.1"] } };
  writeFileSync(config, JSON.stringify({ stateDir: folder, browser }));
  return { command: resolve(binary), args: ["mcp", "--config", config] };
}

/** Does the job on a site of its own. @param {Server} server @param {import("./job.mjs").Way} way */
async function measure(server, way) {
  const folder = mkdtempSync(join(tmpdir(), "codecell-savings-"));
  let site, session;
  try {
    site = await serveAdmin(django, join(folder, "site.sqlite"));
    session = await openSession({ ...server(folder), cwd: folder });
    const before = site.users();
    const report = await way(session.call, site.origin);
    checkOutcome(before, site.users(), report);
    return session.counts;
  } finally {
    await session?.close();
    site?.close();
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  }
}

const columns = {
  "Playwright MCP, step by step": await measure(playwrightMcp, bySteps),
  "Playwright MCP, running code": await measure(playwrightMcp, byPlaywrightCode),
  codecell: await measure(codecell, byCells),
};
const rows = { roundTrips: "Round trips", read: "Characters of results", definitions: "Characters of definitions and instructions", written: "Characters written" };
const table = [
  ["", ...Object.keys(columns)],
  ["---", ...Object.keys(columns).map(() => "---:")],
  ...Object.entries(rows).map(([key, title]) => [title, ...Object.values(columns).map((counts) => counts[key].toLocaleString("en-US"))]),
];
for (const cells of table) console.log(`| ${cells.join(" | ")} |`);
