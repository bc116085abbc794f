// Shift changes a key that is named by its code, and not a character.
await page.goto(`${BASE}/keys.html`);
const first = page.getByLabel("First");
await first.focus();
await page.keyboard.down("Shift");
await page.keyboard.type("ab1");
await page.keyboard.press("Digit1");
await page.keyboard.up("Shift");
for (const key of ["Shift+KeyC", "Shift+D", "Shift+e", "+", "Minus"]) await page.keyboard.press(key);
same(await first.inputValue(), "ab1!CDe+-", "typed");
