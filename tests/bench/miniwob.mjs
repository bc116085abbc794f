#!/usr/bin/env node
// The MiniWoB++ cases through `page`, and on playwright-core with the same Chromium. See README.md.
import { execFile, execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { builds, command, finish, measure, notSkipped, options, selected } from "./lib.mjs";

const inRepository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const RUNNER = [inRepository("tests/conformance/browser/run.mjs"), "--verbose", "--cases", inRepository("tests/conformance/miniwob"), "--site", inRepository(".miniwob/miniwob/html")];
const env = { ...process.env, CHROMIUM: execFileSync("which", [options.chromium], { encoding: "utf8" }).trim() };

const scenario = {
  name: "miniwob",
  rounds: 5,
  warmUp: false,
  /** The runner fails unless every task scores. Its times leave out the browser's launch. */
  async sample({ peer, program = command[0] }) {
    const how = peer ? ["--playwright", inRepository("")] : ["--", program, ...command.slice(1)];
    const { stdout } = await promisify(execFile)(process.execPath, [...RUNNER, ...how], { env }).catch((error) => Promise.reject(new Error(/^FAIL.*/m.exec(error.stdout)?.[0] ?? error.message)));
    return [...stdout.matchAll(/^ok .* (\d+) ms$/gm)].reduce((sum, [, ms]) => sum + Number(ms), 0);
  },
};

if (selected(scenario)) await measure(scenario, [{ name: "playwright", peer: true }, ...builds({ name: "command" })].filter(notSkipped));
finish();
