// codecell computes roles, names and states itself. Chromium's own accessibility tree is the oracle for them.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import test from "node:test";
import { DIFFERENCES, PAGES } from "./support/accessibility-pages.mjs";
import { accessibilityOracle } from "./support/chromium.mjs";
import { start } from "./support/codecell.mjs";

// The deliberate differences, as docs/reference/browser-reading.md lists them.
const DATE_FIELDS = ["Date", "DateTime", "InputTime"];
const RENAMED = {
  image: "img",
  DisclosureTriangle: "button",
  "doc-noteref": "link",
  ...Object.fromEntries(DATE_FIELDS.map((role) => [role, "textbox"])),
};
const UNLISTED = /^([A-Z].*|generic|none|text|rowgroup|sectionheader|sectionfooter|strong|emphasis|code)$/;
const NOT_NAMED_BY_CONTENT = /^(row|cell|gridcell|columnheader|rowheader|term)$/;
const STATES = ["checked", "disabled", "expanded", "invalid", "level", "pressed", "selected"];

function line(role, name, states) {
  const compared = states.filter((state) => STATES.includes(state.split("=")[0]) && (role === "heading" || !state.startsWith("level")));
  return [role, JSON.stringify(NOT_NAMED_BY_CONTENT.test(role) ? "" : name.replace(/\s+/g, " ").trim()), ...compared.toSorted()].join(" ");
}

function chromiumLines(node, depth = 0, parentRole = "") {
  const role = RENAMED[node.role.value] ?? node.role.value;
  const below = (...place) =>
    DATE_FIELDS.includes(node.role.value) ? [] : node.children.flatMap((child) => chromiumLines(child, ...place));
  const isPartOfAName = role === "img" && ["button", "link"].includes(parentRole);
  if (node.ignored || UNLISTED.test(role) || isPartOfAName) return below(depth, parentRole);
  const set = node.properties.filter(({ value }) => String(value.value) !== "false");
  const states = set.map(({ name, value }) => (String(value.value) === "true" ? name : `${name}=${value.value}`));
  return ["  ".repeat(depth) + line(role, node.name?.value ?? "", states), ...below(depth + 1, role)];
}

function snapshotLines(text) {
  const open = [];
  return [...text.matchAll(/^( *)- (\w+)(?: ("(?:[^"\\]|\\.)*"))?((?: \[[^\]]*\])*)/gm)].flatMap(([, indent, role, name, states]) => {
    while (open.at(-1) >= indent.length) open.pop();
    if (UNLISTED.test(role)) return [];
    return "  ".repeat(open.push(indent.length) - 1) + line(role, JSON.parse(name ?? '""'), states.match(/[\w=]+/g) ?? []);
  });
}

test("snapshots agree with Chromium's accessibility tree", async (t) => {
  const site = createServer((request, response) => {
    const name = decodeURIComponent(request.url.slice(1));
    const page = PAGES[name] ?? DIFFERENCES[name]?.[0];
    response.writeHead(page ? 200 : 404, { "content-type": "text/html; charset=utf-8" }).end(`<!doctype html>${page}`);
  });
  await once(site.listen(0, "127.0.0.1"), "listening");
  t.after(() => site.close());
  const codecell = await start(t, { browser: { headless: true, noSandbox: true, ssrfPolicy: { allowedHostnames: ["127.0.0.1"] } } });
  const browser = async (input) => {
    let result = await codecell.exec(`return browser(${JSON.stringify(input)})`);
    while (result.status === "waiting") result = await codecell.wait(result.runId);
    assert.equal(result.status, "completed", JSON.stringify(result));
    return result.value;
  };
  const status = await browser({ action: "start" });
  const treeOf = await accessibilityOracle(t, status.executablePath ?? status.detectedExecutablePath);

  for (const name of Object.keys({ ...PAGES, ...DIFFERENCES })) {
    await t.test(name, async () => {
      const url = `http://127.0.0.1:${site.address().port}/${encodeURIComponent(name)}`;
      const [tree] = await Promise.all([treeOf(url), browser({ action: "navigate", url })]);
      const [theirs, ours] = [chromiumLines(tree), snapshotLines((await browser({ action: "snapshot" })).text)];
      if (name in DIFFERENCES) return assert.deepEqual([theirs, ours], DIFFERENCES[name].slice(1));
      assert.notDeepEqual(theirs, []);
      assert.deepEqual(ours, theirs);
    });
  }
});
