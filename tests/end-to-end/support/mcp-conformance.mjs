// Runs one scenario of the official MCP conformance suite.
import { execFile, execFileSync } from "node:child_process";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { inRepository, scratch } from "./codecell.mjs";

const SUITE = ["--import", inRepository("tests/end-to-end/support/with-glob-sync.mjs"), inRepository("node_modules/@modelcontextprotocol/conformance/dist/index.js")];

/** Gives its checks, and all that it printed. */
export async function runScenario(side, scenario, revision, ...flags) {
  const folder = scratch();
  const args = [...SUITE, side, "--scenario", scenario, "--spec-version", revision, "--output-dir", folder, ...flags];
  const log = await new Promise((done) => execFile(process.execPath, args, { cwd: folder }, (_, out, error) => done(out + error)));
  const files = readdirSync(folder, { recursive: true }).filter((name) => name.endsWith("checks.json"));
  return { checks: files.flatMap((name) => JSON.parse(readFileSync(join(folder, name), "utf8"))), log };
}

/** Each `[scenario, revision]`. */
export function clientScenarios() {
  const listing = execFileSync(process.execPath, [...SUITE, "list", "--client"], { encoding: "utf8" });
  return [...listing.matchAll(/- (\S+) \[([\d,-]+)\]/g)].flatMap(([, name, revisions]) => revisions.split(",").map((revision) => [name, revision]));
}
