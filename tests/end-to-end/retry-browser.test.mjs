// A retry in the browser: no act is repeated, skipped or sent to another page.
import assert from "node:assert/strict";
import test from "node:test";
import { assertReason, assertValue, installation, statuses } from "./support/installation.mjs";
import { BROWSER, BROWSER_ENDINGS, killBrowser, openShop } from "./support/shop.mjs";

const browsing = (t) => installation(t, {}, {}, { browser: BROWSER });

function advisedRerun({ error }) {
  assert.match(error, /rerun: \[[\d, ]+\]/);
  return JSON.parse(/rerun: (\[[\d, ]+\])/.exec(error)[1]);
}

/** Cells on a shop of their own. `fail` runs one that throws at its end. */
async function cells(t, codecell) {
  const shop = await openShop(t);
  return {
    shop,
    other: (body) => codecell.value(shop.cell(body)),
    retry: (failed, body, rerun) => codecell.retry(failed, shop.cell(body), rerun),
    async fail(body) {
      const failed = await codecell.exec(shop.cell(`${body} throw new Error("on purpose");`));
      assert.match(failed.error, /^Error: on purpose/);
      return failed;
    },
  };
}

test("retries in one browser", async (parent) => {
  const site = browsing(parent);
  const codecell = await site.launch();
  const scenario = (name, body) => parent.test(name, async (t) => body(await cells(t, codecell)));

  await scenario("equal steps are reused, the next is sent, and each has a summary", async ({ shop, fail, retry }) => {
    const steps = 'await go("/a"); await click(await refOf("Add")); await click("#add");';
    const failed = await fail(steps);
    assert.deepEqual(failed.calls.slice(2), [
      { n: 3, tool: "browser", summary: 'click "Add"', status: "done" },
      { n: 4, tool: "browser", summary: "click #add", status: "done" },
    ]);
    const mended = await retry(failed, `${steps} return outcome(click("#pay"));`);
    assertValue(mended, "done");
    assert.deepEqual([mended.reusedCalls, mended.warnings, shop.loads("/a")], [4, undefined, 1]);
    assert.deepEqual(shop.posts, ["/add/a", "/add/a", "/pay/a"]);
  });

  await scenario("a click whose post led to a refused address is not sent again", async ({ shop, retry }) => {
    const steps = 'await go("/refused"); await click("#pay");';
    const failed = await codecell.exec(shop.cell(steps));
    assert.match(failed.error, /navigation_blocked/);
    assert.notEqual(failed.calls[1].status, "failed");
    assert.equal((await retry(failed, steps)).status, "failed");
    assert.deepEqual(shop.posts, ["/pay/refused"]);
  });

  await scenario("a click that found no element leaves the page as it was", async ({ shop, other, retry }) => {
    const failed = await codecell.exec(shop.cell('await go("/a"); await click("#pya", { timeoutMs: 500 });'));
    assert.deepEqual(statuses(failed), ["done", "failed"]);
    await other("await read();");
    assertValue(await retry(failed, 'await go("/a"); return outcome(click("#pay"));'), "done");
    assert.deepEqual([shop.posts, shop.loads("/a")], [["/pay/a"], 1]);
  });

  await scenario("the same click at another address is a new call", async ({ shop, fail, retry }) => {
    const failed = await fail('await go("/a?record=1"); await click("#add");');
    assertValue(await retry(failed, 'await go("/a?record=2"); return outcome(click("#add"));'), "done");
    assert.deepEqual(shop.posts, ["/add/a?record=1", "/add/a?record=2"]);
  });

  for (const [what, target, summary] of [["selector", '"#add"', "click #add"], ["name, under a new ref,", 'await refOf("Add")', 'click "Add"']]) {
    await scenario(`a click on the same ${what} is neither skipped nor sent once the page was loaded again`, async ({ shop, fail, retry }) => {
      const failed = await fail(`await go("/a"); await click(${target});`);
      const detour = `await go("/b"); await go("/a"); await click(${target}); return "added";`;
      const refused = await retry(failed, detour);
      assertReason(refused, "internal_error", "retry_conflict");
      assert.ok(refused.error.includes(summary), refused.error);
      assert.deepEqual(shop.posts, ["/add/a"]);
      assertValue(await retry(refused, detour, advisedRerun(refused)), "added");
      assert.deepEqual(shop.posts, ["/add/a", "/add/a"]);
    });
  }

  await scenario("a new act is not sent to a page that the record has moved on", async ({ shop, fail, retry }) => {
    const failed = await fail('await go("/a"); await click("#pay");');
    const mended = 'await go("/a"); await click("#add"); await click("#pay"); return "paid";';
    const refused = await retry(failed, mended);
    assertReason(refused, "internal_error", "retry_conflict");
    assert.match(refused.error, /click #pay/);
    assert.deepEqual([advisedRerun(refused), shop.posts], [[1, 2], ["/pay/a"]]);
    assertValue(await retry(refused, mended, [1, 2]), "paid");
    assert.deepEqual(shop.posts, ["/pay/a", "/add/a", "/pay/a"]);
  });

  for (const [what, move] of [["navigated", 'await go("/b");'], ["acted on", 'await click("#agree");']]) {
    await scenario(`a new act is not sent to a page that another cell has ${what}`, async ({ shop, fail, other, retry }) => {
      const failed = await fail('await go("/a");');
      await other(move);
      const mended = 'await go("/a"); return outcome(click("#pay"));';
      assertValue(await retry(failed, mended), "retry_conflict");
      assert.deepEqual(shop.posts, []);
      assertValue(await retry(failed, mended, [1]), "done");
      assert.deepEqual(shop.posts, ["/pay/a"]);
    });
  }

  await scenario("a script is an act", async ({ shop, fail, retry }) => {
    const steps = `await go("/a"); await browser({ action: "act", kind: "evaluate", fn: '() => post("/script")' });`;
    assert.equal((await retry(await fail(steps), steps)).reusedCalls, 2);
    assert.deepEqual(shop.posts, ["/script"]);
  });

  for (const [what, after, fresh] of [
    ["nothing", "", true],
    ["only a read", 'await browser({ action: "snapshot" });', true],
    ["another tool's effect", 'await act({ key: "after a read" });', false],
  ]) {
    await scenario(`a read that ${what} followed is ${fresh ? "made afresh" : "reused"}`, async ({ shop, fail, retry }) => {
      const signal = shop.hold("/signal");
      const steps = `await go("/late"); const ready = (await read()).includes("Ready"); ${after}`;
      const failed = await fail(steps);
      signal();
      await shop.untilPost("/ready");
      assertValue(await retry(failed, `${steps} return ready;`), fresh);
      assert.deepEqual([shop.loads("/late"), site.effects()], [1, fresh ? [] : ["after a read"]]);
    });
  }

  for (const [what, move] of [["closed", 'await browser({ action: "close" });'], ["moved", 'await go("/b");']]) {
    await scenario(`the record answers a read, with a warning, if another cell ${what} its tab`, async ({ fail, other, retry }) => {
      const steps = 'await go("/a"); const page = await read();';
      const failed = await fail(steps);
      await other(move);
      const mended = await retry(failed, `${steps} return page.includes("Page /a");`);
      assertValue(mended, true);
      assert.deepEqual([mended.reusedCalls, mended.warnings?.length], [2, 1]);
    });
  }

  await scenario("a new read is sent with a warning after the record's later acts, and refused at another address", async ({ shop, fail, retry }) => {
    const failed = await fail('await go("/a"); await click("#add");');
    const mended = await retry(failed, 'await go("/a"); const page = await read(); await click("#add"); return page.includes("Page /a");');
    assertValue(mended, true);
    assert.deepEqual([mended.reusedCalls, mended.warnings?.length, shop.posts], [2, 1, ["/add/a"]]);
    const loop = (more) => `const pages = []; for (const path of ["/b", "/c"]) { await go(path); pages.push((await read(${more})).match(/Page (.+)/)[1]); }`;
    const [looped, changed] = [await fail(loop("")), `${loop("{ maxChars: 500 }")} return pages;`];
    const refused = await retry(looped, changed);
    assertReason(refused, "internal_error", "retry_conflict");
    assertValue(await retry(refused, changed, advisedRerun(refused)), ["/b", "/c"]);
  });

  await scenario("a change of timeouts alone is no change", async ({ shop, fail, retry }) => {
    const failed = await fail('await go("/a"); await click("#add");');
    const mended = await retry(failed, 'await go("/a", { timeoutMs: 9000 }); await click("#add", { timeoutMs: 9000 });');
    assert.deepEqual([mended.status, mended.reusedCalls, shop.posts], ["completed", 2, ["/add/a"]]);
  });

  await scenario("an act that was done in a batch is known outside it", async ({ shop, fail, retry }) => {
    const batch = 'await browser({ action: "act", kind: "batch", actions: ["#agree", "#add"].map((selector) => ({ kind: "click", selector })) });';
    const failed = await fail(`await go("/a"); ${batch}`);
    assertValue(await retry(failed, 'await go("/b"); await go("/a"); return outcome(click("#add"));'), "retry_conflict");
    assert.deepEqual(shop.posts, ["/add/a"]);
  });

  await scenario("the same retry twice gets the same list of tabs", async ({ fail, retry }) => {
    const count = '(await browser({ action: "tabs" })).tabCount';
    const failed = await fail(`await go("/a"); ${count};`);
    const mended = `await go("/a"); await newTab(); return (await act({ key: "tabs " + ${count} })).times;`;
    for (let i = 0; i < 2; i++) assertValue(await retry(failed, mended), 1);
    assert.equal(site.effects().filter((key) => key.startsWith("tabs")).length, 1);
  });

  await scenario("a download is reused with the click that caused it", async ({ shop, fail, retry }) => {
    const steps = `await go("/a");
      const [{ download }] = await Promise.all([browser({ action: "waitfordownload", timeoutMs: 10000 }), click("#file")]);`;
    const mended = await retry(await fail(steps), `${steps} return download.suggestedFilename;`);
    assertValue(mended, "file.txt");
    assert.deepEqual([mended.reusedCalls, shop.loads("/file")], [3, 1]);
  });

  await scenario("a call without targetId goes to the tab that the reused calls left current", async ({ shop, fail, other, retry }) => {
    const steps = 'await newTab(); await go("/a");';
    const failed = await fail(steps);
    await other('await newTab(); await go("/b");');
    assertValue(await retry(failed, `${steps} return outcome(click("#pay"));`), "done");
    assert.deepEqual(shop.posts, ["/pay/a"]);
  });

  await scenario("a change in one tab leaves another's calls reused", async ({ shop, fail, retry }) => {
    const steps = (second) => `const tabs = [await newTab(), await newTab()];
      for (const [targetId, path] of [[tabs[1], "${second}"], [tabs[0], "/a"]]) { await go(path, { targetId }); await click("#add", { targetId }); }`;
    assertValue(await retry(await fail(steps("/b")), `${steps("/c")} return 1;`), 1);
    assert.deepEqual(shop.posts, ["/add/b", "/add/a", "/add/c"]);
  });

  await scenario("a click that was never answered is unknown, and only a rerun sends it again", async ({ shop, retry }) => {
    const answer = shop.hold("/pay/a");
    const steps = 'await go("/a"); await click("#pay"); return "paid";';
    const running = codecell.exec(shop.cell(steps));
    await shop.untilPost("/pay/a");
    await killBrowser(codecell);
    const failed = await running;
    answer();
    assert.deepEqual(failed.calls?.map(({ status }) => status), ["done", "unknown"], JSON.stringify(failed));
    const refused = await retry(failed, steps);
    assertReason(refused, "internal_error", "effect_unknown");
    assert.match(refused.error, /click #pay/);
    assert.deepEqual([advisedRerun(refused), shop.posts], [[1, 2], ["/pay/a"]]);
    assertValue(await retry(refused, steps, [1, 2]), "paid");
    assert.deepEqual(shop.posts, ["/pay/a", "/pay/a"]);
  });
});

for (const [what, end] of Object.entries(BROWSER_ENDINGS)) {
  test(`after ${what} a retry's old ids are refused, and its new ones work`, async (t) => {
    const site = browsing(t);
    const first = await site.launch();
    const { shop, fail } = await cells(t, first);
    const steps = 'await go("/a"); const ref = await refOf("Pay"); await click("#add");';
    const failed = await fail(steps);
    const codecell = await end(site, first);
    await codecell.value(shop.cell('await go("/b"); await refOf("Pay");'));
    const mended = await codecell.retry(failed, shop.cell(`${steps}
      const sent = async (...input) => (await outcome(click(...input))) === "done";
      const old = [await sent(ref), await sent(ref, { targetId: "t1" }), await sent("#pay", { targetId: "t1" }), await sent("#pay")];
      await go("/c");
      const fresh = await refOf("Pay");
      return [old, await sent(ref), await sent(fresh)];`));
    assertValue(mended, [[false, false, false, false], false, true]);
    assert.deepEqual(shop.posts, ["/add/a", "/pay/c"]);
  });
}
