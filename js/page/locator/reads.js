/* global ARIA_STATES, EDITOR_INPUTS, Refusal, checkedState, controlOf, flatChildren, hasBox, isUnusable, textOf, tidy */
/* exported READS */

/** @param {Element} element */
function isEditable(element) {
  const control = controlOf(element);
  const takesText = /^(checkbox|combobox|grid|gridcell|listbox|radiogroup|slider|spinbutton|textbox|columnheader|rowheader|searchbox|switch|treegrid)$/;
  if (control.matches("input, textarea, select")) return !control.hasAttribute("readonly") && !isUnusable(control);
  if (takesText.test(control.role ?? "")) return control.ariaReadOnly !== "true" && !isUnusable(control);
  if (control instanceof HTMLElement && control.isContentEditable) return !isUnusable(control);
  throw new Refusal(`it is a <${control.localName}>, which is no field`);
}

/** @param {Element} element */
function inputValue(element) {
  const control = controlOf(element);
  if (control.matches(EDITOR_INPUTS)) throw new Refusal("it is the input of a code editor, which holds at most a part of the text. Ask the editor with evaluate");
  if (control.matches("input, textarea, select")) return Reflect.get(control, "value");
  throw new Refusal(`it is a <${control.localName}>, not an <input>, <textarea> or <select>. Use innerText`);
}

/** @param {Element} element */
function isChecked(element) {
  const control = controlOf(element);
  if (checkedState(control) === null) throw new Refusal(`it is a <${control.localName}>, not a checkbox or radio button`);
  return control instanceof HTMLInputElement && !control.role ? control.checked : ARIA_STATES.checked(control) === true;
}

/**
 * Capitals that come from a style sheet are no part of the data.
 * @param {string} shown
 * @param {string} written It may have hidden text too.
 */
function asWritten(shown, written) {
  const words = tidy(shown);
  if (written.includes(words)) return shown;
  const at = written.toLowerCase().indexOf(words.toLowerCase());
  const part = written.slice(at, at + words.length);
  return at >= 0 && part.toLowerCase() === words.toLowerCase() ? part : shown;
}

/**
 * What a cell shows. With no text, that is what its pictures stand for and its fields hold.
 * @param {Element} cell
 * @param {boolean} [isHeader] The state of a field, such as the box that selects all rows, names no column.
 */
function cellText(cell, isHeader) {
  // Spaces at the start are left only where the page keeps them, as in code.
  const shown = (cell instanceof HTMLElement && !cell.shadowRoot ? cell.innerText : tidy(textOf(cell))).replace(/^[\n\xa0]+/, "").trimEnd();
  const written = tidy(cell.textContent ?? "");
  // A header's hidden words, such as how it is sorted, are no other spelling of it.
  if (shown) return isHeader || shown.length === written.length ? asWritten(shown, written) : shown;
  const stands = (/** @type {Element} */ part) => {
    if (isHeader && part.matches("input, textarea")) return "";
    if (part instanceof HTMLInputElement) return /^(checkbox|radio)$/.test(part.type) ? String(part.checked) : part.type === "password" ? "" : part.value;
    return part instanceof HTMLTextAreaElement ? part.value : (part.getAttribute("alt") ?? part.ariaLabel ?? "");
  };
  return tidy([...cell.querySelectorAll("img, input, textarea, [aria-label]")].filter(hasBox).map(stands).join(" "));
}

/**
 * The rows of a table or grid as texts, with each span spread over the places that it takes.
 * @param {Element} table
 */
function gridOf(table) {
  const [tables, cells] = ["table, [role~=table], [role~=grid], [role~=treegrid]", "td, th, [role$=cell], [role$=header]"];
  if (!table.matches(tables)) throw new Refusal(`it is a <${table.localName}>, not a table or a grid. Locate the table in it, as with getByRole("table")`);
  /** @type {(from: Element, css: string) => Element[]} */
  const outermost = (from, css) => [...flatChildren(from)].flatMap((child) => (!(child instanceof Element) || child.matches(tables) ? [] : child.matches(css) ? child : outermost(child, css)));
  const isDrawn = (/** @type {Element} */ element) => element.checkVisibility() || getComputedStyle(element).display === "contents";
  const rows = outermost(table, "tr, [role~=row]").filter(isDrawn);
  const grid = rows.map((row) => ({ row, isHeader: false, texts: /** @type {string[]} */ ([]) }));
  let isInHead = true;
  grid.forEach((line, top) => {
    const own = outermost(line.row, cells).filter(isDrawn);
    const heads = (/** @type {Element} */ cell) => cell.matches("th:not([scope^=row], [role=rowheader]), [role~=columnheader]");
    line.isHeader = line.row.parentElement?.localName === "thead" || (own.some(heads) && own.every((cell) => heads(cell) || !cellText(cell)));
    isInHead &&= line.isHeader || own.length === 0;
    let left = 0;
    for (const cell of own) {
      while (line.texts[left] !== undefined) left++;
      const span = (/** @type {string} */ name) => Number(Reflect.get(cell, `${name}Span`) ?? cell.getAttribute(`aria-${name}span`) ?? 1);
      const [text, width] = [cellText(cell, isInHead), Math.min(span("col") || 1, 1000)];
      // A span ends with its group of rows, and a span of 0 goes as far as that.
      for (const below of grid.slice(top, top + (span("row") || grid.length))) {
        if (below.row.parentElement !== line.row.parentElement && cell instanceof HTMLTableCellElement) break;
        for (let column = left; column < left + width; column++) below.texts[column] = text;
      }
      left += width;
    }
  });
  return grid.filter(({ texts }) => texts.length > 0);
}

/**
 * The rows as objects. Stacked headers are joined, and a column with no header of its own is numbered.
 * @param {Element} table
 */
function tableOf(table) {
  const grid = gridOf(table);
  const firstData = grid.findIndex((line) => !line.isHeader);
  const [headers, data] = firstData < 0 ? [grid, []] : [grid.slice(0, firstData), grid.slice(firstData)];
  /** @type {Set<string>} */
  const keys = new Set();
  for (let column = 0, width = grid.reduce((most, { texts }) => Math.max(most, texts.length), 0); column < width; column++) {
    const name = [...new Set(headers.map(({ texts }) => tidy(texts[column] ?? "")))].filter(Boolean).join(" ") || `column ${column + 1}`;
    let key = name;
    for (let count = 2; keys.has(key); count++) key = `${name} ${count}`;
    keys.add(key);
  }
  return data.map(({ texts }) => Object.fromEntries([...keys].map((key, column) => [key, texts[column] ?? ""])));
}

/**
 * What can be read of one element.
 * @type {Record<string, (element: Element, attribute: string) => unknown>}
 */
const READS = {
  textContent: (element) => element.textContent,
  innerText: (element) => (element instanceof HTMLElement ? element.innerText : element.textContent),
  innerHTML: (element) => element.innerHTML,
  inputValue,
  attribute: (element, name) => element.getAttribute(name),
  selected: (element) => [...(Reflect.get(controlOf(element), "selectedOptions") ?? [])].map((option) => option.value),
  visible: hasBox,
  enabled: (element) => !isUnusable(controlOf(element)),
  checked: isChecked,
  editable: isEditable,
  table: tableOf,
};
