// A Chromium that the test starts with a debugging port, for codecell to attach to.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { scratch } from "./codecell.mjs";

/** Starts a browser at `url`, with a home folder of its own. It ends with the test `t`. */
export async function runningBrowser(t, executable, url) {
  const home = scratch();
  const env = { HOME: home, XDG_CONFIG_HOME: join(home, ".config") };
  const dataDir = join(home, process.platform === "darwin" ? "Library/Application Support/Chromium" : ".config/chromium");
  const flags = ["--headless", "--no-sandbox", "--remote-debugging-port=0", "--disable-background-networking", "--disable-component-update"];
  const child = spawn(executable, [...flags, "--use-mock-keychain", `--user-data-dir=${dataDir}`, url], {
    env: { ...process.env, ...env },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const exited = once(child, "exit");
  const end = () => (child.kill(), exited);
  t.after(end);
  let [said, socket] = ["", null];
  child.stderr.on("data", (chunk) => (said += chunk));
  while (!(socket = said.match(/ws:\S+(?=\n)/)?.[0]) || !existsSync(join(dataDir, "DevToolsActivePort"))) await delay(50, null, { signal: t.signal });
  const port = Number(new URL(socket).port);
  const pages = async () => (await (await fetch(`http://127.0.0.1:${port}/json/list`)).json()).filter(({ type }) => type === "page");
  while (!(await pages()).some((page) => page.url === url)) await delay(50, null, { signal: t.signal });
  return { env, dataDir, socket, port, pages, end };
}
