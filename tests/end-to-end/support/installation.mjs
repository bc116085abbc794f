// A stateDir and a ledger of effects, which several codecell processes use in turn.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { configFile, file, run, scratch, server, start } from "./codecell.mjs";
import { eventually, killAll } from "./processes.mjs";

export function installation(t, codeMode = {}, env = {}, settings = {}) {
  const [ledger, stateDir, gates] = [file("ledger", ""), join(scratch(), "state"), scratch()];
  const ledgerServer = (variables, more) => server("tests/end-to-end/support/ledger-tools.mjs", { env: { LEDGER: ledger, ...variables }, ...more });
  const config = { stateDir, mcpServers: { tools: ledgerServer(env) }, codeMode: { timeoutMs: 60_000, ...codeMode }, ...settings };
  const effects = () => readFileSync(ledger, "utf8").split("\n").slice(0, -1);
  const commandWith = (more, ...args) => run([...args, "--config", configFile({ ...config, ...more })]);
  const command = (...args) => commandWith({}, ...args);
  return {
    config,
    stateDir,
    database: join(stateDir, "runs.sqlite"),
    effects,
    command,
    commandWith,
    /** An entry for `mcpServers` that writes to the same ledger. */
    ledgerServer,
    untilEffect: (key) => eventually(() => effects().includes(key), `the call ${key} arrived`),
    /** Source for a call's `after`, which holds its answer until `open(name)`. */
    gate: (name) => JSON.stringify(join(gates, name)),
    open: (name) => writeFileSync(join(gates, name), ""),
    runs: (...args) => JSON.parse(command("runs", ...args, "--json").stdout),
    /** `options.config` replaces settings for this process alone. */
    async launch(options) {
      const codecell = await start(t, { ...config, ...options?.config }, options);
      return {
        ...codecell,
        kill: () => killAll([codecell.pid]),
        retry: ({ retryId }, code, rerun) => codecell.call("exec", { code, retryOf: retryId, rerun }),
        async suspend(code) {
          const result = await codecell.exec(code);
          assert.equal(result.status, "waiting", JSON.stringify(result));
          return result.runId;
        },
      };
    },
  };
}

export function assertValue(result, value) {
  assert.equal(result.status, "completed", JSON.stringify(result).slice(0, 600));
  assert.deepEqual(result.value, value);
}

export function assertReason(result, code, reason) {
  assert.deepEqual([result.status, result.code, result.reason], ["failed", code, reason], JSON.stringify(result).slice(0, 600));
}

export const statuses = (result) => result.calls.map(({ status }) => status);
export const texts = (result) => (result.output ?? []).map(({ text }) => text);
