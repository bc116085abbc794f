// A site on loopback with pages of a test's own, and the installed npm packages under /node_modules.
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname } from "node:path";
import { inRepository } from "./codecell.mjs";

const TYPES = { ".js": "text/javascript", ".css": "text/css" };

/** The configuration under which a cell may browse such a site. */
export const browsing = (browser) => ({
  browser: { headless: true, ssrfPolicy: { allowedHostnames: ["127.0.0.1", "localhost"] }, ...browser },
  codeMode: { timeoutMs: 60_000 },
});

/** Gives the site's origin. A page is HTML, or a function that handles the request. */
export async function site(t, pages) {
  const server = createServer(async (request, response) => {
    const { pathname } = new URL(request.url, "http://127.0.0.1");
    const page = pages[pathname];
    if (typeof page === "function") return page(request, response);
    const body = pathname.startsWith("/node_modules/") ? await readFile(inRepository(pathname)).catch(() => null) : page && `<!doctype html>${page}`;
    response.writeHead(body ? 200 : 404, { "content-type": `${TYPES[extname(pathname)] ?? "text/html"}; charset=utf-8` }).end(body ?? "Not found");
  }).listen(0, "127.0.0.1");
  t.after(() => server.close().closeAllConnections());
  await once(server, "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

/** Calls of the browser tool, each in a cell of its own. A failure gives `{ error, browserCode }`. */
export function browserOf(codecell) {
  const call = (action, fields) =>
    codecell.value(`return browser(${JSON.stringify({ action, ...fields })}).catch(({ message, browserCode }) => ({ error: message, browserCode }));`);
  const act = (kind, fields) => call("act", { kind, timeoutMs: 10_000, ...fields });
  return { call, act, read: async (fn) => (await act("evaluate", { fn })).result };
}
