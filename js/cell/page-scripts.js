// A cell's functions and values on their way into a page and back.

import { URL } from "./url.js";

/** @typedef {import("./page-tab.js").Fields} Fields */

const TYPED_ARRAY = /^(Big)?(Int|Uint|Float)\d+(Clamped)?Array$/;

/** @param {unknown} script */
function sourceOf(script) {
  if (typeof script === "string") return `(0, eval)(${JSON.stringify(/^\s*(async\s+)?function\b/.test(script) ? `(${script})` : script)})`;
  if (typeof script !== "function") throw new TypeError(`A page's script must be a function or a string, not ${typeof script}.`);
  const source = Function.prototype.toString.call(script);
  // A method's source lacks the keyword.
  return source.replace(/^(async\s+)?(?!(?:async|function)\b)(?=[\w$]+\s*\()/, "$1function ");
}

/**
 * A value as the code that makes it.
 * @param {unknown} argument
 */
function literalOf(argument) {
  /** @type {Map<object, string>} Where each object first stands. Later places are assigned from there. */
  const paths = new Map();
  let links = "";
  /** @type {(value: any, path: string) => string} */
  function write(value, path) {
    if (typeof value === "string") return JSON.stringify(value);
    if (typeof value === "bigint") return `${value}n`;
    if (typeof value === "function" || typeof value === "symbol") throw new TypeError(`A ${typeof value} cannot be passed to a page. Define it inside the script.`);
    if (typeof value !== "object" || value === null) return Object.is(value, -0) ? "-0" : String(value);
    if (typeof value.evaluateAll === "function") throw new TypeError("A locator cannot be passed to a page. Use its own evaluate((element) => …).");
    if (paths.has(value)) {
      links += `${path} = ${paths.get(value)}, `;
      return "null";
    }
    paths.set(value, path);
    const plain = (/** @type {unknown} */ member) => write(member, "");
    if (value instanceof Date) return `new Date(${value.getTime()})`;
    if (value instanceof RegExp) return `new RegExp(${plain(value.source)}, ${plain(value.flags)})`;
    if (value instanceof URL) return `new URL(${plain(String(value))})`;
    if (value instanceof Error) return `Object.assign(new Error(${plain(value.message)}), { name: ${plain(value.name)} })`;
    if (Array.isArray(value)) return `[${Array.from(value, (item, index) => write(item, `${path}[${index}]`))}]`;
    if (TYPED_ARRAY.test(value[Symbol.toStringTag])) return `new ${value[Symbol.toStringTag]}([${Array.from(value, plain)}])`;
    return `{${Object.keys(value).map((key) => `[${plain(key)}]:${write(value[key], `${path}[${plain(key)}]`)}`)}}`;
  }
  const literal = write(argument, "root");
  return links ? `((root) => (${links}root))(${literal})` : literal;
}

/**
 * The value behind the tagged JSON of a page's script.
 * @param {any} json
 * @param {unknown[]} [holders] The innermost is last.
 * @returns {any}
 */
export function valueOf(json, holders = []) {
  if (typeof json !== "object" || json === null) return json;
  const { $type, value } = json;
  switch ($type) {
    case "undefined":
      return undefined;
    case "number":
      return Number(value);
    case "bigint":
      return BigInt(value);
    case "date":
      return new Date(Number(value));
    case "url":
      return new URL(value);
    case "regex":
      return new RegExp(value[0], value[1]);
    case "error":
      return Object.assign(new Error(valueOf(value[1])), { name: valueOf(value[0]), stack: valueOf(value[2]) });
    case "holder":
      return holders.at(-1 - value);
  }
  if (TYPED_ARRAY.test($type)) return Reflect.get(globalThis, $type).from(valueOf(value));
  const own = $type === "object" ? value : json;
  holders.push(own);
  for (const key of Object.keys(own)) own[key] = valueOf(own[key], holders);
  holders.pop();
  return own;
}

/**
 * @param {unknown} script
 * @param {unknown} argument
 */
export const scriptFields = (script, argument) => ({ fn: sourceOf(script), arg: argument === undefined ? undefined : literalOf(argument) });

/**
 * @param {import("./page-tab.js").Tab} tab
 * @param {unknown} script
 * @param {unknown} argument
 * @param {Fields} [more]
 */
export async function evaluate(tab, script, argument, more) {
  const fields = scriptFields(script, argument);
  const reply = await tab.call({ action: "act", kind: "evaluate", ...fields, ...more }, () => tab.call({ action: "read", what: "scriptResult", ...fields }));
  return valueOf(reply.value);
}

/** `dispatchEvent`, as it runs in the page. */
export const DISPATCH_EVENT = `(element, [type, init]) => {
  const classes = [[/^(aux|dbl)?click$|^contextmenu$|^mouse(?!wheel)/, "Mouse"], [/^key/, "Keyboard"], [/^pointer|pointercapture$/, "Pointer"], [/^touch/, "Touch"],
    [/^(focus|blur)$/, "Focus"], [/^dr(ag|op)/, "Drag"], [/^wheel$/, "Wheel"], [/^deviceorientation/, "DeviceOrientation"], [/^devicemotion/, "DeviceMotion"]];
  const name = (classes.find(([pattern]) => pattern.test(type))?.[1] ?? "") + "Event";
  element.dispatchEvent(new window[name](type, { bubbles: true, cancelable: true, composed: true, ...init }));
}`;
