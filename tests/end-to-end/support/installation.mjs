// A stateDir and a ledger of effects, which several codecell processes use in turn.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { configFile, file, run, scratch, server, start } from "./codecell.mjs";
import { killAll } from "./processes.mjs";

export function installation(t, codeMode = {}, env = {}, settings = {}) {
  const [ledger, stateDir, gates] = [file("ledger", ""), join(scratch(), "state"), scratch()];
  const tools = server("tests/end-to-end/support/ledger-tools.mjs", { env: { LEDGER: ledger, ...env } });
  const config = { stateDir, mcpServers: { tools }, codeMode: { timeoutMs: 60_000, ...codeMode }, ...settings };
  const effects = () => readFileSync(ledger, "utf8").split("\n").slice(0, -1);
  const command = (...args) => run([...args, "--config", configFile(config)]);
  return {
    stateDir,
    database: join(stateDir, "runs.sqlite"),
    effects,
    command,
    /** Source for a call's `after`, which holds its answer until `open(name)`. */
    gate: (name) => JSON.stringify(join(gates, name)),
    open: (name) => writeFileSync(join(gates, name), ""),
    runs: (...args) => JSON.parse(command("runs", ...args, "--json").stdout),
    async launch(options) {
      const codecell = await start(t, config, options);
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
