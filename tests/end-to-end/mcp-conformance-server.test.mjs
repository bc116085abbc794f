// codecell as a server, under the official suite. Its other scenarios need tools, prompts or resources of its own.
import assert from "node:assert/strict";
import { test } from "node:test";
import { runScenario } from "./support/mcp-conformance.mjs";
import { serve } from "./support/serve.mjs";

const SCENARIOS = {
  "2025-03-26": ["server-session-lifecycle"],
  "2025-06-18": ["server-initialize", "server-session-lifecycle", "ping", "tools-list"],
  "2025-11-25": ["server-initialize", "server-session-lifecycle", "ping", "tools-list", "server-sse-multiple-streams", "dns-rebinding-protection"],
  "2026-07-28": ["server-stateless", "tools-list", "server-sse-multiple-streams", "dns-rebinding-protection", "caching", "http-header-validation", "input-required-result-unsupported-methods"],
};
const NOT_OFFERED = /^Not testable: server does not list the diagnostic tool|^(prompts|resources)\S+ returned JSON-RPC error -32601/;

for (const [revision, scenarios] of Object.entries(SCENARIOS)) {
  test(`MCP ${revision}`, async (t) => {
    const { url } = await serve(t);
    for (const scenario of scenarios) {
      const { checks, log } = await runScenario("server", scenario, revision, "--url", url.href);
      assert.ok(checks.some(({ status }) => status === "SUCCESS"), log);
      assert.deepEqual(checks.filter(({ status, errorMessage }) => status === "FAILURE" && !NOT_OFFERED.test(errorMessage)), [], scenario);
    }
  });
}
