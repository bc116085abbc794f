// Several `codecell serve` on one database and one ledger of effects, called with no session.
import { scratch } from "./codecell.mjs";
import { installation } from "./installation.mjs";
import { post, serve } from "./serve.mjs";

export const TOKENS = { ada: "a".repeat(32), bob: "b".repeat(32) };

/** The result of a sessionless `tools/call`. */
export async function callTool(url, params, { token = TOKENS.ada, signal } = {}) {
  const text = await (await post(url, token, "tools/call", params, signal)).text();
  const { result, error } = JSON.parse(/^data: (\{.*"id":1.*)$/m.exec(text)?.[1] ?? text);
  return result ?? { error };
}

export function hostsOn(t, database, codeMode = {}, settings = {}) {
  const site = installation(t, codeMode, {}, { storage: { url: database.url }, ...settings });
  async function host({ url = database.url, binary } = {}) {
    // Hosts share no folder.
    const server = await serve(t, { ...site.config, stateDir: scratch(), storage: { url }, serve: { tokens: TOKENS } }, { binary });
    const call = async (name, input, options) => (await callTool(server.url, { name, arguments: input }, options)).structuredContent;
    return { ...server, call, exec: (code, options) => call("exec", { code }, options), wait: (runId, options) => call("wait", { runId }, options) };
  }
  return { ...site, host };
}
