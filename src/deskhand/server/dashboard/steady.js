// A click goes to what was read. A control takes no click for a moment after it has been clicked, after it has come
// under the pointer by itself, and after it has taken the place of another, at which the person may be aiming.

const CONTROLS = "button, a[href], input[type=checkbox], select, summary, label:has([type=checkbox])";
const SETTLE_MS = 600;

/** @typedef {{box: DOMRect, words: string | null}} Place */

/** @type {{x: number, y: number} | null} */
let pointer = null;
/** @type {Element | null} A press that began on a control was meant for it, even if it moves before the release. */
let pressed = null;
/** @type {WeakMap<Element, number>} */
const timers = new WeakMap();

/** @param {Element} control */
function hold(control) {
  control.toggleAttribute("data-settling", true);
  clearTimeout(timers.get(control));
  timers.set(
    control,
    setTimeout(() => control.removeAttribute("data-settling"), SETTLE_MS),
  );
}

/** @returns {Map<Element, Place>} The controls that are in view. */
function survey() {
  const places = new Map();
  for (const control of document.querySelectorAll(CONTROLS)) {
    const box = control.getBoundingClientRect();
    const words = control.querySelector("[role=timer]") ? null : (control.ariaLabel ?? control.textContent);
    if (box.width && box.bottom > 0 && box.top < innerHeight) places.set(control, { box, words });
  }
  return places;
}

/** @type {(one: DOMRect, other: DOMRect) => boolean} */
const overlap = (one, other) =>
  one.left < other.right && other.left < one.right && one.top < other.bottom && other.top < one.bottom;

/**
 * Make a change to what is shown.
 * @param {() => void} change
 * @param {boolean} [isAskedFor] The person has gone to another page or opened a dialog, so is aiming at nothing old.
 */
export function steadily(change, isAskedFor = false) {
  const before = survey();
  change();
  const spot = pointer && new DOMRect(pointer.x - 1, pointer.y - 1, 2, 2);
  for (const [control, { box, words }] of survey()) {
    const was = before.get(control);
    const isStill = control === pressed || (was?.box.x === box.x && was.box.y === box.y);
    if (isStill && was?.words === words) continue;
    const displaces = !isAskedFor && [...before].some(([other, old]) => other !== control && overlap(old.box, box));
    if (displaces || (spot && overlap(spot, box))) hold(control);
  }
}

for (const name of /** @type {const} */ (["pointermove", "pointerdown"]))
  addEventListener(name, (event) => (pointer = { x: event.clientX, y: event.clientY }), true);

addEventListener("pointerdown", (event) => (pressed = /** @type {Element} */ (event.target).closest(CONTROLS)), true);
for (const name of ["pointerup", "pointercancel"]) addEventListener(name, () => (pressed = null), true);

addEventListener(
  "click",
  (event) => {
    const control = /** @type {Element} */ (event.target).closest(CONTROLS);
    // A label passes its click on to its box, and the keyboard's clicks have no count.
    if (!control || !event.detail || control.matches("select")) return;
    if (event.detail === 1) return hold(control);
    event.preventDefault();
    event.stopPropagation();
  },
  true,
);

addEventListener(
  "keydown",
  (event) => {
    const presses = event.key === "Enter" && /** @type {Element} */ (event.target).matches("button, input");
    if (presses && event.repeat) event.preventDefault();
  },
  true,
);

// On Linux these keys change a closed list, so each choice on the way to the wanted one would be saved. They open it.
addEventListener("keydown", (event) => {
  const list = event.target;
  if (!(list instanceof HTMLSelectElement && list.showPicker) || event.altKey || event.metaKey) return;
  if (!/^(Arrow|Page|Home$|End$)/.test(event.key)) return;
  event.preventDefault();
  list.showPicker();
});
