// selectOption takes the first option that fits and leaves the focus alone; keys have their codes; a frame with no scripts takes input.
await page.goto(`${BASE}/waiting.html`);
await page.evaluate(() => add('<input id="word"><select id="list"><option value="0">1<option value="1">2<option value="2">3</select><iframe id="bare" sandbox srcdoc="<input><input type=checkbox>"></iframe>'));
await page.focus("#word");
same(await page.selectOption("#list", "2"), ["1"], "by value or label, whichever comes first");
await page.evaluate(() => addEventListener("keydown", ({ code, location }) => (window.codes ??= []).push(`${code} ${location}`)));
await page.keyboard.type("+*");
await page.keyboard.press("NumpadEnter");
same([await page.inputValue("#word"), await page.evaluate(() => window.codes)], ["+*", ["Equal 0", "Digit8 0", "NumpadEnter 3"]], "keys");
const bare = page.frameLocator("#bare").locator("input");
await bare.first().fill("a");
await bare.last().check();
same([await bare.first().inputValue(), await bare.last().isChecked()], ["a", true], "a sandbox");
