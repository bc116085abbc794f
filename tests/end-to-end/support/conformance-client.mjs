// The client that the official suite runs: codecell, and a user who signs in when told to and accepts each question.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { BINARY, configFile, scratch, start } from "./codecell.mjs";

const { MCP_CONFORMANCE_SCENARIO: scenario, MCP_CONFORMANCE_CONTEXT: contextText = "{}" } = process.env;
const context = JSON.parse(contextText);
const MAX_SIGN_INS = 3;

const oauth = { clientId: context.client_id, clientSecret: context.client_secret, clientMetadataUrl: "https://conformance-test.local/client-metadata.json" };
const config = { stateDir: scratch(), mcpServers: { s: { url: process.argv.at(-1), oauth, supportsParallelToolCalls: true } } };

const CELL = `
  const { tools, schemas } = await MCP.s.$api(undefined, { schema: true });
  const method = (name) => tools.find(({ mcpTool }) => mcpTool === name).method;
  const usual = { add_numbers: { a: 2, b: 3 }, json_schema_echo: { schema: schemas.jsonSchema202012Tool } };
  const sample = ({ required = [] }) => Object.fromEntries(required.map((name) => [name, "x"]));
  const own = tools.filter(({ operation }) => operation === "tool" && ${scenario !== "json-schema-ref-no-deref"});
  const calls = ${JSON.stringify(context.toolCalls)} ?? own.map((tool) => ({ name: tool.mcpTool, arguments: usual[tool.mcpTool] ?? sample(schemas[tool.method]) }));
  await Promise.all(calls.map((call) => MCP.s[method(call.name)](call.arguments)));
  if (${scenario === "http-standard-headers"}) {
    await MCP.s.resources.read({ uri: (await MCP.s.resources.list()).resources[0].uri });
    await MCP.s.prompts.get({ name: (await MCP.s.prompts.list()).prompts[0].name });
  }`;

async function signIn() {
  const login = spawn(BINARY, ["login", "s", "--timeout", "10s", "--config", configFile(config)], { stdio: ["ignore", "inherit", "pipe"] });
  createInterface({ input: login.stderr }).on("line", (line) => (/^http:\/\/(localhost|127\.0\.0\.1):/.test(line) ? fetch(line) : console.error(line)));
  return (await once(login, "close"))[0] === 0;
}

const cleanups = [];
const codecell = await start({ after: (cleanup) => cleanups.push(cleanup) }, config, { elicit: () => ({ action: "accept", content: {} }) });
let result = await codecell.exec(CELL);
for (let count = 0; count < MAX_SIGN_INS && JSON.stringify(result).includes("codecell login") && (await signIn()); count++) result = await codecell.exec(CELL);
console.error(JSON.stringify(result), codecell.log());
await Promise.all(cleanups.map((cleanup) => cleanup()));
process.exit(result.status === "completed" ? 0 : 1);
