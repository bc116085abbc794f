/* global Refusal, hasBox, holdsText, inDocumentOrder, ownTextTest, parentOf, smallestWith, textTest, within */
/* exported queryCss, unquote */

/**
 * One compound selector, with the combinator before it.
 * @typedef {object} Compound
 * @property {string} combinator
 * @property {string} css The part that the browser can match.
 * @property {boolean} isScope
 * @property {((element: Element, scope: Scope) => boolean)[]} tests
 */

const CSS_TOKEN = /\\[\da-f]{1,6}\s?|\\.|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|::?[\w-]+\(?|./gis;

/** @param {string} quoted */
function unquote(quoted) {
  if (!/^(["']).*\1$/s.test(quoted)) throw new Refusal(`${quoted || "its argument"} must be a quoted string`);
  return quoted.slice(1, -1).replace(/\\(?:([\da-f]{1,6})\s?|(.))/gis, (_, code, plain) => plain ?? String.fromCodePoint(parseInt(code, 16)));
}

/**
 * The test of a pseudo-class that the browser lacks, or that must see through shadow roots.
 * @param {string} name
 * @param {string} argument
 * @returns {Compound["tests"][number] | undefined}
 */
function pseudoClass(name, argument) {
  const [, first = argument, last = ""] = /^(.*),\s*(\d+|"\w*"|'\w*')$/s.exec(argument) ?? [];
  switch (name) {
    case ":visible":
      return hasBox;
    case ":has-text(":
    case ":text-is(": {
      const test = name === ":has-text(" ? textTest(unquote(argument)) : ownTextTest(unquote(argument));
      return (element) => holdsText(element, test);
    }
    case ":text(":
    case ":text-matches(": {
      const test = textTest(name === ":text(" ? unquote(argument) : { regex: unquote(first.trim()), flags: last.slice(1, -1) });
      return (element) => smallestWith(element, test);
    }
    case ":is(":
    case ":where(":
    case ":not(": {
      const chains = parseCss(argument);
      return (element, scope) => chains.some((chain) => matchesFrom(element, chain, chain.length - 1, scope)) !== (name === ":not(");
    }
    case ":has(": {
      const chains = parseCss(argument);
      return (element) => queryChains(element, chains).length > 0;
    }
    case ":nth-match(": {
      const chains = parseCss(first);
      /** @type {Map<Scope, Element[]>} */
      const known = new Map();
      return (element, scope) => (known.get(scope) ?? known.set(scope, queryChains(scope, chains)).get(scope))?.[Number(last) - 1] === element;
    }
  }
}

/**
 * @param {string} selector
 * @returns {Compound[][]}
 */
function parseCss(selector) {
  /** @type {(combinator: string) => Compound} */
  const compound = (combinator) => ({ combinator, css: "", isScope: false, tests: [] });
  const isEmpty = (/** @type {Compound} */ { css, isScope, tests }) => !css && !isScope && tests.length === 0;
  const chains = [[compound("")]];
  const tokens = selector.trim().match(CSS_TOKEN) ?? [];
  for (let at = 0; at < tokens.length; at++) {
    const token = tokens[at];
    const chain = chains[chains.length - 1];
    const current = chain[chain.length - 1];
    let inner = "";
    for (let depth = /^(:.*\(|\[)$/.test(token) ? 1 : 0; depth > 0; ) {
      const next = tokens[++at];
      if (next === undefined) throw new Refusal(`a bracket is left open after ${token}`);
      depth += /^(:.*\(|[[(])$/.test(next) ? 1 : -Number(next === ")" || next === "]");
      inner += next;
    }
    const test = token.startsWith(":") ? pseudoClass(token.toLowerCase(), inner.slice(0, -1).trim()) : undefined;
    if (test) current.tests.push(test);
    else if (token.toLowerCase() === ":scope") current.isScope = true;
    else if (token === ",") chains.push([compound("")]);
    else if (!/^[\t\n\f\r >+~]$/.test(token)) current.css += token + inner;
    else if (!isEmpty(current)) chain.push(compound(token.trim()));
    else if (token.trim() && current.combinator) throw new Refusal("two combinators follow each other");
    else current.combinator ||= token.trim();
  }
  for (const chain of chains) {
    if (chain.length > 1 && isEmpty(chain[chain.length - 1]) && !chain[chain.length - 1].combinator) chain.pop();
    if (chain.some(isEmpty)) throw new Refusal("a part of it is empty");
    if (chain[0].combinator) chain.unshift({ ...compound(""), isScope: true });
    for (const { css } of chain) {
      try {
        document.createDocumentFragment().querySelector(css || "*");
      } catch {
        throw new Refusal(`${css} is not CSS${css.includes(":contains(") ? ". Write :has-text() for :contains()" : ""}`);
      }
    }
  }
  return chains;
}

/** @param {Scope} scope */
const elementOf = (scope) => (scope instanceof Document ? scope.documentElement : scope);

/**
 * Whether an element matches the chain up to `index`. Only `:scope` matches the scope, or reaches beside it.
 * @param {Element} element
 * @param {Compound[]} chain
 * @param {number} index
 * @param {Scope} scope
 * @returns {boolean}
 */
function matchesFrom(element, chain, index, scope) {
  const { combinator, css, isScope, tests } = chain[index];
  const isBounded = !chain.some((compound) => compound.isScope);
  if (isScope ? element !== elementOf(scope) : isBounded && element === scope) return false;
  if ((css && !element.matches(css)) || !tests.every((test) => test(element, scope))) return false;
  if (index === 0) return true;
  /** @type {(from: Element) => Element | null} */
  const next = (from) => {
    if (isBounded && from === scope) return null;
    return combinator === "+" || combinator === "~" ? from.previousElementSibling : parentOf(from);
  };
  for (let other = next(element); other; other = next(other)) {
    if (matchesFrom(other, chain, index - 1, scope)) return true;
    if (combinator === ">" || combinator === "+") break;
  }
  return false;
}

/**
 * @param {Scope} scope
 * @param {Compound[][]} chains
 */
function queryChains(scope, chains) {
  const found = chains.flatMap((chain) => {
    const last = chain[chain.length - 1];
    const reachesBeside = chain.some((compound, index) => compound.isScope && /[+~]/.test(chain[index + 1]?.combinator ?? ""));
    const candidates = last.isScope ? [elementOf(scope)] : within((reachesBeside && parentOf(scope)) || scope, last.css || "*");
    return candidates.filter((element) => matchesFrom(element, chain, chain.length - 1, scope));
  });
  return chains.length > 1 ? inDocumentOrder(found) : found;
}

/**
 * @param {string} selector
 * @returns {(scope: Scope) => Element[]}
 */
function queryCss(selector) {
  const chains = parseCss(selector);
  return (scope) => queryChains(scope, chains);
}
