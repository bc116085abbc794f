// codecell as a client, under the official suite: each scenario of each revision, but for those of extensions.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { inRepository } from "./support/codecell.mjs";
import { clientScenarios, runScenario } from "./support/mcp-conformance.mjs";

const COMMAND = `${process.execPath} ${inRepository("tests/end-to-end/support/conformance-client.mjs")}`;

describe("the official client scenarios", { concurrency: 2 }, () => {
  const scenarios = clientScenarios();
  assert.ok(scenarios.length > 50);
  for (const [scenario, revision] of scenarios) {
    test(`${scenario} in MCP ${revision}`, async () => {
      const { checks, log } = await runScenario("client", scenario, revision, "--command", COMMAND);
      assert.deepEqual(checks.filter(({ status }) => status === "FAILURE" || status === "WARNING"), [], log.slice(-3000));
      assert.match(log, /OVERALL: PASSED/);
    });
  }
});
