// The worker's native functions. This is the only reference to them: the engine's own globals go before a cell runs.

/** @type {import("./protocol.js").Ops} */
export const ops = Reflect.get(globalThis, "Deno").core.ops;
