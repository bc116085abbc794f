// Serves examples/site on loopback.
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { basename } from "node:path";

/** @returns {Promise<{ origin: string, close(): void }>} */
export async function serveSite(port = 0) {
  const server = createServer(async (request, response) => {
    const name = basename(new URL(request.url, "http://127.0.0.1").pathname) || "index.html";
    const page = await readFile(new URL(`../site/${encodeURIComponent(name)}`, import.meta.url)).catch(() => null);
    response.writeHead(page ? 200 : 404, { "content-type": "text/html; charset=utf-8" }).end(page ?? "Not found");
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  return { origin: `http://127.0.0.1:${server.address().port}`, close: () => void server.close() };
}
