// What a cell can learn about the browser tool.
import assert from "node:assert/strict";
import test from "node:test";
import { start } from "./support/codecell.mjs";

test("the guide and the declarations are within a cell's reach, and cover every action and field", async (t) => {
  const codecell = await start(t, { browser: {} });
  const { tools } = await codecell.client.listTools();
  assert.match(tools[0].description, /API\.read\("guides\/browser\.md"\)/);
  const [guide, declarations, { parameters }] = await codecell.value(`return [
    (await API.read("guides/browser.md")).content, (await API.read("tools/browser.d.ts")).content, await browser.describe()];`);
  assert.match(guide, /^# Driving the browser/);
  for (const action of parameters.properties.action.enum) assert.ok(declarations.includes(`"${action}"`), action);
  for (const field of Object.keys(parameters.properties)) assert.match(declarations, new RegExp(`\\b${field}\\??:`));
});

test("a null field counts as absent", async (t) => {
  const codecell = await start(t, { browser: {} });
  assert.equal(await codecell.value('return (await browser({ action: "status", profile: null, targetId: null })).running;'), false);
});
