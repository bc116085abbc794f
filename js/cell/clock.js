// Every way to read the time goes through one op, so that the host can record the readings.

import { construct, defineGlobals, defineProperty, getOwnPropertyDescriptor, uncurry, withOwnMethods } from "./builtins.js";
import { ops } from "./ops.js";

const NativeDate = globalThis.Date;
const dateToString = uncurry(NativeDate.prototype.toString);

function installDate() {
  /** @param {unknown[]} args */
  function Date(...args) {
    if (!new.target) return dateToString(new NativeDate(ops.op_now()));
    return construct(NativeDate, args.length > 0 ? args : [ops.op_now()], new.target);
  }
  const statics = { now: () => ops.op_now(), parse: NativeDate.parse, UTC: NativeDate.UTC };
  for (const [name, value] of Object.entries(statics)) defineProperty(Date, name, { value, writable: true, configurable: true });
  defineProperty(Date, "length", { value: NativeDate.length });
  defineProperty(Date, "prototype", { value: NativeDate.prototype, writable: false });
  defineProperty(NativeDate.prototype, "constructor", { value: Date });
  defineGlobals({ Date });
}

/** @param {any} date */
const orNow = (date) => (date === undefined ? ops.op_now() : date);

function installDateTimeFormat() {
  const { prototype } = Intl.DateTimeFormat;
  const nativeFormatOf = uncurry(/** @type {() => (date: Date | number) => string} */ (getOwnPropertyDescriptor(prototype, "format")?.get));
  const nativeParts = uncurry(prototype.formatToParts);
  /** @type {WeakMap<object, Function>} */
  const formats = withOwnMethods(new WeakMap());

  defineProperty(prototype, "format", {
    get() {
      const native = nativeFormatOf(this);
      if (!formats.has(native)) formats.set(native, (/** @type {Date | number | undefined} */ date) => native(orNow(date)));
      return formats.get(native);
    },
  });
  prototype.formatToParts = function formatToParts(date) {
    return nativeParts(this, orNow(date));
  };
}

export function installClock() {
  installDate();
  installDateTimeFormat();
  // Only some builds of V8 have it, and `Temporal.Now` would read the clock unrecorded.
  Reflect.deleteProperty(globalThis, "Temporal");
}
