// A dialog may come after a script has returned, or as a field is left for the next.
await page.goto(`${BASE}/waiting.html`);
const opening = page.waitForEvent("dialog");
same(await page.evaluate(() => (setTimeout(() => confirm("Later?")), 7)), 7, "the script's result");
await (await opening).accept();
await page.evaluate(() => add('<input id="a" onchange="alert(1)"><input id="b" onchange="alert(2)"><input id="day" type="date" onchange="alert(3)">'));
const seen = [];
page.on("dialog", (dialog) => (seen.push(dialog.message()), dialog.accept()));
await page.fill("#a", "one");
await page.fill("#b", "two");
await page.press("#a", "x");
same([await page.inputValue("#a"), await page.inputValue("#b"), seen], ["xone", "two", ["1", "2"]], "fields");
await page.fill("#day", "2020-01-02");
same([await page.inputValue("#day"), seen], ["2020-01-02", ["1", "2", "1", "3"]], "a date");
