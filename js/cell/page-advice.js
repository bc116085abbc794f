// The members of Playwright's that `page` lacks. Each throws the nearest way to do its job.

const NO_HANDLES = "There are no element handles: use page.locator(selector), with first(), all(), count() or evaluate().";
const NO_ROUTES = "Requests cannot be changed. To read one, use page.waitForResponse() or page.waitForRequest().";

/** @type {Record<string, string>} Names, parted by spaces, and what to write. */
export const OF_A_PAGE = {
  "$ $$ evaluateHandle": NO_HANDLES,
  "route unroute unrouteAll routeFromHAR routeWebSocket setExtraHTTPHeaders": NO_ROUTES,
  "exposeFunction exposeBinding": "Have the page keep its results in a variable, and read that with page.evaluate() or page.waitForFunction().",
  "addInitScript addScriptTag addStyleTag setContent": "Use page.evaluate() once the page has loaded.",
  "frame frames mainFrame": "Use page.frameLocator(selector), or locator.contentFrame().",
  "addLocatorHandler removeLocatorHandler": "Dismiss the overlay yourself: if (await locator.isVisible()) await locator.click().",
  "emulateMedia": 'Use browser({ action: "emulate", targetId: page.tabId, colorScheme }).',
  "pdf": 'Use browser({ action: "pdf", targetId: page.tabId }).',
  "consoleMessages pageErrors requests": 'Use browser({ action, targetId: page.tabId }) with the action "console", "errors" or "requests".',
  "viewportSize": "Use page.evaluate(() => [innerWidth, innerHeight]).",
  "dragAndDrop": "Use page.locator(source).dragTo(page.locator(target)).",
  "tap": "Use click().",
  "opener": "Keep the page that opened it, or use browser.pages().",
  "pause video workers requestGC": "Look at the page with page.snapshot() or image(await page.screenshot()).",
};

/** @type {Record<string, string>} These are properties. */
export const PARTS_OF_A_PAGE = {
  "request": "Use page.evaluate((url) => fetch(url).then((response) => response.json()), url), which has the page's cookies.",
  "touchscreen": "Use page.mouse.",
  "accessibility": "Use page.snapshot().",
  "clock coverage": "Use page.evaluate().",
};

/** @type {Record<string, string>} */
export const OF_A_LOCATOR = {
  "$ $$ $eval $$eval elementHandle elementHandles evaluateHandle": "There are no element handles: use locator(selector), all(), evaluate() or evaluateAll().",
  "tap": "Use click().",
  "highlight": "Use image(await locator.screenshot()).",
  "page describe description": "Use the page and the locator as they are.",
};

/** @type {Record<string, string>} */
export const OF_A_CONTEXT = {
  "route unroute setExtraHTTPHeaders setOffline": NO_ROUTES,
  "cookies addCookies clearCookies storageState": "A profile keeps its own cookies, and a cell cannot read them. Sign in on the page.",
  "pages": "Use await browser.pages().",
  "on once waitForEvent": 'Use page.waitForEvent("popup").',
  "addInitScript exposeFunction exposeBinding grantPermissions setGeolocation newCDPSession": "Use page.evaluate(), or the browser's settings.",
};

/**
 * @param {object} target
 * @param {string} owner What a cell calls the target.
 * @param {Record<string, string>} advice
 * @param {"value" | "get"} [form]
 */
export function refuseMembers(target, owner, advice, form = "value") {
  for (const [names, instead] of Object.entries(advice)) {
    for (const name of names.split(" ")) {
      const refuse = () => {
        throw new TypeError(`${owner}.${name} is not available in a cell. ${instead}`);
      };
      Object.defineProperty(target, name, { [form]: refuse, configurable: true });
    }
  }
}
