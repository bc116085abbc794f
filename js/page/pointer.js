/* global boxesOf, drawnBy, guarded, isVisible, nextFrame, renderedParent, whyNotReady */
/* exported aim, aimThroughFrame, reveal, restingLayout */

/** @typedef {{ x: number, y: number }} Point */
/** @typedef {"press" | "hover" | "drop" | "dropThroughCover"} Purpose */

/**
 * @typedef {object} Manner
 * @property {Point} [position] From the corner of the element's padding box.
 * @property {boolean} [force] Whatever lies on top gets the input.
 * @property {boolean} [mayBeDisabled]
 * @property {boolean} [onlyCentres] No other point is tried, as in Playwright.
 */

/**
 * @param {Element} element
 * @param {Manner} manner
 */
function whyUnreachable(element, { force, mayBeDisabled }) {
  const obstacle = whyNotReady(element);
  return obstacle?.obstacle === "disabled" && (force || mayBeDisabled) ? null : obstacle;
}

/**
 * @param {Element} element
 * @param {ScrollLogicalPosition} block
 * @param {ScrollLogicalPosition} inline
 */
function scrollToElement(element, block, inline) {
  const boxed = element.getClientRects().length > 0 ? element : (element.firstElementChild ?? renderedParent(element));
  boxed?.scrollIntoView({ block, inline, behavior: "instant" });
  return boxed ?? element;
}

/**
 * Scrolls the element to the middle of every container and frame around it, and checks that it shows.
 * @this {Element}
 * @param {boolean} onlyIfNeeded An element that shows whole stays where it is, and it may be disabled.
 * @returns {Promise<true | Obstacle>}
 */
async function reveal(onlyIfNeeded) {
  const obstacle = whyUnreachable(this, { mayBeDisabled: onlyIfNeeded });
  if (obstacle) return obstacle;
  if (onlyIfNeeded) {
    Reflect.get(drawnBy(this), "scrollIntoViewIfNeeded").call(drawnBy(this), true);
    return nextFrame().then(() => true);
  }
  const boxed = scrollToElement(drawnBy(this), "center", "nearest");
  /** @type {IntersectionObserver | undefined} */
  let observer;
  // An observer sees through frames of any origin, and reports after the page's scroll handlers have run.
  const shows = await new Promise((resolve) => {
    observer = new IntersectionObserver(([entry]) => resolve(entry.isIntersecting));
    observer.observe(boxed);
    setTimeout(resolve, 500, false);
  });
  observer?.disconnect();
  // A virtual list may replace its rows as it scrolls.
  return shows || !this.isConnected ? true : { obstacle: "offscreen" };
}

/** @param {Element} element */
async function isStill(element) {
  const position = () => JSON.stringify(boxesOf(element));
  const first = position();
  await nextFrame();
  // An animation's clock may not have moved on between now and the first frame.
  const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
  const animations = [document, root].flatMap((scope) => scope.getAnimations?.() ?? []);
  if (animations.some((animation) => animation.playState === "running")) await nextFrame().then(nextFrame);
  return position() === first;
}

/**
 * Whether pointer input that lands on `hit` counts as input to `element`.
 * @param {Element} hit
 * @param {Element} element
 */
function reaches(hit, element) {
  const slots = [element, ...element.querySelectorAll("slot")].filter((node) => node instanceof HTMLSlotElement);
  const slotted = slots.flatMap((slot) => slot.assignedNodes({ flatten: true }));
  const labels = /** @type {HTMLInputElement} */ (element).labels ?? [];
  const control = hit.closest("a[href], button");
  return (
    element.contains(hit) ||
    (!(element instanceof HTMLInputElement) && drawnBy(element).contains(hit)) ||
    slotted.some((node) => node.contains(hit) || (node instanceof Text && node.parentNode === hit)) ||
    // A styled checkbox lies under its label, but a link in that label is another control.
    [...labels].some((label) => label.contains(hit) && !label.contains(control)) ||
    // An icon with `pointer-events: none` passes input to its button.
    (hit === control && hit.contains(element))
  );
}

/**
 * @param {Element} element
 * @param {Point} point
 * @param {Purpose} purpose
 * @returns {Obstacle | null}
 */
function obstacleAt(element, { x, y }, purpose) {
  if (!element.isConnected) return { obstacle: "detached" };
  const hit = /** @type {Document | ShadowRoot} */ (element.getRootNode()).elementFromPoint(x, y);
  if (!hit) return { obstacle: "offscreen" };
  if (purpose === "dropThroughCover" || reaches(hit, element)) return null;
  const name = hit.id ? `#${hit.id}` : [...hit.classList].map((token) => `.${token}`).join("");
  const words = hit instanceof HTMLElement ? hit.innerText.replace(/\s+/g, " ").trim().slice(0, 60) : "";
  return { obstacle: "covered", by: `<${hit.localName}${name.slice(0, 60)}>${words && ` ${JSON.stringify(words)}`}` };
}

/** The part of the layout viewport that shows. On a phone, or when zoomed in, it is smaller and can be panned. */
function shownArea() {
  const shown = window === window.top ? visualViewport : null;
  return shown ? new DOMRect(shown.offsetLeft, shown.offsetTop, shown.width, shown.height) : new DOMRect(0, 0, innerWidth, innerHeight);
}

/**
 * Input is placed from the corner of what shows, but boxes from that of the layout viewport.
 * @param {Point} point
 * @returns {Point | Obstacle}
 */
function toInputPoint(point) {
  const { left, top, width, height } = shownArea();
  const [x, y] = [point.x - left, point.y - top];
  return x >= 0 && x < width && y >= 0 && y < height ? { x, y } : { obstacle: "offscreen" };
}

/**
 * Points on the part of an element that is in the viewport, the centres first.
 * @param {Element} element
 * @param {boolean} [onlyCentres]
 * @returns {Point[]}
 */
function candidatePoints(element, onlyCentres) {
  const boxes = boxesOf(element).slice(0, 20);
  const shown = shownArea();
  const fractions = onlyCentres ? [0.5] : [0.5, 0.15, 0.85];
  return fractions.flatMap((down) =>
    fractions.flatMap((across) =>
      boxes.flatMap((box) => {
        const [left, right] = [Math.max(box.left, shown.left), Math.min(box.right, shown.right)];
        const [top, bottom] = [Math.max(box.top, shown.top), Math.min(box.bottom, shown.bottom)];
        return left < right && top < bottom ? { x: left + (right - left) * across, y: top + (bottom - top) * down } : [];
      }),
    ),
  );
}

/**
 * @param {Element} element
 * @param {Point} position From the corner of its padding box.
 */
function pointAt(element, position) {
  const { left, top } = element.getBoundingClientRect();
  return { x: left + element.clientLeft + position.x, y: top + element.clientTop + position.y };
}

/**
 * An element can be larger than the viewport.
 * @param {Element} element
 * @param {Point} position
 */
function scrollToPoint(element, position) {
  const { x, y } = pointAt(element, position);
  const beyond = (/** @type {number} */ at, /** @type {number} */ size) => (at < 0 || at >= size ? at - size / 2 : 0);
  scrollBy({ left: beyond(x, innerWidth), top: beyond(y, innerHeight), behavior: "instant" });
}

/**
 * Notes the pointer's arrival, and swallows a press that does not land on the element, as when the page changes under it.
 * @param {Element} element
 * @param {Purpose} purpose
 */
function startGuard(element, purpose) {
  guarded.pointerGuard?.stop.abort();
  /** @type {Guard} */
  const guard = (guarded.pointerGuard = { stop: new AbortController(), hovered: false, miss: null });
  const options = { capture: true, signal: guard.stop.signal };
  for (const type of ["pointermove", "dragenter", "dragover"]) {
    addEventListener(type, (event) => (guard.hovered ||= event.isTrusted), options);
  }
  const judge = (/** @type {Event} */ event) => {
    if (purpose !== "press" || !event.isTrusted || !(event instanceof MouseEvent)) return;
    if (event.type === "pointerdown") guard.miss ??= obstacleAt(element, { x: event.clientX, y: event.clientY }, purpose);
    if (!guard.miss) return guard.stop.abort();
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click", "auxclick", "dblclick", "contextmenu"]) {
    addEventListener(type, judge, options);
  }
  // The call may be cancelled before it presses.
  setTimeout(() => guard.stop.abort(), 5000);
}

/**
 * Scrolls the element into view, and finds a point of its frame's viewport where a press reaches it.
 * @this {Element}
 * @param {ScrollLogicalPosition} alignment
 * @param {Purpose} purpose
 * @param {Manner} manner
 * @returns {Promise<Point | Obstacle>}
 */
async function aim(alignment, purpose, manner) {
  if (this.matches("select option") && !isVisible(this)) return { obstacle: "listed" };
  const early = whyUnreachable(this, manner);
  if (early) return early;
  const drawn = drawnBy(this);
  const { position, force } = manner;
  scrollToElement(drawn, alignment, alignment);
  if (position) scrollToPoint(drawn, position);
  const still = force || (await isStill(drawn));
  const late = whyUnreachable(this, manner);
  if (late || !still) return late ?? { obstacle: "moving" };
  /** @type {Obstacle | undefined} */
  let first;
  // A styled checkbox is often clipped away, and only its label can be pressed.
  const labels = this.matches("input:is([type=checkbox], [type=radio], [type=file])") ? /** @type {HTMLInputElement} */ (this).labels : null;
  for (const point of position ? [pointAt(drawn, position)] : [drawn, ...(labels ?? [])].flatMap((part) => candidatePoints(part, manner.onlyCentres))) {
    if (force) {
      startGuard(this, "hover");
      return toInputPoint(point);
    }
    const obstacle = obstacleAt(this, point, purpose);
    if (!obstacle) {
      startGuard(this, purpose);
      return toInputPoint(point);
    }
    first ??= obstacle;
  }
  return first ?? { obstacle: "offscreen" };
}

/**
 * Turns a point of an iframe's viewport into one of the viewport around it.
 * @this {HTMLElement}
 * @param {Point} inner
 * @param {Purpose} purpose
 * @param {Manner} manner
 * @returns {Promise<Point | Obstacle>}
 */
async function aimThroughFrame(inner, purpose, manner) {
  const { force } = manner;
  if (!(await isStill(this)) && !force) return { obstacle: "moving" };
  const box = this.getBoundingClientRect();
  const { paddingLeft, paddingTop } = getComputedStyle(this);
  const point = {
    x: box.left + ((this.clientLeft + parseFloat(paddingLeft) + inner.x) * box.width) / this.offsetWidth,
    y: box.top + ((this.clientTop + parseFloat(paddingTop) + inner.y) * box.height) / this.offsetHeight,
  };
  return Number.isFinite(point.x + point.y) ? ((force ? null : obstacleAt(this, point, purpose)) ?? toInputPoint(point)) : { obstacle: "hidden" };
}

/**
 * Waits until the element and those around it have stopped moving, and describes where they are, and its own box.
 * @this {Element}
 */
async function restingLayout() {
  // The element may be the handle of a list's item, and not the item.
  const family = [this];
  for (let parent = renderedParent(this); parent && family.length < 200; parent = renderedParent(parent)) {
    family.push(...[...parent.children].slice(0, 200));
  }
  const layout = () => family.map((element) => element.getBoundingClientRect()).map(({ x, y }) => `${x},${y}`).join();
  const deadline = performance.now() + 600;
  let [last, stillFrames, needed] = [layout(), 0, 1];
  while (stillFrames < needed && performance.now() < deadline) {
    await nextFrame();
    const now = layout();
    // A list stays deaf to the pointer for a moment after its items have come to rest.
    [last, stillFrames, needed] = now === last ? [now, stillFrames + 1, needed] : [now, 0, 4];
  }
  const { x, y, width, height } = this.getBoundingClientRect();
  return { places: last, x, y, width, height };
}
