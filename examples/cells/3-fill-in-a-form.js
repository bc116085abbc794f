// Fill in a form, pause before submitting it, and go on with the same variables.
const act = (kind, fields) => browser({ action: "act", targetId: "ferry", kind, ...fields });
const { pageState } = await browser({ action: "navigate", targetId: "ferry", url: "http://127.0.0.1:8080/book.html" });
const refOf = (name) => pageState.text.match(new RegExp(`"${name}".*\\[ref=(\\w+)\\]`))[1];

for (const [name, value] of Object.entries({ Name: "Ada", Departure: "13:05", Seats: "4" })) {
  await act("type", { ref: refOf(name), text: value });
}
text("The form is filled in, and not yet sent.");
await yield_control();

await act("click", { ref: refOf("Book") });
await act("wait", { text: "Booked" });
const ticket = await browser({ action: "text", targetId: "ferry", selector: "#ticket" });
return ticket.text.match(/Booked.*/)[0];
