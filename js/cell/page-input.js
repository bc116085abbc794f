// `page.keyboard` and `page.mouse`. What they leave down is sent along with each later input of the cell.

/**
 * @typedef {import("./page-tab.js").Fields} Fields
 * @typedef {import("./page-tab.js").Tab} Tab
 */

/**
 * @param {Tab} tab
 * @param {Fields} fields
 * @param {Fields} [options]
 */
async function act(tab, fields, options) {
  await tab.call({ action: "act", ...tab.fieldsOf(options, ["button", "clickCount", "steps"], ["delay"]), holdMs: options?.delay, ...fields, ...tab.held });
}

/** @param {Tab} tab */
export const keyboardOf = (tab) => ({
  /** @type {(key: string, options?: Fields) => Promise<void>} */
  press: (key, options) => act(tab, { kind: "press", key }, options),
  /** @type {(text: unknown, options?: Fields) => Promise<void>} */
  type: (text, options) => act(tab, { kind: "type", mode: "keys", text }, options),
  /** @param {unknown} text */
  insertText: (text) => act(tab, { kind: "type", mode: "insert", text }),
  /** @param {string} key */
  async down(key) {
    await act(tab, { kind: "press", mode: "down", key });
    tab.heldKeys.add(key);
  },
  /** @param {string} key */
  async up(key) {
    tab.heldKeys.delete(key);
    await act(tab, { kind: "press", mode: "up", key });
  },
});

/** @param {Tab} tab */
export const mouseOf = (tab) => ({
  /** @type {(x: number, y: number, options?: Fields) => Promise<void>} */
  move: (x, y, options) => act(tab, { kind: "mouse", mode: "move", x, y }, options),
  /** @type {(x: number, y: number, options?: Fields) => Promise<void>} */
  click: (x, y, options) => act(tab, { kind: "mouse", mode: "click", x, y }, options),
  /** @type {(x: number, y: number, options?: Fields) => Promise<void>} */
  dblclick: (x, y, options) => act(tab, { kind: "mouse", mode: "click", x, y, doubleClick: true }, options),
  /** @type {(deltaX: number, deltaY: number) => Promise<void>} */
  wheel: (deltaX, deltaY) => act(tab, { kind: "mouse", mode: "wheel", deltaX, deltaY }),
  /** @param {Fields} [options] */
  async down(options) {
    await act(tab, { kind: "mouse", mode: "down" }, options);
    tab.heldButtons.add(options?.button ?? "left");
  },
  /** @param {Fields} [options] */
  async up(options) {
    tab.heldButtons.delete(options?.button ?? "left");
    await act(tab, { kind: "mouse", mode: "up" }, options);
  },
});
