// Tool handles, and the globals that find and describe them: `catalog`, `API`, `MCP`.

import { toolNames } from "./advice.js";
import { Promise, defineProperty, freeze, isInteger, keys, min, parse, withOwnMethods } from "./builtins.js";
import { withData } from "./mcp-result.js";
import { browserMembers, pageGlobals } from "./page.js";
import { invalidInput, request } from "./requests.js";
import { savedCell } from "./saved-cells.js";
import { encodeArguments, standIns } from "./values.js";

/**
 * @typedef {import("./protocol.js").ToolMetadata} ToolMetadata
 * @typedef {(...args: unknown[]) => Promise<unknown>} Callable
 */

const MAX_UINT32 = 2 ** 32 - 1;

/** @type {Map<string, Callable>} */
const handles = withOwnMethods(new Map());

/** @param {string} message */
const refuse = (message) => new Promise((_, reject) => reject(invalidInput(message)));

/**
 * Defines rather than assigns, so that a name like `__proto__` or `name` is an ordinary member.
 * @param {object} target
 * @param {string} name
 * @param {unknown} value
 */
const put = (target, name, value) => defineProperty(target, name, { value, enumerable: true });

/**
 * @param {string} tool
 * @param {(reply: any) => unknown} [convert]
 * @returns {Callable}
 */
function callable(tool, convert) {
  const method = { call: { tool } };
  return (input) => request(method, () => (input === undefined ? "{}" : encodeArguments(input)), convert);
}

/** @param {ToolMetadata} metadata */
const isBrowser = ({ source, toolName }) => source === "codecell" && toolName === "browser";

/**
 * @param {ToolMetadata} metadata
 * @param {() => Promise<unknown>} describe
 * @param {Callable} tool
 */
function handle(metadata, describe, tool = callable(metadata.callableName, metadata.source === "mcp" ? withData : undefined)) {
  for (const name of keys(metadata)) put(tool, name, Reflect.get(metadata, name));
  const toJSON = () => ({ ...metadata });
  defineProperty(tool, "name", { value: metadata.callableName });
  defineProperty(tool, "toJSON", { value: toJSON });
  defineProperty(tool, "describe", { value: describe });
  for (const [name, value] of Object.entries(isBrowser(metadata) ? browserMembers(metadata.callableName) : {})) defineProperty(tool, name, { value });
  standIns.set(tool, toJSON);
  handles.set(metadata.callableName, tool);
  toolNames.push(metadata.callableName);
  return freeze(tool);
}

/**
 * @param {unknown} query
 * @param {{ limit?: unknown }} [options]
 */
function search(query, options) {
  if (typeof query !== "string") return refuse('catalog.search needs a string, as in catalog.search("send mail").');
  const limit = options?.limit;
  if (typeof limit === "number" && !(isInteger(limit) && limit > 0)) {
    return refuse(`The limit of catalog.search must be a positive integer, not ${limit}.`);
  }
  return request({ search: { limit: typeof limit === "number" ? min(limit, MAX_UINT32) : null } }, () => query, (found) => {
    for (let i = 0; i < found.length; i++) found[i] = handles.get(found[i]);
    return freeze(found);
  });
}

export const API = freeze({
  /** @param {unknown} [directory] */
  list(directory) {
    const path = directory ?? "";
    if (typeof path !== "string") return refuse('API.list takes a directory such as "tools", or nothing.');
    return request("listFiles", () => path);
  },
  /** @param {unknown} path */
  read(path) {
    if (typeof path !== "string") return refuse("API.read needs a path as a string. API.list() gives them.");
    return request("readFile", () => path);
  },
});

/** @param {string | null} server */
function apiOf(server) {
  return (/** @type {unknown} */ method = undefined, /** @type {{ schema?: unknown } | undefined} */ options = undefined) => {
    const name = method ?? "";
    if (typeof name !== "string") return refuse("$api takes the name of a method, or nothing.");
    return request({ mcpApi: { server, schema: options?.schema === true } }, () => name);
  };
}

/** @param {import("./protocol.js").ServerManifest} server */
function namespaceOf({ identifier, serverName, tools, operations }) {
  const $api = apiOf(identifier);
  const namespace = { $serverName: serverName, $api };
  for (const { method, ...metadata } of tools) put(namespace, method, handle(metadata, () => $api(method, { schema: true })));
  for (const [group, members] of Map.groupBy(operations, (operation) => operation.split(".")[0])) {
    const entries = members.map((operation) => [operation.split(".")[1], callable(`MCP.${identifier}.${operation}`)]);
    put(namespace, group, freeze(Object.fromEntries(entries)));
  }
  return freeze(namespace);
}

/**
 * @param {ToolMetadata[]} entries
 * @param {boolean} isInputFree
 */
function savedCells(entries, isInputFree) {
  const cells = {};
  for (const { saved, ...metadata } of entries) {
    if (!saved) continue;
    const cell = handle(metadata, () => request({ describe: { tool: metadata.callableName } }), savedCell(saved, isInputFree));
    put(cells, saved.method, cell);
    if (metadata.toolName !== saved.method) defineProperty(cells, metadata.toolName, { value: cell });
  }
  return freeze(cells);
}

/**
 * The globals that depend on the catalog. This runs in the template, before any cell.
 * @param {import("./protocol.js").Manifest} manifest
 */
export function catalogGlobals({ tools: entries, servers }) {
  const tools = entries.filter(({ source }) => source !== "cell" && source !== "input");
  /** @type {Record<string, unknown>} */
  const globals = Object.create(null);
  const browser = tools.find(isBrowser);
  // These come first, so that a tool of the same name takes their place.
  if (browser) Object.assign(globals, pageGlobals(browser.callableName));
  if (entries.some(({ saved }) => saved)) globals.cells = savedCells(entries, tools.every(({ callableName }) => callableName !== "input"));
  for (const { json } of entries) if (json !== undefined) globals.input = parse(json);
  const all = freeze(tools.map((metadata) => {
    const tool = metadata.callableName;
    return (globals[tool] = handle(metadata, () => request({ describe: { tool } })));
  }));
  globals.catalog = freeze({ search, all: () => all });

  const namespaces = {};
  if (servers.length > 0) {
    const MCP = { $api: apiOf(null) };
    for (const server of servers) put(MCP, server.identifier, namespaceOf(server));
    put(namespaces, "MCP", (globals.MCP = freeze(MCP)));
  }
  globals.namespaces = freeze(namespaces);
  return globals;
}
