// The job: "Sign in. Find the active staff whose email address is outside example.com. Take away their staff status,
// add them to the group External, and list them." The admin has no filter, search or bulk action that does this.
import assert from "node:assert/strict";

/** @typedef {[username: string, email: string][]} Report */
/** @typedef {(call: import("./session.mjs").Call, origin: string) => Promise<Report>} Way A way to do the job. */
/** @typedef {import("./site.mjs").User} User */

/** The account that admin_site.py seeds. */
export const ACCOUNT = { username: "admin", password: "ferry-lantern-42" };

/** @param {User} user */
const isWanted = ({ is_active, is_staff, email }) => is_active && is_staff && !email.endsWith("@example.com");

/** Throws unless the right users, and no others, were changed and reported. @param {User[]} before @param {User[]} after @param {Report} report */
export function checkOutcome(before, after, report) {
  const wanted = before.filter(isWanted);
  assert.equal(wanted.length, 10);
  assert.deepEqual(report, wanted.map(({ username, email }) => [username, email]));
  assert.deepEqual(after, before.map((user) => (isWanted(user) ? { ...user, is_staff: false, groups: [...user.groups, "External"].sort() } : user)));
}
