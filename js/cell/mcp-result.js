// The member `data` of what a call under `MCP` resolves to.

import { Error, defineProperty, isArray, parse, withOwnMethods } from "./builtins.js";

/** @typedef {{ content?: unknown, structuredContent?: unknown, isError?: boolean }} McpResult */

/**
 * So that each read gives the same object.
 * @type {WeakMap<object, unknown>}
 */
const parsed = withOwnMethods(new WeakMap());

/** @param {McpResult} result */
function textOf({ content }) {
  /** @type {string | undefined} */
  let text;
  for (let i = 0; isArray(content) && i < content.length; i++) {
    if (content[i]?.type === "text") text = text === undefined ? content[i].text : `${text}\n${content[i].text}`;
  }
  return text ?? "";
}

/** @this {McpResult} */
function get() {
  if (this.isError) throw defineProperty(new Error(textOf(this) || "The tool failed, and its server gave no text."), "code", { value: "tool_error", enumerable: true });
  if (this.structuredContent !== undefined) return this.structuredContent;
  if (!parsed.has(this)) {
    const text = textOf(this);
    try {
      parsed.set(this, parse(text));
    } catch {
      return text;
    }
  }
  return parsed.get(this);
}

/**
 * @this {McpResult}
 * @param {unknown} value
 */
function set(value) {
  defineProperty(this, "data", { value, enumerable: true, writable: true, configurable: true });
}

/** @param {McpResult} result */
export const withData = (result) => defineProperty(result, "data", { get, set, configurable: true });
