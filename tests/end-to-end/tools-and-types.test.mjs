// `codecell tools` and `codecell types`.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { FIXTURE, configFile, inRepository, run, scratch, server } from "./support/codecell.mjs";

const reference = (name, ...args) => ({ command: process.execPath, args: [inRepository(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`), ...args] });
const mcpServers = { spaced: { ...FIXTURE, expose: undefined }, everything: reference("everything"), files: reference("filesystem", scratch()) };

function output(config, ...args) {
  const { status, stdout, stderr } = run([...args, "--config", config]);
  assert.equal(status, 0, stderr);
  return stdout;
}

function assertCompiles(files, options) {
  const folder = scratch();
  const compilerOptions = { strict: true, noEmit: true, target: "esnext", lib: ["esnext"], types: [], ...options };
  for (const [name, content] of Object.entries({ ...files, "tsconfig.json": JSON.stringify({ compilerOptions }) })) writeFileSync(join(folder, name), content);
  const { status, stdout } = spawnSync(inRepository("node_modules/.bin/tsc"), ["-p", folder], { encoding: "utf8" });
  assert.equal(status, 0, stdout);
}

test("tools lists and searches", () => {
  const config = configFile({ mcpServers: { fixture: FIXTURE } });
  assert.match(output(config, "tools"), /^greet\({ name\??: string.*\n {4}\w/m);
  assert.deepEqual(JSON.parse(output(config, "tools", "greet", "--json")).map((tool) => tool.callableName), ["greet"]);
  assert.match(run(["tools", "zzyzx", "--config", config]).stderr, /No tool matches/);
});

test("types declares every global, and the examples check against it", () => {
  const config = configFile({ mcpServers, browser: {} });
  const globals = JSON.parse(output(config, "exec", "-e", 'await MCP.spaced.greet({ name: "Ada" }); return Object.getOwnPropertyNames(globalThis);'));
  const types = output(config, "types");
  assert.match(types, /observed.*message: string/);
  const uses = `export type All = [${globals.map((name) => `typeof ${name}`)}];
    await new Promise((resolve) => setTimeout(resolve, 1));
    image(await browser({ action: "screenshot" }));
    image((await namespaces.MCP.everything.getTinyImage()).content[1]);
    text((await MCP.spaced.greet.describe()).observedOutput);
    // @ts-expect-error
    await MCP.everything.getSum({ a: "1", b: 2 });`;
  assertCompiles({ "codecell.d.ts": types, "uses.mts": uses });

  const folder = inRepository("examples/cells");
  const cells = readdirSync(folder).filter((name) => name.endsWith(".js"));
  const wrapped = cells.map((name) => [name, `async () => {${readFileSync(join(folder, name), "utf8")}};`]);
  // The examples are plain JavaScript: no parameter has a type, and a failed match is left to throw.
  assertCompiles({ "codecell.d.ts": types, ...Object.fromEntries(wrapped) }, { allowJs: true, checkJs: true, noImplicitAny: false, strictNullChecks: false });
});

test("types compiles with no tools, and with awkward names", () => {
  const TOOLS = JSON.stringify(["image", "delete", "2fa", "ToolHandle", "Browser", "text"].map((name) => ({ name, description: "*/ oops" })));
  const listing = (expose) => server("tests/end-to-end/support/listed-tools.mjs", { expose, env: { TOOLS } });
  for (const config of [{}, { browser: {}, mcpServers: { plain: listing("global"), class: listing() } }]) {
    assertCompiles({ "codecell.d.ts": output(configFile(config), "types") });
  }
});
