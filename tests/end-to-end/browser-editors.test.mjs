// Typing into the real editors, and dragging in a real sortable list.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { inRepository, start } from "./support/codecell.mjs";
import { browserOf, browsing, site } from "./support/site.mjs";

const MODULES = [
  ..."autocomplete commands language lint search state streamparser view".split(" ").map((name) => `@codemirror/${name}`),
  ..."commands keymap model schema-basic state transform view".split(" ").map((name) => `prosemirror-${name}`),
  ..."codemirror @lezer/common @lezer/highlight @marijn/find-cluster-break crelt orderedmap style-mod w3c-keyname".split(" "),
];
const entryOf = (name) => {
  const { module, exports } = JSON.parse(readFileSync(inRepository(`node_modules/${name}/package.json`)));
  return [name, `/node_modules/${name}/${module ?? exports.import}`];
};
const IMPORTS = `<script type="importmap">${JSON.stringify({ imports: Object.fromEntries(MODULES.map(entryOf)) })}</script>`;
// More lines than an editor draws at once.
const DRAFT = JSON.stringify(Array.from({ length: 400 }, (_, n) => `draft ${n}`).join("\n"));

const monaco = (editContext) => `<div id="box" style="height: 300px"></div><script src="/node_modules/monaco-editor/min/vs/loader.js"></script><script>
  require.config({ paths: { vs: "/node_modules/monaco-editor/min/vs" } });
  require(["vs/editor/editor.main"], () => {
    const editor = monaco.editor.create(box, { value: ${DRAFT}, language: "python", editContext: ${editContext} });
    window.held = () => editor.getValue();
  });</script>`;
const EDITORS = {
  "/codemirror-5": `<link rel="stylesheet" href="/node_modules/codemirror5/lib/codemirror.css"><textarea id="box"></textarea>
    <script src="/node_modules/codemirror5/lib/codemirror.js"></script><script src="/node_modules/codemirror5/addon/edit/closebrackets.js"></script>
    <script src="/node_modules/codemirror5/mode/python/python.js"></script><script>
    box.value = ${DRAFT};
    const editor = CodeMirror.fromTextArea(box, { lineNumbers: true, autoCloseBrackets: true });
    window.held = () => editor.getValue();</script>`,
  "/codemirror-6": `${IMPORTS}<div id="box"></div><script type="module">
    import { EditorView, basicSetup } from "codemirror";
    const view = new EditorView({ doc: ${DRAFT}, parent: box, extensions: [basicSetup, EditorView.theme({ "&": { height: "300px" } })] });
    window.held = () => view.state.doc.toString();</script>`,
  "/monaco": monaco(true),
  "/monaco-with-a-textarea": monaco(false),
  "/prosemirror": `${IMPORTS}<link rel="stylesheet" href="/node_modules/prosemirror-view/style/prosemirror.css"><div id="box" role="textbox"><p>draft<p>more</div><script type="module">
    import { baseKeymap } from "prosemirror-commands";
    import { keymap } from "prosemirror-keymap";
    import { DOMParser } from "prosemirror-model";
    import { schema } from "prosemirror-schema-basic";
    import { EditorState } from "prosemirror-state";
    import { EditorView } from "prosemirror-view";
    const view = new EditorView({ mount: box }, { state: EditorState.create({ doc: DOMParser.fromSchema(schema).parse(box), plugins: [keymap(baseKeymap)] }) });
    window.held = () => view.state.doc.textBetween(0, view.state.doc.content.size, "\\n", "\\n");</script>`,
};
const TEXTS = ['def f(x):\n    if x["a"]:\n\n        return (1,  2)\n\tdone \n', "한 줄 (", Array.from({ length: 300 }, (_, n) => `  line ${n}`).join("\n"), ""];

for (const path of Object.keys(EDITORS)) {
  test(`typing leaves exactly the text in ${path.slice(1)}`, async (t) => {
    const { call, act, read } = browserOf(await start(t, browsing()));
    await call("navigate", { url: (await site(t, EDITORS)) + path });
    await act("wait", { fn: "window.held", timeoutMs: 50_000 });
    const [, ref] = /textbox.*\[ref=(\w+)\]/.exec((await call("snapshot")).text);
    if (path !== "/prosemirror") {
      assert.match((await call("snapshot")).text, /textbox.*\[partial\]/);
      assert.match((await call("text")).text, /draws only the lines in view/);
    }
    for (const element of [{ ref }, { selector: "#box" }]) {
      for (const text of TEXTS) {
        const { ok, error, value, warnings } = await act("type", { ...element, text });
        assert.deepEqual({ ok, error, value, warnings, held: await read("held()") }, { ok: true, error: undefined, value: undefined, warnings: undefined, held: text });
      }
    }
    // Keys do bring the editor's indentation and closing brackets, and the result says so.
    const { value } = await act("type", { ref, text: "if x:\n(a", slowly: true });
    const held = await read("held()");
    assert.ok(value === undefined ? held.includes("if x:\n(a") : value === held, JSON.stringify({ value, held }));
    if (path !== "/codemirror-6") return;
    await act("type", { ref, text: TEXTS[0] });
    assert.ok((await call("snapshot")).text.includes(JSON.stringify(TEXTS[0])));
  });
}

const sortable = (options) => `<script src="/node_modules/sortablejs/Sortable.js"></script><script>Sortable.create(list, ${options})</script>`;
const LISTS = {
  "drag and drop": sortable("{ animation: 150 }"),
  "pointer events": sortable("{ animation: 150, forceFallback: true }"),
  "jQuery UI": `<style>li { padding: 0 } li[id] { height: 30px }</style><script src="/node_modules/jquery/dist/jquery.js"></script>
    <script src="/node_modules/jquery-ui-dist/jquery-ui.js"></script><script>$(list).sortable()</script>`,
};
for (const [means, script] of Object.entries(LISTS)) {
  test(`a drag in a sortable list lands where it was aimed, by ${means}`, async (t) => {
    const origin = await site(t, {
      "/": `<style>li { padding: 12px; user-select: none }</style><ul id="list">${[..."abcdef"].map((id) => `<li id="${id}">${id}`).join("")}</ul>${script}`,
    });
    const { call, act, read } = browserOf(await start(t, browsing()));
    for (const [from, to, order] of [["a", "e", "bcdeaf"], ["f", "b", "afbcde"], ["b", "c", "acbdef"], ["d", "a", "dabcef"]]) {
      await call("navigate", { url: origin });
      await act("drag", { startSelector: `#${from}`, endSelector: `#${to}` });
      assert.equal(await read("[...list.children].map(({ id }) => id).join('')"), order);
    }
  });
}
