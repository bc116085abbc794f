// Screenshots, labels, PDFs and emulation in a real Chromium. The page decodes each picture to check its pixels.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { dirname } from "node:path";
import { test } from "node:test";
import { assertFailed, file, start } from "./support/codecell.mjs";

const LIME = [0, 255, 0];
const button = (name, place) =>
  `<button aria-label="${name}" style="position:absolute;${place};width:120px;height:90px;border:0;background:lime"></button>`;

async function open(t, body, frameTop = 1500) {
  const site = createServer((request, response) => {
    const frame = `<iframe src="http://localhost:${site.address().port}/frame" style="position:absolute;left:50px;top:${frameTop}px"></iframe>`;
    const report = "<script>onmessage = () => top.postMessage([navigator.userAgent.includes('Pixel 7'), navigator.language, new Date(0).getHours(), matchMedia('(prefers-color-scheme: dark)').matches], '*')</script>";
    response.setHeader("content-type", "text/html");
    response.end(`<!doctype html>${request.url === "/frame" ? button("Framed", "left:20px;top:20px") + report : body + frame}`);
  }).listen(0, "127.0.0.1");
  t.after(() => site.close().closeAllConnections());
  await once(site, "listening");
  const ssrfPolicy = { allowedHostnames: ["127.0.0.1", "localhost"] };
  const session = await start(t, { browser: { headless: true, noSandbox: true, ssrfPolicy } });
  const browser = async (action, fields) => {
    const result = await session.exec(`return await browser(${JSON.stringify({ action, ...fields })});`);
    let last = result;
    while (last.status === "waiting") last = await session.wait(last.runId);
    if (last.status !== "completed") throw new Error(last.error);
    return last.value;
  };
  const read = async (fn) => (await browser("act", { kind: "evaluate", fn })).result;
  const visit = () => browser("navigate", { url: `http://127.0.0.1:${site.address().port}/` });
  /** The picture's size, and its colours at some points. */
  const look = (path, points) =>
    read(`const picture = new Image(); picture.src = "data:image/png;base64,${readFileSync(path, "base64")}"; await picture.decode();
      const pen = new OffscreenCanvas(picture.width, picture.height).getContext("2d"); pen.drawImage(picture, 0, 0);
      return { size: [picture.width, picture.height], colours: ${JSON.stringify(points)}.map(([x, y]) => [...pen.getImageData(x, y, 1, 1).data].slice(0, 3)) };`);
  return { ...session, browser, read, visit, look, tab: await visit() };
}

test("labels lie on their controls in a scaled page, in frames, and on a phone", async (t) => {
  const { browser, look, visit } = await open(t, `<body style="height:3000px">${button("Right", "right:30px;top:40px")}`, 300);
  for (const device of [undefined, "iPhone 15"]) {
    if (device) await browser("emulate", { device }).then(visit);
    for (const fullPage of [false, true]) {
      const { path, annotations } = await browser("screenshot", { labels: true, fullPage });
      assert.deepEqual(annotations.map(({ name }) => name), ["Right", "Framed"]);
      const inside = annotations.flatMap(({ box: { x, y, width, height } }) => [[x + 5, y + height - 6], [x + width - 6, y + height - 6]]);
      const { size, colours } = await look(path, inside);
      assert.ok(Math.max(...size) <= 2000, `${size}`);
      assert.deepEqual(colours, inside.map(() => LIME), `${device}, fullPage ${fullPage}`);
    }
  }
});

test("an element in another site's frame is pictured in a background tab", async (t) => {
  const { browser, look, tab: { targetId } } = await open(t, "");
  const [, ref] = /"Framed".*?ref=(\w+)/.exec((await browser("snapshot")).text);
  await browser("focus", { targetId: (await browser("open", { url: "about:blank" })).targetId });
  const { path } = await browser("screenshot", { targetId, ref });
  assert.deepEqual(await look(path, [[1, 1], [118, 88]]), { size: [120, 90], colours: [LIME, LIME] });
  assert.equal(statSync(dirname(path)).mode & 0o777, 0o700);
  assert.equal(readFileSync((await browser("pdf")).path, "latin1").slice(0, 5), "%PDF-");
  await assert.rejects(browser("screenshot", { element: "#none", timeoutMs: 500 }), /not in the page|did not answer/);
});

test("a picture of noise is shrunk to 5 MiB", async (t) => {
  const { browser } = await open(t, `<canvas id="c" width="1700" height="1700"></canvas><script>
    const noise = new ImageData(1700, 1700);
    noise.data.forEach((_, i) => (noise.data[i] = i % 4 === 3 ? 255 : Math.random() * 256));
    c.getContext("2d").putImageData(noise, 0, 0)</script>`);
  const { size } = statSync((await browser("screenshot", { element: "canvas", timeoutMs: 120_000 })).path);
  assert.ok(size > 2 ** 20 && size <= 5 * 2 ** 20, `${size}`);
});

test("emulation reaches present and later frames of another site", async (t) => {
  const { browser, read, visit } = await open(t, "");
  await browser("emulate", { device: "Pixel 7", locale: "de-DE", timezoneId: "Asia/Seoul", colorScheme: "dark" });
  const ask = "new Promise((resolve) => { onmessage = (event) => resolve(event.data); frames[0].postMessage(0, '*'); })";
  assert.deepEqual(await read(ask), [true, "de-DE", 9, true]);
  await visit();
  assert.deepEqual(await read(ask), [true, "de-DE", 9, true]);
  await assert.rejects(browser("emulate", { device: "iphone15" }), /iPhone 15/);
  await assert.rejects(browser("emulate", { timezoneId: "Mars/Olympus" }), /IANA/);
  await assert.rejects(browser("emulate", { locale: "de\nX: y" }), /language tag/);
});

test("image shows this client's screenshots, and no other file", async (t) => {
  const { browser, client, exec } = await open(t, button("Only", "left:0"));
  const [shot, labelled] = [await browser("screenshot", { type: "jpeg" }), await browser("snapshot", { labels: true })];
  const code = `image(${JSON.stringify(shot)}); image(${JSON.stringify(labelled)});`;
  assert.deepEqual((await client.callTool({ name: "exec", arguments: { code } })).content.slice(1), [
    { type: "image", mimeType: "image/jpeg", data: readFileSync(shot.path, "base64") },
    { type: "image", mimeType: "image/png", data: readFileSync(labelled.imagePath, "base64") },
  ]);
  for (const path of [file("mine.png", "text"), (await browser("pdf")).path]) {
    assertFailed(await exec(`image(${JSON.stringify({ path })});`), "invalid_input", /no other file/);
  }
  const other = await start(t, { browser: { enabled: true } });
  assertFailed(await other.exec(code), "invalid_input", /no other file/);
});
