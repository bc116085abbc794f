// A person approves, denies, cancels and answers in the page.
import assert from "node:assert/strict";
import test from "node:test";
import { assertReason, assertValue } from "./support/installation.mjs";
import { BROWSER, openShop } from "./support/shop.mjs";
import { statelessServer } from "./support/stateless-server.mjs";
import { link, openRun, press, see, untilTexts, withPage } from "./support/ui.mjs";

const section = (page, title) => page.locator("section", { has: page.getByRole("link", { name: title, exact: true }) });

test("approvals", async (parent) => {
  const { page, site, exec, codecell, audited } = await withPage(parent, { policy: { approve: ["put"] } });
  await link(page, "Inbox");
  await see(page, "Nothing awaits you.");

  await parent.test("a call is described, and sent once it is approved", async () => {
    const { runId } = await exec("Store it", 'return (await put({ key: "1", count: 1, note: "<b>bold</b>" })).key');
    await see(page, "The tool put will be called");
    await see(page, "On the server tools");
    await untilTexts(page.getByRole("definition"), ['"1"', "1", '"<b>bold</b>"']);
    await page.waitForFunction(() => document.title === "(1) codecell");
    assert.deepEqual(site.effects(), []);
    await press(page, "Approve");
    await see(page, "Approved: Store it");
    assertValue(await codecell.wait(runId), "1");
    assert.match((await audited("approved")).by, /^ui:./);
  });

  await parent.test("the model reads why a call was denied, and Enter in the reason never approves", async () => {
    const { runId } = await exec("Deny it", 'await put({ key: "denied" })');
    await section(page, "Deny it").getByLabel("Reason").fill("Use the other account");
    await page.keyboard.press("Enter");
    await see(page, "Denied: Deny it");
    assert.match((await codecell.wait(runId)).error, /Use the other account/);
    assert.match((await audited("refused")).by, /^ui:./);
  });

  await parent.test("a run is cancelled", async () => {
    const { runId } = await exec("Cancel it", 'await put({ key: "cancelled" })');
    await press(section(page, "Cancel it"), "Cancel run");
    await see(page, "Cancelled: Cancel it");
    await see(page, "Nothing awaits you.");
    assertReason(await codecell.wait(runId), "invalid_input", "run_cancelled");
    assert.match((await audited("cancelled")).by, /^ui:./);
    await openRun(page, "Cancel it", "cancelled");
    assert.deepEqual(site.effects(), ["1"]);
  });

  await parent.test("the list marks a run that awaits a person, which is cancelled even while its agent waits", async () => {
    const waited = codecell.wait((await exec("Waited for", 'await put({ key: "waited" })')).runId);
    await link(page, "Runs");
    await page.getByRole("row", { name: /Waited for awaits you running/ }).getByRole("link").click();
    await press(page, "Cancel run");
    assert.equal((await waited).reason, "cancelled");
    await see(page.locator(".facts"), "cancelled");
  });

  await parent.test("a double click does not approve the next call too", async () => {
    const { runId } = await exec("Two", 'await Promise.all([put({ key: "first" }), put({ key: "second" })])');
    await link(page, /^Inbox/);
    await untilTexts(page.getByRole("definition"), ['"first"', '"second"']);
    await page.getByRole("button", { name: "Approve" }).first().click();
    await untilTexts(page.getByRole("definition"), ['"second"']);
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    await press(page, "Deny");
    await see(page, "Denied: Two");
    assert.equal((await codecell.wait(runId)).status, "failed");
    assert.ok(!site.effects().includes("second"));
  });

  await parent.test("the keyboard alone finds a run, opens its call and approves", async () => {
    const { runId } = await exec("By keys", 'await look({ key: "looked" }); return (await put({ key: "keys" })).key');
    async function reach(target) {
      await target.waitFor();
      for (let presses = 0; !(await target.evaluate((element) => element === document.activeElement)); presses++) {
        assert.ok(presses < 60, `Tab never reaches ${target}`);
        await page.keyboard.press("Tab");
      }
      await page.keyboard.press("Enter");
    }
    await reach(page.getByRole("link", { name: "Runs" }));
    await reach(page.getByRole("table").getByRole("link", { name: "By keys" }));
    await reach(page.getByRole("button", { name: /look key/ }));
    await see(page.getByRole("group", { name: "Result" }), "looked");
    await reach(page.getByRole("button", { name: "Approve" }));
    await page.getByRole("article").waitFor({ state: "detached" });
    assertValue(await codecell.wait(runId), "keys");
    await see(page.getByRole("group", { name: "Value" }), "keys");
  });
  assert.deepEqual(page.faults, []);
});

test("a server's questions", async (parent) => {
  const mock = await statelessServer(parent);
  const { page, exec, codecell, audited } = await withPage(parent, { mcpServers: { desk: mock.entry } });
  function ask(title, properties) {
    const params = { mode: "form", message: "Which?", requestedSchema: { type: "object", properties } };
    mock.task = { status: "input_required", inputRequests: { seat: { method: "elicitation/create", params } } };
    return exec(title, "return build()");
  }
  await link(page, "Inbox");

  await parent.test("each kind of field is answered, and a wrong answer is refused", async () => {
    const { runId } = await ask("Order", {
      seat: { type: "integer", maximum: 30 },
      meal: { type: "string", default: "fish" },
      deck: { type: "string", oneOf: [{ const: "u", title: "Upper" }, { const: "l", title: "Lower" }] },
      extras: { type: "array", items: { type: "string", enum: ["tea", "map", "rug"] } },
      pet: { type: "boolean" },
    });
    await see(page, 'MCP server "desk" asks: Which?');
    await page.getByLabel("seat").fill("31");
    await page.getByLabel("deck").selectOption({ label: "Lower" });
    await page.getByLabel("extras").selectOption(["tea", "rug"]);
    await page.getByLabel("pet").check();
    await press(page, "Answer");
    await see(page, /Nothing was sent: .*seat/);
    await page.getByLabel("seat").fill("14");
    await press(page, "Answer");
    await see(page, "Answered: Order");
    assertValue(await codecell.wait(runId), { action: "accept", content: { seat: 14, meal: "fish", deck: "l", extras: ["tea", "rug"], pet: true } });
    assert.match((await audited("answered")).by, /^ui:./);
  });

  await parent.test("a misshapen form hides no other question, which is declined", async () => {
    await ask("Misshapen", { deck: { type: "string", enum: 5 } });
    const { runId } = await exec("Book", "return (await book()).action");
    await see(section(page, "Misshapen"), /cannot be shown.*codecell runs show/);
    await press(section(page, "Book"), "Decline");
    await see(page, "Declined: Book");
    assertValue(await codecell.wait(runId), "decline");
  });
});

test("a browser act is shown with its page: for approval, afterwards and at a failure", async (t) => {
  const shop = await openShop(t);
  const { page, exec, codecell } = await withPage(t, { browser: BROWSER, policy: { approve: ["browser:act:click"] } });
  const picture = (name) => page.getByRole("img", { name }).evaluate((image) => image.decode());
  const { runId } = await exec("Pay", `await page.goto("${shop.origin}/a");
    await page.getByRole("button", { name: "Pay" }).click();
    await page.getByText("Missing").innerText({ timeout: 100 });`);
  await link(page, /^Inbox/);
  await see(page, /The browser will click .*Pay/);
  await see(page, `On the page ${shop.origin}/a`);
  await picture(/asked for approval/);
  await press(page, "Approve");
  await see(page, "Approved: Pay");
  await codecell.wait(runId);
  assert.deepEqual(shop.posts, ["/pay/a"]);
  await openRun(page, "Pay", "failed");
  await untilTexts(page.locator("button.call .status"), ["done", "done", "failed"]);
  await picture("The page when the run failed");
  await page.getByRole("button", { name: /click/ }).click();
  await picture("The page at this call");
  assert.deepEqual(page.faults, []);
});
