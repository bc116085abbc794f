// search.embeddings, against an endpoint that knows a few meanings.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import test from "node:test";
import { scratch, server, start } from "./support/codecell.mjs";

const MEANINGS = [/umbrella|weather/, /owe|invoice/, /./];
const tools = [{ name: "forecast", description: "Gives the weather." }, { name: "bills", description: "Lists invoices." }, { name: "owe" }];
const FIRST = (query) => `return (await catalog.search(${JSON.stringify(query)}))[0]?.toolName ?? null`;

async function setUp(t) {
  const mock = { texts: [], mode: "working" };
  const endpoint = createServer(async (request, response) => {
    const { input, model } = await json(request);
    if (mock.mode === "slow") return;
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
