// Requests to codecell, and the hooks that keep their answers fresh.

import { useEffect, useState } from "preact/hooks";

const TOKEN = "codecell-token";
const POLL_MS = 1000;

/** A cookie would also go to every other server on this machine, whatever its port. */
export const session = {
  token: () => localStorage.getItem(TOKEN),
  /** @param {string | null} token */
  set(token) {
    if (token) localStorage.setItem(TOKEN, token);
    else localStorage.removeItem(TOKEN);
    dispatchEvent(new Event("session"));
  },
};

/**
 * Throws codecell's own words if it refuses.
 * @param {string} path
 * @param {object} [body] makes it a POST
 */
export async function request(path, body) {
  const token = session.token();
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const response = await fetch(`api/${path}`, body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers }).catch(() => {
    throw new Error("codecell does not answer. Is it still running?");
  });
  if (response.status === 401 && token === session.token()) session.set(null);
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/**
 * @template T
 * @param {string} path
 * @param {(data: T) => boolean} mayChange whether to ask again, while the page is in view
 * @returns {import("./types.js").Polled<T>}
 */
export function usePolled(path, mayChange = () => true) {
  const [state, setState] = useState(/** @type {{ data?: T, error?: string }} */ ({}));
  const [round, setRound] = useState(0);
  useEffect(() => {
    let [isWanted, timer, last] = [true, 0, ""];
    async function poll(isFirst = false) {
      const began = performance.now();
      try {
        const text = document.hidden && !isFirst ? last : await (await request(path)).text();
        if (!isWanted) return;
        if (text !== last) {
          const data = JSON.parse((last = text));
          setState({ data });
          if (!mayChange(data)) return;
        }
      } catch (error) {
        last = "";
        if (isWanted) setState(({ data }) => ({ data, error: /** @type {Error} */ (error).message }));
      }
      // A slow answer is asked for less often.
      if (isWanted) timer = setTimeout(poll, POLL_MS + 4 * (performance.now() - began));
    }
    poll(true);
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [path, round]);
  return { ...state, refresh: () => setRound((count) => count + 1) };
}

/** For a button or a form: whether its work is going on, and what came of it. */
export function useAction() {
  const [state, setState] = useState({ isBusy: false, error: "", message: "" });
  /** @param {() => Promise<string | void>} work gives a message */
  async function act(work) {
    if (state.isBusy) return;
    setState({ isBusy: true, error: "", message: "" });
    try {
      setState({ isBusy: false, error: "", message: (await work()) ?? "" });
    } catch (error) {
      setState({ isBusy: false, error: /** @type {Error} */ (error).message, message: "" });
    }
  }
  return { ...state, act };
}
