// A popup needs no click, may be blank, and a prompt that is accepted with no text gives an empty one.
await page.goto(`${BASE}/events.html`);
const popups = [];
const both = page.waitForEvent("popup", (popup) => popups.push(popup) === 2);
await page.evaluate(() => void setTimeout(() => [window.open("/end.html"), window.open()], 50));
await both;
same(popups.map((popup) => popup.url()).sort(), ["about:blank", `${BASE}/end.html`], "two popups");
page.once("dialog", (dialog) => dialog.accept());
same(await page.evaluate(() => prompt("Name?", "Ada")), "", "accept with no text");
