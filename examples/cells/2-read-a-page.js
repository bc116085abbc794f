// Read a page, and return only the crossings with room for four.
await page.goto("http://127.0.0.1:8080/index.html");
const crossings = await page.getByRole("table").table();
return crossings.filter((crossing) => Number(crossing.Seats) >= 4);
