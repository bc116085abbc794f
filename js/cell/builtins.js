// The built-ins that the prelude relies on, saved before a cell can replace them.
// For the same reason the prelude loops by index: a cell can replace an iterator too.

const { bind, call } = Function.prototype;

/** @type {<This, Args extends unknown[], Result>(method: (this: This, ...args: Args) => Result) => (self: This, ...args: Args) => Result} */
export const uncurry = bind.bind(call);

export const { Error, Number, Promise, RangeError, String, SyntaxError, TypeError, Uint8Array } = globalThis;
export const { apply, construct } = Reflect;
export const { freeze, getOwnPropertyDescriptor, getPrototypeOf, hasOwn, keys } = Object;
export const { isArray } = Array;
export const { isFinite, isInteger } = Number;
export const { isRawJSON, parse, stringify } = JSON;
export const { imul, min } = Math;
export const objectPrototype = Object.prototype;

export const bigIntValue = uncurry(BigInt.prototype.valueOf);
export const booleanValue = uncurry(Boolean.prototype.valueOf);
export const dateTime = uncurry(Date.prototype.getTime);
export const dateToIso = uncurry(Date.prototype.toISOString);
export const execute = uncurry(RegExp.prototype.exec);
export const includes = uncurry(String.prototype.includes);
export const slice = uncurry(String.prototype.slice);
export const toWellFormed = uncurry(String.prototype.toWellFormed);
export const trim = uncurry(String.prototype.trim);

const define = Object.defineProperty;

/**
 * Ignores what a descriptor inherits, since a cell may add a helper named `get` or `set` to all objects.
 * @type {typeof Object.defineProperty}
 */
export const defineProperty = (target, name, descriptor) => define(target, name, /** @type {PropertyDescriptor} */ ({ __proto__: null, ...descriptor }));

/**
 * A Map or WeakMap that carries its own methods.
 * @template {object} Collection
 * @param {Collection} collection
 * @returns {Collection}
 */
export function withOwnMethods(collection) {
  const methods = getPrototypeOf(collection);
  for (const name of ["get", "set", "has", "delete"]) defineProperty(collection, name, { value: methods[name] });
  return collection;
}

/**
 * Adds globals in the way of the built-in ones: replaceable, and not enumerable.
 * @param {Record<string, unknown>} globals
 */
export function defineGlobals(globals) {
  for (const name of keys(globals)) {
    defineProperty(globalThis, name, { value: globals[name], writable: true, configurable: true, enumerable: false });
  }
}
