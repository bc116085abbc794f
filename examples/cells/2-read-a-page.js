// Read a page, and return only the crossings with room for four.
await browser({ action: "open", url: "about:blank", label: "ferry" });
await browser({ action: "navigate", targetId: "ferry", url: "http://127.0.0.1:8080/index.html" });
const page = await browser({ action: "text", targetId: "ferry" });
return [...page.text.matchAll(/(\d\d:\d\d) to (.+): (\d+) seats/g)]
  .map(([, departure, to, seats]) => ({ departure, to, seats: Number(seats) }))
  .filter(({ seats }) => seats >= 4);
