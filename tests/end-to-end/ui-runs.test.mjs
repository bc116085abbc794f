// The page's list of runs, one run, and the tools, in a real browser.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { FIXTURE, inRepository, run, scratch } from "./support/codecell.mjs";
import { assertValue } from "./support/installation.mjs";
import { PHONE, link, openRun, press, see, untilTexts, withPage } from "./support/ui.mjs";

const titles = (page) => page.getByRole("rowheader").getByRole("link");
const block = (page, name) => page.getByRole("group", { name, exact: true });
const call = (page, name) => page.getByRole("button", { name });

test("the list", async (parent) => {
  const { page, site, exec } = await withPage(parent);

  await parent.test("with no runs it names a command, which gives it one", async () => {
    await see(page, /There are no runs yet.*codecell exec -e 'return 1 \+ 1'/);
    assert.equal(site.command("exec", "-e", "return 1 + 1").status, 0);
    await untilTexts(titles(page), ["return 1 + 1"]);
  });

  await parent.test("a run comes and ends with no reload", async () => {
    const result = exec("Slow one", `await act({ key: "slow", after: ${site.gate("slow")} })`);
    await page.getByRole("row", { name: /Slow one running codecell-tests/ }).waitFor();
    site.open("slow");
    await result;
    await page.getByRole("row", { name: /Slow one completed codecell-tests .* m?s 1$/ }).waitFor();
  });

  await parent.test("it is filtered by status, and searched", async () => {
    await exec("Bad one", 'throw new Error("100% Broken")');
    await page.getByLabel("Status").selectOption("failed");
    await untilTexts(titles(page), ["Bad one"]);
    await page.getByLabel("Status").selectOption("");
    for (const [words, found] of [["ONE", ["Bad one", "Slow one"]], ["%", ["Bad one"]], ["act", ["Slow one"]], ["zebra", []]]) {
      await page.getByRole("searchbox").fill(words);
      await untilTexts(titles(page), found);
    }
    await see(page, "No run matches.");
  });

  await parent.test("older runs are on further pages", async () => {
    for (let count = 0; count < 50; count++) await exec("Filler", "return 0");
    await page.getByRole("searchbox").fill("");
    await untilTexts(titles(page), Array(50).fill("Filler"));
    await press(page, "Older");
    await untilTexts(titles(page), ["Bad one", "Slow one", "return 1 + 1"]);
  });
  assert.deepEqual(page.faults, []);
});

test("with no history the page says how to get one, and shows waiting runs", async (t) => {
  const { page, exec, codecell } = await withPage(t, { history: undefined });
  await see(page, /finished ones are not kept.*history: \{ days: 7 \}/);
  const { runId } = await exec("Paused", "await yield_control()");
  await openRun(page, "Paused", "waiting");
  await codecell.wait(runId);
  await see(page, /This run has ended, and is not kept. Set `history`/);
});

test("a run", async (parent) => {
  const cellsDir = scratch();
  const { page, site, exec, codecell, audited } = await withPage(parent, { cellsDir });
  const source = (fails) => `const both = await Promise.all([
    act({ key: "a", after: ${site.gate("both")} }),
    look({ key: "b", after: ${site.gate("both")} })]);
    text("both came");
    await yield_control();
    await act({ key: "c", fails: ${fails} });
    return both.map(({ key }) => key);`;
  const started = exec("First try", source(true));

  await parent.test("shows its calls while they run", async () => {
    await openRun(page, "First try", "running");
    await untilTexts(page.locator("button.call .status"), ["running", "running"]);
  });
  site.open("both");
  const { retryId } = await codecell.wait((await started).runId);

  await parent.test("marks the failing line, and shows overlap, waiting and each call", async () => {
    await see(page.locator('.source [data-line="6"]'), "failed here");
    await see(block(page, "Error"), "c was refused");
    await untilTexts(page.locator(".timeline .status"), ["waiting", "done", "done", "failed"]);
    const [a, b] = await Promise.all([0, 1].map((index) => page.locator("button.call .bar").nth(index).boundingBox()));
    assert.ok(a.x < b.x + b.width && b.x < a.x + a.width);
    await call(page, /look key/).click();
    await see(page, "look, from line 3. It ran.");
    await see(block(page, "Arguments"), '"key": "b"');
    await untilTexts(block(page, "Result"), ['{ "key": "b", "times": 1 }']);
    assert.equal(await page.locator(".source .chosen").getAttribute("data-line"), "3");
  });

  await parent.test("shows a retry's output and value, and links to what it reused", async () => {
    await codecell.wait((await exec("Second try", source(false), { retryOf: retryId })).runId);
    await openRun(page, "Second try");
    await untilTexts(block(page, "Output"), ["both came"]);
    await untilTexts(block(page, "Value"), ['[ "a", "b" ]']);
    await untilTexts(page.locator("button.call .status"), ["reused", "reused", "done"]);
    await call(page, /look key/).click();
    await link(page, "call 2 of the earlier run");
    await page.getByRole("heading", { name: "First try" }).waitFor();
    await see(page, "look, from line 3. It ran.");
  });

  await parent.test("marks the line of a syntax error", async () => {
    await exec("Misspelt", "const a = 1;\nconst b = ;\nreturn a;");
    await openRun(page, "Misspelt", "failed");
    await see(page.locator('.source [data-line="2"]'), "failed here");
  });

  await parent.test("is downloaded as a recording that replays, and saved as a cell", async () => {
    await exec("Count once", 'return (await act({ key: "counted" })).times;');
    await openRun(page, "Count once");
    const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Download recording")]);
    const path = join(scratch(), download.suggestedFilename());
    await download.saveAs(path);
    const replayed = run(["replay", path]);
    assert.equal(replayed.status, 0, replayed.stdout + replayed.stderr);

    for (const [name, answer] of [["../count", /Nothing was saved: a name has/], ["count", /Saved as .*count\.js/], ["count", /exists. Choose another name/]]) {
      await page.getByLabel("Name of the saved cell").fill(name);
      await press(page, "Save as a cell");
      await see(page, answer);
    }
    assert.ok(existsSync(join(cellsDir, "count.js")));
    assert.match((await audited("saved")).by, /^ui:/);
    assertValue(await (await site.launch()).exec("return cells.count()"), 2);
  });

  await parent.test("has many calls on pages, which a filter searches", async () => {
    await exec("Many", "for (let key = 1; key <= 120; key++) await look({ key, fails: key === 110 }).catch(() => {});");
    await openRun(page, "Many");
    await page.getByRole("combobox").selectOption({ label: "101 to 120 of 120" });
    await call(page, /look key: 120/).waitFor();
    await page.getByLabel("Filter").fill("failed");
    await untilTexts(page.locator("button.call .n"), ["110"]);
  });
  assert.deepEqual(page.faults, []);
});

test("the tools, and the state of each server", async (t) => {
  const mcpServers = { near: FIXTURE, far: { ...FIXTURE, expose: undefined }, broken: { command: join(scratch(), "missing") } };
  const { page, ui } = await withPage(t, { mcpServers });
  await link(page, "Tools");
  await see(page.getByRole("listitem").filter({ hasText: /^near/ }), /^(up|idle)$/);
  await see(page.getByRole("listitem").filter({ hasText: /^broken down/ }), "was not found");
  await page.getByLabel("Filter").fill("echo");
  await untilTexts(page.locator("summary code").filter({ hasText: /echo$/ }), ["MCP.far.echo", "echo"]);
  await ui.stop();
  await see(page, "codecell does not answer.");
});

test("hostile text stays text on every screen, which fits a phone", async (t) => {
  const hostile = `<img src=/taken onerror="window.taken=1"><script>window.taken=1</script>\u202e${"W".repeat(40)}`;
  const shown = hostile.replace("\u202e", "\\u{202e}");
  const tools = [{ name: "purge", description: hostile, asks: hostile }];
  const evil = { ...FIXTURE, args: [inRepository("tests/conformance/field/mock.mjs")], env: { MOCK: JSON.stringify({ tools }) } };
  const { page, exec } = await withPage(t, { mcpServers: { evil, fixture: FIXTURE } }, { ...PHONE, colorScheme: "dark" });
  const text = `const s = ${JSON.stringify(hostile)};`;
  await exec(hostile, `${text} text(s); await echo({ value: s }).catch(() => {}); throw new Error(s);`);
  await exec("Asks", "await purge()");
  async function check(...scopes) {
    for (const scope of scopes) await see(scope, shown);
    assert.equal(await page.locator("body :is(img, script)").count(), 0);
    assert.deepEqual(await page.evaluate(() => [window.taken, document.documentElement.scrollWidth - innerWidth]), [undefined, 0]);
  }
  await check(page.getByRole("table"));
  await openRun(page, shown, "failed");
  await call(page, /echo/).click();
  await see(block(page, "Arguments"), "<img src=/taken");
  await check(page.locator("h1"), block(page, "Output"), block(page, "Error"));
  await link(page, /^Inbox/);
  await check(page.getByRole("article"));
  await link(page, "Tools");
  await page.locator("summary", { hasText: "purge" }).click();
  await check(page.locator("details[open] p"));
  assert.deepEqual(page.faults, []);
  assert.equal(await page.evaluate(() => getComputedStyle(document.body).backgroundColor), "rgb(20, 23, 28)");

  // The policy would stop markup too, were some ever to get in.
  await assert.rejects(page.evaluate(() => (document.body.innerHTML = "<b>")), /TrustedHTML/);
  const breach = page.evaluate(() => new Promise((resolve) => {
    addEventListener("securitypolicyviolation", ({ effectiveDirective }) => effectiveDirective === "img-src" && resolve(effectiveDirective));
    new Image().src = "/taken";
  }));
  assert.equal(await breach, "img-src");
});

test("the libraries in the binary are those that package.json names", () => {
  for (const [copy, original] of Object.entries({
    "preact.mjs": "preact/dist/preact.mjs",
    "hooks.mjs": "preact/hooks/dist/hooks.mjs",
    "preact.LICENSE": "preact/LICENSE",
    "htm.mjs": "htm/dist/htm.mjs",
    "htm.LICENSE": "htm/LICENSE",
  })) {
    assert.ok(readFileSync(inRepository(`js/ui/vendor/${copy}`)).equals(readFileSync(inRepository(`node_modules/${original}`))), `Copy node_modules/${original} to js/ui/vendor.`);
  }
});
