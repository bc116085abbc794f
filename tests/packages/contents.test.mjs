// What the packages hold, and say of themselves.
import assert from "node:assert/strict";
import { existsSync, readFileSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ARCHIVE, NPM_PACKAGE, WHEEL, newHome } from "./ways.mjs";

function assertLicensed(licenses, libraries) {
  const rows = readFileSync(join(licenses, "index.tsv"), "utf8").split("\n").slice(1, -1).map((row) => row.split("\t"));
  const text = (folder) =>
    readdirSync(join(licenses, folder), { recursive: true }).map((name) => join(licenses, folder, name))
      .filter((path) => statSync(path).isFile()).map((path) => readFileSync(path, "utf8")).join("");
  for (const [folder] of rows) assert.match(text(folder), /permission|licen[sc]e|redistribution|blessing/i, folder);
  for (const part of ["embedded/v8", "embedded/icu", "javascript/preact", "javascript/htm", "crates/v8-", "crates/tokio-"]) {
    assert.ok(rows.some(([folder]) => folder.startsWith(part)), part);
  }
  for (const [folder] of rows.filter(([, license]) => license.includes("GCC-exception"))) {
    assert.match(text(folder), /GNU GENERAL PUBLIC LICENSE[^]*GCC RUNTIME LIBRARY EXCEPTION/);
  }
  const covered = rows.flatMap((row) => row[2].split(" ")).filter(Boolean);
  assert.deepEqual(covered.sort(), existsSync(libraries) ? readdirSync(libraries).sort() : []);
}

function untar(file) {
  const { path, run } = newHome();
  run("tar", "--strip-components=1", "-xf", file);
  assertLicensed(join(path, "licenses"), join(path, "libexec/codecell"));
  return path;
}

test("the archive has a licence for each library", () => void untar(ARCHIVE));

test("the npm package has them too, names its platform, and runs no script", () => {
  const { os, cpu, libc, scripts, dependencies } = JSON.parse(readFileSync(join(untar(NPM_PACKAGE), "package.json"), "utf8"));
  assert.deepEqual([os, cpu, libc], [[process.platform], [process.arch], process.platform === "linux" ? ["glibc"] : undefined]);
  assert.deepEqual([scripts, dependencies], [undefined, undefined]);
});

test("the wheel has them too, names its platform, and is under 100 MB", (t) => {
  const { path, run } = newHome();
  run("python3", "-m", "zipfile", "-e", WHEEL, ".");
  const [data, info] = readdirSync(path).filter((name) => name.startsWith("codecell-")).sort().map((name) => join(path, name));
  assertLicensed(join(info, "licenses"), join(data, "data/libexec/codecell"));
  assert.match(WHEEL, /-py3-none-(manylinux|macosx)_\d+_\d+_\w+\.whl$/);
  t.diagnostic(`${statSync(WHEEL).size} bytes`);
  assert.ok(statSync(WHEEL).size < 100e6);
});
