// `Math.random` and `crypto.randomUUID` from the seed that the host gives each cell. Workers are forks, so V8's own would repeat.

import { imul } from "./builtins.js";

// The state of xoshiro128**.
const state = new Uint32Array(4);

/** @type {(word: number, bits: number) => number} */
const rotate = (word, bits) => (word << bits) | (word >>> (32 - bits));

function nextWord() {
  const result = imul(rotate(imul(state[1], 5), 7), 9);
  const shifted = state[1] << 9;
  state[2] ^= state[0];
  state[3] ^= state[1];
  state[1] ^= state[2];
  state[0] ^= state[3];
  state[2] ^= shifted;
  state[3] = rotate(state[3], 11);
  return result;
}

/** @param {number[]} words */
export function seed(words) {
  for (let i = 0; i < 4; i++) state[i] = words[i];
}

export const random = () => ((nextWord() >>> 5) * 2 ** 26 + (nextWord() >>> 6)) / 2 ** 53;

export function randomUUID() {
  const layout = "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx";
  let uuid = "";
  for (let i = 0; i < layout.length; i++) {
    const slot = layout[i];
    uuid += slot === "x" ? "0123456789abcdef"[nextWord() >>> 28] : slot === "y" ? "89ab"[nextWord() >>> 30] : slot;
  }
  return uuid;
}
