// The ways in which a user gets codecell from the built files.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export const FOLDER = process.env.PACKAGES ?? assert.fail("Run this with scripts/test-packages.");
const built = (ending) => join(FOLDER, readdirSync(FOLDER).find((name) => name.endsWith(ending)));
export const [ARCHIVE, NPM_PACKAGE, WHEEL] = [".tar.gz", ".tgz", ".whl"].map(built);

/** A new user's home, from which no registry is asked. */
export function newHome() {
  const cwd = mkdtempSync(join(tmpdir(), "h"));
  const offline = { npm_config_offline: "true", npm_config_update_notifier: "false", UV_OFFLINE: "1", PIP_NO_INDEX: "1" };
  // A Python in root's home is closed to this user, and uv stops at such a folder.
  const PATH = process.env.PATH.split(":").filter((folder) => spawnSync("test", ["-x", folder]).status === 0).join(":");
  const options = { cwd, env: { PATH, HOME: cwd, TMPDIR: tmpdir(), ...offline } };
  const attempt = ([program, ...args], more) => spawnSync(program, args, { ...options, encoding: "utf8", maxBuffer: Infinity, ...more });
  function run(...command) {
    const { status, stdout, stderr, error } = attempt(command);
    assert.equal(status, 0, `${command.join(" ")}: ${error ?? stderr}`);
    return stdout;
  }
  return { path: cwd, options, attempt, run };
}

const npx = (...options) => ({ path, run }) => {
  run("npm", "install", "--ignore-scripts", "--prefix", path, NPM_PACKAGE);
  return ["npx", ...options, "codecell"];
};

/** `install` gives the command. A way with a launcher lists the signals that the launcher `passes` on. */
export const WAYS = {
  // It unpacks the file at each start.
  "npx from the file": { install: () => ["npx", "--yes", "--package", NPM_PACKAGE, "codecell"], passes: [], isCached: true, isSlow: true },
  // npx signals only its shell, and Debian's sh stays in between.
  npx: { install: npx(), passes: [], endsWith: ["SIGTERM"] },
  "npx with bash": { install: npx("--script-shell=bash"), passes: ["SIGTERM", "SIGINT"] },
  uvx: { install: () => ["uvx", "--from", WHEEL, "codecell"], passes: ["SIGTERM", "SIGINT", "SIGHUP"], isCached: true },
  npm: {
    install({ path, run }) {
      run("npm", "install", "--global", "--ignore-scripts", "--prefix", path, NPM_PACKAGE);
      return [join(path, "bin/codecell")];
    },
  },
  pip: {
    install({ path, run }) {
      run("python3", "-m", "venv", "venv");
      run("venv/bin/pip", "install", WHEEL);
      return [join(path, "venv/bin/codecell")];
    },
  },
  archive: {
    install({ path, run }) {
      run("tar", "--strip-components=1", "-xf", ARCHIVE);
      return [join(path, "bin/codecell")];
    },
  },
};
