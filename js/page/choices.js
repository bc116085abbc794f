/* global whyNotReady */
/* exported chooseOptions, planToggle, becomesChecked */

/**
 * The control that an element is a part of, or whose label it is in; else the element.
 * @param {Element} element
 */
function controlOf(element) {
  if (element.matches("a, input, select, textarea, [role=textbox], [role=combobox]") || Reflect.get(element, "isContentEditable")) return element;
  const holder = element.closest("button, label, [role=button], [role=checkbox], [role=radio], [role=switch]");
  return (holder instanceof HTMLLabelElement ? holder.control : holder) ?? element;
}

/** @typedef {string | { value?: string, label?: string, index?: number }} Choice */

/**
 * A name as a snapshot shows it.
 * @param {string} name
 */
const asShown = (name) => name.replace(/\s+/g, " ").replace(/[\u200b\xad]/g, "").trim();

/**
 * The options that have this value, or else this label, or else this name.
 * @param {HTMLOptionElement[]} options
 * @param {Choice} wanted
 */
function optionsFor(options, wanted) {
  if (typeof wanted !== "string") {
    const { value, label, index } = wanted;
    return options.filter((option) => (value ?? option.value) === option.value && asShown(label ?? option.label) === asShown(option.label) && (index ?? option.index) === option.index);
  }
  /** @type {((option: HTMLOptionElement) => boolean)[]} */
  const tests = [
    (option) => option.value === wanted,
    (option) => option.label === wanted,
    (option) => [option.label, option.ariaLabel].some((name) => name !== null && asShown(name) === asShown(wanted)),
  ];
  return tests.map((test) => options.filter(test)).find((matches) => matches.length > 0) ?? [];
}

/**
 * Selects the options with these values or labels. Answers with the selected values if the page then changed them.
 * @this {Element} The list. With no `values`, the option to select.
 * @param {Choice[]} values
 * @param {{ force?: boolean, isOfPage?: boolean }} manner `page` takes the first option that fits any value, and leaves the focus alone.
 * @returns {Promise<Obstacle | { unfit: string } | { chosen: { values: string[], instead: string[] | null } }>}
 */
async function chooseOptions(values, manner) {
  const { force, isOfPage } = manner;
  const list = this instanceof HTMLOptionElement ? (this.closest("select") ?? this) : controlOf(this);
  if (!list.isConnected) return { obstacle: "detached" };
  if (!(list instanceof HTMLSelectElement)) {
    return { unfit: `is a <${list.localName}>, not a <select>. Open it with \`click\`, then click an option.` };
  }
  const obstacle = force ? null : whyNotReady(list);
  if (obstacle) return obstacle;
  const options = [...list.options];
  /** @type {(value: Choice) => HTMLOptionElement[]} */
  const fitting = (value) => (isOfPage && typeof value === "string" ? options.filter((option) => optionsFor([option], value).length > 0) : optionsFor(options, value));
  const indexes = isOfPage && !list.multiple && values.length > 1 ? values.flatMap(fitting).map(({ index }) => index) : [];
  if (indexes.length > 0) values = [{ index: Math.min(...indexes) }];
  /** @type {Set<HTMLOptionElement>} */
  const chosen = new Set();
  if (values.length === 0 && this instanceof HTMLOptionElement) {
    if (this.matches(":disabled")) return { obstacle: "disabled" };
    if (getComputedStyle(this).display === "none") return { obstacle: "hidden" };
    chosen.add(this);
  }
  for (const value of values) {
    const match = fitting(value).find((option) => force || !option.matches(":disabled"));
    if (!match) {
      const enabled = options.filter((option) => !option.matches(":disabled"));
      return { obstacle: "optionless", wanted: typeof value === "string" ? value : JSON.stringify(value), offered: enabled.slice(0, 20).map(({ label }) => asShown(label).slice(0, 60)) };
    }
    chosen.add(match);
  }
  if (chosen.size > 1 && !list.multiple) return { unfit: "takes one option only. Give one value." };

  const wanted = options.filter((option) => chosen.has(option));
  const wantedValues = wanted.map((option) => option.value);
  if (!isOfPage) list.focus();
  list.selectedIndex = -1;
  for (const option of wanted) option.selected = true;
  list.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  list.dispatchEvent(new Event("change", { bubbles: true }));
  // A framework that controls the list puts its own state back in a microtask.
  await Promise.resolve();
  const selected = [...list.selectedOptions].map((option) => option.value);
  return { chosen: { values: wantedValues, instead: JSON.stringify(selected) === JSON.stringify(wantedValues) ? null : selected } };
}

/**
 * The state of a checkbox, radio button or switch, native or not. Null if the element is none.
 * @param {Element} element
 * @returns {boolean | "mixed" | null}
 */
function checkedState(element) {
  if (element instanceof HTMLInputElement && ["checkbox", "radio"].includes(element.type)) {
    return element.type === "checkbox" && element.indeterminate ? "mixed" : element.checked;
  }
  if (element.ariaChecked === null && !/checkbox|radio|switch/.test(element.role ?? "")) return null;
  return element.ariaChecked === "mixed" ? "mixed" : element.ariaChecked === "true";
}

/**
 * How many clicks it may take to give a checkbox or radio button a state.
 * @this {Element}
 * @param {boolean} wanted
 * @returns {Obstacle | { unfit: string } | { clicks: number }}
 */
function planToggle(wanted) {
  const control = controlOf(this);
  if (!control.isConnected) return { obstacle: "detached" };
  const state = checkedState(control);
  if (state === null) return { unfit: "is not a checkbox or radio button. Check that it is the right element." };
  if (state === wanted) return { clicks: 0 };
  if (!wanted && control.matches("input[type=radio], [role$=radio]")) {
    return { unfit: "is a radio button, which cannot be cleared. Set another one of its group." };
  }
  return { clicks: state === "mixed" ? 2 : 1 };
}

/**
 * Whether the control has the state, or gets it within a second, as one does that asks a server first.
 * @this {Element}
 * @param {boolean} wanted
 */
async function becomesChecked(wanted) {
  const control = controlOf(this);
  // A control that the page has replaced in answer to the click cannot be read.
  const holds = () => !control.isConnected || checkedState(control) === wanted;
  const deadline = performance.now() + 1000;
  while (!holds() && performance.now() < deadline) await new Promise((resolve) => setTimeout(resolve, 16));
  return holds();
}
