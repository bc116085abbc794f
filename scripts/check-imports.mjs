// Fails if sibling modules of any crate import each other in a circle. A parent and its children are one module.
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const CRATES = ["host/src", "host/tools/src", "host/runs/src", "host/browser/src", "runtime/src", "js/src"];

/**
 * @typedef {object} Module
 * @property {string} name
 * @property {Module | undefined} parent
 * @property {Map<string, Module>} children
 * @property {string[][]} paths every path that it names
 * @property {Map<string, string[]>} imports the path behind each name that a `use` brings in
 */

const COMMENT_OR_LITERAL = /\/\/.*|r(#*)"[^]*?"\1|"(?:\\[^]|[^"\\])*"|'(?:\\.|[^'\\])'/g;

/**
 * The source without comments, literals or the tests at its end.
 * @param {string} file
 */
function code(file) {
  const text = readFileSync(file, "utf8").replace(COMMENT_OR_LITERAL, "");
  return text.replace(/^#\[cfg\(test\)\]\n(pub\S* )?mod \w+(;| \{[^]*)/gm, "");
}

/**
 * `a::{b, c::d as e}` gives `a::b` and `a::c::d as e`.
 * @param {string} tree
 * @returns {string[]}
 */
function flatten(tree) {
  const innermost = /([\w:]*)\{([^{}]*)\}/;
  const spread = (_, prefix, items) => items.split(",").filter((item) => item.trim()).map((item) => prefix + item.trim()).join();
  while (innermost.test(tree)) tree = tree.replace(innermost, spread);
  return tree.split(",");
}

/**
 * @param {string} file
 * @param {string} name
 * @param {Module} [parent]
 * @returns {Module}
 */
function load(file, name, parent) {
  /** @type {Module} */
  const module = { name, parent, children: new Map(), paths: [], imports: new Map() };
  const rest = code(file).replace(/\buse ([\w\s:{},*]+);/g, (_, tree) => {
    for (const item of flatten(tree)) {
      const [written, alias] = item.trim().split(" as ");
      const path = written.replace(/::self$/, "").split("::");
      module.paths.push(path);
      module.imports.set(alias ?? path[path.length - 1], path);
    }
    return "";
  });
  module.paths.push(...(rest.match(/\b\w+(::\w+)+/g) ?? []).map((path) => path.split("::")));
  const folder = /(mod|lib)\.rs$/.test(file) ? dirname(file) : file.slice(0, -".rs".length);
  for (const [, child] of rest.matchAll(/\bmod (\w+);/g)) {
    const flat = join(folder, `${child}.rs`);
    module.children.set(child, load(existsSync(flat) ? flat : join(folder, child, "mod.rs"), child, module));
  }
  return module;
}

/**
 * The module that defines what a path names, through any re-exports. Nothing, if that is in another crate.
 * @param {Module} from
 * @param {string[]} path
 * @returns {Module | undefined}
 */
function resolve(from, [first, ...rest], isInside = false) {
  const imported = from.imports.get(first);
  const next = { self: from, super: from.parent, crate: ancestors(from)[0] }[first] ?? from.children.get(first);
  if (next) return resolve(next, rest, true);
  if (imported && imported[0] !== first) return resolve(from, [...imported, ...rest]);
  return isInside ? from : undefined;
}

/**
 * From the crate's root down to the module itself.
 * @param {Module} module
 * @returns {Module[]}
 */
const ancestors = (module) => (module.parent ? [...ancestors(module.parent), module] : [module]);

/**
 * @param {Module} module
 * @returns {Module[]}
 */
const withDescendants = (module) => [module, ...[...module.children.values()].flatMap(withDescendants)];

/**
 * For each module, the siblings that it or its descendants import, each with one such import.
 * @param {Module} root
 */
function siblingImports(root) {
  /** @type {Map<Module, Map<Module, string>>} */
  const graph = new Map(withDescendants(root).map((module) => [module, new Map()]));
  for (const module of graph.keys()) {
    for (const path of module.paths) {
      const target = resolve(module, path);
      const [own, other] = [ancestors(module), target ? ancestors(target) : []];
      const depth = own.findIndex((ancestor, index) => ancestor !== other[index]);
      const place = own.slice(1).map(({ name }) => name).join("/");
      if (other[depth]) graph.get(own[depth])?.set(other[depth], `${place} imports ${path.join("::")}`);
    }
  }
  return graph;
}

/**
 * The imports that lead from a module back to it by the shortest way, if there is one.
 * @param {Map<Module, Map<Module, string>>} graph
 * @param {Module} start
 */
function circleFrom(graph, start) {
  /** @type {Map<Module, string[]>} */
  const ways = new Map([[start, []]]);
  for (const [module, way] of ways) {
    for (const [next, reason] of graph.get(module) ?? []) {
      if (next === start) return [...way, reason];
      if (!ways.has(next)) ways.set(next, [...way, reason]);
    }
  }
}

for (const crate of process.argv.length > 2 ? process.argv.slice(2) : CRATES.map((crate) => join(ROOT, crate))) {
  const graph = siblingImports(load(join(crate, "lib.rs"), "crate"));
  const circles = [...graph.keys()].map((module) => circleFrom(graph, module)?.toSorted().join("\n  "));
  for (const circle of new Set(circles.filter(Boolean))) {
    console.error(`Modules of ${crate} import each other in a circle. Move what they share below both:\n  ${circle}`);
    process.exitCode = 1;
  }
}
