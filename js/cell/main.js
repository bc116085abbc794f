// The prelude's entry point. The worker calls the functions that are exported here, and no others.

import { defineGlobals, parse } from "./builtins.js";
import { API, catalogGlobals } from "./catalog.js";
import { installClock } from "./clock.js";
import { TextDecoder, TextEncoder } from "./encoding.js";
import { image } from "./image.js";
import { console, json, text } from "./output.js";
import { random, randomUUID } from "./random.js";
import { clearTimeout, setTimeout, yield_control } from "./requests.js";
import { load, results, store } from "./saved.js";
import { URLSearchParams } from "./search-params.js";
import { URL } from "./url.js";
import { DOMException, atob, btoa, queueMicrotask, structuredClone } from "./web.js";

export { explain, formatStack } from "./errors.js";
export { seed } from "./random.js";
export { deliver } from "./requests.js";
export { encodeReturned } from "./values.js";

/**
 * Builds the cell's globals, once, in the template.
 * @param {string} manifest the catalog, as JSON
 */
export function install(manifest) {
  for (const name of ["Deno", "__bootstrap"]) Reflect.deleteProperty(globalThis, name);
  installClock();
  Math.random = random;
  // The prelude's own frames are captured too, and dropped later.
  Reflect.set(Error, "stackTraceLimit", 16);
  defineGlobals({ API, TextDecoder, TextEncoder, clearTimeout, console, image, json, load, results, setTimeout, store, text, yield_control });
  defineGlobals({ DOMException, URL, URLSearchParams, atob, btoa, crypto: { randomUUID }, queueMicrotask, structuredClone });
  installCatalog(manifest);
}

/**
 * For a cell that is played back, this runs again, over a template whose catalog is empty.
 * @param {string} manifest
 */
export function installCatalog(manifest) {
  defineGlobals(catalogGlobals(parse(manifest)));
}
