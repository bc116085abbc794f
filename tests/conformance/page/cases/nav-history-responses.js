// A move through history has a response unless it stays in the document, and goto can name a referrer.
await page.goto(`${BASE}/start.html`);
await page.goto(`${BASE}/end.html`, { referer: `${BASE}/from.html` });
same(await page.evaluate(() => document.referrer), `${BASE}/from.html`, "referer");
await page.evaluate(() => history.pushState({}, "", "?pushed"));
same([await page.goBack(), page.url()], [null, `${BASE}/end.html`], "within the document");
same((await page.goBack()).url(), `${BASE}/start.html`, "to another");
await page.goto(`${OTHER}/end.html`);
same((await page.goBack()).status(), 200, "across origins");
const [response] = await Promise.all([page.waitForNavigation(), page.getByRole("link", { name: "Go to the end" }).click()]);
same(response.url(), `${BASE}/end.html`, "waitForNavigation");
