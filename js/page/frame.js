/* exported awaitFrame, nextTask */

/** In a sandbox with no scripts, no timer fires, and the page has none to wait for. */
const runsScripts = () => !matchMedia("(scripting: none)").matches;

/** Offscreen frames get no animation frames, hence the timer. */
function nextFrame() {
  return new Promise((resolve) => {
    if (!runsScripts()) resolve(0);
    requestAnimationFrame(resolve);
    setTimeout(resolve, 100);
  });
}

/** Lets the page's timers of no length fire. */
async function nextTask() {
  if (runsScripts()) await new Promise((resolve) => setTimeout(resolve));
}

async function awaitFrame() {
  await nextFrame();
}
