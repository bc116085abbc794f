// An authorization server and the MCP server that it protects, on one loopback port. The user always answers at once.
import { createHash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";

/** Every code, token and client secret starts with this. */
export const SECRET = "s3cret";
const secret = () => `${SECRET}-${randomUUID()}`;

export async function protectedServer(t, { registers = true, metadata } = {}) {
  const codes = new Map();
  const mock = { clients: new Map(), access: new Set(), refresh: new Set(), refreshes: 0, bearers: [], denies: false, lifetime: 3600 };

  const routes = {
    "/.well-known/oauth-protected-resource/mcp": () => [200, { resource: mock.url, authorization_servers: [origin], scopes_supported: ["notes"] }],
    "/.well-known/oauth-authorization-server": () => [200, {
      issuer: origin,
      authorization_endpoint: `${origin}/authorize`,
      token_endpoint: `${origin}/token`,
      registration_endpoint: registers ? `${origin}/register` : undefined,
      response_types_supported: ["code"],
      code_challenge_methods_supported: ["S256"],
      token_endpoint_auth_methods_supported: ["client_secret_post"],
      ...metadata,
    }],
    "/register"({ body }) {
      const client = { ...JSON.parse(body), client_id: randomUUID(), client_secret: secret() };
      mock.clients.set(client.client_id, client);
      return [201, client];
    },
    "/authorize"({ query }) {
      if (!mock.clients.get(query.client_id)?.redirect_uris.includes(query.redirect_uri)) return [400, { error: "invalid_client" }];
      const code = secret();
      codes.set(code, query);
      const answer = new URLSearchParams({ state: query.state, ...(mock.denies ? { error: "access_denied" } : { code }) });
      return [302, {}, { location: `${query.redirect_uri}?${answer}` }];
    },
    "/token"({ body }) {
      const form = Object.fromEntries(new URLSearchParams(body));
      const client = mock.clients.get(form.client_id);
      if (!client || client.client_secret !== form.client_secret) return [401, { error: "invalid_client" }];
      if (form.resource !== mock.url) return [400, { error: "invalid_target" }];
      if (form.grant_type === "refresh_token") {
        mock.refreshes += 1;
        if (!mock.refresh.delete(form.refresh_token)) return [400, { error: "invalid_grant" }];
      } else {
        const challenge = createHash("sha256").update(form.code_verifier).digest("base64url");
        if (codes.get(form.code)?.code_challenge !== challenge) return [400, { error: "invalid_grant" }];
        codes.delete(form.code);
      }
      const tokens = { access_token: secret(), refresh_token: secret(), id_token: secret(), token_type: "Bearer", expires_in: mock.lifetime };
      mock.access.add(tokens.access_token);
      mock.refresh.add(tokens.refresh_token);
      return [200, tokens];
    },
  };

  async function serveMcp(request, response) {
    const bearer = request.headers.authorization?.replace("Bearer ", "");
    if (bearer) mock.bearers.push(bearer);
    if (!mock.access.has(bearer)) {
      return response.writeHead(401, { "www-authenticate": `Bearer resource_metadata="${origin}/.well-known/oauth-protected-resource/mcp"` }).end();
    }
    if (request.method !== "POST") return response.writeHead(405).end();
    const mcp = new McpServer({ name: "notes", version: "1.0.0" });
    mcp.registerTool("whoami", { description: "Names the user" }, () => ({ content: [{ type: "text", text: "Ada" }] }));
    const transport = new StreamableHTTPServerTransport({ enableJsonResponse: true });
    await mcp.connect(transport);
    await transport.handleRequest(request, response);
  }

  const server = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, origin);
    if (pathname.startsWith("/mcp")) return serveMcp(request, response);
    const [status, body, headers] = routes[pathname]?.({ query: Object.fromEntries(searchParams), body: await text(request) }) ?? [404, {}];
    response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const origin = `http://127.0.0.1:${server.address().port}`;
  mock.url = `${origin}/mcp`;
  return mock;
}
