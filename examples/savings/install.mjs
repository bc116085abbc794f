// Installs the pinned Django and Playwright MCP in target/savings, and finds the machine's Chromium.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";

/** @param {string} path */
const beside = (path) => fileURLToPath(new URL(path, import.meta.url));

/**
 * Runs an installer, unless it has succeeded before with the same pins.
 * @param {string} pins @param {(folder: string) => string[]} command @returns {string} the folder
 */
function installOnce(pins, command) {
  const folder = beside(`../../target/savings/${createHash("sha256").update(pins).digest("hex").slice(0, 12)}`);
  const done = join(folder, "installed");
  if (!existsSync(done)) {
    const [program, ...args] = command(folder);
    execFileSync(program, args, { stdio: ["ignore", process.stderr, process.stderr] });
    writeFileSync(done, pins);
  }
  return folder;
}

/** @returns {string} a folder for PYTHONPATH */
export function installDjango() {
  const requirements = beside("requirements.txt");
  const pip = ["python3", "-m", "pip", "install", "--quiet", "--upgrade", "--requirement", requirements];
  return installOnce(readFileSync(requirements, "utf8"), (folder) => [...pip, "--target", folder]);
}

/** Installs the version that the benchmarks use. @returns {string} the server's script */
export function installPlaywrightMcp() {
  const { dependencies } = JSON.parse(readFileSync(beside("../../tests/bench/package.json"), "utf8"));
  const pin = `@playwright/mcp@${dependencies["@playwright/mcp"]}`;
  const npm = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", pin];
  return join(installOnce(pin, (folder) => [...npm, "--prefix", folder]), "node_modules/@playwright/mcp/cli.js");
}

/** @returns {string} the program's path */
export function findChromium() {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const names = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];
  const found = names.flatMap((name) => folders.map((folder) => join(folder, name))).find((path) => existsSync(path));
  if (!found) throw new Error("Chromium is not on PATH. scripts/setup installs it.");
  return found;
}
