/* exported select, selectAll, openRoots */

/**
 * The document and every open shadow root in it.
 * @returns {(Document | ShadowRoot)[]}
 */
function openRoots() {
  /** @type {(Document | ShadowRoot)[]} */
  const roots = [document];
  for (const root of roots) {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT);
    while (walker.nextNode()) {
      const { shadowRoot } = /** @type {Element} */ (walker.currentNode);
      if (shadowRoot) roots.push(shadowRoot);
    }
  }
  return roots;
}

/**
 * Splits a valid selector list into chains of compound selectors, each with the combinator before it.
 * @param {string} selector
 */
function selectorChains(selector) {
  const chains = [[{ combinator: "", compound: "" }]];
  let depth = 0;
  for (const [token] of selector.matchAll(/\\[\da-f]{1,6}\s?|\\.|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|./gis)) {
    const chain = chains[chains.length - 1];
    const step = chain[chain.length - 1];
    if (token === "(" || token === "[") depth++;
    if (token === ")" || token === "]") depth--;
    if (depth > 0 || !/^[\t\n\f\r ,>+~]$/.test(token)) step.compound += token;
    else if (token === ",") chains.push([{ combinator: "", compound: "" }]);
    else if (step.compound) chain.push({ combinator: token.trim(), compound: "" });
    else step.combinator ||= token.trim();
  }
  return chains.map((chain) => chain.filter((step) => step.compound));
}

/**
 * Whether an element matches the chain up to `index`, taking a shadow root's host for its children's parent.
 * @param {Element} element
 * @param {{ combinator: string, compound: string }[]} chain
 * @param {number} index
 * @returns {boolean}
 */
function matchesChain(element, chain, index) {
  const { combinator, compound } = chain[index];
  if (!element.matches(compound)) return false;
  if (index === 0) return true;
  /** @type {(from: Element) => Element | null} */
  const next =
    combinator === "+" || combinator === "~"
      ? (from) => from.previousElementSibling
      : (from) => (from.parentNode instanceof ShadowRoot ? from.parentNode.host : from.parentElement);
  for (let other = next(element); other; other = next(other)) {
    if (matchesChain(other, chain, index - 1)) return true;
    if (combinator === ">" || combinator === "+") break;
  }
  return false;
}

/**
 * The matches of a CSS selector that pierces open shadow roots, those of the document first. Null if it is invalid.
 * @param {string} selector
 * @param {boolean} [needsOnlyFirst] Spares the search for shadow roots, which visits every element.
 * @returns {Element[] | null}
 */
function selectAll(selector, needsOnlyFirst) {
  let plain;
  try {
    plain = [...document.querySelectorAll(selector)];
  } catch {
    return null;
  }
  if (needsOnlyFirst && plain.length > 0) return plain;
  const shadowRoots = openRoots().slice(1);
  if (shadowRoots.length === 0) return plain;
  const chains = selectorChains(selector);
  const matches = (/** @type {Element} */ element) =>
    chains.some((chain) => matchesChain(element, chain, chain.length - 1));
  return plain.concat(shadowRoots.flatMap((root) => [...root.querySelectorAll("*")].filter(matches)));
}

/**
 * The first match; or the number of matches, if there are none, or several where only one will do.
 * @param {string} selector
 * @param {boolean} only
 * @returns {Element | number | "invalid"}
 */
function select(selector, only) {
  const matches = selectAll(selector, !only);
  if (!matches) return "invalid";
  return matches.length === 0 || (only && matches.length > 1) ? matches.length : matches[0];
}
