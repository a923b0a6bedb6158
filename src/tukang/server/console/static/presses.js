// A press that changes the page may come again, at any pace. What then lies under it must not decide.

const REACH = 24; // How far, in pixels, a finger strays between two taps on one spot.
const SETTLING = 1500;
let latest = null;
let previous = null;

addEventListener(
  "click",
  ({ target, detail, clientX: x, clientY: y }) => {
    const control = /** @type {Element} */ (target).closest("button, a");
    if (!control) return;
    if (control !== latest?.control) previous = latest;
    latest = detail ? { control, x, y } : null;
  },
  { capture: true },
);

/** How far `node` must rise to be clear of the last press elsewhere: zero if it is clear. */
export function overlap(node) {
  const press = node.contains(latest?.control ?? null) ? previous : latest;
  if (!press || node.contains(press.control)) return 0;
  const { left, right, top, bottom } = node.getBoundingClientRect();
  const isNear = (at, from, to) => from - REACH < at && at < to + REACH;
  return isNear(press.x, left, right) && isNear(press.y, top, bottom) ? bottom + REACH - press.y : 0;
}

/** Whether the click in hand fell where the one before it did, which was on another control. */
export const isRepeat = () =>
  Boolean(latest && previous) && Math.hypot(latest.x - previous.x, latest.y - previous.y) < REACH;

/** The press that opened this page was made in another, so only time can tell its repeat. */
export const settled = new Promise((resolve) => setTimeout(resolve, SETTLING));
