// Cycles, shared members, typed arrays and errors pass both ways.
await page.goto(`${BASE}/end.html`);
const ring = { list: [] };
ring.list.push(ring);
same(await page.evaluate((sent) => sent.list[0] === sent, ring), true, "a cycle in an argument");
const back = await page.evaluate(() => ((made) => Object.assign(made, { inner: { made } }))({ $type: "date" }));
same([back.inner.made === back, back.$type], [true, "date"], "a cycle in a result");
same([...(await page.evaluate((bytes) => bytes.map((byte) => byte + 1), new Uint8Array([1, 2])))], [2, 3], "a typed array");
const error = await page.evaluate(() => new RangeError("far"));
same([error instanceof Error, error.name, error.message], [true, "RangeError", "far"], "an error");
same(await page.evaluate("const a = 2; a * 3;"), 6, "statements");
same((await page.evaluate(() => new DOMRect(1, 2, 3, 4))).right, 4, "a DOMRect");
