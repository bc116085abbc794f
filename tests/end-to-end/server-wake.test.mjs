// The limit on a known server's start. It has a file of its own because it takes that minute.
import assert from "node:assert/strict";
import { rmSync, writeFileSync } from "node:fs";
import test from "node:test";
import { counting } from "./support/counting.mjs";
import { allGone, eventually } from "./support/processes.mjs";

test("a known server that hangs on waking is ended, named in the warnings, and started again", async (t) => {
  const site = counting(t);
  site.command("tools");
  writeFileSync(site.hang, "");
  const codecell = await site.launch();
  let result = await codecell.exec("return release()", { timeout: 120_000 });
  while (result.status === "waiting") result = await codecell.wait(result.runId, { timeout: 120_000 });
  assert.match(result.error, /release was not sent.*not ready within 60 s/);
  assert.match((await codecell.exec("return 1")).warnings.join(), /not ready within 60 s/);
  await allGone([site.seen("start")[1].split(" ")[1]]);
  await site.until("initialize", 3);
  rmSync(site.hang);
  process.kill(Number(site.seen("start")[2].split(" ")[1]));
  await eventually(async () => (await codecell.exec("return release()")).value === "released", "the server is up");
});
