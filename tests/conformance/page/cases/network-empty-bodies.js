// A request with an empty body has no postData.
await page.goto(`${BASE}/network.html`);
for (const body of ['""', "new URLSearchParams()", "undefined"]) {
  const [request] = await Promise.all([page.waitForRequest("**/echo.json"), page.evaluate(`fetch("/echo.json", { method: "POST", body: ${body} }).then(() => {})`)]);
  same([request.postData(), request.postDataJSON()], [null, null], body);
}
