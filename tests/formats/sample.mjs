// What the makers of sample run databases share with the tests that read them.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { resolve } from "node:path";

export const sampleId = (n) => `00000000-0000-4000-8000-00000000000${n}`;
/** Chromium refuses this port, so a stored address leads nowhere. */
export const SAMPLE_ORIGIN = "http://127.0.0.1:1";

/** Copies a database to the file on the command line. The runs get fixed ids, in order, and never expire. */
export function saveSample(database, ids, origin = SAMPLE_ORIGIN) {
  const target = resolve(process.argv[2]);
  if (existsSync(target)) throw new Error(`${target} exists, and a sample is never made again`);
  const read = (command) => execFileSync("sqlite3", [database, command], { encoding: "utf8", maxBuffer: 64 << 20 });
  const dump = ids.reduce((text, id, index) => text.replaceAll(id, sampleId(index + 1)), read(".dump")).replaceAll(origin, SAMPLE_ORIGIN);
  const input = `${dump} UPDATE runs SET expires_at = ${Date.UTC(2200, 0)}; PRAGMA user_version = ${read("PRAGMA user_version")}; VACUUM;`;
  execFileSync("sqlite3", ["-bail", target], { input });
}
