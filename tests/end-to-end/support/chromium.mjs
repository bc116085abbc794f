// A Chromium of the test's own, spoken to directly: a second opinion on what codecell reports.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { scratch } from "./codecell.mjs";

const AFTER_A_FRAME = "() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))";

/** Starts a browser, which ends with the test `t`, and returns a function that gives a page's accessibility nodes. */
export async function accessibilityOracle(t, executable) {
  const flags = ["--headless", "--no-sandbox", "--remote-debugging-pipe", "--disable-background-networking", "--disable-component-update"];
  const child = spawn(executable, [...flags, `--user-data-dir=${scratch()}`, "about:blank"], {
    stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"],
  });
  const exited = once(child, "exit");
  let [unread, count] = ["", 0];
  child.stdio[4].setEncoding("utf8").on("data", (chunk) => {
    const messages = (unread + chunk).split("\0");
    unread = messages.pop();
    for (const message of messages.map((text) => JSON.parse(text))) child.emit(message.method ?? `reply ${message.id}`, message);
  });
  async function send(method, params, sessionId) {
    child.stdio[3].write(`${JSON.stringify({ id: ++count, method, params, sessionId })}\0`);
    const [{ result, error }] = await once(child, `reply ${count}`);
    if (error) throw new Error(`${method}: ${error.message}`);
    return result;
  }
  t.after(() => Promise.race([send("Browser.close"), exited]).then(() => exited));

  const { targetId } = await send("Target.createTarget", { url: "about:blank" });
  const { sessionId } = await send("Target.attachToTarget", { targetId, flatten: true });
  await send("Page.enable", {}, sessionId);
  return async (url) => {
    await Promise.all([once(child, "Page.loadEventFired"), send("Page.navigate", { url }, sessionId)]);
    // `content-visibility: auto` hides its content until a frame has been drawn.
    await send("Runtime.evaluate", { expression: `(${AFTER_A_FRAME})()`, awaitPromise: true }, sessionId);
    const { nodes } = await send("Accessibility.getFullAXTree", {}, sessionId);
    const byId = new Map(nodes.map((node) => [node.nodeId, node]));
    const link = (node) => ({ ...node, children: (node.childIds ?? []).filter((id) => byId.has(id)).map((id) => link(byId.get(id))) });
    return link(nodes[0]);
  };
}
