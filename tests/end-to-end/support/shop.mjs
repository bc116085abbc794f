// A site on loopback that counts its posts. Every page has the same controls, so a click that goes astray posts too.
//   "Add" (#add) on /PAGE     posts /add/PAGE, and stays
//   "Pay" (#pay) on /PAGE     posts /pay/PAGE, and leads to /receipt
//   "File" (#file)            downloads /file
//   /late, /leaving           once /signal has answered, the first shows "Ready" and posts /ready, and the second goes to /b
//   /pay/refused              leads to a name that the navigation policy refuses
import { once } from "node:events";
import { createServer } from "node:http";
import { scratch } from "./codecell.mjs";
import { allGone, descendants, eventually, killAll, proc } from "./processes.mjs";

export const BROWSER = { headless: true, noSandbox: true, downloadDir: scratch(), ssrfPolicy: { allowedHostnames: ["127.0.0.1"] } };

// A killed Chromium leaves its temporary files.
process.env.TMPDIR = scratch();

const ON_SIGNAL = { "/late": 'document.body.append("Ready"); post("/ready");', "/leaving": 'location = "/b";' };

const controls = (path) => `<h1>Page ${path}</h1>
  <label><input id=agree type=checkbox> Agree</label>
  <button id=add onclick='post("/add${path}")'>Add</button>
  <form method=post action="/pay${path}"><button id=pay>Pay</button></form>
  <a id=file href=/file download>File</a>
  <script>
    function post(path) { const request = new XMLHttpRequest(); request.open("POST", path, false); request.send(); }
    ${path in ON_SIGNAL ? `fetch("/signal").then(() => { ${ON_SIGNAL[path]} });` : ""}
  </script>`;

/** The site ends with the test `t`. */
export async function openShop(t, page = controls) {
  const [posts, gets, holds] = [[], [], new Map()];
  const http = createServer(async ({ method, url }, response) => {
    (method === "POST" ? posts : gets).push(url);
    await holds.get(url);
    if (url === "/pay/refused") response.writeHead(303, { location: `http://localhost:${http.address().port}/` }).end();
    else if (url.startsWith("/pay/")) response.writeHead(303, { location: "/receipt" }).end();
    else if (url === "/file") response.writeHead(200, { "content-disposition": "attachment; filename=file.txt" }).end("content");
    else response.writeHead(200, { "content-type": "text/html", "cache-control": "no-store" }).end(page(url));
  }).listen(0, "127.0.0.1");
  t.after(() => http.close().closeAllConnections());
  await once(http, "listening");
  const origin = `http://127.0.0.1:${http.address().port}`;
  return {
    origin,
    posts,
    loads: (path) => gets.filter((url) => url === path).length,
    untilPost: (path) => eventually(() => posts.includes(path), `${path} was posted`),
    /** Keeps back the answers for `path`, and returns the function that lets them go. */
    hold(path) {
      let release;
      holds.set(path, new Promise((resolve) => (release = resolve)));
      return release;
    },
    /** A cell's source, with short words for the browser's calls. */
    cell: (body) => `
      const go = (path, more) => browser({ action: "navigate", url: "${origin}" + path, ...more });
      const newTab = async () => (await browser({ action: "open", url: "about:blank" })).tabId;
      const read = async (more) => (await browser({ action: "text", ...more })).text;
      const refOf = async (name, more) => (await browser({ action: "snapshot", ...more })).text.match(name + '" .ref=(e[0-9]+)')[1];
      const click = (target, more) => browser({ action: "act", kind: "click", [target[0] === "#" ? "selector" : "ref"]: target, timeoutMs: 10000, ...more });
      const outcome = (call) => call.then(() => "done", (error) => error.code ?? String(error));
      ${body}`,
  };
}

export const browserProcesses = (host) => descendants(host).filter((pid) => proc(pid, "cmdline").includes("--user-data-dir"));

/** Kills codecell, and waits until its browser has let go of the profile. */
export async function crash(codecell) {
  const browser = browserProcesses(codecell.pid);
  await codecell.kill();
  await allGone(browser);
}

/** Kills Chromium, and waits until codecell knows. */
export async function killBrowser(codecell) {
  await killAll(browserProcesses(codecell.pid));
  await eventually(() => codecell.value('return !(await browser({ action: "status" })).running;'), "the browser's end was noticed");
}

/** The ways in which a browser ends. Each gives the codecell process to go on with. */
export const BROWSER_ENDINGS = {
  "a restart": (site, codecell) => crash(codecell).then(() => site.launch()),
  "Chromium's death": (_, codecell) => killBrowser(codecell).then(() => codecell),
};
