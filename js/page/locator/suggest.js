/* global compile, hasBox, isUnusable, labelsOf, parentOf, textOf, tidy, within */
/* exported suggest */

const MAX_SUGGESTIONS = 5;
/** How many of the elements that look nearest have their names computed. */
const MAX_NAMED = 30;
const MAX_QUOTED = 80;
const CONTROLS = "a[href], button, input, select, summary, textarea, [contenteditable], [role], [onclick]";
const CONTAINERS = "tr, li, form, dialog, fieldset, nav, header, footer, aside, main, section, article, [role], [id], [data-testid]";

/**
 * From 0 to 1, by the pairs of letters that two texts share.
 * @param {string} wanted
 */
function likenessTo(wanted) {
  const pairs = (/** @type {string} */ text) => new Set([...` ${text.toLowerCase()} `.matchAll(/(?=(..))/gs)].map(([, pair]) => pair));
  const own = pairs(wanted);
  return (/** @type {string} */ text) => ((other) => (2 * own.intersection(other).size) / (own.size + other.size))(pairs(text.slice(0, 200)));
}

/**
 * No word is cut, since the start of a secret would not be known for one.
 * @param {string} text
 * @param {number} maxLength
 */
const firstWords = (text, maxLength) => (text.length > maxLength ? text.slice(0, maxLength + 1).replace(/ ?\S*$/, "") : text);

/** @param {Element} element */
function plainCss(element) {
  const name = element.getAttribute("name");
  const own = [...element.classList].slice(0, 2).map((token) => `.${CSS.escape(token)}`).join("");
  return element.id ? `#${CSS.escape(element.id)}` : element.localName + (name ? `[name=${JSON.stringify(name)}]` : own);
}

/**
 * Steps that match an element, and perhaps others. Those that a person would write come first.
 * @param {Element} element
 * @param {Facts} facts
 * @param {boolean} isContainer Its text is likely long, so a part of it has to do.
 * @returns {Step[][]}
 */
function waysTo(element, facts, isContainer) {
  const fact = facts.of(element, isContainer ? "caption" : "content", false);
  const role = fact && !["generic", "iframe"].includes(fact.role) && hasBox(element) ? fact.role : "";
  /** @type {(text: string | null | undefined, step: (text: string, options: object) => Step) => Step[][]} */
  const by = (text, step) => {
    const said = tidy(text ?? "");
    const part = said.length > MAX_QUOTED ? firstWords(said, MAX_QUOTED / 2) : said;
    return part ? [[step(part, {})], ...(part === said ? [[step(said, { exact: true })]] : [])] : [];
  };
  /** @type {Step} */
  const unnamed = role ? ["getByRole", role] : ["locator", plainCss(element)];
  const lines = isContainer && element instanceof HTMLElement && element.matches("tr, li, article, [role=row]") ? element.innerText.split(/[\t\n]/) : [];
  return [
    ...by(role && !(isContainer && facts.namedByContent.includes(role)) ? fact?.name : "", (name, options) => ["getByRole", role, { name, ...options }]),
    ...lines.map((line) => firstWords(tidy(line), MAX_QUOTED / 2)).filter(Boolean).slice(0, 3).map((text) => [unnamed, /** @type {Step} */ (["filter", { hasText: text }])]),
    ...by(labelsOf(element)[0], (text, options) => ["getByLabel", text, options]),
    ...by(element.getAttribute("data-testid"), (text) => ["getByTestId", text]),
    ...by(isContainer || element.matches("select, textarea, iframe") ? "" : textOf(element), (text, options) => ["getByText", text, options]),
    ...by(element.getAttribute("placeholder"), (text, options) => ["getByPlaceholder", text, options]),
    [unnamed],
    [["locator", plainCss(element)]],
  ];
}

/**
 * Steps that match this element and no other.
 * @param {Element} element
 * @param {Facts} facts
 * @returns {Step[]}
 */
function uniqueSteps(element, facts) {
  const find = (/** @type {Step[]} */ steps) => compile(steps, facts)(document);
  /** @type {(steps: Step[], only: Element) => boolean} */
  const isUnique = (steps, only) => ((found) => found.length === 1 && found[0] === only)(find(steps));
  const ways = waysTo(element, facts, false);
  if (!facts.isComplete) return [];
  const [best = ways[ways.length - 1], second = best] = ways.filter((steps) => find(steps).includes(element));
  const alone = [best, second].find((steps) => isUnique(steps, element));
  if (alone) return alone;
  let container = parentOf(element)?.closest(CONTAINERS);
  for (let tried = 0; container && tried < 3; tried++, container = parentOf(container)?.closest(CONTAINERS)) {
    const inner = [best, second].find((steps) => compile(steps, facts)(container ?? document).length === 1);
    const outer = inner && waysTo(container, facts, true).find((steps) => isUnique([...steps, ...inner], element));
    if (outer) return [...outer, ...inner];
  }
  return ways.find((steps) => isUnique(steps, element)) ?? [...best, ["nth", find(best).indexOf(element)]];
}

/**
 * The shown elements that are most like what a step asks for.
 * @param {Step} step
 * @param {Scope[]} scopes Where it looked.
 * @param {Facts} facts
 */
function nearest([method, first, options], scopes, facts) {
  const pattern = method === "getByRole" ? options?.name : method === "filter" ? first?.hasText : (options?.hasText ?? first);
  const wanted = tidy(String(pattern?.regex ?? (typeof pattern === "string" ? pattern : "")).replace(/^text=|:(has-)?text(-is)?|[^\p{L}\p{N}]+/gu, " "));
  const [likeness, role] = [likenessTo(wanted), method === "getByRole" ? first : ""];
  const wantsField = ["getByLabel", "getByPlaceholder"].includes(method) || /^(textbox|searchbox|combobox|checkbox|radio|spinbutton)$/.test(role);
  const hasOwnText = (/** @type {Element} */ element) => [...element.childNodes].some((child) => child instanceof Text && child.data.trim());
  const isCandidate = (/** @type {Element} */ element) =>
    element.matches(`${CONTROLS}, [alt], [title], [data-testid]${method === "locator" ? ", [id], [class]" : ""}`) ||
    (hasOwnText(element) && !element.closest(`a[href], button, option, script, style${wantsField ? ", label" : ""}`));
  const scored = (method === "filter" ? /** @type {Element[]} */ (scopes) : within(document, "body *").filter(isCandidate)).slice(0, 50_000).map((element) => {
    const attributes = ["placeholder", "alt", "title", "data-testid", "name", "id", ...(method === "locator" ? ["class"] : [])];
    const said = [textOf(element), ...labelsOf(element), ...attributes.map((name) => element.getAttribute(name) ?? "")];
    const isKind = element.matches(wantsField ? "input, select, textarea, [contenteditable]" : CONTROLS);
    const isInScope = scopes.length <= 20 && scopes.some((scope) => scope.contains(element));
    return { element, score: Math.max(0, ...said.filter(Boolean).map((text) => likeness(tidy(text)))) + 0.1 * Number(isKind) + 0.1 * Number(isInScope) };
  });
  const byScore = (/** @type {typeof scored} */ list) => list.toSorted((a, b) => b.score - a.score);
  const shown = byScore(scored).values().filter(({ element }) => hasBox(element)).take(MAX_NAMED).toArray();
  for (const entry of shown) entry.score += role && facts.of(entry.element, "role", false)?.role === role ? 0.25 : 0;
  return byScore(shown).map(({ element }) => element);
}

/** What the page objects to, which is often why an earlier act led nowhere. */
function complaints() {
  const fields = /** @type {HTMLInputElement[]} */ (within(document, ":user-invalid"));
  const alerts = /** @type {HTMLElement[]} */ (within(document, "[role=alert]"));
  const all = [...fields.map((element) => ({ element, text: element.validationMessage })), ...alerts.map((element) => ({ element, text: tidy(element.innerText ?? "") }))];
  return all.filter(({ element, text }) => text && hasBox(element)).slice(0, 2);
}

/**
 * What a failure shows of the page: the locator's matches, or else the elements nearest to its first step that finds nothing.
 * @param {Scope} root
 * @param {Step[]} steps
 * @param {Element[]} found
 * @param {Facts} facts
 */
function suggest(root, steps, found, facts) {
  const upTo = (/** @type {number} */ count) => compile(steps.slice(0, count), facts)(root);
  const emptyStep = found.length > 0 ? -1 : steps.findIndex((_, index) => upTo(index + 1).length === 0);
  const [method, first, options] = steps[emptyStep] ?? [];
  const hidden = method === "getByRole" ? compile([...steps.slice(0, emptyStep), [method, first, { ...options, includeHidden: true }]], facts)(root) : [];
  if (!facts.isComplete) return null;
  const isPosition = ["first", "last", "nth", "and"].includes(method);
  const elements = emptyStep < 0 ? found : isPosition ? upTo(emptyStep) : nearest(steps[emptyStep], upTo(emptyStep), facts);
  const frames = emptyStep < 0 ? [] : within(document, "iframe, frame").filter(hasBox);
  if (!facts.isComplete) return null;
  const describe = (/** @type {Element} */ element) => ({ steps: uniqueSteps(element, facts), isHidden: !hasBox(element), isDisabled: isUnusable(element) });
  return {
    count: found.length,
    emptyStep: Math.max(emptyStep, 0),
    hiddenCount: hidden.length,
    elements: elements.slice(0, MAX_SUGGESTIONS).map(describe),
    frames: frames.slice(0, MAX_SUGGESTIONS).map(describe),
    complaints: complaints().map(({ element, text }) => ({ steps: uniqueSteps(element, facts), text: firstWords(text, 200) })),
  };
}
