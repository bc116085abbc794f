// A trial sends nothing; hover carries a button that is down, also onto a disabled element; a delay holds a button.
await page.setViewportSize({ width: 800, height: 500 });
await page.goto(`${BASE}/pointer.html`);
await page.locator("#pad").click({ trial: true });
same(await page.evaluate(() => drain("click")), [], "trial");
await page.locator("#token").hover();
await page.mouse.down();
await page.locator("#bin").hover();
await page.locator("#bin").hover();
await page.mouse.up();
same(await page.locator("#bin").textContent(), "token 7 at 50,50", "a drag by hand");
await page.evaluate(() => ["mousedown", "mouseup"].forEach((type) => addEventListener(type, () => (window[type] = performance.now()))));
await page.locator("#pad").click({ delay: 120 });
check(await page.evaluate(() => window.mouseup - window.mousedown >= 100), "delay");
await page.goto(`${BASE}/waiting.html`);
await page.locator("#locked").hover();
await page.evaluate(() => add('<p aria-disabled="true"><span id="inner" onclick="this.textContent = 1">Plain</span></p>'));
await page.locator("#inner").click({ timeout: 1000 });
same(await page.locator("#inner").textContent(), "1", "aria-disabled does not bear on plain text");
