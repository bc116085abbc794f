/* global composedChildren, revealed */
/* exported readMarkdown */

/** Stands for a frame's Markdown. The HTML parser lets no such character into a page's text. */
const FRAME_MARK = "\0";

const LINE_NUMBERS = ".cm-gutters, .CodeMirror-linenumber, .monaco-editor .margin, .ace_gutter";

/** @type {string[]} The frames that have been met, in order. */
const metFrames = [];

/** @param {string} text */
const asBlock = (text) => (text.trim() ? `\n\n${text.trim()}\n\n` : "");

/** @param {string} text */
const onOneLine = (text) => text.replace(/\s+/g, " ").trim();

/**
 * Marks go inside the spaces at either end, where Markdown needs them.
 * @param {string} text
 * @param {string} opening
 */
const enclose = (text, opening, closing = opening) => text.replace(/^(\s*)(\S.*?)(\s*)$/s, (_, before, inner, after) => before + opening + onOneLine(inner) + closing + after);

/** @param {string} url */
const target = (url) => url.replace(/[ ()]/g, (character) => `%${character.charCodeAt(0).toString(16)}`);

/** @param {Element} element */
const isDrawn = (element) => element.checkVisibility() || getComputedStyle(element).display === "contents";

/**
 * Joins pieces so that spaces and blank lines at their seams count once.
 * @param {string[]} pieces
 */
function joinPieces(pieces) {
  /** @type {string[]} */
  const joined = [];
  let gap = "";
  for (const piece of pieces) {
    const inner = piece.trim();
    gap += inner ? piece.slice(0, piece.length - piece.trimStart().length) : piece;
    if (!inner) continue;
    joined.push(gap.includes("\n") ? gap.replace(/[^\n]/g, "").slice(0, 2) : gap && " ", inner);
    gap = piece.slice(piece.trimEnd().length);
  }
  return joined.join("") + gap;
}

/** @param {Element} element */
function childrenAsMarkdown(element) {
  const style = getComputedStyle(element);
  const showsText = style.visibility === "visible" && style.contentVisibility !== "hidden" && !element.matches("details:not([open])");
  const pieces = [...(composedChildren(element) ?? element.childNodes)].map((child) => {
    if (child instanceof Element) return asMarkdown(child);
    if (!(child instanceof Text) || !showsText) return "";
    const text = child.data.replaceAll(FRAME_MARK, "").replace(/\](?=\()|[*`]|^(?=#+ )/g, "\\$&");
    return style.whiteSpaceCollapse === "collapse" ? text.replace(/[\t\n\r ]+/g, " ") : text;
  });
  return joinPieces(pieces);
}

/**
 * An editor has an element for each line, and `innerText` would count an empty one twice.
 * @param {HTMLElement} element
 */
function codeOf(element) {
  const lines = [...element.querySelectorAll(":scope > .cm-line")];
  return lines.length > 0 ? lines.map((line) => line.textContent).join("\n") : element.innerText.replace(/\n$/, "");
}

/** @param {Element} item */
function listItem(item) {
  const list = item.parentElement;
  let number = list instanceof HTMLOListElement ? list.start - 1 : NaN;
  for (const sibling of Number.isNaN(number) ? [] : (list?.children ?? [])) {
    if (sibling instanceof HTMLLIElement && isDrawn(sibling)) number = sibling.hasAttribute("value") ? sibling.value : number + 1;
    if (sibling === item) break;
  }
  const marker = Number.isNaN(number) ? "- " : `${number}. `;
  const text = childrenAsMarkdown(item).trim().replace(/\n+/g, `\n${" ".repeat(marker.length)}`);
  return text && `\n${marker}${text}`;
}

/** @param {HTMLTableElement} table */
function tableAsMarkdown(table) {
  const rows = [...table.rows].filter(isDrawn);
  const grid = rows.map(() => /** @type {string[]} */ ([]));
  rows.forEach((row, top) => {
    let left = 0;
    for (const cell of [...row.cells].filter(isDrawn)) {
      while (grid[top][left] !== undefined) left++;
      for (const line of grid.slice(top, top + (cell.rowSpan || 1))) for (let column = 0; column < cell.colSpan; column++) line[left + column] = "";
      grid[top][left] = childrenAsMarkdown(cell).trim().replace(/\s*\n\s*/g, " ").replaceAll("|", "\\|");
    }
  });
  const width = grid.reduce((most, line) => Math.max(most, line.length), 0);
  const lines = grid.map((line) => `| ${Array.from({ length: width }, (_, column) => line[column] ?? "").join(" | ")} |`);
  if (width > 0) lines.splice(1, 0, `|${" --- |".repeat(width)}`);
  return asBlock(table.caption ? asMarkdown(table.caption) : "") + asBlock(lines.join("\n"));
}

/** @param {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} field */
function fieldAsMarkdown(field) {
  if (field instanceof HTMLSelectElement) return [...field.selectedOptions].map((option) => option.label).join(", ");
  if (field instanceof HTMLInputElement && ["checkbox", "radio"].includes(field.type)) return field.checked ? "[x]" : "[ ]";
  return field.type === "password" ? "" : field.value;
}

/**
 * @param {Element} element
 * @returns {string}
 */
function asMarkdown(element) {
  if (!isDrawn(element) || element.matches(LINE_NUMBERS)) return "";
  const { display, visibility, whiteSpaceCollapse, fontFamily } = getComputedStyle(element);
  const [tag, isShown, frame] = [element.localName, visibility === "visible", revealed.frameIds.get(element)];
  if (frame) return isShown && element.clientWidth > 1 && metFrames.push(frame) ? asBlock(`${FRAME_MARK}${metFrames.length - 1}${FRAME_MARK}`) : "";
  if (tag === "br") return "\n";
  if (tag === "hr") return asBlock("---");
  if (element instanceof HTMLImageElement) return isShown && element.alt.trim() ? `![${onOneLine(element.alt)}](${element.src.startsWith("data:") ? "" : target(element.src)})` : "";
  if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement || element instanceof HTMLSelectElement) return isShown ? ` ${fieldAsMarkdown(element)} ` : "";
  const keepsSpaces = !/^(collapse|preserve-breaks)$/.test(whiteSpaceCollapse);
  const isCode = element instanceof HTMLPreElement || (keepsSpaces && display === "block" && /mono|courier/i.test(fontFamily) && !element.closest("td"));
  if (element instanceof HTMLElement && isCode) {
    const code = codeOf(element);
    const fence = "`".repeat((code.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), 3));
    return code.trim() ? asBlock(`${fence}\n${code}\n${fence}`) : "";
  }
  // A table that holds another, or says that it is none, only lays the page out.
  if (element instanceof HTMLTableElement && !element.matches("[role=presentation], [role=none], :has(table)")) return tableAsMarkdown(element);
  if (tag === "li" || element.role === "listitem") return listItem(element);
  if (element instanceof HTMLElement && ["code", "kbd", "samp"].includes(tag)) {
    const code = element.innerText;
    const [opening, closing] = code.includes("`") ? ["`` ", " ``"] : ["`", "`"];
    return keepsSpaces && code.trim() ? opening + code.trimEnd() + closing : enclose(code, opening, closing);
  }
  const inner = childrenAsMarkdown(element);
  const level = Number(/^h([1-6])$/.exec(tag)?.[1] ?? (element.role === "heading" ? (element.ariaLevel ?? 2) : 0));
  if (level > 0) return inner.trim() && asBlock(`${"#".repeat(Math.min(level, 6))} ${onOneLine(inner)}`);
  if (tag === "blockquote") return asBlock(inner.trim().replace(/^/gm, "> "));
  let marked = inner;
  if (element instanceof HTMLAnchorElement && element.href && element.protocol !== "javascript:") {
    marked = enclose(inner.trim() || !isShown ? inner : (element.ariaLabel ?? element.title), "[", `](${target(element.href)})`);
  } else if (!inner.trim().includes("\n")) {
    marked = enclose(inner, { strong: "**", b: "**", em: "*", i: "*", del: "~~", s: "~~" }[tag] ?? "");
  }
  if (/^(inline$|contents|ruby|math)/.test(display)) return marked;
  return /^(inline|table-cell)/.test(display) && !marked.trim().includes("\n") ? ` ${marked.trim()} ` : asBlock(marked);
}

/**
 * The element as Markdown, in pieces between which its frames belong.
 * @this {Element}
 */
function readMarkdown() {
  const parts = asMarkdown(this).trim().split(FRAME_MARK);
  return { pieces: parts.filter((_, index) => index % 2 === 0), frames: parts.filter((_, index) => index % 2 === 1).map((number) => metFrames[Number(number)]) };
}
