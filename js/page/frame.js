/* exported awaitFrame */

/** Offscreen frames get no animation frames, hence the timer. */
function nextFrame() {
  return new Promise((resolve) => {
    requestAnimationFrame(resolve);
    setTimeout(resolve, 100);
  });
}

async function awaitFrame() {
  await nextFrame();
}
