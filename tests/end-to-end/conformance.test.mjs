// Every conformance case.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import test from "node:test";
import { BINARY, inRepository } from "./support/codecell.mjs";

const BEYOND_CASES = ["--cases", inRepository("tests/conformance/beyond")];
const suite = (name) => ["cases", "site"].flatMap((part) => [`--${part}`, inRepository(`tests/conformance/${name}/${part}`)]);

const passes = (runner, ...options) => passesWith([], runner, options);
const passesSpawned = (runner, ...options) => passesWith([inRepository("tests/end-to-end/support/with-spawned-workers"), process.execPath], runner, options);

function passesWith(wrapper, runner, options) {
  const args = [inRepository(`tests/conformance/${runner}`), ...options, "--", ...wrapper, BINARY, "mcp"];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { encoding: "utf8" });
  assert.equal(status, 0, stdout + stderr);
  return stdout.trim();
}

test("cells", (t) => t.diagnostic(passes("run.mjs")));
test("beyond", (t) => t.diagnostic(passes("run.mjs", ...BEYOND_CASES)));
test("containment", (t) => t.diagnostic(passes("containment.mjs")));
test("browser", (t) => t.diagnostic(passes("browser/run.mjs")));
test("ordinary pages", (t) => t.diagnostic(passes("browser/run.mjs", ...suite("field"))));
test("page", (t) => t.diagnostic(passes("browser/run.mjs", ...suite("page"))));
test("MiniWoB++", (t) => t.diagnostic(passes("browser/run.mjs", "--cases", inRepository("tests/conformance/miniwob"), "--site", inRepository(".miniwob/miniwob/html"))));

test("cells, with spawned workers", (t) => t.diagnostic(passesSpawned("run.mjs")));
test("beyond, with spawned workers", (t) => t.diagnostic(passesSpawned("run.mjs", ...BEYOND_CASES)));
test("containment, with spawned workers", (t) => t.diagnostic(passesSpawned("containment.mjs")));

test("servers, sign-in and configuration from the field", (t) => {
  const { status, stdout } = spawnSync(process.execPath, [inRepository("tests/conformance/field/servers.mjs"), BINARY], { encoding: "utf8" });
  assert.equal(status, 0, stdout);
  t.diagnostic(stdout.trim().split("\n").at(-1));
});
