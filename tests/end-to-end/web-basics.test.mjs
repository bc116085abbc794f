// The web's globals in a cell. Node's own are the reference.
import assert from "node:assert/strict";
import test from "node:test";
import { assertFailed, start } from "./support/codecell.mjs";

/** Runs each body here and in a cell, and compares what it returns, or the name of what it throws. */
async function assertLikeNode(t, bodies, before = "") {
  const codecell = await start(t);
  const attempts = bodies.map((body) => `await (async () => { try { ${body} } catch (e) { return ["threw", e.name]; } })()`);
  const source = `return [${attempts.join(",\n")}];`;
  const expected = JSON.parse(JSON.stringify(await (async () => {}).constructor(source)()));
  const actual = await codecell.value(before + source);
  bodies.forEach((body, i) => assert.deepEqual({ body, result: actual[i] }, { body, result: expected[i] }));
}

const quote = JSON.stringify;
const PARTS = "[u.href, u.origin, u.protocol, u.username, u.password, u.host, u.hostname, u.port, u.pathname, u.search, u.hash]";

test("URLs parse as in Node", async (t) => {
  const inputs = [
    "HTTPS://us er:p@ss@EXAMPLE.com:443/a/./b/../c d?q=é 1#f g", "http://münchen.example/漢", "http://0x7f.1:8080", "http://[::ffff:1.2.3.4]/",
    "  http:\\\\a.example\\b\t\n", "file:///C:/a/../b", "mailto:a@b.example?subject=x", "data:text/plain,a b", "blob:https://a.example/1",
    "app://Host/a?#", "http://u@a.example", "http://a.example/\ud800", "../x?y", "//b.example", "?q", "#h", "", "http://", "http://a b/", "http://a:99999",
  ].map((input) => quote(input));
  await assertLikeNode(t, [
    ...inputs.flatMap((input) => [
      `const u = new URL(${input}); return ${PARTS};`,
      `const u = new URL(${input}, new URL("https://a.example/b/c?d#e")); return ${PARTS};`,
      `return URL.canParse(${input});`,
    ]),
    'return new URL("https://a.example", "nonsense").href;',
    "return new URL().href;",
    'try { new URL("a"); } catch (e) { return [e instanceof TypeError, e.code]; }',
    'const u = new URL("https://a.example"); return [`${u}`, JSON.stringify({ u }), Object.keys(u), Object.prototype.toString.call(u)];',
  ]);
});

test("a URL's setters work as in Node", async (t) => {
  const values = {
    href: ["http://b.example/?z=1", "nonsense"], protocol: ["http", "wss:", "app", "1"], username: ["a b", ""], password: ["p:@", ""],
    host: ["b.example:81", "b.example:443", "a b", ""], hostname: ["é.example", "[::1]", ""], port: [8080, "443", "", "12ab", "x", 70000],
    pathname: ["a b/../c", "/?#", ""], search: ["?a=1 2", "??a", "#", ""], hash: ["a b", "#", ""], origin: ["https://b.example"],
  };
  await assertLikeNode(t, Object.entries(values).flatMap(([part, list]) => list.map((value) =>
    `const u = new URL("https://u:p@a.example:8/b?c=d#e"), p = u.searchParams; u.${part} = ${quote(value)}; return [${PARTS}, [...p]];`)));
});

test("URLSearchParams works as in Node, and stays tied to its URL", async (t) => {
  const inits = ['"?a=1&&b=%zz+%C3%A9%ff&=&c&d==e"', "", '{ a: [1, 2], "é ": "~*\\ud800" }', "new Map([[1, 2]])", '[["a"]]', '["ab"]', 'new URLSearchParams("a=1")', "5"];
  const changes = [
    'p.append("é", "a&b")', 'p.set("b", 9)', 'p.set("z", undefined)', 'p.delete("b")', 'p.delete("b", "3")', "p.sort()", 'p.append("a")',
    'p.delete("a"); p.delete("b")', "for (const [name] of p) p.delete(name)", 'p.append("x", 1); u.hash = "i"', 'p.append("x", 1); u.search = "y"',
  ];
  await assertLikeNode(t, [
    ...inits.map((init) => `const p = new URLSearchParams(${init}); return [String(p), p.size, [...p], [...p.keys()], [...p.values()]];`),
    ...changes.map((change) => `const u = new URL("https://a.example/?b=1&a=%20&b=3#h"), p = u.searchParams; ${change};
      const seen = []; p.forEach((value, name, self) => seen.push([name, value, self === u.searchParams]));
      return [u.href, u.search, seen, p.get("b"), p.getAll("b"), p.has("b"), p.has("b", "3")];`),
  ]);
});

test("atob and btoa work as in Node", async (t) => {
  await assertLikeNode(t, [
    ...["", "aGk=", "aGk", " aG\nk =\t", "YQ==", "YQ=", "YR", "a", "aGk==", "a-_b", "/+8A", "=", "YQ==YQ==", "é"].map((text) => `return atob(${quote(text)});`),
    ...['""', '"hi"', '"\\0ÿé"', '"€"', "null", ""].map((text) => `return btoa(${text});`),
    'try { btoa("€"); } catch (e) { return [e instanceof DOMException, e instanceof Error, e.code]; }',
  ]);
});

test("structuredClone works as in Node", async (t) => {
  await assertLikeNode(t, [
    "const a = { list: [1, , -0] }; a.self = a; const b = structuredClone(a); return [b !== a, b.self === b, 1 in b.list, Object.is(b.list[2], -0)];",
    "const k = {}, [m, s] = structuredClone([new Map([[k, 1n]]), new Set([k])]); return [m.get([...s][0]) === 1n, s.has(k)];",
    "const [d, r] = structuredClone([new Date(5), /a/gi]); return [d.getTime(), String(r)];",
    'const e = structuredClone(new RangeError("a", { cause: 1 })); return [e instanceof RangeError, e.message, e.cause];',
    "const a = new Uint16Array([1, 2, 3]), [b, c] = structuredClone([a, a.subarray(1)]); b[1] = 9; return [[...a], [...c]];",
    "return structuredClone(new (class { a = 1; get b() { return 2; } })());",
    "return structuredClone({ get a() { return structuredClone([1]); } });",
    "return structuredClone({ get a() { throw new URIError(); } });",
    "const a = new Uint8Array([1, 2]), b = structuredClone(a, { transfer: [a.buffer] }); return [a.length, [...b]];",
    "const a = new ArrayBuffer(2); try { structuredClone(() => {}, { transfer: [a] }); } catch {} return a.byteLength;",
    "const a = new ArrayBuffer(2); structuredClone(a, { transfer: [a, a] });",
    "let a = []; for (let i = 0; i < 1e5; i++) a = [a]; structuredClone(a);",
    ...["{ f() {} }", "Symbol()", "Promise.resolve()", "new WeakMap()", "new Proxy({}, {})", "undefined", ""].map((value) => `return structuredClone(${value});`),
  ]);
  const codecell = await start(t);
  for (const value of ['[new URL("https://a.example")]', "new SharedArrayBuffer(1)", "new WebAssembly.Module(new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0]))"]) {
    assertFailed(await codecell.exec(`structuredClone(${value});`), "internal_error", /^DataCloneError/);
  }
});

test("microtasks keep their order, and an exception in one fails the cell at once", async (t) => {
  await assertLikeNode(t, [
    "const seen = []; Promise.resolve().then(() => seen.push(1)); queueMicrotask(() => seen.push(2)); seen.push(0); await 0; return seen;",
    "queueMicrotask(1);",
  ]);
  const codecell = await start(t);
  const result = await codecell.exec('text("before"); setTimeout(() => {}, 1e6);\nqueueMicrotask(() => { throw new Error("late"); }); await 0; text("after");');
  assertFailed(result, "internal_error", /^Error: late\n +at cell\.js:2:30$/);
  assert.deepEqual(result.output, [{ type: "text", text: "before" }]);
  assertFailed(await codecell.exec('queueMicrotask(() => { throw "é".repeat(5e6); });'), "internal_error", /truncated/);
});

test("UUIDs are version 4, and differ within and between cells", async (t) => {
  const codecell = await start(t);
  const source = "return Array.from({ length: 50 }, () => crypto.randomUUID());";
  const uuids = [...(await codecell.value(source)), ...(await codecell.value(source))];
  assert.equal(new Set(uuids).size, 100);
  for (const uuid of uuids) assert.match(uuid, /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/);
});

test("a URL shows as its href, and errors show the cell's frames alone", async (t) => {
  const codecell = await start(t);
  const result = await codecell.exec(`const u = URL.parse("/", "https://a.example"); u.searchParams.set("q", 1);
    json(u); console.log({ u }); return [u, u.searchParams, URL.parse("/")];`);
  const href = "https://a.example/?q=1";
  assert.deepEqual(result.value, [href, "q=1", null]);
  assert.deepEqual(result.output, [{ type: "json", value: href }, { type: "text", text: `{"u":"${href}"}` }]);
  for (const [source, words] of [['new URL("/a")', 'TypeError: Invalid URL "/a"'], ['atob("a")', "InvalidCharacterError"], ["structuredClone(text)", "DataCloneError"]]) {
    assertFailed(await codecell.exec(source), "internal_error", new RegExp(`^${words}.*\\n +at cell\\.js:1:1$`));
  }
});

test("they work after a cell has replaced the built-ins", async (t) => {
  const sabotage = `for (const o of [Array.prototype, String.prototype, WeakMap.prototype, Uint8Array, Uint8Array.prototype, Object, Array, Math])
    for (const k of Reflect.ownKeys(o)) if (k !== Symbol.iterator && typeof o[k] === "function") o[k] = null;
    Array.prototype[Symbol.iterator] = Uint8Array = TypeError = Error = null;`;
  await assertLikeNode(t, [
    'const u = new URL("https://a.example/?b=1"); u.searchParams.append("a", 2); u.searchParams.sort(); u.port = 1; return u;',
    'return [`${new URLSearchParams([["a", 1]])}`, `${new URLSearchParams({ a: 1 })}`];',
    'return [atob(btoa("é")), structuredClone({ a: [1] }), crypto.randomUUID().length, await new Promise(queueMicrotask)];',
    'atob("a");',
    'new URL("a");',
  ], sabotage);
});
