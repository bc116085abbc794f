/* global Facts, READS, Refusal, compile, suggest */
/* exported locate */

/**
 * What is wanted of a locator's matches. `one` and `read` want a single match.
 * @typedef {{ want: "one" | "all" | "count" | "read" | "readAll" | "suggest", read?: string, attribute?: string }} Goal
 */

/** A call that is cancelled never comes back for what it had learnt. */
const MAX_UNFINISHED = 256;

/** @type {Map<number, Facts>} */
const unfinished = (/** @type {any} */ (globalThis).unfinishedLocators ??= new Map());

/**
 * @param {Scope} root
 * @param {Step[]} steps
 * @param {Goal} goal
 * @param {Facts} facts
 */
function pursue(root, steps, { want, read = "", attribute = "" }, facts) {
  const found = document.documentElement && root.isConnected ? compile(steps, facts)(root) : [];
  if (!facts.isComplete) return {};
  if (want === "suggest") return { value: suggest(root, steps, found, facts) };
  if (want === "all") return found;
  if (want === "count") return { value: found.length };
  if (want === "readAll") return { value: found.map((element) => READS[read](element, attribute)) };
  if (found.length !== 1) return { count: found.length };
  try {
    return want === "one" ? found[0] : { value: READS[read](found[0], attribute) };
  } catch (error) {
    if (error instanceof Refusal) return { unfit: error.message };
    throw error;
  }
}

/**
 * Gives elements, or else JSON: a value, a count, a refusal, or questions about roles, after whose answers it is called again.
 * @this {unknown} The element that the steps begin at, if not the document.
 * @param {Step[]} steps
 * @param {Goal} goal
 * @param {{ id: number, namedByContent: string[], answers: (Fact | null)[][] }} exchange
 */
function locate(steps, goal, exchange) {
  const { id, namedByContent, answers } = exchange;
  const facts = unfinished.get(id) ?? new Facts(namedByContent);
  unfinished.delete(id);
  facts.learn(answers);
  try {
    const outcome = pursue(this instanceof Element ? this : document, steps, goal, facts);
    if (facts.isComplete) return outcome instanceof Element || Array.isArray(outcome) ? outcome : JSON.stringify(outcome);
  } catch (error) {
    if (error instanceof Refusal) return JSON.stringify({ invalid: error.message });
    throw error;
  }
  if (unfinished.size >= MAX_UNFINISHED) unfinished.delete(Math.min(...unfinished.keys()));
  unfinished.set(id, facts);
  return JSON.stringify({ questions: facts.questions() });
}
