// An act that waited, for a person or across a restart, reaches the page that it was meant for or none.
import assert from "node:assert/strict";
import test from "node:test";
import { assertValue, installation } from "./support/installation.mjs";
import { eventually } from "./support/processes.mjs";
import { BROWSER, BROWSER_ENDINGS, crash, openShop } from "./support/shop.mjs";

const approving = (t) => installation(t, {}, {}, { browser: BROWSER, policy: { approve: ["browser:act:click"] } });
const CLICKS = {
  "by ref": 'click(await refOf("Pay"), { targetId })',
  "by selector": 'click("#pay", { targetId })',
  "in the current tab": 'click("#pay")',
};

async function holdClick(codecell, shop, click, path = "/a") {
  const result = await codecell.exec(shop.cell(`await go("${path}");
    const targetId = (await browser({ action: "tabs" })).tabs.find(({ url }) => url === "${shop.origin}${path}").tabId;
    return outcome(${click});`));
  assert.equal(result.reason, "approval", JSON.stringify(result));
  return result.runId;
}

function approve(site, codecell, runId) {
  assert.equal(site.command("runs", "approve", runId).status, 0);
  return codecell.wait(runId);
}

test("approvals in one browser", async (parent) => {
  const site = approving(parent);
  const codecell = await site.launch();

  for (const [what, meanwhile, sent] of [
    ["reads the page", 'await read(); await refOf("Add");', true],
    ["makes another tab current", 'await newTab(); await go("/b");', true],
    ["goes to another page", 'await go("/b"); await refOf("Pay");', false],
    ["loads the page again", 'await go("/a");', false],
    ["acts on the page", 'await browser({ action: "act", kind: "press", key: "Tab" });', false],
    ["replaces the tab", 'await browser({ action: "close" }); await newTab(); await go("/a");', false],
  ]) {
    for (const [how, click] of Object.entries(CLICKS)) {
      await parent.test(`a click ${how} is ${sent ? "sent" : "refused"} after another cell ${what}`, async (t) => {
        const shop = await openShop(t);
        const runId = await holdClick(codecell, shop, click);
        await codecell.value(shop.cell(meanwhile));
        assertValue(await approve(site, codecell, runId), sent ? "done" : "tool_error");
        assert.deepEqual(shop.posts, sent ? ["/pay/a"] : []);
      });
    }
  }

  await parent.test("a click is refused after the page has left by itself", async (t) => {
    const shop = await openShop(t);
    const signal = shop.hold("/signal");
    const runId = await holdClick(codecell, shop, CLICKS["by selector"], "/leaving");
    signal();
    await eventually(() => codecell.value(shop.cell('return (await read().catch(() => "")).includes("Page /b");')), "the page left");
    assertValue(await approve(site, codecell, runId), "tool_error");
    assert.deepEqual(shop.posts, []);
  });
});

for (const [what, end] of Object.entries(BROWSER_ENDINGS)) {
  test(`after ${what} an approved click reaches no page of the new browser`, async (t) => {
    const [site, shop] = [approving(t), await openShop(t)];
    const first = await site.launch();
    const runIds = [];
    for (const click of Object.values(CLICKS)) runIds.push(await holdClick(first, shop, click));
    const codecell = await end(site, first);
    // The same steps give the new browser the same ids, at another address and then at the same one.
    await codecell.value(shop.cell('await go("/b"); await refOf("Pay");'));
    for (const runId of runIds) {
      assertValue(await approve(site, codecell, runId), "tool_error");
      await codecell.value(shop.cell('await go("/a");'));
    }
    assert.deepEqual(shop.posts, []);
  });
}

test("a rebuilt run's old ids and current tab are refused, and it can start afresh", async (t) => {
  const [site, shop] = [installation(t, {}, {}, { browser: BROWSER }), await openShop(t)];
  const first = await site.launch();
  const runId = await first.suspend(shop.cell(`await go("/a"); const ref = await refOf("Pay"); await yield_control();
    const old = [];
    for (const input of [[ref, { targetId: "t1" }], [ref], ["#pay", { targetId: "t1" }], ["#pay"]]) old.push(await outcome(click(...input)));
    await go("/c");
    const fresh = await refOf("Pay");
    return [old, await outcome(click(ref)), await outcome(click("#add")), await outcome(click(fresh))];`));
  await crash(first);
  const second = await site.launch();
  await second.value(shop.cell('await go("/b"); await refOf("Pay");'));
  assertValue(await second.wait(runId), [Array(4).fill("tool_error"), "tool_error", "done", "done"]);
  assert.deepEqual(shop.posts, ["/add/c", "/pay/c"]);
});

test("an approved close or navigation leaves alone the tab that has taken its label", async (t) => {
  const site = installation(t, {}, {}, { browser: BROWSER, policy: { approve: ["browser:close", "browser:navigate"] } });
  const shop = await openShop(t);
  const open = (path) => `await browser({ action: "open", url: "${shop.origin}${path}", label: "work" });`;
  const first = await site.launch();
  const runId = await first.suspend(shop.cell(`${open("/a")}
    return Promise.all([browser({ action: "close", targetId: "work" }), go("/c", { targetId: "work" }), go("/c")].map(outcome));`));
  await crash(first);
  const second = await site.launch();
  await second.value(open("/b"));
  assertValue(await approve(site, second, runId), ["tool_error", "tool_error", "done"]);
  assert.match(await second.value(shop.cell('return read({ targetId: "work" });')), /Page \/b/);
});
