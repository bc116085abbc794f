// Fill in a form, pause before submitting it, and go on with the same variables.
await page.goto("http://127.0.0.1:8080/book.html");
for (const [label, value] of Object.entries({ Name: "Ada", Departure: "13:05", Seats: "4" })) {
  await page.getByLabel(label).fill(value);
}
text("The form is filled in, and not yet sent.");
await yield_control();

await page.getByRole("button", { name: "Book" }).click();
return page.getByText("Booked").innerText();
