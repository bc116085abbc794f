// How often search finds the right tool among those of real servers. It guards against a change for the worse, and is no figure.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";
import { inRepository, server, start } from "./support/codecell.mjs";

const read = (name) => readFileSync(inRepository(`tests/search/${name}`), "utf8");
const lists = Object.entries(JSON.parse(read("tool-lists.json")));
const cases = read("queries.txt").trim().split("\n").filter((line) => !line.startsWith("#")).map((line) => line.split(" | "));
const plain = (name) => name.replaceAll("-", "").toLowerCase();

test("the right tool is first for 75% of queries, and among five for 95%", async (t) => {
  const listing = (tools) => server("tests/end-to-end/support/listed-tools.mjs", { expose: undefined, env: { TOOLS: JSON.stringify(tools) } });
  const codecell = await start(t, { mcpServers: Object.fromEntries(lists.map(([name, { tools }]) => [name, listing(tools)])) });
  const found = await codecell.value(`
    const name = (tool) => tool.callableName.split(".")[1] + "/" + tool.toolName;
    return Promise.all(${JSON.stringify(cases)}.map(async ([query]) => (await catalog.search(query, { limit: 5 })).map(name)));`);
  const ranks = cases.map(([query, right], index) => {
    const rank = found[index].findIndex((name) => plain(right).split(" ").includes(plain(name))) + 1;
    if (rank !== 1) t.diagnostic(`"${query}": rank ${rank || "over 5"}, behind ${found[index][0]}`);
    return rank;
  });
  const [first, amongFive] = [ranks.filter((rank) => rank === 1).length, ranks.filter(Boolean).length];
  t.diagnostic(`${lists.flatMap(([, { tools }]) => tools).length} tools, ${cases.length} queries: ${first} first, ${amongFive} among five`);
  assert.ok(first >= 0.75 * cases.length && amongFive >= 0.95 * cases.length);
});
