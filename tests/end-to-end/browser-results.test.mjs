// A result says what happened, and what it left out.
import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { inRepository, start } from "./support/codecell.mjs";
import { browserOf, browsing, site } from "./support/site.mjs";

const content = ({ text }) => text.split("\n---\n")[1].split("\n<<<")[0];
const PDF = readFileSync(inRepository("tests/conformance/field/site/files/statement.pdf"));

async function visit(t, pages, settings) {
  const [origin, codecell] = [await site(t, pages), await start(t, browsing(settings))];
  const browser = browserOf(codecell);
  return { ...browser, codecell, origin, go: (path) => browser.call("navigate", { url: origin + path }) };
}

test("text says what it left out, and keeps a frame's text in its place", async (t) => {
  const { call, go } = await visit(t, {
    "/one": "<nav>Menu</nav><main><h1>Title</h1><article>Story</article></main>",
    "/many": "<nav>Menu</nav><main hidden>Old</main><main><article>First</article><article>Second</article></main>",
    "/frames": `<div>Before</div><iframe></iframe><iframe hidden srcdoc="Hidden"></iframe><div>After</div>
      <script>document.querySelector("iframe").src = "//localhost:" + location.port + "/nested"</script>`,
    "/nested": `Outer<iframe srcdoc="Inner"></iframe>`,
    "/beside": `<main>Own</main><iframe srcdoc="Chat"></iframe>`,
  });
  await go("/one");
  const one = await call("text");
  assert.deepEqual([content(one), one.omittedChars], ["Story", "Menu\nTitle\n".length]);
  assert.match(one.text, /<article>, without 11 characters/);
  assert.equal((await call("text", { selector: "body" })).omittedChars, undefined);
  assert.equal((await call("text", { selector: "article", maxChars: 2 })).omittedChars, 3);
  await go("/many");
  assert.equal(content(await call("text")), "First\nSecond");
  assert.equal((await call("text", { selector: "article" })).matchCount, 2);
  await go("/frames");
  assert.equal(content(await call("text")), "Before\nOuter\nInner\nAfter");
  await go("/beside");
  assert.match((await call("text")).text, /1 frame\(s\) around it/);
});

test("a wait for text counts visible frames only", async (t) => {
  const { act, go } = await visit(t, { "/": `<iframe id="shown" srcdoc="Working"></iframe><iframe hidden srcdoc="Finished"></iframe>` });
  await go("/");
  assert.match((await act("wait", { text: "Finished", timeoutMs: 500 })).error, /ran out/);
  assert.match((await act("wait", { textGone: "Working", timeoutMs: 500 })).error, /ran out/);
  await act("evaluate", { fn: "shown.hidden = true" });
  assert.equal((await act("wait", { textGone: "Working" })).ok, true);
});

test("a page or frame that has not ended is read as loading", async (t) => {
  const endless = (_, response) => response.writeHead(200, { "content-type": "text/html" }).write(`<h1>Start</h1>${" ".repeat(2000)}`);
  const { call, act, go, origin } = await visit(t, { "/endless": endless, "/framed": `<iframe src="/endless"></iframe>`, "/whole": "All" });
  await call("open", { url: `${origin}/endless` });
  for (const action of ["text", "snapshot"]) assert.equal((await call(action, { timeoutMs: 3000 })).loading, true, action);
  assert.equal((await act("evaluate", { fn: "1" })).loading, true);
  assert.equal((await go("/framed")).loading, true);
  assert.deepEqual([(await go("/whole")).loading, (await call("snapshot")).loading], [undefined, undefined]);
});

test("a PDF is named wherever it shows, and can be saved", async (t) => {
  const { call, go } = await visit(t, {
    "/a.pdf": (_, response) => response.writeHead(200, { "content-type": "application/pdf" }).end(PDF),
    "/framed": `<iframe src="/a.pdf"></iframe>`,
  });
  const shown = await go("/a.pdf");
  assert.equal(shown.contentType, "application/pdf");
  assert.match(shown.pageState.text, /A PDF file/);
  assert.deepEqual(readFileSync((await call("download", { timeoutMs: 20_000 })).download.path), PDF);
  await go("/framed");
  for (const action of ["text", "snapshot"]) assert.match(content(await call(action)), /A PDF file.*a\.pdf/, action);
  assert.match((await call("download")).error, /needs the `ref`/);
});

test("an unnamed control has a hint, and a hidden input the role of what its label draws", async (t) => {
  const { call, act, read, go } = await visit(t, {
    "/": `<button class="btn"><i class="fa fa-trash"></i></button><button id="close-dialog"></button><button data-tooltip-content="Pin"></button>
      <a href="#"><svg width="9" height="9"><use href="/sprite.svg#gear"/></svg></a><input name="coupon"><button id="save">Save</button>
      <input type="checkbox" id="dark" style="visibility: hidden"><label for="dark">Dark</label>
      <label><input type="file" hidden>Attach</label>`,
  });
  await go("/");
  const text = content(await call("snapshot", { interactive: true }));
  assert.deepEqual([...text.matchAll(/hint="(.*?)"/g)].map(([, hint]) => hint), ["fa-trash", "close-dialog", "Pin", "gear", "coupon"]);
  assert.match(text, /button "Attach"/);
  await act("click", { ref: /checkbox "Dark" \[ref=(\w+)/.exec(text)[1] });
  assert.equal(await read("dark.checked"), true);
});

test("a load says how it was answered", async (t) => {
  const { call, act, go, origin } = await visit(t, {
    "/": `<a id="broken" href="/broken">a</a><a id="dropped" href="/dropped">b</a>`,
    "/broken": (_, response) => response.writeHead(500).end(),
    "/dropped": (request) => request.socket.destroy(),
    "/nothing": (_, response) => response.writeHead(204).end(),
    "/locked": (_, response) => response.writeHead(401, { "www-authenticate": 'Basic realm="x"' }).end("No"),
  });
  assert.equal((await call("open", { url: `${origin}/missing` })).status, 404);
  assert.equal((await go("/broken")).status, 500);
  await go("/");
  assert.match((await go("/nothing")).error, /HTTP 204/);
  assert.equal((await act("click", { selector: "#broken" })).status, 500);
  await go("/");
  assert.equal((await act("click", { selector: "#dropped" })).loadError, "net::ERR_EMPTY_RESPONSE");
  assert.match((await go("/locked")).error, /wants HTTP authentication/);
});

test("a navigation that the page interrupts is not blamed on the server", async (t) => {
  const gate = new EventEmitter();
  const asked = once(gate, "asked");
  const { go, act } = await visit(t, {
    "/": `<button onclick="fetch('/gate').then(() => location.assign('/next'))">Save</button>`,
    "/next": "Next",
    "/gate": (_, response) => asked.then(() => response.end()),
    "/silent": () => gate.emit("asked"),
  });
  await go("/");
  await act("click", { selector: "button" });
  const { error } = await go("/silent");
  assert.match(error, /was interrupted/);
  assert.doesNotMatch(error, /server is up/);
});

test("new tabs are named, and count towards `maxTabs`", async (t) => {
  const { call, act, go, origin } = await visit(t, { "/": `<a href="/next">Next</a><button onclick="window.open('')">Blank</button>`, "/next": "Next" }, { maxTabs: 2 });
  await go("/");
  const first = await act("click", { selector: "a", modifiers: ["ControlOrMeta"] });
  assert.deepEqual([first.openedTabs.map(({ url }) => url), first.closedTabs], [[`${origin}/next`], undefined]);
  const second = await act("click", { selector: "button" });
  assert.deepEqual([second.openedTabs.length, second.closedTabs.map(({ tabId }) => tabId)], [1, [first.openedTabs[0].tabId]]);
  for (const label of ["a", "b", "c"]) await call("open", { url: origin, label });
  assert.deepEqual((await call("tabs")).tabs.map(({ label }) => label), ["a", "b", "c"]);
});

test("`submit` never sends a part, and a code goes into its boxes", async (t) => {
  const { act, read, go } = await visit(t, {
    "/": `<script>const sent = []; addEventListener("submit", (event) => (event.preventDefault(), sent.push([...new FormData(event.target).values()].join(""))))</script>
      <form><input id="short" name="a" maxlength="3"></form><form><input id="password" name="a" type="password" maxlength="3"></form>
      <form><input id="mask" name="a" oninput="value = value.replace(/(..)/g, '$1 ')"></form>
      <form id="code">${'<input name="a" size="1" value="9" oninput="value = value.slice(-1)">'.repeat(4)}<button>Go</button></form>
      <form id="date"><input maxlength="2"><input maxlength="2"><input maxlength="4"></form>`,
  });
  await go("/");
  for (const slowly of [false, true]) assert.match((await act("type", { selector: "#short", text: "abcd", submit: true, slowly })).error, /holds only "abc"/);
  const password = await act("type", { selector: "#password", text: "s3cret" });
  assert.match(password.warnings[0], /password of 3 characters/);
  assert.doesNotMatch(JSON.stringify(password), /s3c/);
  assert.equal((await act("type", { selector: "#date :first-child", text: "123" })).value, "12");
  assert.equal((await act("type", { selector: "#mask", text: "1234", submit: true })).value, "12 34 ");
  const { value, boxes } = await act("type", { selector: "#code :first-child", text: "4711", submit: true });
  assert.deepEqual([value, boxes], [undefined, 4]);
  assert.deepEqual(await read("sent"), ["12 34 ", "4711"]);
});

test("typing says what the page made of the text, however the page did it", async (t) => {
  const form = (id, attributes) => `<form><input id="${id}" name="${id}" ${attributes}></form>`;
  const { act, read, go } = await visit(t, {
    "/": `<script>const sent = []; addEventListener("submit", (event) => (event.preventDefault(), sent.push([...new FormData(event.target).values()].join(""))))</script>
      ${form("short", 'maxlength="3"')}${form("full", 'maxlength="3" value="100"')}${form("middle", 'value="a long and wonderful text that fills it"')}
      ${form("digits", String.raw`oninput="value = value.replace(/\D/g, '')"`)}${form("words", String.raw`oninput="value = value.replace(/[^\w ]/g, '')"`)}
      ${form("late", 'oninput="requestAnimationFrame(() => (this.value = this.value.slice(0, 3)))"')}
      ${form("swapped", 'oninput="const copy = this.cloneNode(); copy.value = value.slice(0, 3); this.replaceWith(copy); copy.focus()"')}
      <textarea id="indents" oninput="value = value.replace(/\\n$/, '\\n  ')"></textarea>`,
  });
  await go("/");
  const submit = (id, text, fields) => act("type", { selector: `#${id}`, text, submit: true, ...fields });
  assert.match((await submit("short", "abcdef\n", { submit: false, slowly: true })).error, /holds only "abc"/);
  assert.match((await submit("full", "0", { slowly: true })).error, /holds only "100"/);
  for (const text of ["-12", "12.50", "12,5"]) assert.match((await submit("digits", text)).error, /holds only/, text);
  assert.match((await submit("words", "C++ and C#")).error, /holds only "C and C"/);
  for (const id of ["late", "swapped"]) assert.match((await submit(id, "abcdef")).error, /holds only "abc"/, id);
  assert.deepEqual(await read("sent"), []);
  for (const text of ["+1 (555) 123-4567", "555.123.4567", "1,234"]) assert.equal((await submit("digits", text)).value, text.replace(/\D/g, ""));
  assert.equal((await act("type", { selector: "#middle", text: "XY", slowly: true })).value, await read("middle.value"));
  assert.equal((await act("type", { selector: "#indents", text: "a\n", slowly: true })).value, "a\n  ");
});

test("`fill` says what the form holds at its end", async (t) => {
  const { call, act, go } = await visit(t, {
    "/": `<input id="cut" onblur="value = value.slice(0, 2)"><input id="city"><input type="checkbox" id="agreed"><select id="size"><option>S<option>M</select>
      <input oninput="city.value = ''; agreed.checked = false; document.getElementById('size').value = 'S'">
      <form>${[10, 20, 30].map((value) => `<input maxlength="3" value="${value}">`).join("")}</form>`,
  });
  await go("/");
  const refs = [...(await call("snapshot")).text.matchAll(/(?:textbox|checkbox|combobox).*?\[ref=(\w+)/g)].map(([, ref]) => ref);
  const { values } = await act("fill", { fields: ["abc", "Busan", true, "M", "KR", "123456789"].map((value, index) => ({ ref: refs[index], value })) });
  assert.deepEqual(values, { [refs[0]]: "ab", [refs[1]]: "", [refs[2]]: false, [refs[3]]: ["S"], [refs[5]]: "123" });
  assert.match((await act("fill", { fields: [{ ref: refs[2], type: "checkbox", value: "yes" }] })).warnings[0], /was cleared/);
});

test("text and a wait for text see the same page", async (t) => {
  const { call, act, go } = await visit(t, {
    "/": `<main><div style="height: 9000px"></div><section style="content-visibility: auto"><p>Deferred <b>words</b></section><div style="content-visibility: auto">Bare</div>
      <div><template shadowrootmode="open">Hello <slot></slot></template>World</div><iframe loading="lazy" src="/lazy"></iframe><input value="Ada"><p hidden id="unseen">No</main>
      <div><template shadowrootmode="closed">Closed</template></div>`,
    "/short": (_, response) => response.writeHead(200, { "content-type": "text/html", "content-length": 9999 }).write("<p>Start", () => response.socket.end()),
  });
  for (const text of ["Deferred words", "Bare", "Hello World", "Closed"]) {
    await go("/");
    assert.match((await act("wait", { textGone: text, timeoutMs: 500 })).error, /ran out/, text);
    await go("/");
    assert.equal((await act("wait", { text })).ok, true, text);
  }
  await go("/");
  const read = await call("text");
  assert.match(content(read), /^Deferred words\n\nBare\nHello World\n\[The frame .*lazy loads only once/);
  assert.match(read.text, /What 1 field\(s\) hold is left out/);
  assert.equal(read.omittedChars, "\nClosed".length);
  assert.equal((await call("text", { selector: "#unseen" })).hidden, true);
  const [, ref] = /paragraph \[ref=(\w+)/.exec((await call("snapshot")).text);
  assert.equal(content(await call("text", { ref })), "Deferred words");
  await go("/short");
  for (const action of ["text", "snapshot"]) assert.equal((await call(action)).loadError, "net::ERR_CONTENT_LENGTH_MISMATCH");
});

test("an unknown field is warned of, and an error has its code as a field", async (t) => {
  const { codecell, act, go } = await visit(t, { "/": "<button>Go</button>" });
  await go("/");
  const { warnings } = await codecell.exec(`await browser({ action: "act", kind: "batch", actions: [{ kind: "click", selector: "button", timeout: 9 }] });
    await browser({ action: "act", kind: "evaluate", script: "1" }).catch(() => {});`);
  assert.deepEqual(warnings.map((warning) => /"(\w+)".*`(\w+)`/.exec(warning).slice(1)), [["timeout", "timeoutMs"], ["script", "fn"]]);
  assert.equal((await act("click", { ref: "e999" })).browserCode, "ACT_OPERATION_FAILED");
  assert.equal((await act("batch", { actions: [{ kind: "click", ref: "e999" }] })).results[0].browserCode, "ACT_OPERATION_FAILED");
});

test("`evaluate` does not depend on the page's JSON", async (t) => {
  const { read, act, go } = await visit(t, {
    "/": `<script>JSON.stringify = () => "no"; Array.prototype.toJSON = Object.prototype.toJSON = Date.prototype.toJSON = String.prototype.toJSON = () => "no"</script>`,
  });
  await go("/");
  assert.deepEqual(await read(String.raw`({ list: [1, "a\"\\\n", undefined, NaN], at: new Date(0), own: { toJSON: () => 5 }, url: new URL("http://a.test"), none: undefined })`), {
    list: [1, 'a"\\\n', null, null],
    at: "1970-01-01T00:00:00.000Z",
    own: 5,
    url: "http://a.test/",
  });
  assert.match((await act("evaluate", { fn: "const a = []; a.push(a); return a" })).error, /circular/);
});

test("a refused image leaves no item in the output", async (t) => {
  const codecell = await start(t);
  const { output } = await codecell.exec(`await image({ data: "not base64", mimeType: "image/gif" }).catch(() => {});
    text("between"); await image({ data: "AAAA", mimeType: "image/png" }); await image({ path: "/nowhere.png" }).catch(() => {});`);
  assert.deepEqual(output, [{ type: "text", text: "between" }, { type: "image", mimeType: "image/png" }]);
});
