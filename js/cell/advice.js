// What to do instead, for the errors that models most often cause.

import { uncurry } from "./builtins.js";

const match = uncurry(RegExp.prototype.exec);
const MAX_SUGGESTIONS = 3;

/** @type {string[]} The callable name of every tool. */
export const toolNames = [];

/** @param {string} name */
const essence = (name) => name.replace(/^MCP\.[^.]+\./, "").replace(/_[0-9a-f]{8}$|_/g, "").toLowerCase();

/**
 * Names the tools that differ from `name` only in case, underscores or namespace.
 * @param {string} name
 * @param {string} otherwise
 */
function suggestTools(name, otherwise) {
  try {
    const wanted = essence(name);
    const alike = toolNames.filter((tool) => essence(tool) === wanted).slice(0, MAX_SUGGESTIONS);
    return alike.length > 0 ? `. Did you mean the tool ${alike.join(" or ")}?` : otherwise;
  } catch {
    return otherwise; // The cell replaced one of these methods.
  }
}

/** @param {string} name */
function adviceForMissing(name) {
  switch (name) {
    case "fetch":
    case "XMLHttpRequest":
    case "WebSocket":
      return suggestTools(name, ". A cell reaches the network only through tools: find one with catalog.search(query).");
    case "document":
    case "window":
      return ". A cell does not run in a page: pass page code to page.evaluate(() => …).";
    case "page":
    case "secret":
      return suggestTools(name, ". It comes with the built-in browser, which is off here.");
    case "expect":
      return ". Wait with locator.waitFor(), or read a value and throw if it is wrong.";
    case "chromium":
    case "context":
      return suggestTools(name, ". Declare it. For a browser, use the global `page`, or browser.newPage().");
    case "setInterval":
      return ". Loop over `await new Promise((done) => setTimeout(done, ms))` instead.";
    case "Buffer":
      return ". Use TextEncoder and TextDecoder for UTF-8, and atob and btoa for base64.";
    case "performance":
      return ". Use Date.now().";
    case "string":
    case "number":
    case "boolean":
    case "any":
    case "unknown":
      return suggestTools(name, `. If it is a type argument, drop it: \`f<${name}>(x)\` is also JavaScript, and runs as two comparisons.`);
    case "tools":
    case "ALL_TOOLS":
      return ". Each tool is a global function: catalog.all() lists them, and catalog.search(query) finds them.";
    case "cells":
      return suggestTools(name, ". There is no saved cell: the user keeps them in `cellsDir`.");
    case "input":
      return suggestTools(name, ". Declare it. Only a saved cell has one, or a cell that `codecell exec --input JSON` runs.");
    case "MCP":
      return ". No namespaced server is running: find a tool with catalog.search(query).";
    default:
      return suggestTools(name, ". Declare it, or if it is a tool, find its name with catalog.search(query).");
  }
}

/**
 * @param {string} text the headline of an error
 * @returns {{ refused: boolean, advice: string }} `refused` if the error is an attempt at module access
 */
export function adviceFor(text) {
  const missing = match(/^ReferenceError: ([\w$]+) is not defined$/, text)?.[1];
  if (missing === "process" || missing === "module" || missing === "require") {
    return { refused: true, advice: ". A cell is not Node.js and has no modules: find a tool with catalog.search(query)." };
  }
  if (missing) return { refused: false, advice: adviceForMissing(missing) };
  const cell = match(/^TypeError: (cells\.\w+) is not a function$/, text)?.[1];
  if (cell) return { refused: false, advice: suggestTools(cell, ". Object.keys(cells) lists the saved cells.") };
  const method = match(/^TypeError: ((MCP\.\w+)\.\w+) is not a function$/, text);
  if (!method) return { refused: false, advice: "" };
  return { refused: false, advice: suggestTools(method[1], `. \`await ${method[2]}.$api()\` lists the server's methods.`) };
}
