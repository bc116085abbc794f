import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { serveSite } from "../../examples/demo/site.mjs";
import { BINARY, inRepository, scratch, start } from "./support/codecell.mjs";
import { browsing } from "./support/site.mjs";

const printedBy = (program, ...args) => JSON.parse(execFileSync(program, args, { encoding: "utf8" }));

test("a program that embeds codecell is its own engine", () => {
  assert.deepEqual(printedBy(join(dirname(BINARY), "examples/embed")), { status: "completed", value: [12, 48] });
});

test("one cell uses the browser and an upstream server together", async (t) => {
  const site = await serveSite();
  t.after(site.close);
  const folder = scratch();
  const parties = ["Ada,Gull Island,4", "Grace,Gull Island,2", "Edsger,North Point,6", "Barbara,North Point,9", "Alan,Gull Island,3", "Radia,North Point,1"];
  writeFileSync(join(folder, "parties.csv"), parties.join("\n"));
  const files = { command: process.execPath, args: [inRepository("node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"), folder] };
  const { value } = await start(t, { ...browsing(), mcpServers: { files } });

  const cell = readFileSync(inRepository("examples/cells/book-from-a-file.js"), "utf8").replace("http://127.0.0.1:8080", site.origin);
  assert.deepEqual(await value(cell), { booked: 5, unbooked: ["Barbara"] });
  assert.deepEqual(readFileSync(join(folder, "tickets.txt"), "utf8").split("\n"), [
    "Booked: 4 seats at 13:05 for Ada.",
    "Booked: 2 seats at 10:40 for Grace.",
    "Booked: 6 seats at 16:30 for Edsger.",
    "Booked: 3 seats at 13:05 for Alan.",
    "Booked: 1 seats at 16:30 for Radia.",
  ]);
});
