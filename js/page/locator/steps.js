/* global Refusal, attributeTest, hasBox, holdsText, inDocumentOrder, labelsOf, ownTextTest, queryCss, queryRole, smallestWith, stringTest, textTest, within */
/* exported compile */

/** @typedef {[method: string, ...args: any[]]} Step A call of a locator's method. */
/** @typedef {(found: any[], root: Scope) => Element[]} Query Takes what the step before it found. */

/**
 * @param {(scope: Scope) => Element[]} query
 * @returns {Query}
 */
const fromEach = (query) => (scopes) => [...new Set(scopes.flatMap(query))];

/**
 * @param {number} index
 * @returns {Query}
 */
const atIndex = (index) => (found) => (index === -1 ? found.slice(-1) : found.slice(index, index + 1)).filter((node) => node instanceof Element);

/** @param {(element: Element) => boolean} test */
const byText = (test) => fromEach((scope) => [...(scope instanceof Element ? [scope] : []), ...within(scope, "*")].filter(test));

/** @type {(name: string, test: (value: string) => boolean) => Query} */
const byAttribute = (name, test) => fromEach((scope) => within(scope, `[${name}]`).filter((element) => test(element.getAttribute(name) ?? "")));

/** @param {string} path */
function byXpath(path) {
  return fromEach((scope) => {
    try {
      const relative = path.startsWith("/") && scope instanceof Element ? `.${path}` : path;
      const found = document.evaluate(relative, scope, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
      return Array.from({ length: found.snapshotLength }, (_, index) => found.snapshotItem(index)).filter((node) => node instanceof Element);
    } catch {
      throw new Refusal(`${path} is not an XPath that gives elements`);
    }
  });
}

/**
 * A value in a selector: `/a pattern/i`, `"quoted"`, or bare.
 * @param {string} written
 * @returns {{ pattern: Pattern, isQuoted: boolean }}
 */
function selectorValue(written) {
  const [, regex, flags] = /^\/(.*)\/([a-z]*)$/s.exec(written) ?? [];
  const isQuoted = /^(["']).*\1$/s.test(written);
  return { pattern: regex === undefined ? (isQuoted ? written.slice(1, -1).replace(/\\(.)/gs, "$1") : written) : { regex, flags }, isQuoted };
}

/**
 * `button[name="Save"][pressed]`.
 * @param {string} body
 * @param {Facts} facts
 */
function byRoleSelector(body, facts) {
  /** @type {Record<string, unknown>} */
  const options = {};
  const attribute = /\[\s*([\w-]+)\s*(?:=\s*("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\/.*?\/[a-z]*|[\w-]+)\s*([is])?)?\s*\]/g;
  const role = body.replace(attribute, (_, name, written = "true", flag) => {
    const value = /^(true|false|\d+)$/.test(written) ? JSON.parse(written) : selectorValue(written).pattern;
    options[name === "include-hidden" ? "includeHidden" : name] = value;
    if (name === "name") options.exact = flag !== "i";
    return "";
  });
  if (!/^[\w-]+$/.test(role.trim())) throw new Refusal(`role=${body} cannot be read. Use getByRole`);
  return queryRole(role.trim(), options, facts);
}

/**
 * One part of a selector, between its `>>`.
 * @param {string} part
 * @param {Facts} facts
 * @returns {Query}
 */
function compilePart(part, facts) {
  const implied = /^(["']).*\1$/s.test(part) ? "text" : /^(\(*\/\/|\.\.)/.test(part) ? "xpath" : "css";
  const [, engine = implied, body = part] = /^([\w:*+-]+)\s*=\s*(.*)$/s.exec(part) ?? [];
  const { pattern, isQuoted } = selectorValue(body);
  switch (engine) {
    case "css":
      return fromEach(queryCss(body));
    case "xpath":
      return byXpath(body);
    case "text": {
      const test = isQuoted ? ownTextTest(String(pattern)) : textTest(pattern);
      return byText((element) => (isQuoted ? holdsText(element, test) : smallestWith(element, test)));
    }
    case "nth":
      if (!/^-?\d+$/.test(body)) throw new Refusal("nth= takes a whole number");
      return atIndex(Number(body));
    case "visible":
      return (found) => found.filter((element) => element instanceof Element && hasBox(element) === (body === "true"));
    case "role":
      return byRoleSelector(body, facts);
    case "id":
    case "data-test":
    case "data-testid":
    case "data-test-id":
      return byAttribute(engine, attributeTest(body, true));
    case "aria-ref":
      throw new Refusal("aria-ref= can only begin a locator");
    default:
      throw new Refusal(`there is no selector engine ${engine}=. Use css=, text=, xpath=, role= or nth=`);
  }
}

/** @param {string} selector */
function selectorParts(selector) {
  const parts = [""];
  let quote = "";
  for (const [token] of selector.matchAll(/\\.|>>|./gs)) {
    const part = parts[parts.length - 1];
    if (token === ">>" && !quote) parts.push("");
    else parts[parts.length - 1] += token;
    // The apostrophe in text=It's opens nothing.
    if (token === quote) quote = "";
    else if (!quote && /^["'`]$/.test(token) && !/^\s*text\s*=./.test(part)) quote = token;
  }
  return parts.map((part) => part.trim());
}

/**
 * @param {Record<string, any>} options
 * @param {Facts} facts
 * @returns {Query}
 */
function compileFilter({ hasText, hasNotText, has, hasNot, visible }, facts) {
  /** @type {((element: Element) => boolean)[]} */
  const tests = [];
  if (hasText) tests.push(textTest(hasText));
  if (hasNotText) tests.push(((test) => (element) => !test(element))(textTest(hasNotText)));
  if (visible !== undefined) tests.push((element) => hasBox(element) === visible);
  for (const [inner, isWanted] of [[has, true], [hasNot, false]]) {
    const find = inner && compile(inner.locator, facts);
    if (find) tests.push((element) => find(element).length > 0 === isWanted);
  }
  return (found) => found.filter((element) => element instanceof Element && tests.every((test) => test(element)));
}

/** @type {Record<string, string>} */
const ATTRIBUTES = { getByPlaceholder: "placeholder", getByAltText: "alt", getByTitle: "title", getByTestId: "data-testid" };

/**
 * The host has checked the method and the types of its arguments.
 * @param {Step} step
 * @param {Facts} facts
 * @returns {Query[]}
 */
function compileStep([method, first, options = {}], facts) {
  const inner = first?.locator && compile(first.locator, facts);
  switch (method) {
    case "locator":
      return [...(inner ? [fromEach(inner)] : selectorParts(first).map((part) => compilePart(part, facts))), compileFilter(options, facts)];
    case "getByRole":
      return [queryRole(first, options, facts)];
    case "getByText": {
      const test = textTest(first, options.exact);
      return [byText((element) => smallestWith(element, test))];
    }
    case "getByLabel": {
      const [test, labelled] = [stringTest(first, options.exact), "[aria-labelledby], [aria-label], button, input, meter, output, progress, select, textarea"];
      return [fromEach((scope) => within(scope, labelled).filter((element) => labelsOf(element).some(test)))];
    }
    case "filter":
      return [compileFilter(first ?? {}, facts)];
    case "first":
    case "last":
    case "nth":
      return [atIndex(first ?? (method === "first" ? 0 : -1))];
    case "and":
      return [(found, root) => ((both) => inner(root).filter((/** @type {Element} */ element) => both.has(element)))(new Set(found))];
    case "or":
      return [(found, root) => inDocumentOrder([...found, ...inner(root)])];
    default:
      return [byAttribute(ATTRIBUTES[method], attributeTest(first, options.exact || method === "getByTestId"))];
  }
}

/**
 * @param {Step[]} steps
 * @param {Facts} facts
 * @returns {(root: Scope) => Element[]}
 */
function compile(steps, facts) {
  const queries = steps.flatMap((step) => compileStep(step, facts));
  return (root) => queries.reduce((found, query) => query(found, root), /** @type {Element[]} */ ([root]));
}
