// The task of ../cells/book-from-a-file.js, in the fewest calls of a browser tool that a model calls directly.
const site = "http://127.0.0.1:8080";
const { structuredContent: list } = await MCP.files.readTextFile({ path: "parties.csv" });
const parties = list.content.trim().split(/\r?\n/).map((line) => line.split(","));

await browser({ action: "navigate", url: `${site}/index.html` });
const timetable = await browser({ action: "text" });
const crossings = [...timetable.text.matchAll(/(\d\d:\d\d)\t(.+)\t(\d+)/g)]
  .map(([, departure, to, seats]) => ({ departure, to, free: Number(seats) }));

const tickets = [];
const unbooked = [];
for (const [name, to, seats] of parties) {
  const crossing = crossings.find((one) => one.to === to && one.free >= Number(seats));
  if (!crossing) {
    unbooked.push(name);
    continue;
  }
  const { pageState } = await browser({ action: "navigate", url: `${site}/book.html` });
  const refOf = (label) => pageState.text.match(new RegExp(`"${label}".*\\[ref=(\\w+)\\]`))[1];
  const fields = Object.entries({ Name: name, Departure: crossing.departure, Seats: seats })
    .map(([label, value]) => ({ ref: refOf(label), value }));
  await browser({ action: "act", kind: "fill", fields });
  await browser({ action: "act", kind: "click", ref: refOf("Book") });
  tickets.push((await browser({ action: "text", selector: "#ticket" })).text.match(/Booked.*/)[0]);
  crossing.free -= Number(seats);
}
await MCP.files.writeFile({ path: "tickets.txt", content: tickets.join("\n") });
return { booked: tickets.length, unbooked };
