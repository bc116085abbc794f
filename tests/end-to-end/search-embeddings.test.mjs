// search.embeddings, against an endpoint that knows a few meanings.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import test from "node:test";
import { scratch, server, start } from "./support/codecell.mjs";
import { eventually } from "./support/processes.mjs";

const MEANINGS = [/umbrella|weather/, /owe|invoice/, /./];
const tools = [{ name: "forecast", description: "Gives the weather." }, { name: "bills", description: "Lists invoices." }, { name: "owe" }];
const FIRST = (query) => `return (await catalog.search(${JSON.stringify(query)}))[0]?.toolName ?? null`;

async function setUp(t) {
  const mock = { texts: [], mode: "working" };
  const endpoint = createServer(async (request, response) => {
    const { input, model } = await json(request);
    if (mock.mode === "slow" || input[0].startsWith("hang ")) return;
    if (mock.refuses?.(input)) return response.writeHead(413).end(`too large for ${request.headers.authorization}`);
    if (mock.mode === "broken") return response.end('{"data":[]}');
    if (`${request.url} ${model} ${request.headers.authorization}` !== "/v1/embeddings m Bearer k") return response.writeHead(401).end();
    mock.texts.push(...input);
    const data = input.map((text, index) => ({ index, embedding: MEANINGS.map((meaning) => Number(meaning.test(text))) }));
    response.end(JSON.stringify({ data: data.reverse() }));
  });
  await once(endpoint.listen(0, "127.0.0.1"), "listening");
  const close = () => endpoint.close().closeAllConnections();
  t.after(close);
  const embeddings = { baseUrl: `http://127.0.0.1:${endpoint.address().port}/v1/`, model: "m", apiKeyEnv: "SEARCH_KEY" };
  const mcpServers = { s: server("tests/conformance/field/mock.mjs", { expose: undefined, env: { MOCK: JSON.stringify({ tools }) } }) };
  const config = { stateDir: scratch(), search: { embeddings }, mcpServers };
  return { mock, close, launch: (env = { SEARCH_KEY: "k" }) => start(t, config, { env }) };
}

test("a tool is found by its meaning, an exact name wins, and the next launch sends only queries", async (t) => {
  const { mock, launch } = await setUp(t);
  const first = await launch();
  assert.equal(await first.value(FIRST("do I need an umbrella")), "forecast");
  assert.equal(await first.value(FIRST("bills umbrella weather")), "bills");
  mock.texts = [];
  assert.equal(await (await launch()).value(FIRST("umbrella")), "forecast");
  assert.deepEqual(mock.texts, ["umbrella"]);
});

for (const [mode, cause] of [["slow", /within 3 s/], ["broken", /one vector for each/], ["dead", /cannot be reached/], ["keyless", /\$SEARCH_KEY/]]) {
  test(`a ${mode} endpoint gives the ranking by words, with a warning`, async (t) => {
    const { mock, close, launch } = await setUp(t);
    mock.mode = mode;
    if (mode === "dead") close();
    const codecell = await launch(mode === "keyless" ? {} : undefined);
    for (const [query, found] of [["weather today", "forecast"], ["umbrella", null]]) {
      const { value, warnings } = await codecell.exec(FIRST(query));
      assert.equal(value, found);
      assert.match(warnings.join(), cause);
    }
  });
}

for (const [what, refuses] of [["batch", (input) => input.length > 1], ["text", (input) => input.some((text) => text.includes("invoices"))]]) {
  test(`a ${what} that is refused as too large is halved`, async (t) => {
    const { mock, launch } = await setUp(t);
    mock.refuses = refuses;
    const codecell = await launch();
    const { value, warnings } = await codecell.exec(FIRST("umbrella"));
    assert.deepEqual([value, warnings], ["forecast", undefined]);
    if (what === "text") await eventually(() => /taken from the first \d+ of \d+ bytes/.test(codecell.log()), "the cut is logged");
  });
}

test("a refusal is quoted, without the key", async (t) => {
  const { mock, launch } = await setUp(t);
  mock.refuses = () => true;
  const { warnings } = await (await launch({ SEARCH_KEY: "sk-4711" })).exec(FIRST("umbrella"));
  assert.match(warnings.join(), /HTTP 413 \(too large for Bearer \$KEY\)/);
});

test("the query after one that hangs is sent, and one that is not sent says so", async (t) => {
  const { mock, launch } = await setUp(t);
  const codecell = await launch();
  const warning = async (query) => (await codecell.exec(FIRST(query))).warnings.join();
  assert.match(await warning("hang 1"), /embeddings did not answer within 3 s/);
  assert.equal(await codecell.value(FIRST("umbrella")), "forecast");
  for (const query of ["hang 2", "hang 3"]) assert.match(await warning(query), /embeddings did not answer within 3 s/);
  assert.match(await warning("rain"), /was not asked/);
  assert.ok(!mock.texts.includes("rain"));
});
