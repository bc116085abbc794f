// What /proc says of the processes that a test started.
import { readFileSync, readdirSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";

export function proc(pid, name) {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch {
    return ""; // The process has gone.
  }
}

export const status = (pid, field) => new RegExp(`^${field}:\\s+(\\S+)`, "m").exec(proc(pid, "status"))?.[1];
/** A process shows as a zombie once its first thread has ended, but holds its files and locks until its last has. */
export const isAlive = (pid) => !["Z", "X", undefined].includes(status(pid, "State")) || status(pid, "Threads") > 1;

export const children = (pid) => readdirSync("/proc").map(Number).filter((other) => other && Number(status(other, "PPid")) === pid);
export const descendants = (pid) => children(pid).flatMap((child) => [child, ...descendants(child)]);

const isEngine = (pid) => proc(pid, "cmdline").includes("__codecell-engine");
export const templates = (host) => children(host).filter((pid) => proc(pid, "cmdline").includes("__codecell-engine\0template"));
export const engineProcesses = (host) => descendants(host).filter(isEngine);
export const workers = (host) => engineProcesses(host).filter((pid) => !templates(host).includes(pid));
export const ledgerServers = (host) => descendants(host).filter((pid) => proc(pid, "cmdline").split("\0")[1]?.endsWith("ledger-tools.mjs"));

/** A cell that starts with this can be told from the workers that are kept ready. */
export const BALLAST = "globalThis.ballast = new Uint8Array(40 << 20).fill(1);";
export const ballasted = (host) => engineProcesses(host).filter((pid) => status(pid, "RssAnon") > 40 << 10);

/** Polls, because nothing tells a process of the fate of another's children. */
export async function eventually(condition, what) {
  for (const end = Date.now() + 20_000; Date.now() < end; await delay(5)) {
    const found = await condition();
    if (found) return found;
  }
  throw new Error(`it never came to pass that ${what}`);
}

export const allGone = (pids) => eventually(() => !pids.some(isAlive), `the processes ${pids.join(", ")} ended`);

export function killAll(pids) {
  for (const pid of pids) {
    try {
      process.kill(pid, "SIGKILL");
    } catch (error) {
      if (error.code !== "ESRCH") throw error; // It went with its parent.
    }
  }
  return allGone(pids);
}
