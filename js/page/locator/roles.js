/* global ARIA_STATES, drawnBy, isHiddenFromAria, isVisible, labelElementsOf, outline, stringTest, textOf, tidy, within */
/* exported Facts, queryRole */

/**
 * What the host computes of an element. A snapshot shows a few elements with another role or name.
 * @typedef {{ role: string, name?: string, description?: string, shownRole?: string, shownName?: string }} Fact
 */
/** @typedef {"role" | "caption" | "content"} Need */

/** The host's answers so far, and what it is still to be asked. */
class Facts {
  /** @type {Map<string, Map<Element, Fact | null>>} */
  #known = new Map();
  /** @type {Map<string, Set<Element>>} */
  #wanted = new Map();

  /** @param {string[]} namedByContent The roles whose name may be the text that they hold. */
  constructor(namedByContent) {
    this.namedByContent = namedByContent;
  }

  /**
   * Undefined until the host has answered.
   * @param {Element} element
   * @param {Need} need
   * @param {boolean} showsAll
   */
  of(element, need, showsAll) {
    const key = `${need} ${showsAll && need !== "role"}`;
    const fact = this.#known.get(key)?.get(element);
    if (fact === undefined) this.#wanted.set(key, (this.#wanted.get(key) ?? new Set()).add(element));
    return fact;
  }

  get isComplete() {
    return this.#wanted.size === 0;
  }

  questions() {
    return [...this.#wanted].map(([key, elements]) => {
      const [need, showsAll] = key.split(" ");
      return { ...outline([...elements], /** @type {Need} */ (need), showsAll === "true"), needsNames: need !== "role" };
    });
  }

  /** @param {(Fact | null)[][]} answers One list for each question. */
  learn(answers) {
    [...this.#wanted].forEach(([key, elements], question) => {
      const known = this.#known.get(key) ?? new Map();
      [...elements].forEach((element, index) => known.set(element, answers[question]?.[index] ?? null));
      this.#known.set(key, known);
    });
    this.#wanted.clear();
  }
}

/**
 * The elements that may have a role without declaring it. This only spares the host the rest.
 * @type {Record<string, string>}
 */
const MAY_HAVE_ROLE = {
  banner: "header", button: "button, input, summary", cell: "td, th", checkbox: "input", columnheader: "th", combobox: "input, select",
  complementary: "aside", contentinfo: "footer", definition: "dd", deletion: "del", document: "html", emphasis: "em", generic: "body *",
  gridcell: "td", group: "address, details, fieldset, hgroup, optgroup", heading: "h1, h2, h3, h4, h5, h6", iframe: "iframe, frame",
  img: "img, svg, [role~=image i]", insertion: "ins", link: "a, area", list: "menu, ol, ul", listbox: "datalist, select", listitem: "li",
  navigation: "nav", paragraph: "p", presentation: "img", progressbar: "progress", radio: "input", region: "section", row: "tr",
  rowgroup: "tbody, tfoot, thead", rowheader: "th", searchbox: "input", separator: "hr", slider: "input", spinbutton: "input",
  status: "output", subscript: "sub", superscript: "sup", term: "dfn, dt", textbox: "input, textarea",
};

/** Among more elements than this, a name is first looked for in their markup, which is far quicker than computing it. */
const MANY_CANDIDATES = 300;

/**
 * Whether an element's markup has each word of a name. Only a word that a style sheet generates is missed.
 * @param {Element} element
 * @param {string[]} words In lower case.
 */
function mayBeNamed(element, words) {
  let said = [element, ...labelElementsOf(element)].map(textOf).join(" ");
  const hasAll = () => ((lower) => words.every((word) => lower.includes(word)))(tidy(said).toLowerCase());
  if (hasAll()) return true;
  const parts = [element, ...element.querySelectorAll("[aria-label], [aria-labelledby], [aria-owns], [alt], [title], input, slot, textarea")];
  for (const part of parts) {
    if (part.matches("[aria-labelledby], [aria-owns], slot, input:is([type=submit], [type=reset], [type=file], [type=image])")) return true;
    said += ` ${[...part.attributes].map(({ value }) => value).join(" ")} ${Reflect.get(part, "value") ?? ""}`;
  }
  return hasAll();
}

/**
 * @param {string} given
 * @param {Record<string, any>} options
 * @param {Facts} facts
 * @returns {(scopes: Scope[]) => Element[]}
 */
function queryRole(given, options, facts) {
  const role = given.toLowerCase().replace(/^image$/, "img");
  const css = `${Object.hasOwn(MAY_HAVE_ROLE, role) ? MAY_HAVE_ROLE[role] : CSS.escape(role)}, [role~="${CSS.escape(role)}" i]`;
  const { name, description, exact, includeHidden = false } = options;
  const [isNamed, isDescribed] = [name, description].map((pattern) => (pattern === undefined ? () => true : stringTest(pattern, exact)));
  const need = name === undefined && description === undefined ? "role" : facts.namedByContent.includes(role) ? "content" : "caption";
  const states = Object.keys(ARIA_STATES).filter((state) => options[state] !== undefined);
  const words = typeof name === "string" ? tidy(name).toLowerCase().replace(/…$/, "").split(" ") : [];

  /**
   * An element that the host has yet to judge is kept, so that the next steps can ask about what is in it.
   * @type {(elements: Element[], isRight: (fact: Fact) => boolean) => Element[]}
   */
  const judge = (elements, isRight) =>
    elements.filter((element) => {
      const fact = facts.of(element, need, includeHidden);
      return fact === undefined || (fact !== null && isRight(fact) && isDescribed(fact.description ?? ""));
    });
  /** @param {Element[]} elements */
  function among(elements) {
    const inState = elements.filter((element) => states.every((state) => ARIA_STATES[state](element) === options[state]));
    const exposed = inState.filter((element) => includeHidden || !isHiddenFromAria(element));
    const found = judge(exposed, (fact) => fact.role === role && isNamed(fact.name ?? ""));
    if (found.length > 0 || name === undefined) return found;
    // A name that a snapshot shows always works, as for a hidden checkbox that its label stands for.
    const isListed = (/** @type {Element} */ element) =>
      !isHiddenFromAria(element) || element.matches("area, :focus-within") || (drawnBy(element) !== element && isVisible(drawnBy(element)));
    return judge(inState.filter(isListed), (fact) => (fact.shownRole ?? fact.role) === role && isNamed(fact.shownName ?? fact.name ?? ""));
  }
  return (scopes) => {
    const candidates = [...new Set(scopes.flatMap((scope) => within(scope, css)))];
    const likely = words.length > 0 && candidates.length > MANY_CANDIDATES ? among(candidates.filter((element) => mayBeNamed(element, words))) : [];
    return likely.length > 0 ? likely : among(candidates);
  };
}
