// `judge`, against a mock of a chat endpoint.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import test from "node:test";
import { start } from "./support/codecell.mjs";

const NAMES = ["loading", "empty_results", "login_wall", "consent_wall", "bot_challenge", "paywall", "error_page", "unsupported_browser"];
const SECRETS = /marmalade|sk-quince/;
const ECHO = "marmalade sk-quince";

async function setUp(t, decision) {
  const requests = [];
  let answer;
  const server = createServer(async (request, response) => {
    if (request.method === "GET") return response.setHeader("content-type", "text/html").end("Sign in for marmalade");
    requests.push({ url: request.url, key: request.headers.authorization, body: await json(request) });
    if (answer) response.writeHead(answer.status ?? 200, { location: "/again" }).end(JSON.stringify(answer.body ?? { error: ECHO }));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}/`;
  const browser = { headless: true, ssrfPolicy: { allowedHostnames: ["127.0.0.1"] }, decision: { baseUrl: `${url}v1/`, model: "m", apiKeyEnv: "JUDGE_KEY", ...decision } };
  const codecell = await start(t, { browser, codeMode: { timeoutMs: 60_000 } }, { env: { JUDGE_KEY: "sk-quince", RUST_LOG: "codecell_browser=trace,reqwest=trace" } });
  async function judge(next) {
    answer = next;
    const result = await codecell.value('return await browser({ action: "judge" }).catch((error) => error.message);');
    assert.doesNotMatch(JSON.stringify(result) + codecell.log(), SECRETS);
    return result.judgment ?? result;
  }
  assert.deepEqual(await judge(), { status: "unavailable", reason: "empty-observation" });
  await codecell.value(`await browser({ action: "navigate", url: "${url}" });`);
  assert.equal(requests.length, 0);
  return { judge, requests };
}

const says = (content, logprobs) => ({ body: { model: ECHO, usage: { total_tokens: 7, note: ECHO }, choices: [{ message: { content }, logprobs }] } });
const lines = (line) => NAMES.map(line).join("\n");
const object = (value) => JSON.stringify(Object.fromEntries(NAMES.map((name) => [name, value])), null, 1);
function assertAll(judgment, expected) {
  assert.deepEqual(Object.keys(judgment.result?.answers ?? {}), NAMES, JSON.stringify(judgment));
  for (const { type, probabilityTrue } of Object.values(judgment.result.answers)) assert.deepEqual([type, probabilityTrue.toFixed(6)], ["boolean", expected.toFixed(6)]);
}

test("a provider's replies", async (t) => {
  const { judge, requests } = await setUp(t);
  await t.test("one request carries the wrapped text and the key", async () => {
    const { result } = await judge(says(lines((name, index) => `${name}: 0.${index}`)));
    assert.deepEqual(NAMES.map((name) => result.answers[name].probabilityTrue), [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]);
    assert.deepEqual([result.model, result.usage], ["m", { total_tokens: 7 }]);
    assert.deepEqual(requests.map(({ url, key, body }) => [url, key, body.logprobs]), [["/v1/chat/completions", "Bearer sk-quince", true]]);
    assert.match(requests[0].body.messages[1].content, /<<<EXTERNAL_UNTRUSTED_CONTENT[^]*marmalade\n<<<END_/);
  });
  await t.test("a stated probability is found in any layout", async () => {
    assertAll(await judge(says(`${ECHO}\n\`\`\`json\n${object({ answer: "yes", probability: 0.8 })}\n\`\`\``)), 0.8);
    assertAll(await judge(says(`<think>loading: 0.9</think>${object(0.25)}`)), 0.25);
    assertAll(await judge(says(lines((name, index) => `${index + 1}. **${name.replace("_", " ")}**: No (90%)`))), 0.1);
  });
  await t.test("log-probabilities come first", async () => {
    const top_logprobs = [["yes", 0.5], ["Yes", 0.1], ["no", 0.2], ["maybe", 0.2]].map(([token, p]) => ({ token, logprob: Math.log(p) }));
    const content = NAMES.flatMap((name) => [{ token: `${name}: ` }, { ...top_logprobs[0], top_logprobs }, { token: " 0.99\n" }]);
    assertAll(await judge(says(content.map(({ token }) => token).join(""), { content })), 0.75);
  });
  await t.test("no probability is invented", async () => {
    for (const content of [ECHO, object(7), object(-0.5), "loading: 0.5", lines((name, index) => `${index}. ${name}: yes`)]) {
      assert.match(await judge(says(content)), /gave no probability/);
    }
  });
  await t.test("a failure is named, and not retried", async () => {
    requests.length = 0;
    for (const [status, reason] of [[429, "overloaded"], [503, "overloaded"], [400, "unsupported-input"], [413, "unsupported-input"], [504, "deadline"]]) {
      assert.deepEqual(await judge({ status }), { status: "unavailable", reason });
    }
    assert.match(await judge({ status: 401 }), /refused the key/);
    assert.match(await judge({ status: 403 }), /logprobs: false/);
    assert.match(await judge({ status: 307 }), /HTTP 307/);
    assert.equal(requests.length, 8);
  });
});

for (const [reason, decision] of [["disabled", { enabled: false }], ["not-configured", { apiKeyEnv: "JUDGE_UNSET" }], ["deadline", { timeoutMs: 200 }]]) {
  test(`${JSON.stringify(decision)} gives ${reason}`, async (t) => {
    const { judge, requests } = await setUp(t, decision);
    assert.deepEqual(await judge(), { status: "unavailable", reason });
    assert.ok(requests.length <= (reason === "deadline" ? 1 : 0));
  });
}
