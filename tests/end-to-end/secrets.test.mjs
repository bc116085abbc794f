// A secret is typed by name, and its value is in nothing that codecell gives or keeps.
import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import test from "node:test";
import { configFile, run, scratch, start } from "./support/codecell.mjs";
import { installation } from "./support/installation.mjs";
import { serve } from "./support/serve.mjs";
import { browsing, site } from "./support/site.mjs";

const MARK = "k7Qz9wXv";
const VALUE = `${MARK} "p&ss/é\\+${MARK}`;
const FORM = `<form action=/echo><label>Word <input name=word></label><label>Short <input maxlength=10></label><button>Send</button></form>`;
const attempt = (code) => `return ${code}.then(() => "done", (error) => error.message);`;

async function signInSite(t) {
  const got = [];
  const origin = await site(t, {
    "/": FORM,
    "/framed": (request, response) => response.setHeader("content-type", "text/html").end(`<iframe src="http://localhost:${request.socket.localPort}/"></iframe>`),
    "/echo": async (request, response) => {
      const word = new URL(request.url, origin).searchParams.get("word") ?? JSON.parse(await text(request)).word;
      got.push(word);
      response.setHeader("content-type", "text/html; charset=utf-8").end(`<pre>${JSON.stringify({ word }).replaceAll("&", "&amp;")}</pre><button>Next</button>`);
    },
  });
  return { origin, got, secrets: { word: { value: "${WORD}", origins: [origin] } } };
}

test("a typed secret reaches the site, and no result, approval, log, recording or database", async (t) => {
  const { origin, got, secrets } = await signInSite(t);
  const folder = scratch();
  const policy = { approve: ["browser:act:type", "browser:act:click"], auditLog: join(folder, "audit.jsonl") };
  const installed = installation(t, {}, {}, { ...browsing(), secrets, policy });
  const codecell = await installed.launch({ env: { WORD: VALUE, RUST_LOG: "trace" }, args: ["--record", join(folder, "runs")] });
  const shown = [(await codecell.client.listTools()).tools[0].description];
  assert.match(shown[0], /secret\("word"\)/);

  let result = await codecell.exec(`await page.goto("${origin}/");
    const word = page.getByLabel("Word");
    await word.pressSequentially(secret("word"));
    json(await word.inputValue());
    await word.clear();
    await page.keyboard.type(secret("word"));
    await browser({ action: "act", kind: "fill", fields: [{ ref: word, value: secret("word") }] });
    await word.fill(secret("word"));
    await page.getByLabel("Short").fill(secret("word")).catch((error) => text(error.message));
    await page.getByLabel("Short").clear();
    const [request] = await Promise.all([page.waitForRequest("**/echo"), word.evaluate(({ value }) => fetch("/echo", { method: "POST", body: JSON.stringify({ word: value }) }))]);
    json([request.postData(), await page.snapshot(), await page.markdown(), await word.evaluate(({ value }) => ({ [value]: encodeURIComponent(value) }))]);
    const [response] = await Promise.all([page.waitForResponse(/echo/), page.getByRole("button").click()]);
    await page.waitForURL("**/echo?*");
    json([page.url(), await response.text(), await page.content(), await browser({ action: "requests" }), await browser({ action: "tabs" })]);
    await page.getByRole("button", { name: "Next" }).click();
    await page.getByText("absent").innerText({ timeout: 100 });`);
  for (; result.status === "waiting"; result = await codecell.wait(result.runId)) {
    shown.push(JSON.stringify(result), installed.command("runs", "show", result.runId).stdout, installed.command("runs", "approve", result.runId).stdout);
  }
  assert.match(result.error, /^TimeoutError: .*word=\[secret word\]/s);
  assert.deepEqual(got, [VALUE, VALUE]);
  assert.match(shown.join(), /"value":"\[secret word\]"/);
  assert.match(shown.join(), /in place of the text/);

  const filesIn = (root) => readdirSync(root, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
  const kept = [...filesIn(folder), ...filesIn(installed.stateDir).filter((path) => path.includes("runs.sqlite"))];
  assert.ok(kept.length >= 3);
  const places = [...kept.map((path) => [path, readFileSync(path, "latin1")]), ["the log", codecell.log()], ["results", shown.join() + JSON.stringify(result)]];
  for (const [place, content] of places) assert.ok(!content.includes(MARK), `${place}: ${content.substr(content.indexOf(MARK) - 200, 300)}`);
});

test("a secret goes only into a frame of a listed origin, and a bad one says why", async (t) => {
  const { origin, secrets } = await signInSite(t);
  const codecell = await start(t, { ...browsing(), secrets: { ...secrets, unset: { value: "${NOT_SET_ANYWHERE}", origins: [origin] }, providers: { env: {} } } }, { env: { WORD: VALUE } });
  await codecell.value(`await page.goto("${origin}/framed");`);
  const field = 'page.frameLocator("iframe").getByLabel("Word")';
  for (const code of [`${field}.fill(secret("word"))`, `${field}.pressSequentially(secret("word"))`, 'page.keyboard.type(secret("word"))']) {
    assert.match(await codecell.value(attempt(code)), /was not typed: the field is in http:\/\/localhost/);
  }
  assert.equal(await codecell.value(`return ${field}.inputValue();`), "");
  assert.match(await codecell.value(attempt(`${field}.fill(secret("unset"))`)), /NOT_SET_ANYWHERE is not set/);
  assert.match(await codecell.value(attempt(`${field}.fill(secret("other"))`)), /no secret "other", only \[unset, word\]/);
  assert.match((await codecell.exec('return "a" + secret("word");')).error, /has no text in a cell/);
});

test("a secret is known without its last line break, under a mask, and is not cut in a failure", async (t) => {
  const markup = `<input id=plain oninput="document.querySelector('button').textContent = 'Use key ' + value"><button></button>
    <input id=card oninput="value = value.replace(/(\\d{4})(?=\\d)/g, '$1 ')">`;
  const origin = await site(t, { "/": markup });
  const secrets = { long: { value: `${MARK.repeat(12)}\n`, origins: [origin] }, card: { value: "4242424242421234", origins: [origin] } };
  const codecell = await start(t, { ...browsing(), secrets });
  const shown = await codecell.value(`await page.goto("${origin}/");
    await page.fill("#plain", secret("long"));
    await page.fill("#card", secret("card"));
    return [await page.inputValue("#plain"), await page.inputValue("#card"), await page.getByText("Use keys").click({ timeout: 200 }).catch((error) => error.message)];`);
  assert.deepEqual(shown.slice(0, 2), ["[secret long]", "[secret card]"]);
  assert.match(shown[2], /name: "Use key" /);
});

test("a secret that is written wrongly stops codecell, and is not quoted", () => {
  for (const entry of [MARK, { value: MARK }, { value: MARK, origins: ["shop.example"] }, { value: MARK, origins: ["https://shop.example/login"] }]) {
    const { status, stderr } = run(["tools", "--config", configFile({ secrets: { word: entry } })]);
    assert.notEqual(status, 0);
    assert.match(stderr, /secrets\.word/);
    assert.ok(!stderr.includes(MARK), stderr);
  }
});

test("under serve, only the listed tokens may use a secret", async (t) => {
  const { origin } = await signInSite(t);
  const [ada, bob] = ["a", "b"].map((letter) => letter.repeat(40));
  const secrets = { word: { value: VALUE, origins: [origin], tokens: ["ada"] } };
  const { connect } = await serve(t, { ...browsing(), secrets, serve: { tokens: { ada, bob } } });
  const fill = async (token) => (await (await connect(token)).call("exec", { code: `await page.goto("${origin}/"); ${attempt('page.getByLabel("Word").fill(secret("word"))')}` })).value;
  assert.equal(await fill(ada), "done");
  assert.match(await fill(bob), /may not use the secret/);
});

for (const [policy, ssrfPolicy] of [["some hosts", { allowedHostnames: ["127.0.0.1", "localhost"] }], ["every host", { dangerouslyAllowPrivateNetwork: true }]]) {
  test(`HTTP credentials go to their origin alone, where the policy allows ${policy}`, async (t) => {
    const sent = [];
    const guarded = (password) => (request, response) => {
      sent.push([request.headers.host.split(":")[0], request.headers.authorization]);
      if (request.headers.authorization === `Basic ${btoa(`ada:${password}`)}`) return response.end(`Welcome, ${request.headers.authorization}`);
      response.writeHead(401, { "www-authenticate": `Basic realm="${password.length}"` }).end("Who?");
    };
    const origin = await site(t, { "/in/": guarded(MARK), "/other/": guarded("another") });
    const codecell = await start(t, browsing({ ssrfPolicy, httpCredentials: [{ origin, username: "ada", password: "${WORD}" }] }), { env: { WORD: MARK } });
    const visit = (url) => codecell.value(`return page.goto("${url}").then(async (response) => [response.status(), await page.innerText("body")], (error) => error.message);`);
    assert.deepEqual(await visit(`${origin}/in/`), [200, "Welcome, Basic [secret httpCredentials]"]);
    assert.match(String(await visit(`${origin}/other/`)), /401/);
    assert.match(String(await visit(`${origin.replace("127.0.0.1", "localhost")}/in/`)), /401/);
    assert.deepEqual(sent.filter(([host]) => host === "localhost"), [["localhost", undefined]]);
  });
}
