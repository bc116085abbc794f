// Runs the examples in README.md and docs/, and checks their links and length.
//
//   sh      runs in its page's one bash, in a folder and a HOME of its own. After `<!-- fails -->` it must fail.
//           If it ends with `&`, the next block waits for its stated output.
//   js      is a cell, which must complete with no warning.
//   json5   is a configuration, which must load with no warning.
//   text    is the output of the block before it, where `…` stands for any text.
//
// Any other block needs `<!-- not run: WHY -->` on the line before it.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { existsSync, readFileSync, readdirSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { dirname, join, resolve } from "node:path";
import { describe, test } from "node:test";
import { serveSite } from "../../examples/demo/site.mjs";
import { BINARY, file, inRepository, run, scratch, start } from "./support/codecell.mjs";
import { descendants, killAll } from "./support/processes.mjs";

const MAX_WORDS = 22_000;
const MAX_NOT_RUN = 4;
const TUTORIAL = "docs/tutorial.md";
const SITE_PORT = 8080;
/** Their commands build, install or measure. Their links and words are checked all the same. */
const PAGES_NOT_RUN = ["docs/installing.md", "docs/performance.md", "docs/savings.md"];
const FENCE = /^(?:<!-- (.*) -->\n)? *```(.*)\n([^]*?)^ *```$/gm;

const read = (page) => readFileSync(inRepository(page), "utf8");
const prose = (page) => read(page).replace(FENCE, "");
const docs = readdirSync(inRepository("docs"), { recursive: true }).filter((name) => name.endsWith(".md")).map((name) => `docs/${name}`);
const pages = ["README.md", ...docs.toSorted()];

function examplesOf(page) {
  const text = read(page);
  const found = [];
  for (const { 1: mark, 2: language, 3: code, index } of text.matchAll(FENCE)) {
    const block = { page, where: `${page}:${text.slice(0, index).split("\n").length}`, mark, language, code, isRun: !mark?.startsWith("not run: ") };
    const last = found.at(-1);
    if (block.isRun && language === "text" && last?.isRun && ["sh", "js"].includes(last.language) && !last.output) last.output = code.trim();
    else found.push(block);
  }
  return found;
}

const examples = pages.filter((page) => !PAGES_NOT_RUN.includes(page)).flatMap(examplesOf);
const runnable = (language) => examples.filter((example) => example.isRun && example.language === language);

function isStated({ output }, printed) {
  const literal = (part) => part.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  // A line that is only `…` may also stand for no line.
  const pattern = `${output}\n`.split(/^…\n|…/m).map(literal).join("[^]*");
  return output === undefined || new RegExp(`^${pattern}$`).test(`${printed.trim()}\n`);
}

const assertStated = (example, printed) => assert.ok(isStated(example, printed), `${example.where} states\n${example.output}\nbut printed\n${printed}`);

/** The tutorial's server, which the other pages take for granted. */
function fileServer() {
  const notes = dirname(file("party.csv", "Ada,13:05,4\n"));
  return { files: { command: inRepository("node_modules/.bin/mcp-server-filesystem"), args: [notes] } };
}

/** Starts a new user's bash in what looks like a checkout, and gives a function that runs an example in it. */
function shell(t, variables) {
  const [cwd, HOME, bin] = [scratch(), scratch(), scratch()];
  for (const name of ["examples", "node_modules"]) symlinkSync(inRepository(name), join(cwd, name));
  symlinkSync(resolve(BINARY), join(bin, "codecell"));
  const env = { HOME, PATH: [bin, dirname(process.execPath), process.env.PATH].join(":"), ...variables };
  const bash = spawn("bash", ["--noprofile", "--norc"], { cwd, env, stdio: ["pipe", "pipe", "inherit"] });
  t.after(() => killAll([bash.pid, ...descendants(bash.pid)]));
  let printed = "";
  const news = new EventEmitter();
  bash.stdout.setEncoding("utf8").on("data", (chunk) => ((printed += chunk), news.emit("data")));
  bash.stdin.write("exec 2>&1; trap 'has_failed=1' ERR\n");

  return async (example) => {
    const signal = AbortSignal.timeout(60_000);
    const until = async (condition) => {
      while (!condition()) await once(news, "data", { signal }).catch(() => assert.fail(`${example.where} got no further than\n${printed}`));
    };
    const id = randomUUID();
    const end = new RegExp(`${id} (\\d)\n`);
    printed = "";
    bash.stdin.write(`has_failed=0; {\n${example.code}} </dev/null; echo ${id} $has_failed\n`);
    await until(() => end.test(printed));
    assert.equal(end.exec(printed)[1] === "1", example.mark === "fails", `${example.where} printed\n${printed}`);
    printed = printed.replace(end, "");
    if (example.code.endsWith("&\n")) await until(() => isStated(example, printed));
    assertStated(example, printed);
    if (!example.output?.startsWith("warning")) assert.doesNotMatch(printed, /\bWARN\b|^warning/m, example.where);
  };
}

/** The port that the tutorial names, unless another program has it. */
async function freePort(wanted) {
  const server = createServer().listen(wanted, "127.0.0.1");
  if (await once(server, "listening").then(() => false, () => true)) return freePort(0);
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

test("every block is run, or says why not", () => {
  for (const { where, language, mark } of examples.filter((example) => example.isRun)) {
    assert.ok(["sh", "js", "json5"].includes(language) && [undefined, "fails"].includes(mark), `${where} is neither run nor marked`);
  }
  const notRun = examples.filter((example) => !example.isRun);
  assert.ok(notRun.length <= MAX_NOT_RUN && notRun.every(({ page }) => page !== TUTORIAL), notRun.map(({ where }) => where).join(", "));
});

test("every relative link and anchor resolves", () => {
  const slug = (heading) => heading.toLowerCase().replace(/[^\p{L}\p{N} _-]/gu, "").replaceAll(" ", "-");
  const anchors = (page) => [...prose(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) => slug(heading));
  const broken = [...pages, "tests/README.md"].flatMap((page) =>
    [...prose(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      return existsSync(inRepository(target)) && (!anchor || anchors(target).includes(anchor)) ? [] : [`${page}: ${link.slice(1)}`];
    }));
  assert.deepEqual(broken, []);
});

test("the index links every page", () => {
  const index = read("docs/README.md");
  assert.deepEqual(docs.filter((page) => page !== "docs/README.md" && !index.includes(`(${page.slice("docs/".length)})`)), []);
});

test("the manual is short", () => {
  const words = docs.map(read).join("\n").match(/\S+/g).length;
  assert.ok(words <= MAX_WORDS, `docs/ has ${words} words`);
});

test("every configuration loads with no warning", () => {
  for (const { where, code } of runnable("json5")) {
    const variables = Object.fromEntries([...code.matchAll(/\$\{(\w+)\}/g)].map(([, name]) => [name, randomUUID()]));
    // This command reads the whole file, and starts and contacts nothing that the file names.
    const { status, stderr } = run(["browser", "status", "--config", file("config.json", code)], { env: { HOME: scratch(), PATH: process.env.PATH, ...variables } });
    assert.deepEqual({ where, status, stderr }, { where, status: 0, stderr: "" });
  }
});

describe("the examples do what the pages state", { concurrency: 3 }, () => {
  test("the tutorial, word for word", async (t) => {
    const port = await freePort(SITE_PORT);
    const enter = shell(t);
    for (const example of runnable("sh").filter(({ page }) => page === TUTORIAL)) {
      await enter({ ...example, code: example.code.replaceAll(SITE_PORT, port), output: example.output?.replaceAll(SITE_PORT, port) });
    }
  });

  test("the cells, and the table of the browser's actions", async (t) => {
    const { origin, close } = await serveSite();
    t.after(close);
    const codecell = await start(t, {
      browser: { headless: true, ssrfPolicy: { allowedHostnames: ["127.0.0.1"] } },
      mcpServers: fileServer(),
      secrets: { password: { value: randomUUID(), origins: [origin] } },
    }, { env: { HOME: scratch() } });
    for (const example of runnable("js")) {
      const result = await codecell.call("exec", { code: example.code.replaceAll(`http://127.0.0.1:${SITE_PORT}`, origin), awaitResults: true });
      assert.deepEqual([result.status, result.warnings], ["completed", undefined], `${example.where}: ${JSON.stringify(result)}`);
      assertStated(example, typeof result.value === "string" ? result.value : JSON.stringify(result.value));
    }

    const actions = await codecell.value("return (await browser.describe()).parameters.properties.action.enum");
    const table = /^## Actions$([^]*?)^## /m.exec(read("docs/reference/browser.md"))[1];
    const listed = table.match(/^\|[^|]*/gm).join().match(/(?<=`)\w+(?=`)/g);
    assert.deepEqual(actions.filter((action) => !listed.includes(action)), []);
  });

  for (const page of new Set(runnable("sh").map((example) => example.page).filter((name) => name !== TUTORIAL))) {
    test(`the commands of ${page}`, async (t) => {
      const enter = shell(t, { CODECELL_CONFIG: file("codecell.json", JSON.stringify({ mcpServers: fileServer() })) });
      for (const example of runnable("sh").filter((one) => one.page === page)) await enter(example);
    });
  }
});
