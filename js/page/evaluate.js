/* exported runScript */

const MAX_RESULT_CHARS = 16_000_000;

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
    const json = JSON.stringify(truthOnly ? !!result : result, (_, part) => (typeof part === "bigint" ? `${part}` : part));
    if (json?.length > MAX_RESULT_CHARS) throw new RangeError(`the result is over ${MAX_RESULT_CHARS} characters of JSON`);
    return { json };
  } catch (error) {
    try {
      const isPlain = typeof error === "object" && !(error instanceof Error);
      return { thrown: (isPlain ? JSON.stringify(error) : String(error)).slice(0, 4000) };
    } catch {
      return { thrown: "a value that cannot be shown" };
    }
  }
}
