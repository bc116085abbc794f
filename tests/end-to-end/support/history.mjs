// Reads what an installation's history holds.
import { execFileSync } from "node:child_process";
import { readFileSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { eventually } from "./processes.mjs";

/** The run with this title, once the history lists it with this status. */
export async function listed(site, title, status) {
  const find = () => site.runs("history").find((run) => run.title === title && run.status === status);
  await eventually(find, `${title} was listed as ${status}`);
  return find();
}

// Node.js 20 has no SQLite.
const QUERY = `import json, sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.row_factory = sqlite3.Row
print(json.dumps([dict(row) for row in database.execute(sys.argv[2], json.loads(sys.argv[3]))]))`;

export const query = (site, sql, ...parameters) =>
  JSON.parse(execFileSync("python3", ["-c", QUERY, join(site.stateDir, "history.sqlite"), sql, JSON.stringify(parameters)]));

/** Every byte of the databases and their logs. */
export function storedBytes({ stateDir }) {
  const paths = readdirSync(stateDir).map((name) => join(stateDir, name));
  return Buffer.concat(paths.filter((path) => statSync(path).isFile()).map((path) => readFileSync(path)));
}
