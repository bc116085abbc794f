/* global nextTask */
/* exported hasPointer, endGuard */

/**
 * Watches the real pointer events that follow `aim`. It is kept in our own world, which the page cannot see.
 * @typedef {{ stop: AbortController, hovered: boolean, miss: Obstacle | null }} Guard
 */
const guarded = /** @type {{ pointerGuard?: Guard }} */ (globalThis);

/** Whether the pointer has reached this frame since `aim`. */
function hasPointer() {
  return guarded.pointerGuard?.hovered ?? false;
}

/**
 * Ends the guard, and says what took the press if the element did not.
 * @param {boolean} [awaitsTimers] Handlers put work off with a timer of no length, such as taking the focus back.
 */
async function endGuard(awaitsTimers) {
  const guard = guarded.pointerGuard;
  guard?.stop.abort();
  if (awaitsTimers) await nextTask();
  return guard?.miss ?? null;
}
