// Each member of `page` is a call of the browser tool, so it is denied, approved, retried, resumed and replayed like one.
import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { assertFailed, run, scratch } from "./support/codecell.mjs";
import { assertValue, installation } from "./support/installation.mjs";
import { BROWSER, crash, openShop } from "./support/shop.mjs";

const withBrowser = (t, settings) => installation(t, {}, {}, { browser: BROWSER, ...settings });
const button = (name) => `page.getByRole("button", { name: "${name}" })`;

test("a denied act is denied by every route to it", async (t) => {
  const shop = await openShop(t);
  const add = button("Add");
  const routes = {
    "browser:act:click": [`${add}.click()`, `${add}.dblclick()`, 'page.click("#add")', "page.mouse.click(5, 5)", "page.mouse.down()", 'page.getByLabel("Agree").check()', `${add}.dispatchEvent("click")`, `browser({ action: "act", kind: "click", ref: ${add} })`],
    "browser:act:type": ['page.getByLabel("Agree").fill("a")', `${add}.pressSequentially("a")`, 'page.keyboard.type("a")', 'page.keyboard.insertText("a")'],
    "browser:act:press": [`${add}.press("Enter")`, 'page.keyboard.press("Enter")', 'page.keyboard.down("Enter")'],
    "browser:act:evaluate": ["page.evaluate(() => 1)", `${add}.evaluateAll(() => 1)`, "page.waitForFunction(() => 1)", 'page.$$eval("p", () => 1)'],
    "browser:snapshot": ["page.snapshot()", `${add}.ariaSnapshot()`],
    "browser:text": ["page.markdown()", "page.content()", `${add}.innerText()`],
    "browser:requests": ["page.waitForResponse(/a/)"],
    "browser:upload": [`${add}.setInputFiles([])`],
  };
  const codecell = await withBrowser(t, { policy: { deny: Object.keys(routes) } }).launch();
  await codecell.value(`await page.goto("${shop.origin}/a");`);
  for (const route of Object.values(routes).flat()) assert.equal(await codecell.value(`return ${route}.then(() => "done", (error) => error.code);`), "denied", route);
  assert.deepEqual(shop.posts, []);
});

test("a person sees the locator and the address, and the click goes only to that page", async (t) => {
  const site = withBrowser(t, { policy: { approve: ["browser:act:click"] } });
  const [shop, codecell] = [await openShop(t), await site.launch()];
  const cell = `await page.goto("${shop.origin}/a");
    const [response] = await Promise.all([page.waitForResponse("**/add/*"), ${button("Add")}.click()]);
    return [response.status(), page.url()];`;
  const runId = await codecell.suspend(cell);
  assert.ok(site.command("runs", "show", runId).stdout.includes(`click getByRole("button", { name: "Add" }) at ${shop.origin}/a`));
  assert.deepEqual(shop.posts, []);
  site.command("runs", "approve", runId);
  assertValue(await codecell.wait(runId), [200, `${shop.origin}/a`]);

  const stale = await codecell.suspend(`await ${button("Pay")}.click();`);
  await codecell.value(`await page.goto("${shop.origin}/b");`);
  site.command("runs", "approve", stale);
  assertFailed(await codecell.wait(stale), "internal_error", /nothing was sent/);
  assert.deepEqual(shop.posts, ["/add/a"]);
});

test("a retry repeats no act, and gives the events of the first run again", async (t) => {
  const [shop, codecell] = [await openShop(t), await withBrowser(t).launch()];
  const cell = (last) => `await page.goto("${shop.origin}/a");
    const [response, download] = await Promise.all([
      page.waitForResponse("**/add/*"), page.waitForEvent("download"), ${button("Add")}.click(), page.getByRole("link").click()]);
    const seen = [response.status(), (await response.text()).includes("Page /add/a"), download.suggestedFilename()];
    await ${button(last)}.click({ timeout: 300 });
    await page.waitForURL("**/receipt");
    return [...seen, await page.getByRole("heading").innerText()];`;
  const failed = await codecell.exec(cell("Pay now"));
  assertFailed(failed, "internal_error", /^TimeoutError: .*\n  getByRole\("button", \{ name: "Pay" \}\)/s);
  assert.ok(failed.calls.some(({ summary }) => summary === `click getByRole("button", { name: "Add" }) at ${shop.origin}/a`), JSON.stringify(failed.calls));
  assertValue(await codecell.retry(failed, cell("Pay")), [200, true, "file.txt", "Page /receipt"]);
  assert.deepEqual([shop.posts, shop.loads("/a"), shop.loads("/file")], [["/add/a", "/pay/a"], 1, 1]);
});

test("a retry answers no dialog twice, and goes on in a popup", async (t) => {
  const shop = await openShop(t, (path) => `<h1>${path}</h1><button onclick='confirm("Sure?") && fetch("/add", { method: "POST" }).then(() => window.open("/popup"))'>Go</button>`);
  const codecell = await withBrowser(t).launch();
  const cell = (tag) => `await page.goto("${shop.origin}/a");
    page.on("dialog", (dialog) => dialog.accept());
    const [popup] = await Promise.all([page.waitForEvent("popup"), ${button("Go")}.click()]);
    return [await popup.locator("${tag}").innerText({ timeout: 1000 }), await page.locator("${tag}").innerText()];`;
  assertValue(await codecell.retry(await codecell.exec(cell("h2")), cell("h1")), ["/popup", "/a"]);
  assert.deepEqual(shop.posts, ["/add"]);
});

test("a run goes on after a kill with what it had read, and acts on no page that it has not seen", async (t) => {
  const site = withBrowser(t);
  const [shop, first] = [await openShop(t), await site.launch()];
  const runId = await first.suspend(`await page.goto("${shop.origin}/a");
    const [response] = await Promise.all([page.waitForResponse("**/add/*"), ${button("Add")}.click(), page.waitForTimeout(1).then(() => page.url())]);
    await yield_control();
    const blind = await ${button("Pay")}.click().then(() => "sent", (error) => error.message);
    await page.goto("${shop.origin}/b");
    await ${button("Add")}.click();
    return [response.url(), /restarted/.test(blind), page.url()];`);
  await crash(first);
  assertValue(await (await site.launch()).wait(runId), [`${shop.origin}/add/a`, true, `${shop.origin}/b`]);
  assert.deepEqual(shop.posts, ["/add/a", "/add/b"]);
});

test("a recording replays with no browser, overlapping calls and url() among them", async (t) => {
  const [shop, folder] = [await openShop(t), join(scratch(), "runs")];
  const codecell = await withBrowser(t).launch({ args: ["--record", folder] });
  const order = await codecell.value(`const order = [page.url()];
    await page.goto("${shop.origin}/a");
    const other = await browser.newPage();
    await Promise.all([
      page.waitForResponse((response) => response.url().includes("/add/")).then((response) => order.push(response.status())),
      other.goto("${shop.origin}/b").then(() => order.push(page.url())),
      ${button("Add")}.click().then(() => order.push(other.tabId)),
      ...[0, 1, 2].map((ms) => page.waitForTimeout(ms).then(() => order.push(page.isClosed()))),
    ]);
    return order;`);
  assert.equal(order.length, 7);
  await codecell.client.close();
  const [name] = readdirSync(folder);
  assert.match(readFileSync(join(folder, name), "utf8"), /getByRole/);
  assert.equal(run(["replay", folder]).stdout, "1 passed, 0 failed\n");
  assert.deepEqual(shop.posts, ["/add/a"]);
});

test("`page` stays with its tab for the run, which keeps that tab open", async (t) => {
  const shop = await openShop(t);
  const codecell = await withBrowser(t, { browser: { ...BROWSER, maxTabs: 1 } }).launch();
  const runId = await codecell.suspend(`await page.goto("${shop.origin}/a"); await yield_control(); await ${button("Add")}.click(); return page.url();`);
  await codecell.value(`await browser({ action: "open", url: "${shop.origin}/b" }); await browser({ action: "open", url: "${shop.origin}/c" });`);
  assertValue(await codecell.wait(runId), `${shop.origin}/a`);
  const open = await codecell.value('await browser.newPage(); return (await browser.pages()).map((each) => each.url());');
  assert.deepEqual([shop.posts, open], [["/add/a"], ["about:blank"]]);
});
