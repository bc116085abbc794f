// The job with Playwright MCP, one action a call. It reads as little as it can: parts of pages, search results, and one
// form of the ten. After that it names controls by selector, since a ref would need a new snapshot of each page.
import { ACCOUNT } from "./job.mjs";

/** A row of the user list, as browser_find shows it. */
const ROW = /link "([^"]+)".*\n\s*- \/url: (\S+?)\?.*\n\s*- cell "([^"]+)"/g;

/** @type {import("./job.mjs").Way} */
export async function bySteps(call, origin) {
  /** @param {string} path */
  const visit = (path) => call("browser_navigate", { url: origin + path });
  /** @param {string} target */
  const click = (target) => call("browser_click", { target });
  /** @param {string} [target] */
  const look = (target) => call("browser_snapshot", { target });
  /** @param {...[name: string, type: string, target: string, value: string]} fields */
  const fill = (...fields) => call("browser_fill_form", { fields: fields.map(([name, type, target, value]) => ({ name, type, target, value })) });

  await visit("/admin/");
  const signIn = await look();
  /** @param {string} control */
  const refOf = (control) => signIn.match(new RegExp(`${control}.*\\[ref=(\\w+)\\]`))[1];
  await fill(
    ["Username", "textbox", refOf('textbox "Username:"'), ACCOUNT.username],
    ["Password", "textbox", refOf('textbox "Password:"'), ACCOUNT.password],
  );
  await click(refOf('button "Log in"'));
  await click('role=link[name="Users"]');
  await look("#changelist-filter");

  const found = [];
  for (let number = 1, pages = ""; number === 1 || pages.includes(`link "${number}"`); number++) {
    await visit(`/admin/auth/user/?is_staff__exact=1&is_active__exact=1&p=${number}`);
    pages ||= await look(".paginator");
    found.push(...(await call("browser_find", { regex: "@(?!example\\.com)" })).matchAll(ROW));
  }

  for (const [index, [, , path]] of found.entries()) {
    await visit(path);
    if (index === 0) await call("browser_find", { regex: '/staff status|listbox|selected groups|"Save"/i' });
    await fill(
      ["Staff status", "checkbox", 'role=checkbox[name="Staff status"]', "false"],
      ["Groups", "combobox", "role=listbox[name=/Available groups/]", "External"],
    );
    await click('role=button[name="Choose selected groups"]');
    await click('role=button[name="Save"]'); // The result names the list page, which shows that the form was accepted.
  }
  return found.map(([, username, , email]) => [username, email]);
}
