// The job as code: three looks, then one program. codecell and Playwright MCP get the same code, but for the call that takes a snapshot.
import assert from "node:assert/strict";
import { ACCOUNT } from "./job.mjs";

/**
 * What a model looks at before it can write the program: the sign-in form, the user list, and one user's form.
 * @param {string} origin @param {{ controls: string, all: string }} snapshot the calls that show a form, and any other part of a page
 * @returns {string[]}
 */
const looks = (origin, { controls, all }) => [
  `await page.goto("${origin}/admin/");
return page.locator("body").${controls};`,

  `await page.getByLabel("Username:").fill("${ACCOUNT.username}");
await page.getByLabel("Password:").fill("${ACCOUNT.password}");
await page.getByRole("button", { name: "Log in" }).click();
await page.getByRole("link", { name: "Users" }).click();
const parts = [page.url()];
for (const part of ["#changelist-filter", "#result_list tbody tr", ".paginator"]) parts.push(await page.locator(part).first().${all});
return parts;`,

  `await page.locator("#result_list tbody a").first().click();
return page.locator("#user_form").${controls};`,
];

/** @param {string} origin */
const program = (origin) => `const found = [];
for (let p = 1; ; p++) {
  await page.goto("${origin}/admin/auth/user/?is_staff__exact=1&is_active__exact=1&p=" + p);
  for (const row of await page.locator("#result_list tbody tr").filter({ hasNotText: "@example.com" }).all()) {
    const link = row.getByRole("link");
    found.push([await link.innerText(), await row.getByText("@").innerText(), await link.getAttribute("href")]);
  }
  if (!(await page.locator(".paginator").getByRole("link", { name: String(p + 1), exact: true }).count())) break;
}
for (const [, , path] of found) {
  await page.goto("${origin}" + path);
  await page.getByRole("checkbox", { name: "Staff status" }).uncheck();
  await page.getByRole("listbox", { name: "Available groups" }).selectOption("External");
  await page.getByRole("button", { name: "Choose selected groups" }).click();
  await page.getByRole("button", { name: "Save", exact: true }).click();
  await page.getByText("was changed successfully").waitFor();
}
return found.map(([username, email]) => [username, email]);`;

/** @type {import("./job.mjs").Way} */
export async function byCells(call, origin) {
  /** With awaitResults, the count of round trips does not depend on the machine's speed. @param {string} code */
  async function exec(code) {
    const result = JSON.parse(await call("exec", { code, awaitResults: true }));
    assert.equal(result.status, "completed", JSON.stringify(result));
    return result.value;
  }
  for (const code of looks(origin, { controls: "snapshot({ interactive: true })", all: "snapshot()" })) await exec(code);
  return exec(program(origin));
}

/** @type {import("./job.mjs").Way} */
export async function byPlaywrightCode(call, origin) {
  /** @param {string} code */
  const run = (code) => call("browser_run_code_unsafe", { code: `async (page) => {${code}}` });
  for (const code of looks(origin, { controls: "ariaSnapshot()", all: "ariaSnapshot()" })) await run(code);
  return JSON.parse((await run(program(origin))).match(/^### Result\n(.*)/m)[1]);
}
