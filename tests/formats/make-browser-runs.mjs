// As make-runs.mjs, for runs that use the browser or await approval: `node tests/formats/make-browser-runs.mjs NEW_FILE`.
import assert from "node:assert/strict";
import { installation } from "../end-to-end/support/installation.mjs";
import { BROWSER, crash, openShop } from "../end-to-end/support/shop.mjs";
import { saveSample } from "./sample.mjs";

const endings = [];
const t = { after: (ending) => endings.push(ending) };
const [site, shop] = [installation(t, {}, {}, { browser: BROWSER }), await openShop(t)];
const LOOK = `await browser({ action: "navigate", url: "${shop.origin}/old" });
const { text } = await browser({ action: "snapshot" });
const click = (name) => browser({ action: "act", kind: "click", targetId: "t1", ref: text.match(name + '" .ref=(e[0-9]+)')[1] });
`;
const PAY = "return click('Pay').then(() => 'sent', ({ code }) => code);";

// Each run has a browser of its own, so that its ids are those that a new browser gives first.
const ids = [];
for (const [approve, code, expected] of [
  [["browser:act:click"], LOOK + PAY, "approval"],
  [["act"], "return (await act({ key: 'held' })).times;", "approval"],
  [[], `${LOOK}await yield_control();\n${PAY}`, "yield"],
  [[], `${LOOK}await click('Add');\nthrow 1;`, "failed"],
]) {
  const codecell = await site.launch({ config: { policy: { approve } } });
  const result = await codecell.exec(code);
  assert.equal(result.status === "waiting" ? result.reason : result.status, expected, JSON.stringify(result));
  ids.push(result.runId ?? result.retryId);
  await crash(codecell);
}
assert.deepEqual([shop.posts, site.effects()], [["/add/old"], []]);
saveSample(site.database, ids, shop.origin);
await Promise.all(endings.map((ending) => ending()));
