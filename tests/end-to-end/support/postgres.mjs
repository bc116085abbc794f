// A PostgreSQL server of the tests' own, on loopback.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { delimiter, dirname, join } from "node:path";
import { inRepository } from "./codecell.mjs";

export const PASSWORD = "made-up-p@ssword";
const DEBIAN = "/usr/lib/postgresql";
const folders = [...process.env.PATH.split(delimiter), ...(existsSync(DEBIAN) ? readdirSync(DEBIAN) : []).map((version) => join(DEBIAN, version, "bin")), inRepository(".postgresql/bin")];
const initdb = folders.map((folder) => join(folder, "initdb")).find(existsSync);
const program = (name) => join(dirname(realpathSync(initdb ?? "initdb, which scripts/setup installs")), name);
// PostgreSQL refuses to run as root.
const USER = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};

async function listening(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

/** `after` is given what ends it. `files` are put in its data folder. */
export async function startPostgres(after, settings = ["fsync=off"], files = {}) {
  // The tests' own folder is closed to other users.
  const folder = mkdtempSync("/tmp/codecell-postgres-");
  const [data, options, probe] = [join(folder, "data"), { ...USER, cwd: folder }, createServer()];
  const own = (path) => USER.uid && chownSync(path, USER.uid, USER.gid);
  own(folder);
  writeFileSync(join(folder, "password"), PASSWORD);
  execFileSync(program("initdb"), ["-D", data, "-U", "codecell", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync"], options);
  for (const [name, content] of Object.entries(files)) {
    writeFileSync(join(data, name), content, { mode: 0o600 });
    own(join(data, name));
  }
  const port = await listening(probe);
  await once(probe.close(), "close");
  let [child, exited, databases] = [undefined, undefined, 0];
  const url = (name, at = port) => `postgres://codecell:${encodeURIComponent(PASSWORD)}@127.0.0.1:${at}/${name}`;
  const sql = (name, text) => execFileSync(program("psql"), ["-XAtq", url(name), "-c", text], { encoding: "utf8", env: { PGOPTIONS: "-c search_path=codecell" } }).trim();

  function start() {
    const all = ["listen_addresses=127.0.0.1", `port=${port}`, "unix_socket_directories=", ...settings];
    child = spawn(program("postgres"), ["-D", data, ...all.flatMap((setting) => ["-c", setting])], { ...options, stdio: ["ignore", "ignore", "pipe"] });
    exited = once(child, "exit");
    let log = "";
    return new Promise((resolve, reject) => {
      child.stderr.on("data", (chunk) => (log = (log + chunk).slice(-10_000)).includes("ready to accept connections") && resolve());
      exited.then(() => reject(new Error(log)), reject);
    });
  }

  /** As in a crash, with no checkpoint. */
  const stop = () => (child.kill("SIGQUIT"), exited);
  after(() => stop().then(() => rmSync(folder, { recursive: true, force: true })));
  await start();

  function newDatabase() {
    const name = `test${++databases}`;
    sql("postgres", `CREATE DATABASE ${name}`);
    return { url: url(name), sql: (text) => sql(name, text), link: (t) => link(t, port, (at) => url(name, at)) };
  }
  return { start, stop, newDatabase, pid: () => child.pid };
}

/** A way to the database that can be cut, after which it swallows all that is sent. */
async function link(t, port, urlAt) {
  const sockets = new Set();
  let [isCut, losesCommit] = [false, false];
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ port, host: "127.0.0.1", noDelay: true });
    for (const [from, to] of [[near, far], [far, near]]) {
      sockets.add(from);
      from.on("error", () => {}).on("close", () => (sockets.delete(from), isCut || to.destroy()));
      from.on("data", (chunk) => {
        if (from === far && losesCommit && chunk.includes("COMMIT")) {
          losesCommit = false;
          from.destroy();
        } else if (!isCut) to.write(chunk);
      });
    }
  });
  const dropAll = () => sockets.forEach((socket) => socket.destroy());
  t.after(() => (server.close(), dropAll()));
  return {
    url: urlAt(await listening(server)),
    cut: () => (isCut = true),
    mend: () => ((isCut = false), dropAll()),
    /** The next commit takes effect, and its connection breaks before the answer. */
    loseCommit: () => (losesCommit = true),
  };
}
