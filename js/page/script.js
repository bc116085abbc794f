/* global quoted, MAX_RESULT_CHARS */
/* exported runPageScript */

/**
 * JSON that keeps what JSON loses, in objects with the key `$type`. A page may have replaced `JSON` and its like.
 * @param {any} value
 * @param {{ value: unknown, outer: any }} [outer] The objects that hold this one.
 * @returns {string}
 */
function toTaggedJson(value, outer) {
  const tagged = (/** @type {string} */ type, json = "null") => `{"$type":"${type}","value":${json}}`;
  if (typeof value === "string") return quoted(value);
  if (typeof value === "boolean" || value === null) return `${value}`;
  if (typeof value === "bigint") return tagged("bigint", `"${value}"`);
  if (typeof value === "number") return value - value === 0 && 1 / value !== -1 / 0 ? `${value}` : tagged("number", value === 0 ? '"-0"' : `"${value}"`);
  if (typeof value !== "object") return tagged("undefined");
  const kind = {}.toString.call(value).slice(8, -1);
  if (kind === "Date") return tagged("date", `"${+value}"`);
  if (kind === "URL") return tagged("url", quoted(value.href));
  if (kind === "RegExp") return tagged("regex", toTaggedJson([value.source, value.flags]));
  if (kind === "Error" || kind === "DOMException") return tagged("error", toTaggedJson([value.name, value.message, value.stack]));
  if (value === globalThis || value instanceof Node) return `"ref: <${value === globalThis ? "Window" : value === document ? "Document" : "Node"}>"`;
  for (let holder = outer, up = 0; holder; holder = holder.outer, up++) if (holder.value === value) return tagged("holder", `${up}`);
  let members = "";
  const add = (/** @type {string} */ member) => {
    members += members ? `,${member}` : member;
    if (members.length > MAX_RESULT_CHARS) throw new RangeError(`the result is over ${MAX_RESULT_CHARS} characters of JSON`);
  };
  if (kind.slice(-5) === "Array") {
    for (let index = 0; index < value.length; index++) add(toTaggedJson(value[index], { value, outer }));
    return kind === "Array" ? `[${members}]` : tagged(kind, `[${members}]`);
  }
  for (const name in value) if ({}.hasOwnProperty.call(value, name)) add(`${quoted(name)}:${toTaggedJson(value[name], { value, outer })}`);
  // A DOMRect has nothing of its own.
  if (!members && kind !== "Object" && typeof value.toJSON === "function") return toTaggedJson(value.toJSON(), outer);
  return {}.hasOwnProperty.call(value, "$type") ? tagged("object", `{${members}}`) : `{${members}}`;
}

/**
 * Runs the script of `evaluate` and its like in the page's own world.
 * @param {() => unknown} script Gives a function to call, or the result itself.
 * @param {() => unknown} argument
 * @param {"page" | "one" | "all"} subject
 * @param {ArrayLike<Element>} elements
 * @returns {Promise<{ json?: string, isTruthy?: boolean, thrown?: string }>}
 */
async function runPageScript(script, argument, subject, elements) {
  try {
    /** @type {Element[]} */
    const all = [];
    for (let index = 0; index < elements.length; index++) all[index] = elements[index];
    const given = script();
    const result = await (typeof given !== "function" ? given : subject === "page" ? given(argument()) : given(subject === "one" ? all[0] : all, argument()));
    return { json: toTaggedJson(result), isTruthy: !!result };
  } catch (error) {
    try {
      return { thrown: `${typeof error === "object" && !(error instanceof Error) ? toTaggedJson(error) : error}`.slice(0, 4000) };
    } catch {
      return { thrown: "a value that cannot be shown" };
    }
  }
}
