// An installation whose one server is counting-server.mjs.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratch, server } from "./codecell.mjs";
import { installation } from "./installation.mjs";
import { eventually } from "./processes.mjs";

export function counting(t, env = {}, codeMode = {}) {
  const DIR = scratch();
  writeFileSync(join(DIR, "log"), "");
  const site = installation(t, codeMode, {}, { mcpServers: { s: server("tests/end-to-end/support/counting-server.mjs", { env: { DIR, ...env } }) } });
  const seen = (start) => readFileSync(join(DIR, "log"), "utf8").split("\n").filter((line) => line.startsWith(start));
  return { ...site, seen, hang: join(DIR, "hang"), until: (start, count = 1) => eventually(() => seen(start).length >= count, `the server got ${start}`) };
}
