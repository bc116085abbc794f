// The MCP conformance suite imports `globSync`, which Node.js 20 lacks. Its server scenarios never call it.
import { register } from "node:module";

const module = (source) => `data:text/javascript,${encodeURIComponent(source)}`;
const fs = module(`export * from "node:fs"; export { default } from "node:fs"; export const globSync = undefined;`);
register(
  module(`export const resolve = (name, context, next) =>
    next(name === "fs" && context.parentURL.includes("/conformance/dist/") ? ${JSON.stringify(fs)} : name, context);`),
);
