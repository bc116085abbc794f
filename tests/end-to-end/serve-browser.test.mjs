import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { scratch } from "./support/codecell.mjs";
import { serve } from "./support/serve.mjs";

const BROWSER = { headless: true, noSandbox: true, ssrfPolicy: { allowedHostnames: ["127.0.0.1"] } };

async function value(client, code) {
  const result = await client.call("exec", { code, awaitResults: true });
  assert.equal(result.status, "completed", JSON.stringify(result));
  return result.value;
}

const browser = (client, input) => value(client, `return await browser(${JSON.stringify(input)});`);
const refusal = (client, code) => value(client, `try { await ${code}; } catch (error) { return error.message; }`);

test("each client of serve has its own tabs, cookies and screenshots, until it leaves", async (t) => {
  const site = createServer((request, response) => {
    if (request.url === "/sign-in") response.setHeader("set-cookie", "who=ada");
    response.setHeader("content-type", "text/html").end(`<p>Cookie: ${request.headers.cookie ?? "none"}`);
  });
  await once(site.listen(0, "127.0.0.1"), "listening");
  t.after(() => site.close().closeAllConnections());
  const url = `http://127.0.0.1:${site.address().port}/`;
  const { connect, child, exited } = await serve(t, { browser: BROWSER });
  const [ada, bob] = [await connect(), await connect()];
  async function visit(client) {
    await browser(client, { action: "navigate", url });
    return (await browser(client, { action: "text" })).text;
  }

  const { targetId } = await browser(ada, { action: "open", url: `${url}sign-in` });
  assert.deepEqual((await browser(bob, { action: "tabs" })).tabs, []);
  assert.match(await visit(bob), /Cookie: none/);
  assert.match(await refusal(bob, `browser({ action: "close", targetId: "${targetId}" })`), /No tab matches/);
  assert.match(await refusal(bob, `browser({ action: "importprofile" })`), /one of its clients/);
  await browser(bob, { action: "stop" });
  assert.match(await visit(ada), /Cookie: who=ada/);

  const picture = await browser(ada, { action: "screenshot" });
  const show = `image(${JSON.stringify(picture)})`;
  assert.equal(await refusal(ada, show), null);
  assert.match(await refusal(bob, show), /not one of this client's/);
  await ada.transport.terminateSession();
  while (existsSync(picture.path)) await setTimeout(10, undefined, { signal: t.signal });
  assert.match(await visit(bob), /Cookie: none/);
  child.kill("SIGTERM");
  await exited;
});

const TOKENS = { ada: "a".repeat(32), bob: "b".repeat(32) };

test("one token cannot take all the browser's contexts", async (t) => {
  const { connect, child, exited } = await serve(t, { browser: BROWSER, serve: { tokens: TOKENS } });
  let last;
  for (let i = 0; i < 96; i++) await browser((last = await connect(TOKENS.ada)), { action: "start" });
  const late = await connect(TOKENS.ada);
  assert.match(await refusal(late, `browser({ action: "start" })`), /96 clients of this token/);
  assert.equal((await browser(await connect(TOKENS.bob), { action: "start" })).running, true);
  await browser(last, { action: "stop" });
  assert.equal((await browser(late, { action: "start" })).running, true);
  child.kill("SIGTERM");
  await exited;
});

test("a token can upload its own download, and not another's", async (t) => {
  const site = createServer((request, response) => {
    if (request.url === "/file") response.setHeader("content-disposition", "attachment; filename=pay.csv");
    response.setHeader("content-type", "text/html").end("<input type=file>");
  });
  await once(site.listen(0, "127.0.0.1"), "listening");
  t.after(() => site.close().closeAllConnections());
  const [url, folder] = [`http://127.0.0.1:${site.address().port}/`, scratch()];
  const settings = { ...BROWSER, uploadDir: folder, downloadDir: folder };
  const { connect, child, exited } = await serve(t, { browser: settings, serve: { tokens: TOKENS } });
  const [ada, adaAgain, bob] = await Promise.all([TOKENS.ada, TOKENS.ada, TOKENS.bob].map((token) => connect(token)));
  const { path } = (await browser(ada, { action: "navigate", url: `${url}file` })).download;
  await ada.transport.terminateSession();
  for (const client of [adaAgain, bob]) await browser(client, { action: "navigate", url });
  const file = JSON.stringify(path);
  for (const upload of [`browser({ action: "upload", element: "input", paths: [${file}] })`, `page.locator("input").setInputFiles(${file})`]) {
    assert.match(await refusal(bob, upload), /downloads of another token/);
    assert.equal(await refusal(adaAgain, upload), null);
  }
  child.kill("SIGTERM");
  await exited;
});
