// Runs admin_site.py.
import { execFileSync, spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

/** @typedef {{ username: string, email: string, is_staff: boolean, is_active: boolean, groups: string[] }} User */

const SCRIPT = fileURLToPath(new URL("admin_site.py", import.meta.url));

/**
 * Serves a freshly seeded admin on loopback. `users` reads the database, not the site.
 * @param {string} django the folder that holds Django @param {string} database a new file's path
 * @returns {Promise<{ origin: string, users(): User[], close(): void }>}
 */
export async function serveAdmin(django, database) {
  const env = { ...process.env, PYTHONPATH: django };
  const server = spawn("python3", [SCRIPT, "serve", database], { env, stdio: ["ignore", "pipe", "inherit"] });
  const { value: origin } = await createInterface({ input: server.stdout })[Symbol.asyncIterator]().next();
  if (!origin) throw new Error("Django ended before it served the admin.");
  return {
    origin,
    users: () => JSON.parse(execFileSync("python3", [SCRIPT, "users", database], { env, encoding: "utf8" })),
    close: () => void server.kill(),
  };
}
