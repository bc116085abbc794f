// Pages and locators made at random from a seed.

const WORDS = ["Save", "save draft", "Delete", "Order 12", "Order 120", "Next", "Zoë", "It's", 'say "hi"', "a  b", "Total:", "42", "Name"];
const ROLES = `button link checkbox radio textbox searchbox combobox listbox option heading list listitem img table row cell columnheader
  rowheader rowgroup navigation main banner contentinfo complementary region form group dialog tab switch menuitem paragraph article
  separator slider spinbutton strong emphasis code status progressbar term definition figure caption`.split(/\s+/);
const DECLARED = ["button", "link", "checkbox", "tab", "switch", "heading", "menuitem", "dialog", "group", "option", "presentation", "none", "navigation", "img", "status"];
const BLOCKS = ["div", "div", "div", "section", "nav", "main", "header", "footer", "aside", "article", "form", "blockquote"];
const INLINES = ["span", "span", "b", "strong", "em", "code"];

export function randomPages(seed) {
  let state = Math.imul(seed, 0x9e3779b1) || 1;
  const random = () => ((state ^= state << 13), (state ^= state >>> 17), (state ^= state << 5), (state >>> 0) / 2 ** 32);
  const pick = (list) => list[Math.floor(random() * list.length)];
  const maybe = (chance, make) => (random() < chance ? make() : "");
  const some = (most, make) => Array.from({ length: 1 + Math.floor(random() * most) }, make).join(pick(["", " ", "\n  "]));
  const word = () => pick(WORDS);
  const quoted = () => word().replaceAll('"', "&quot;");
  let count = 0;

  function tag(name, own = "", inner) {
    const attributes = [
      `data-n=${++count} id=n${count}`,
      own,
      maybe(0.3, () => `class=${pick(["a", "b", '"a b"'])}`),
      maybe(0.08, () => `aria-label="${quoted()}"`),
      maybe(0.06, () => `title="${quoted()}"`),
      maybe(0.08, () => `data-testid=${pick(["card", "card-2", "row"])}`),
      maybe(0.08, () => pick(["hidden", "aria-hidden=true", "style=visibility:hidden", "style=display:contents", "style=opacity:0", "style=display:block"])),
      maybe(0.05, () => pick(["aria-disabled=true", "aria-expanded=true", "aria-expanded=false"])),
    ];
    return `<${name} ${attributes.filter(Boolean).join(" ")}>${inner ? `${inner()}</${name}>` : ""}`;
  }
  const phrase = () => some(2, () => pick([word, word, word, () => tag(pick(INLINES), "", word), () => tag("img", `alt="${maybe(0.8, quoted)}" width=9 height=9`)])());
  const type = () => pick(["text", "text", "checkbox", "radio", "search", "number", "range", "email", "password", "submit", "button", "hidden", "date"]);
  const input = () => tag("input", `type=${type()} ${maybe(0.3, () => "checked")} ${maybe(0.15, () => "disabled")} ${maybe(0.3, () => `placeholder="${quoted()}"`)} ${maybe(0.4, () => `value="${quoted()}"`)}`);
  const field = () => pick([input, input, input, () => tag("textarea", "", word), () => tag("select", maybe(0.3, () => "multiple"), () => some(3, () => tag("option", "", word)))])();
  const leaves = [
    phrase,
    field,
    () => tag("button", `${maybe(0.15, () => "disabled")} ${maybe(0.2, () => `aria-pressed=${pick([true, false])}`)}`, phrase),
    () => tag("a", maybe(0.8, () => "href=#"), phrase),
    () => tag(pick(["h1", "h2", "h3", "p"]), "", phrase),
    () => tag("label", "", () => `${word()} ${field()}`),
    () => tag("label", `for=n${count + 2}`, word) + field(),
    () => tag("span", "", word) + tag("button", `aria-labelledby=n${count}`, word),
    () => tag(pick(["div", "span"]), `role=${pick(DECLARED)} ${maybe(0.3, () => `aria-${pick(["checked", "selected"])}=${pick([true, false])}`)}`, phrase),
    () => tag(pick(["hr", "br"])),
    () => tag("progress", "", () => ""),
    () => tag("dl", "", () => tag("dt", "", word) + tag("dd", "", phrase)),
  ];
  function node(depth) {
    if (depth === 0 || random() < 0.45) return pick(leaves)();
    const children = () => some(4, () => node(depth - 1));
    const row = (cell) => tag("tr", "", () => tag(cell, "", phrase) + tag(cell, "", () => node(0)));
    const block = () => tag(pick(BLOCKS), "", children);
    return pick([
      block,
      block,
      block,
      () => tag(pick(["ul", "ol"]), "", () => some(3, () => tag("li", "", children))),
      () => tag("table", "", () => maybe(0.3, () => tag("caption", "", word)) + tag("thead", "", () => row("th")) + tag("tbody", "", () => some(3, () => row("td")))),
      () => tag("fieldset", maybe(0.3, () => "disabled"), () => tag("legend", "", word) + children()),
      () => tag("details", maybe(0.5, () => "open"), () => tag("summary", "", word) + children()),
      () => tag("figure", "", () => children() + tag("figcaption", "", word)),
      () => tag("div", "", () => `<template shadowrootmode=open>${children()}${maybe(0.7, () => "<slot data-n=slot></slot>")}</template>${node(0)}`),
    ])();
  }

  const string = () => JSON.stringify(pick([word, word, () => word().toUpperCase(), () => word().slice(0, 3), () => `${word()} ${word()}`])());
  const pattern = () => pick([string, string, string, () => pick(["/^Save$/", "/order \\d+/i", "/e$/", "/^\\s*Next/", "/a b/"])])();
  const exact = () => maybe(0.3, () => "exact: true");
  const roleState = (role) => {
    const states = { checkbox: "checked", radio: "checked", switch: "checked", button: pick(["pressed", "expanded", "disabled"]), tab: "selected", option: "selected", textbox: "disabled" };
    return role === "heading" ? `level: ${pick([1, 2, 3])}` : role in states ? `${states[role]}: ${pick([true, false])}` : "";
  };
  const extension = () => pick([":visible", `:has-text(${string()})`, `:text(${string()})`, `:text-is(${string()})`, ":first-child", ":not(.a)", ":has(button)", ":has(> span)", ":is(.a, .b)"]);
  const compound = () => pick(["div", "span", "li", "button", "input", ".a", ".b", "tr", "a", "[title]", "label"]) + maybe(0.35, extension);
  const css = () => compound() + maybe(0.5, () => pick([" ", " > ", " + ", " ~ ", ", "]) + compound());
  const part = () => pick([css, css, css, () => `text=${pick([word, string])().replace(/^say.*/, "say")}`, () => `xpath=${pick(["..", ".//button", "//li[1]", "following-sibling::*"])}`, () => `:scope > ${compound()}`])();
  function start() {
    const role = pick([...ROLES, ...ROLES.slice(0, 14), "button", "button"]);
    const options = [maybe(0.55, () => `name: ${pattern()}`), exact(), maybe(0.3, () => roleState(role)), maybe(0.15, () => "includeHidden: true")];
    const byRole = () => `getByRole("${role}", { ${options.filter(Boolean).join(", ")} })`;
    const bySelector = () => `locator(${JSON.stringify(part() + maybe(0.25, () => ` >> ${pick([part, () => `nth=${pick([0, 1, -1])}`])()}`))})`;
    const byText = () => `${pick(["getByText", "getByText", "getByLabel", "getByLabel", "getByPlaceholder", "getByAltText", "getByTitle"])}(${pattern()}, { ${exact()} })`;
    return pick([byRole, byRole, byRole, byRole, bySelector, bySelector, bySelector, byText, byText, byText, () => `getByTestId(${pick(['"card"', "/card/"])})`])();
  }
  const filter = () => pick([`hasText: ${pattern()}`, `hasNotText: ${pattern()}`, `has: page.${start()}`, `hasNot: page.${start()}`, `visible: ${pick([true, false])}`]);
  const step = () => pick([start, start, () => `filter({ ${filter()} })`, () => `filter({ ${filter()} })`, () => pick(["first()", "last()", "nth(1)"]), () => `${pick(["or", "and", "locator"])}(page.${start()})`])();

  return {
    page: () => Array.from({ length: 14 }, () => node(3)).join("\n"),
    locator: () => `page.${start()}${maybe(0.4, () => `.${step()}`)}${maybe(0.15, () => `.${step()}`)}`,
  };
}
