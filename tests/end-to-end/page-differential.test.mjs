// Random locators on random pages must match what playwright-core matches. SEEDS=FIRST-LAST tries others.
import assert from "node:assert/strict";
import test from "node:test";
import { chromium } from "playwright-core";
import { start } from "./support/codecell.mjs";
import { randomPages } from "./support/random-pages.mjs";
import { browsing, site } from "./support/site.mjs";

const [FIRST, LAST] = (process.env.SEEDS ?? "1-15").split("-").map(Number);
const LOCATORS_ON_A_PAGE = 150;
const AsyncFunction = (async () => {}).constructor;

// The one difference that docs/reference/page.md lists: what a snapshot shows under a role and a name is found by them.
// These are the elements that it applies to. A difference counts as that one if it goes when they do.
const SHOWN_OTHERWISE = `summary, :is(td, th, tr, form, section)[title], :is(p, dd, dt, caption):is([title], [aria-label]), figure[title],
  input:is([type=submit], [type=button]), input:is([type=checkbox], [type=radio]):is([hidden], [aria-hidden], [style])`;
const WITHOUT_THEM = `await page.locator(${JSON.stringify(SHOWN_OTHERWISE)}).evaluateAll((all) => all.forEach((element) => element.remove()));`;

const cell = (setUp, locators) => `
  ${setUp}
  const matches = [];
  for (const locator of [${locators.join(",\n")}]) {
    matches.push(await locator.evaluateAll((all) => all.map((element) => element.dataset.n ?? element.localName).join(" ")));
  }
  return matches;`;

test("locators match what Playwright's match, in the same order", async (t) => {
  const pages = {};
  const origin = await site(t, pages);
  const codecell = await start(t, browsing());
  const executablePath = await codecell.value('return (await browser({ action: "status" })).detectedExecutablePath');
  const playwright = await chromium.launch({ executablePath });
  t.after(() => playwright.close());
  const page = await playwright.newPage();

  const differences = [];
  let [matching, listed] = [0, 0];
  for (let seed = FIRST; seed <= LAST; seed++) {
    const random = randomPages(seed);
    pages[`/${seed}`] = random.page();
    const locators = Array.from({ length: LOCATORS_ON_A_PAGE }, random.locator);
    const onBoth = (code) => Promise.all([codecell.value(code), new AsyncFunction("page", code)(page)]);
    const [ours, theirs] = await onBoth(cell(`await page.goto("${origin}/${seed}");`, locators));
    matching += theirs.filter(Boolean).length;
    for (const [index, locator] of locators.entries()) {
      if (ours[index] === theirs[index]) continue;
      if (/name: /.test(locator) && (await onBoth(cell(`await page.reload(); ${WITHOUT_THEM}`, [locator])).then(([[own], [other]]) => own === other))) {
        listed++;
        continue;
      }
      await page.reload();
      const [own, other] = [ours, theirs].map((matches) => matches[index].split(" ").filter(Boolean));
      const [extra, missing] = [own.find((n) => !other.includes(n)), other.find((n) => !own.includes(n))];
      const markup = await page.locator(`[data-n="${extra ?? missing}"]`).evaluateAll(([element]) => element?.outerHTML.replace(/ data-n="\d+"| id="n\d+"/g, "").slice(0, 400));
      differences.push(`seed ${seed}: ${locator} ${extra ? "also matches" : missing ? "misses" : "has another order"} ${extra ?? missing ?? ""} ${markup ?? ""}`);
    }
  }
  const total = (LAST - FIRST + 1) * LOCATORS_ON_A_PAGE;
  t.diagnostic(`${total} locators, of which ${matching} match something, and ${listed} differ as listed`);
  assert.ok(matching > total / 4);
  assert.equal(differences.length, 0, differences.join("\n"));
});
