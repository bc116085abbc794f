// The demo's `--ui`: adds a failure, its retry and an approval to the runs, and serves codecell's page until Ctrl-C.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";

/** @type {(origin: string, last: string) => string} */
const booking = (origin, last) => `await page.goto("${origin}/book.html");
const form = { Name: "Grace", Departure: "16:30", Seats: "2" };
for (const [label, value] of Object.entries(form)) {
  await page.getByLabel(label).fill(value);
}
text("The form is filled in.");
${last}
return page.getByText("Booked").innerText();`;

/** @param {string} name */
const click = (name) => `const button = page.getByRole("button", { name: "${name}" });\nawait button.click({ timeout: 1000 });`;

/**
 * @param {object} demo
 * @param {string} demo.binary
 * @param {string} demo.config the path of the configuration
 * @param {string} demo.origin the site's
 * @param {import("@modelcontextprotocol/sdk/client/index.js").Client} demo.client
 * @param {(name: "exec" | "wait", input: object) => Promise<{ status: string, runId?: string, retryId?: string }>} demo.call prints the call and its answer
 */
export async function showPage({ binary, config, origin, client, call }) {
  const { retryId } = await call("exec", { title: "Book two seats for Grace", code: booking(origin, click("Buy")) });
  await call("exec", { title: "Book two seats, with the right button", code: booking(origin, click("Book")), retryOf: retryId });
  let result = await call("exec", { title: "Book once more, if you approve", code: booking(origin, 'await page.getByLabel("Seats").press("Enter");') });

  console.log("\nThe last run awaits you in the page's inbox. Ctrl-C ends the demo, and deletes its runs.");
  const ui = spawn(binary, ["ui", "--config", config], { stdio: ["ignore", "inherit", "inherit"] });
  const ended = once(ui, "exit");
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => ui.kill("SIGTERM"));

  async function follow() {
    while (result.status === "waiting") {
      await delay(1000, undefined, { ref: false });
      result = (await client.callTool({ name: "wait", arguments: { runId: result.runId } })).structuredContent;
    }
    console.log(`\n→ ${JSON.stringify(result)}`);
  }
  // Ctrl-C reaches the agent's codecell too, and cuts off its last wait.
  follow().catch((error) => ui.killed || console.error(`The agent stopped waiting: ${error.message}`));
  await ended;
}
