/* global boxesOf, drawnBy, isVisible, renderedParent */
/* exported measure, measureWindow, bringIntoPicture */

/** @typedef {{ left: number, top: number, right: number, bottom: number }} Edges */

/** @param {Edges[]} boxes */
function around(boxes) {
  return boxes.reduce(
    (all, box) => ({
      left: Math.min(all.left, box.left),
      top: Math.min(all.top, box.top),
      right: Math.max(all.right, box.right),
      bottom: Math.max(all.bottom, box.bottom),
    }),
    { left: Infinity, top: Infinity, right: -Infinity, bottom: -Infinity },
  );
}

/**
 * What the scrolling and clipping containers of an element leave of a box in it.
 * @param {Element} element
 * @param {Edges} box
 */
function unclipped(element, { left, top, right, bottom }) {
  // The root's overflow, or else the body's, belongs to the viewport.
  const root = document.documentElement;
  const last = getComputedStyle(root).overflow === "visible" ? document.body : root;
  let { position } = getComputedStyle(element);
  for (let node = element; !node.matches(":modal, :popover-open"); ) {
    const parent = renderedParent(node);
    if (!parent || parent === last || parent === root) break;
    node = parent;
    const style = getComputedStyle(node);
    const escapes = position === "fixed" || (position === "absolute" && style.position === "static");
    if (style.display === "contents" || (escapes && style.transform === "none")) continue;
    position = style.position;
    if (style.display === "inline" || style.overflow === "visible") continue;
    const edge = node.getBoundingClientRect();
    if (style.overflowX !== "visible") [left, right] = [Math.max(left, edge.left), Math.min(right, edge.right)];
    if (style.overflowY !== "visible") [top, bottom] = [Math.max(top, edge.top), Math.min(bottom, edge.bottom)];
  }
  return { left, top, right, bottom };
}

/**
 * @param {Element} outer
 * @param {Element | null} inner
 */
function renders(outer, inner) {
  while (inner && inner !== outer) inner = renderedParent(inner);
  return inner !== null;
}

/**
 * Whether something else lies over all of a box. Outside the viewport that cannot be told.
 * @param {Element} element
 * @param {Edges} box
 */
function isCovered(element, box) {
  const [left, right] = [Math.max(box.left, 0), Math.min(box.right, innerWidth)];
  const [top, bottom] = [Math.max(box.top, 0), Math.min(box.bottom, innerHeight)];
  if (left >= right || top >= bottom || getComputedStyle(element).pointerEvents === "none") return false;
  const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
  const own = [element, .../** @type {HTMLInputElement} */ (element).labels ?? []];
  return [0.5, 0.1, 0.9].every((part) => {
    const hit = root.elementFromPoint(left + (right - left) * part, top + (bottom - top) * part);
    return hit && !renders(hit, element) && !own.some((node) => renders(node, hit));
  });
}

/**
 * The viewport of the frame that an element holds, and how much a transform has scaled it.
 * @param {HTMLIFrameElement} frame
 * @param {Edges} box
 */
function viewportOf(frame, box) {
  const style = getComputedStyle(frame);
  const [scaleX, scaleY] = [(box.right - box.left) / frame.offsetWidth, (box.bottom - box.top) / frame.offsetHeight];
  const edges = {
    left: box.left + (frame.clientLeft + parseFloat(style.paddingLeft)) * scaleX,
    top: box.top + (frame.clientTop + parseFloat(style.paddingTop)) * scaleY,
    right: box.left + (frame.clientLeft + frame.clientWidth - parseFloat(style.paddingRight)) * scaleX,
    bottom: box.top + (frame.clientTop + frame.clientHeight - parseFloat(style.paddingBottom)) * scaleY,
  };
  return { edges, scaleX, scaleY };
}

/**
 * Where an element is in its frame's viewport, or null if it is not rendered.
 * @this {Element}
 * @param {boolean} holdsFrame
 */
function measure(holdsFrame) {
  const drawn = drawnBy(this);
  if (!drawn.isConnected || !isVisible(drawn)) return null;
  const boxes = boxesOf(drawn);
  const whole = around(boxes);
  // A link that wraps has several boxes, and the corner of them all may lie on other text.
  const first = unclipped(drawn, boxes[0]);
  return {
    whole,
    shown: unclipped(drawn, whole),
    first,
    covered: boxes.every((box) => isCovered(drawn, unclipped(drawn, box))),
    viewport: holdsFrame ? viewportOf(/** @type {HTMLIFrameElement} */ (this), whole) : null,
  };
}

/**
 * Scrolls an element into view, and says whether it is still in its document.
 * @this {Element}
 */
async function bringIntoPicture() {
  drawnBy(this).scrollIntoView({ block: "nearest", inline: "nearest", behavior: "instant" });
  // The frames around this one scroll a moment later. Offscreen frames get no animation frames, hence the timer.
  if (window !== window.top) {
    await new Promise((resolve) => {
      requestAnimationFrame(() => requestAnimationFrame(resolve));
      setTimeout(resolve, 100);
    });
  }
  return this.isConnected;
}

function measureWindow() {
  return [innerWidth, innerHeight, devicePixelRatio];
}
