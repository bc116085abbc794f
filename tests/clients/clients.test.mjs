// What real clients show their model of codecell, once `codecell init` has set them up. Run by scripts/test-clients.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { inRepository, run, scratch } from "../end-to-end/support/codecell.mjs";
import { scriptedModel } from "./scripted-model.mjs";

assert.deepEqual(Object.keys(networkInterfaces()), ["lo"], "Run scripts/test-clients, which keeps the clients off the network.");
const installed = (path) => inRepository(`tests/clients/node_modules/${path}`);

const CLIENTS = {
  "claude-code": (url) => ({
    command: [installed("@anthropic-ai/claude-code-linux-x64/claude"), "-p", "go", "--allowedTools", "mcp__codecell__exec"],
    env: { ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: "mock", CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" },
  }),
  codex(url) {
    const vendor = installed("@openai/codex-linux-x64/vendor");
    const settings = `model_provider = "mock"\n[model_providers.mock]\nname = "mock"\nbase_url = "${url}/v1"\nwire_api = "responses"\n`;
    return { command: [join(vendor, readdirSync(vendor)[0], "bin/codex"), "exec", "--skip-git-repo-check", "-m", "gpt-5", "go"], files: { ".codex/config.toml": settings } };
  },
  gemini: (url) => ({
    command: [process.execPath, installed(".bin/gemini"), "--yolo", "-m", "gemini-2.5-pro", "-p", "go"],
    env: { GEMINI_API_KEY: "mock", GOOGLE_GEMINI_BASE_URL: url, GEMINI_CLI_TRUST_WORKSPACE: "true" },
    files: { ".gemini/settings.json": JSON.stringify({ security: { auth: { selectedType: "gemini-api-key" } }, privacy: { usageStatisticsEnabled: false } }) },
  }),
  opencode: (url) => ({
    command: [installed("opencode-linux-x64/bin/opencode"), "run", "-m", "anthropic/claude-sonnet-4-5", "go"],
    env: { OPENCODE_DISABLE_MODELS_FETCH: "1", OPENCODE_DISABLE_DEFAULT_PLUGINS: "1", OPENCODE_DISABLE_AUTOUPDATE: "1" },
    files: { ".config/opencode/opencode.json": JSON.stringify({ provider: { anthropic: { options: { baseURL: `${url}/v1`, apiKey: "mock" } } } }) },
  }),
};

/** The first and last prompts that the model gets when it sends `code` through `client`. */
async function converse(client, code, startSeconds = 0) {
  const [home, model] = [scratch(), await scriptedModel(code)];
  const { command: [program, ...args], env: own, files } = CLIENTS[client](model.url);
  // It is Cursor's server, and starts only if the client passes its variable on.
  const script = `sleep ${startSeconds}; test "$KEY" = sesame && exec "$0" "$1"`;
  const ledgerhouse = { command: "/bin/sh", args: ["-c", script, process.execPath, inRepository("tests/conformance/fixture-tools.mjs")], env: { KEY: "${env:LEDGER_TOKEN}" } };
  for (const [path, text] of Object.entries({ ...files, ".cursor/mcp.json": JSON.stringify({ mcpServers: { ledgerhouse } }) })) {
    mkdirSync(dirname(join(home, path)), { recursive: true });
    writeFileSync(join(home, path), text);
  }
  const options = { cwd: home, env: { PATH: `${dirname(process.execPath)}:/usr/bin:/bin`, HOME: home, LANG: "C.UTF-8", LEDGER_TOKEN: "sesame", ...own } };
  assert.equal(run(["init", "--client", client, "--yes"], options).status, 0);
  const log = await new Promise((done) => execFile(program, args, { ...options, timeout: 90_000 }, (_, out, error) => done(out + error)).stdin.end());
  model.close();
  assert.ok(model.prompts.length > 0, `the client never called the model: ${log}`);
  return { first: model.prompts.find((prompt) => prompt.includes('"tools":[{')), last: model.prompts.at(-1) };
}

for (const client of Object.keys(CLIENTS)) {
  test(`${client}: the first prompt names the servers, and one that takes 3 s to start costs no turn`, async () => {
    const { first, last } = await converse(client, 'return "sum is " + (await MCP.ledgerhouse.add({ a: 40, b: 2 })).structuredContent.sum', 3);
    assert.deepEqual([first.includes("ledgerhouse"), last.includes("sum is 42")], [true, true]);
  });

  test(`${client}: a picture reaches the model`, async () => {
    const { last } = await converse(client, 'await image((await MCP.ledgerhouse.picture()).content.find((block) => block.type === "image"))');
    assert.ok(last.includes("iVBORw0KGgo"));
  });

  test(`${client}: 58 KB arrive whole, or are cut by codecell with the way to the rest`, async () => {
    const { last } = await converse(client, 'return Array.from({ length: 2000 }, (_, n) => `row-${n} of the long table`).join("\\n")');
    const rows = [...new Set(last.match(/row-\d+(?= of the long)/g))];
    assert.deepEqual(rows, rows.map((_, n) => `row-${n}`), "the client cut out the middle");
    assert.ok(rows.length === 2000 || (rows.length > 300 && /results\.load\('result_/.test(last) && last.includes("No effect is repeated")), `${rows.length} rows`);
  });
}
