// Several hosts on one PostgreSQL are one service, through pauses, cuts and restarts.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import test, { after } from "node:test";
import { assertFailed, scratch } from "./support/codecell.mjs";
import { TOKENS, callTool, hostsOn } from "./support/hosts.mjs";
import { assertReason, assertValue, installation, texts } from "./support/installation.mjs";
import { PASSWORD, startPostgres } from "./support/postgres.mjs";
import { eventually } from "./support/processes.mjs";
import { BROWSER, openShop } from "./support/shop.mjs";
import { about, answering } from "./support/stateless.mjs";

const postgres = await startPostgres(after);

async function two(t, codeMode, settings) {
  const database = postgres.newDatabase();
  const site = hostsOn(t, database, codeMode, settings);
  const [a, b] = await Promise.all([site.host(), site.host()]);
  return { site, database, a, b };
}

/** A cell that is suspended with the call `first` in flight, and then makes the call `second`. */
const twoCalls = (site) => `const call = act({ key: "first", after: ${site.gate("first")} }).then(({ times }) => times, ({ code }) => code);
  await yield_control(); return [await call, (await act({ key: "second" })).times];`;

/** As a model would. */
async function untilEnd(host, runId) {
  let result;
  do result = await host.wait(runId);
  while (result.status === "waiting" || result.reason === "storage_failed");
  return result;
}

test("any host answers a wait, and the one with the call in flight serves it", async (t) => {
  const { site, a, b } = await two(t);
  const { runId } = await a.exec(twoCalls(site));
  assertReason(await b.wait(runId, { token: TOKENS.bob }), "invalid_input", "unknown_run");
  const waited = b.wait(runId);
  site.open("first");
  assertValue(await waited, [1, 1]);
  for (const host of [a, b]) assertValue((await host.wait(runId)).lastResult, [1, 1]);
});

test("a result that another host gives is whole, with its pictures and its retry", async (t) => {
  const { site, a, b } = await two(t);
  const odd = { "$serde_json::private::RawValue": "1", status: "x", big: 1e21 };
  const cell = `await yield_control(); await act({ key: "a" }); json(${JSON.stringify(odd)});
    await image({ type: "image", mimeType: "image/png", data: "iVBORw0KGgo=" }); throw new Error("no");`;
  const through = async (host) => {
    const { runId } = await a.exec(cell);
    return JSON.stringify(await callTool(host.url, { name: "wait", arguments: { runId } })).replaceAll(runId, "ID");
  };
  const forwarded = await through(b);
  assert.equal(forwarded, await through(a));
  assert.match(forwarded, /iVBORw0KGgo/);
  const cut = await a.exec('await act({ key: "b" }); text("x".repeat(1e5));');
  assert.equal((await b.call("exec", { code: 'await act({ key: "b" });', retryOf: cut.retryId })).reusedCalls, 1);
  assert.deepEqual(site.effects(), ["a", "a", "b"]);
});

test("hanging up on one host cancels the run on another", async (t) => {
  const { site, a, b } = await two(t);
  const { runId } = await a.exec(`await yield_control(); await act({ key: "a", after: ${site.gate("never")} });`);
  const client = new AbortController();
  const waited = b.wait(runId, { signal: client.signal }).catch(() => {});
  await site.untilEffect("a");
  client.abort();
  await waited;
  await eventually(() => site.runs("list").length === 0, "the run ended");
  assertReason(await b.wait(runId), "invalid_input", "run_cancelled");
});

test("a sessionless client has one store and one set of saved results, which no other token sees", async (t) => {
  const { a, b } = await two(t);
  const odd = JSON.stringify("\0 ' é");
  const { value: id } = await a.exec(`await store("k", 1); await store(${odd}, 2); await store("gone", 3); return (await results.save([4])).id;`);
  const all = `return [await load("k"), await load(${odd}), await load("gone"), await results.load("${id}").catch(() => null)];`;
  assertValue(await b.exec(all), [1, 2, 3, [4]]);
  assertValue(await b.exec(all, { token: TOKENS.bob }), [null, null, null, null]);
  await Promise.all([b.exec(`await store("gone", undefined); await results.delete("${id}");`), a.exec('await store("k", 5);')]);
  for (const host of [a, b]) assertValue(await host.exec(all), [5, 2, null, null]);
});

test("a client's cells go to the host that has its tabs", async (t) => {
  const [{ a, b }, shop] = [await two(t, {}, { browser: BROWSER }), await openShop(t)];
  await a.exec(shop.cell('await go("/a");'));
  assertValue(await b.exec('await page.getByRole("button", { name: "Add" }).click(); return page.url();'), `${shop.origin}/a`);
  assert.deepEqual(shop.posts, ["/add/a"]);
});

test("a question that one host asked is answered at another, once", async (t) => {
  const { site, a, b } = await two(t, {}, { policy: { approve: ["act"] } });
  const request = { name: "exec", arguments: { code: 'return (await act({ key: "a" })).times;' }, _meta: about() };
  const repeated = { ...request, ...answering(await callTool(a.url, request), "accept", {}) };
  assert.match((await callTool(b.url, repeated, { token: TOKENS.bob })).error.message, /Nothing was approved/);
  assertValue((await callTool(b.url, repeated)).structuredContent, 1);
  assert.match((await callTool(a.url, repeated)).error.message, /Nothing was approved/);
  assert.deepEqual(site.effects(), ["a"]);
});

test("SIGTERM hands a run over once its call has answered", async (t) => {
  const { site, a, b } = await two(t);
  const { runId } = await a.exec(twoCalls(site));
  await site.untilEffect("first");
  a.child.kill("SIGTERM");
  await eventually(async () => (await fetch(new URL("/healthz", a.url))).status === 503, "the host was closing");
  const waited = b.wait(runId);
  site.open("first");
  assertValue(await waited, [1, 1]);
  assert.deepEqual(await a.exited, [0, null]);
});

test("a host that is paused or cut off past its lease repeats nothing, and serves again", async (t) => {
  const database = postgres.newDatabase();
  const [site, link] = [hostsOn(t, database), await database.link(t)];
  const [paused, cutOff, other] = await Promise.all([site.host(), site.host(link), site.host()]);
  const ids = [(await paused.exec(twoCalls(site).replace("second", "x"))).runId, (await cutOff.exec(twoCalls(site).replace("second", "y"))).runId];
  await eventually(() => site.effects().length === 2, "both calls arrived");
  paused.child.kill("SIGSTOP");
  link.cut();
  for (const result of await Promise.all(ids.map((runId) => untilEnd(other, runId)))) assertValue(result, ["effect_unknown", 1]);
  site.open("first");
  paused.child.kill("SIGCONT");
  link.mend();
  assertValue((await untilEnd(paused, ids[0])).lastResult, ["effect_unknown", 1]);
  assertValue((await untilEnd(cutOff, ids[1])).lastResult, ["effect_unknown", 1]);
  assert.deepEqual(site.effects().toSorted(), ["first", "first", "x", "y"]);
});

test("a host that is cut off gives no result for a run that another may finish, and keeps none of its writes", async (t) => {
  const database = postgres.newDatabase();
  const [site, link] = [hostsOn(t, database, { timeoutMs: 500 }), await database.link(t)];
  const [cutOff, other] = await Promise.all([site.host(link), site.host()]);
  const { runId } = await cutOff.exec('await yield_control(); await store("who", "run"); return 1;');
  link.cut();
  const paused = await cutOff.wait(runId);
  assert.deepEqual([paused.status, /paused/.test(paused.warnings.join())], ["waiting", true]);
  assertValue(await untilEnd(other, runId), 1);
  await other.exec('await store("who", "later");');
  link.mend();
  assertValue((await untilEnd(cutOff, runId)).lastResult, 1);
  for (const host of [cutOff, other]) assertValue(await host.exec('return load("who");'), "later");
});

test("what a run stores reaches the other hosts, though a session finished it", async (t) => {
  const { a, b } = await two(t);
  const { runId } = await a.exec('await yield_control(); await store("x", 1);');
  assertValue(await (await a.connect(TOKENS.ada)).wait(runId), null);
  assertValue(await b.exec('return load("x");'), 1);
});

test("a commit whose answer is lost is made once, and the run goes on", async (t) => {
  const database = postgres.newDatabase();
  const [site, link] = [hostsOn(t, database), await database.link(t)];
  const host = await site.host(link);
  await host.exec("return 1;");
  link.loseCommit();
  const { runId } = await host.exec('await act({ key: "a" }); await yield_control(); return (await act({ key: "b" })).times;');
  await eventually(() => /is back/.test(host.log()), "the host connected again");
  link.loseCommit();
  assertValue(await untilEnd(host, runId), 1);
  await eventually(() => database.sql("SELECT state FROM runs") === "finished", "the end was stored");
  assert.deepEqual(site.effects(), ["a", "b"]);
});

test("while the database is away stored runs pause and say so, others run, and all recovers", async (t) => {
  const { site, database, a, b } = await two(t, { timeoutMs: 500 });
  const stored = await a.exec('await yield_control(); text("going on"); return (await act({ key: "stored" })).times;');
  await postgres.stop();
  const paused = await a.wait(stored.runId);
  assert.deepEqual([paused.status, texts(paused)], ["waiting", ["going on"]]);
  assert.match(paused.warnings.join(), /paused, because the database is away/);
  assertFailed(await b.wait(stored.runId), "runtime_unavailable", /PostgreSQL at 127\.0\.0\.1/);
  const other = await a.call("exec", { code: 'await store("k", 1); return (await act({ key: "other" })).times;', awaitResults: true });
  assertValue(other, 1);
  assert.match(other.warnings.join(), /only this host's copy/);
  const late = await a.exec("await yield_control(); return 2;");
  assert.match(late.warnings.join(), /will not survive a restart/);
  assert.deepEqual(site.effects(), ["other"]);

  await postgres.start();
  await eventually(() => database.sql("SELECT count(*) FROM runs") === "2", "the later run was stored");
  assertValue(await untilEnd(b, stored.runId), 1);
  assertValue(await untilEnd(b, late.runId), 2);
  assertValue(await b.exec('return load("k");'), 1);
  assert.deepEqual(site.effects(), ["other", "stored"]);
  assert.doesNotMatch(a.log() + b.log(), /ssword/);
});

test("a host leaves a run that it cannot rebuild, and works beside a newer format that lets it", async (t) => {
  const { site, database, a, b } = await two(t, { residentSeconds: 1 });
  const { runId } = await a.exec('await act({ key: "first" }); await yield_control(); return 1;');
  const untilFree = () => eventually(() => database.sql("SELECT owner FROM runs") === "", "no host had the run");
  await untilFree();
  database.sql("UPDATE runs SET format = format + 1");
  assertFailed(await b.wait(runId), "runtime_unavailable", /newer codecell/);
  database.sql("UPDATE runs SET format = format - 1, head = replace(head, 'first', 'other')");
  assertFailed(await b.wait(runId), "internal_error", /left for another host/);
  await untilFree();
  database.sql("UPDATE runs SET head = replace(head, 'other', 'first'); UPDATE format SET version = 99; ALTER TABLE runs ADD COLUMN more TEXT");
  assertValue(await (await site.host()).wait(runId), 1);
  database.sql("UPDATE format SET oldest_reader = 99");
  assert.match(site.command("runs", "list").stderr, /format is 99, from a newer codecell/);
});

test("doctor checks the database, and no message has its password", (t) => {
  const { url } = postgres.newDatabase();
  const doctor = (storage) => {
    const { stdout, stderr } = installation(t, {}, {}, { storage, mcpServers: {} }).command("doctor");
    assert.doesNotMatch(stdout + stderr, /ssword(?!\.| authentication)/);
    return stdout;
  };
  assert.match(doctor({ url }), /pass +storage: PostgreSQL at 127\.0\.0\.1:\d+ answers/);
  assert.match(doctor({ url: url.replace("made-up", "wrong") }), /FAIL +storage: .*authentication failed/);
  assert.match(doctor({ url: url.replace(encodeURIComponent(PASSWORD), PASSWORD) }), /FAIL +configuration: .*%40 for @/);
  assert.match(doctor({ url: "postgres://127.0.0.1:1/db?password=made-up-p@ssword" }), /FAIL +configuration: .*%40 for @/);
  for (const storage of [url, { uri: url }]) assert.match(doctor(storage), /FAIL +configuration: .*storage has one key/);
});

test("TLS checks the certificate, and is not dropped where it is required", async (t) => {
  const folder = scratch();
  const subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"];
  execFileSync("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "server.key", "-out", "server.crt", ...subject], { cwd: folder, stdio: "ignore" });
  const files = Object.fromEntries(["server.key", "server.crt"].map((name) => [name, readFileSync(join(folder, name))]));
  const { url } = (await startPostgres((end) => t.after(end), ["ssl=on"], files)).newDatabase();
  const list = (address) => installation(t, {}, {}, { storage: { url: address } }).command("runs", "list");
  assert.equal(list(`${url}?sslmode=verify-full&sslrootcert=${join(folder, "server.crt")}`).status, 0);
  assert.match(list(`${url}?sslmode=require`).stderr, /certificate/);
  assert.match(list(`${postgres.newDatabase().url}?sslmode=require`).stderr, /TLS/);
});
