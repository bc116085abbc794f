import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { BINARY, inRepository } from "./support/codecell.mjs";

const printedBy = (program, ...args) => JSON.parse(execFileSync(program, args, { encoding: "utf8" }));

test("a program that embeds codecell is its own engine", () => {
  assert.deepEqual(printedBy(join(dirname(BINARY), "examples/embed")), { status: "completed", value: [12, 48] });
});

test("one cell uses the browser and an upstream server together", () => {
  const { tickets } = printedBy(process.execPath, inRepository("examples/savings/measure.mjs"), BINARY);
  assert.deepEqual(tickets, [
    "Booked: 4 seats at 13:05 for Ada.",
    "Booked: 2 seats at 10:40 for Grace.",
    "Booked: 6 seats at 16:30 for Edsger.",
    "Booked: 3 seats at 13:05 for Alan.",
    "Booked: 1 seats at 16:30 for Radia.",
  ]);
});
