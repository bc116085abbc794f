// Book a crossing for each party in a file, and save the tickets. `files` is server-filesystem.
const site = "http://127.0.0.1:8080";
const { structuredContent: list } = await MCP.files.readTextFile({ path: "parties.csv" });
const parties = list.content.trim().split(/\r?\n/).map((line) => line.split(","));

await page.goto(`${site}/index.html`);
const crossings = await page.getByRole("table").table();

const tickets = [];
const unbooked = [];
for (const [name, to, seats] of parties) {
  const crossing = crossings.find((one) => one.To === to && Number(one.Seats) >= Number(seats));
  if (!crossing) {
    unbooked.push(name);
    continue;
  }
  await page.goto(`${site}/book.html`);
  await page.getByLabel("Name").fill(name);
  await page.getByLabel("Departure").fill(crossing.Departure);
  await page.getByLabel("Seats").fill(seats);
  await page.getByRole("button", { name: "Book" }).click();
  tickets.push(await page.getByText("Booked").innerText());
  crossing.Seats = String(Number(crossing.Seats) - Number(seats));
}
await MCP.files.writeFile({ path: "tickets.txt", content: tickets.join("\n") });
return { booked: tickets.length, unbooked };
