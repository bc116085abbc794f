// What servers list and answer reaches the cell whole, and a known server starts only when it is called.
import assert from "node:assert/strict";
import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import test from "node:test";
import { configFile, file, run, scratch, server, start } from "./support/codecell.mjs";
import { counting } from "./support/counting.mjs";
import { eventually } from "./support/processes.mjs";

const mock = (spec, { env, ...entry } = {}) => server("tests/conformance/field/mock.mjs", { expose: undefined, ...entry, env: { MOCK: JSON.stringify(spec), ...env } });
const GLOBAL = { expose: "global" };
const text = (words) => ({ type: "text", text: words });
const answering = (results) => ({ tools: Object.entries(results).map(([name, result]) => ({ name, result })) });

test("data is the structured content, else the JSON, else the text, and throws for an error", async (t) => {
  const results = {
    both: { content: [text("[1]")], structuredContent: { a: 1 } },
    encoded: { content: [text('{"b":2}')] },
    prose: { content: [text("one"), { type: "image", data: "", mimeType: "image/png" }, text("two")] },
    broken: { content: [text("no funds")], isError: true },
  };
  const codecell = await start(t, { mcpServers: { s: mock(answering(results)) } });
  assert.deepEqual(await codecell.value(`
    const [both, encoded, prose, broken] = await Promise.all([MCP.s.both(), MCP.s.encoded(), MCP.s.prose(), MCP.s.broken()]);
    let thrown; try { broken.data } catch ({ code, message }) { thrown = [code, message] }
    both.data = both.data.a;
    return [both.data, encoded.data, encoded.data === encoded.data, prose.data, thrown, Object.keys(prose), broken];`),
  [1, { b: 2 }, true, "one\ntwo", ["tool_error", "no funds"], ["content"], results.broken]);
});

test("content beside a global tool's value is quoted or saved, unless it repeats the value", async (t) => {
  const results = {
    same: { content: [text('{ "a": [1] }')], structuredContent: { a: [1] } },
    wrapped: { content: [text("x"), text("2")], structuredContent: { result: ["x", 2] } },
    short: { content: [text("Page 1 of 9.")], structuredContent: {} },
    long: { content: [text("a".repeat(5000))], structuredContent: {} },
  };
  const codecell = await start(t, { mcpServers: { s: mock(answering(results), GLOBAL) } });
  assert.equal((await codecell.exec("await same(); await wrapped()")).warnings, undefined);
  assert.deepEqual((await codecell.exec("await short(); short()")).warnings, ['short also said "Page 1 of 9.".']);
  const load = /`(await results.load.*)`/.exec((await codecell.exec("await long()")).warnings[0])[1];
  assert.deepEqual(await codecell.value(`return ${load}`), [{ tool: "long", content: results.long.content }]);
});

test("a large integer in JSON text warns, and goes back exactly as the warning says", async (t) => {
  const tools = [{ name: "newest", result: { content: [text('{"id":9007199254740993}')] } }, { name: "archive" }];
  const codecell = await start(t, { mcpServers: { s: mock({ tools }) } });
  const advice = /JSON\.rawJSON\(.*?\)/.exec((await codecell.exec("await MCP.s.newest()")).warnings[0])[0];
  assert.match(await codecell.value(`return (await MCP.s.archive({ id: ${advice} })).data.request`), /"id":9007199254740993/);
});

test("an empty cursor continues a listing, and repeats no tool if the server starts over", async (t) => {
  const page = (name, nextCursor) => ({ tools: [{ name }], nextCursor });
  const mcpServers = { more: mock({ pages: { first: page("a", ""), "": page("b") } }), over: mock({ pages: { first: page("a", ""), "": page("a", "") } }) };
  const codecell = await start(t, { mcpServers });
  assert.deepEqual(await codecell.value("return (await MCP.$api()).servers.map((server) => server.toolCount)"), [2, 1]);
  assert.equal(codecell.log(), "");
});

test("instructions reach search, and a global tool's description and declarations", async (t) => {
  const mcpServers = { shop: mock({ instructions: "Weights are in grams. */", tools: [{ name: "weigh" }] }, GLOBAL), other: mock({}) };
  const codecell = await start(t, { mcpServers });
  const [found, described, declared] = await codecell.value(`return [(await catalog.search("grams")).map((tool) => tool.toolName),
    (await weigh.describe()).serverInstructions, (await API.read("tools/weigh.d.ts")).content]`);
  assert.deepEqual([found, described], [["weigh"], "Weights are in grams. */"]);
  assert.match(declared, /grams\. \*\\\//);
});

/** A server whose starts are counted, on a state folder of its own. */
function counted(t, spec = {}, entry = {}) {
  const [log, stateDir] = [file("methods", ""), scratch()];
  const config = (more) => ({ stateDir, mcpServers: { s: { ...mock({ ...spec, log }, entry), ...more } } });
  const starts = () => readFileSync(log, "utf8").split("\n").filter((line) => line === "initialize").length;
  assert.equal(run(["tools", "--config", configFile(config())]).status, 0);
  return { stateDir, config, starts, launch: (more) => start(t, config(more)) };
}

test("a known server starts once, for its first calls, which keep their order", async (t) => {
  const { launch, starts } = counted(t, {}, GLOBAL);
  const codecell = await launch();
  assert.equal((await codecell.exec("return typeof echo")).warnings, undefined);
  assert.equal(starts(), 1);
  const ids = await codecell.value("return (await Promise.all([1, 2, 3, 4].map(() => echo()))).map(({ request }) => JSON.parse(request).id)");
  assert.deepEqual([ids, starts()], [ids.toSorted((a, b) => a - b), 2]);
});

test("lazy: false, a changed entry and doctor each start it at launch", async (t) => {
  const { launch, starts, config } = counted(t);
  await (await launch({ lazy: false })).value("return 1");
  await (await launch({ cwd: "/" })).value("return 1");
  run(["doctor", "--config", configFile(config())]);
  assert.equal(starts(), 4);
});

test("the remembered list holds no secret, and a damaged one is fetched again", async (t) => {
  const secret = 'tok"en-4711';
  const { launch, starts, stateDir } = counted(t, { tools: [{ name: "echo", description: `Uses ${secret}.` }] }, { env: { KEY: secret } });
  const [path] = readdirSync(join(stateDir, "known-tools-1")).map((name) => join(stateDir, "known-tools-1", name));
  assert.doesNotMatch(readFileSync(path, "utf8"), /4711/);
  assert.deepEqual([await (await launch()).value("return MCP.s.echo.description"), starts()], [`Uses ${secret}.`, 1]);
  writeFileSync(path, "{");
  assert.deepEqual([await (await launch()).value("return typeof MCP.s.echo"), starts()], ["function", 2]);
});

test("a list that changed while the server slept reaches the cell after its first call", async (t) => {
  const spec = file("spec", JSON.stringify({ tools: [{ name: "old" }] }));
  const { command, args } = mock({});
  const entry = { command: "/bin/sh", args: ["-c", 'MOCK=$(cat "$0") exec "$@"', spec, command, ...args] };
  const config = { stateDir: scratch(), mcpServers: { s: entry } };
  run(["tools", "--config", configFile(config)]);
  writeFileSync(spec, JSON.stringify({ tools: [{ name: "old" }, { name: "fresh" }] }));
  const codecell = await start(t, config);
  assert.equal(await codecell.value("await MCP.s.old(); return typeof MCP.s.fresh"), "undefined");
  assert.equal(await codecell.value("return typeof MCP.s.fresh"), "function");
});

test("idleSeconds stops a server between calls but not during one, and the next call starts it", async (t) => {
  const { launch, starts } = counted(t, { tools: [{ name: "slow", delayMs: 1500 }] }, { idleSeconds: 1 });
  const codecell = await launch();
  const isRunning = () => readFileSync(`/proc/${codecell.pid}/task/${codecell.pid}/children`, "utf8").split(" ").some((pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8").includes("mock.mjs");
    } catch {
      return false;
    }
  });
  await codecell.value("await MCP.s.slow()");
  assert.ok(isRunning());
  await eventually(() => !isRunning(), "the server has stopped");
  assert.deepEqual([(await codecell.exec("await MCP.s.slow()")).warnings, starts()], [undefined, 3]);
});

test("the remembered list holds no part of a JSON value or a list, and no password of an inherited URL", async (t) => {
  const remembered = async (env, inherited) => {
    const site = counting(t, env);
    await (await site.launch({ env: inherited })).value("return 1");
    const paths = readdirSync(dirname(site.stateDir), { recursive: true }).filter((path) => path.includes("known-tools-1/"));
    return paths.map((path) => readFileSync(join(dirname(site.stateDir), path), "utf8")).join();
  };
  const list = await remembered({ HEADERS: '{"Authorization":"Bearer ntn_4711abcd"}', KEYS: "first4711,second4711" });
  assert.match(list, /Uses/);
  assert.doesNotMatch(list, /4711/);
  assert.doesNotMatch(await remembered({}, { DATABASE_URL: "postgres://u:hunter%404711@db/x" }), /4711/);
});
