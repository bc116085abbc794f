/* exported runScript, quoted */

const MAX_RESULT_CHARS = 16_000_000;

/** @param {string} text */
function quoted(text) {
  // oxlint-disable-next-line no-control-regex
  return `"${text.replace(/["\\\x00-\x1f]/g, (unit) => `\\u${(0x10000 + unit.charCodeAt(0)).toString(16).slice(1)}`)}"`;
}

/**
 * What stands for an object in JSON. Old libraries give all arrays, objects and dates a `toJSON` that returns JSON text.
 * @param {any} value
 * @param {string} key
 */
function representation(value, key) {
  const tag = {}.toString.call(value);
  if (tag === "[object Date]") return +value === +value ? value.toISOString() : null;
  if (tag === "[object Number]" || tag === "[object String]" || tag === "[object Boolean]") return value.valueOf();
  const { toJSON } = value;
  const isInherited = tag === "[object Array]" ? !{}.hasOwnProperty.call(value, "toJSON") : toJSON === /** @type {any} */ ({}).toJSON;
  return typeof toJSON === "function" && !isInherited ? value.toJSON(key) : value;
}

/**
 * `JSON.stringify`, which a page may have replaced. A bigint becomes a string.
 * @param {any} given
 * @param {string} [key]
 * @param {{ value: unknown, outer: any }} [outer] The objects that hold this one.
 * @returns {string | undefined}
 */
function toJson(given, key = "", outer) {
  const value = typeof given === "object" && given ? representation(given, key) : given;
  if (typeof value === "string" || typeof value === "bigint") return quoted(`${value}`);
  if (typeof value === "number") return value - value === 0 ? `${value}` : "null";
  if (typeof value === "boolean" || value === null) return `${value}`;
  if (typeof value !== "object") return undefined;
  for (let holder = outer; holder; holder = holder.outer) {
    if (holder.value === value) throw new TypeError("the result is a circular structure, which JSON cannot hold");
  }
  const [holder, isList] = [{ value, outer }, {}.toString.call(value) === "[object Array]"];
  let members = "";
  const add = (/** @type {string} */ member) => {
    members += members ? `,${member}` : member;
    if (members.length > MAX_RESULT_CHARS) throw new RangeError(`the result is over ${MAX_RESULT_CHARS} characters of JSON`);
  };
  if (isList) {
    for (let index = 0; index < value.length; index++) add(toJson(value[index], `${index}`, holder) ?? "null");
    return `[${members}]`;
  }
  for (const name in value) {
    const json = {}.hasOwnProperty.call(value, name) ? toJson(value[name], name, holder) : undefined;
    if (json !== undefined) add(`${quoted(name)}:${json}`);
  }
  return `{${members}}`;
}

/**
 * Runs a cell's script in the page's own world. It throws nothing, so an exception means that the source is bad.
 * @param {(element?: Node) => Promise<unknown>} script
 * @param {Node | undefined} element
 * @param {boolean} truthOnly
 * @returns {Promise<{ json?: string, thrown?: string, detached?: boolean }>}
 */
async function runScript(script, element, truthOnly) {
  if (element && !element.isConnected) return { detached: true };
  try {
    const value = await script(element);
    const result = typeof value === "function" ? await value(element) : value;
    const json = toJson(truthOnly ? !!result : result);
    if (json && json.length > MAX_RESULT_CHARS) throw new RangeError(`the result is over ${MAX_RESULT_CHARS} characters of JSON`);
    return { json };
  } catch (error) {
    try {
      const isPlain = typeof error === "object" && !(error instanceof Error);
      return { thrown: `${isPlain ? toJson(error) : String(error)}`.slice(0, 4000) };
    } catch {
      return { thrown: "a value that cannot be shown" };
    }
  }
}
