// Where to press so that the press lands on the element, and scrolling.

import {
  after,
  CONTROL_SELECTOR,
  drawnText,
  elementAt,
  elementOf,
  elementsIn,
  encloses,
  FIELD_SELECTOR,
  is,
  isShown,
  labelsFor,
  lastShown,
  lineage,
  nextFrame,
  Problem,
  parentOf,
  rectsOf,
  squeeze,
  wraps,
} from "./dom.js";
import { nodeOf } from "./ids.js";
import { statedName } from "./names.js";
import { isDisabled } from "./roles.js";
import { selectAll } from "./secrets.js";

/** @import { El } from "./dom.js" */

const SPOTS = [
  [0.5, 0.5],
  [0.15, 0.5],
  [0.85, 0.5],
  [0.5, 0.15],
  [0.5, 0.85],
];
/** @type {ScrollLogicalPosition[][]} Down, and across. */
const ALIGNMENTS = [
  ["center", "nearest"],
  ["end", "nearest"],
  ["start", "nearest"],
  ["center", "center"],
  ["center", "end"],
  ["center", "start"],
];
const MODAL = ":modal,[aria-modal=true]";
const PRESS = ["pointerdown", "mousedown", "pointerup", "mouseup", "click", "dblclick", "contextmenu"];

/** @type {(el: any) => El[]} What a page draws for a box of no size: the next thing, if that only takes the pointer. */
function drawingOf(el) {
  if (!is(el, "input[type=checkbox],input[type=radio]") || el.offsetWidth > 1) return [];
  const next = el.nextElementSibling;
  const plain = next && !is(next, `label,${CONTROL_SELECTOR}`) && !next.querySelector(CONTROL_SELECTOR);
  const alone = plain && parentOf(el).querySelectorAll(FIELD_SELECTOR).length === 1;
  return alone && getComputedStyle(next).cursor === "pointer" && !parentOf(el).querySelector("label") ? [next] : [];
}

/** @type {(hit: El, el: El) => boolean} An invisible file input that is laid over the one button that it stands for. */
const takesFilesFor = (hit, el) =>
  is(hit, "input[type=file]") &&
  Number(getComputedStyle(hit).opacity) < 0.1 &&
  wraps(parentOf(hit), el) &&
  parentOf(hit).querySelectorAll(CONTROL_SELECTOR).length <= 2;

/** @type {(node: any, hit: El) => boolean} */
function reaches(node, hit) {
  const el = elementOf(node);
  if (!hit) return false;
  if (takesFilesFor(hit, el) || drawingOf(el).some((drawn) => encloses(drawn, hit))) return true;
  if (encloses(el, hit) || labelsFor(el).some((label) => encloses(label, hit) && !hit.closest("a[href]"))) return true;
  // Slotted text is hit as its host.
  if (hit === /** @type {ShadowRoot} */ (el.getRootNode()).host) return true;
  // A field's own dressing, such as a drawn tick or a floating hint, lies over it inside a box of about its size.
  const box = parentOf(el);
  if (!is(el, FIELD_SELECTOR) || !wraps(box, hit) || box.querySelectorAll(FIELD_SELECTOR).length > 1) return false;
  const snug = (/** @type {El} */ one) => one.offsetHeight < el.offsetHeight + 40;
  return box !== document.body && snug(box) && snug(hit) && hit.textContent.length < 60;
}

/** @type {(node: any) => {point?: {x: number, y: number}, cover?: El}} */
export function spotOn(node) {
  let cover;
  for (const rect of [...drawingOf(node), node, ...labelsFor(node)].flatMap(rectsOf)) {
    const [left, top] = [Math.max(rect.left, 0), Math.max(rect.top, 0)];
    const width = Math.min(rect.right, window.innerWidth) - left;
    const height = Math.min(rect.bottom, window.innerHeight) - top;
    if (width < 1 || height < 1) continue;
    let inner;
    for (const [across, down] of SPOTS) {
      const point = { x: left + width * across, y: top + height * down };
      const hit = elementAt(point.x, point.y);
      // The middle of a card may be a button of its own.
      const control = hit?.closest("a[href],button,input");
      if (!reaches(node, hit)) cover ??= hit;
      else if (control && control !== node && wraps(node, control)) inner ??= point;
      else return { point };
    }
    if (inner) return { point: inner };
  }
  return { cover };
}

/** @param {El} el */
export function isCovered(el) {
  const modal = lastShown(MODAL);
  const { point, cover } = spotOn(el);
  if (point) return false;
  if (isPutAway(el)) return true;
  return Boolean(
    el.closest("[inert]") || (modal && !encloses(modal, el)) || (cover && !encloses(cover, el) && isLayer(cover)),
  );
}

/** @type {(el: El) => boolean} Left of where any scrolling reaches, as a closed side menu is. */
const isPutAway = (el) =>
  el.getBoundingClientRect().right < 0 &&
  lineage(el).every((box) => !box.scrollLeft && getComputedStyle(box).direction === "ltr");

/** @type {(el: El) => boolean} */
const isLayer = (el) => el.getBoundingClientRect().height > window.innerHeight * 0.9 && lineage(el).some(floats);

/** @type {(el: El) => boolean} */
const floats = (el) => /fixed|absolute|sticky/.test(getComputedStyle(el).position);

/** @param {El} hit In words: a bare backdrop is known by the dialog that it belongs to. */
function coverName(hit) {
  const layer = lineage(hit).findLast((el) => floats(el) && drawnText(el).length < 2000) ?? hit;
  const dialog = lastShown("dialog[open],[role=dialog],[role=alertdialog]");
  const middle = elementAt(window.innerWidth / 2, window.innerHeight / 2);
  for (const el of [layer, dialog, middle && lineage(middle).find(floats)]) {
    const [name, text] = el ? [statedName(el), squeeze(drawnText(el))] : ["", ""];
    const words = text.includes(name) ? text : `${name} ${text}`;
    if (words) return `"${words.slice(0, 160)}"`;
  }
  return `<${layer.localName}${layer.id ? `#${layer.id}` : ""}${layer.classList[0] ? `.${layer.classList[0]}` : ""}>`;
}

/** @param {El} el Waits out a transition that is carrying it somewhere. */
async function arrival(el) {
  const moving = document
    .getAnimations()
    .filter(
      (/** @type {any} */ { playState, effect }) =>
        playState === "running" &&
        wraps(effect?.target, el) &&
        effect.getComputedTiming().endTime < 2000 &&
        effect
          .getKeyframes()
          .some((/** @type {object} */ frame) =>
            Object.keys(frame).some((name) =>
              /^(transform|translate|scale|top|left|right|bottom|height|margin)/.test(name),
            ),
          ),
    );
  if (moving.length) await Promise.race([Promise.allSettled(moving.map((one) => one.finished)), after(1000)]);
}

/** @param {{id: number, evenDisabled?: boolean}} request Brings it into view, and gives a point that reaches it. */
export async function aim({ id, evenDisabled }) {
  const node = nodeOf(id);
  const el = elementOf(node);
  if (!evenDisabled && isDisabled(el)) throw new Problem("element_disabled", "disabled");
  if (!evenDisabled && el.closest("[inert]") && !document.querySelector(MODAL))
    throw new Problem("element_disabled", "inert");
  await arrival(el);
  let spot = spotOn(node);
  // A bar that sticks to one edge leaves the other free.
  for (const [block, inline] of ALIGNMENTS) {
    if (spot.point) break;
    const drawn = [el, ...labelsFor(el), parentOf(el)].find((one) => one?.getClientRects().length);
    drawn?.scrollIntoView({ block, inline, behavior: "instant" });
    spot = spotOn(node);
  }
  if (spot.point) return spot.point;
  if (!spot.cover) throw new Problem("element_hidden");
  // While a list or a dialog is open, some pages switch all the rest off.
  if (getComputedStyle(document.body ?? el).pointerEvents === "none") {
    const open = lastShown("[role=listbox],[role=menu],[role$=dialog]");
    if (open) throw new Problem("element_covered", coverName(open));
  }
  if (getComputedStyle(el).pointerEvents === "none")
    throw new Problem("element_disabled", "switched off for the pointer");
  throw new Problem("element_covered", coverName(spot.cover));
}

/** @param {{id: number}} request A point that reaches it as the page stands, if there is one. */
export const inReach = ({ id }) => ({ point: spotOn(nodeOf(id)).point });

/** @param {El} frame Where its content begins, and how much it is scaled. */
export function frameOrigin(frame) {
  const [box, style] = [frame.getBoundingClientRect(), getComputedStyle(frame)];
  const scale = box.width / frame.offsetWidth || 1;
  const left = box.left + (frame.clientLeft + Number.parseFloat(style.paddingLeft)) * scale;
  return { left, top: box.top + (frame.clientTop + Number.parseFloat(style.paddingTop)) * scale, scale };
}

/** @param {{id: number, x: number, y: number, reach: boolean}} request A point in a frame, in this document's terms. */
export async function outward({ id, x, y, reach }) {
  const frame = nodeOf(id);
  const place = () => {
    const { left, top, scale } = frameOrigin(frame);
    return { x: left + x * scale, y: top + y * scale };
  };
  if (!reach) return place();
  if (elementAt(place().x, place().y) !== frame) {
    frame.scrollIntoView({ block: "center", behavior: "instant" });
    if (!elementAt(place().x, place().y))
      window.scrollBy({ top: place().y - window.innerHeight / 2, behavior: "instant" });
  }
  // The browser sends input to a frame by where it was last drawn.
  await nextFrame();
  await nextFrame();
  const hit = elementAt(place().x, place().y);
  if (hit !== frame) throw hit ? new Problem("element_covered", coverName(hit)) : new Problem("element_hidden");
  return place();
}

/** @type {{node: any, state: string, until: number} | undefined} */
let expected;

/** @param {any} node If the page moves and the press would land on something else, the press is swallowed. */
export function expectPress(node) {
  expected = node && { node, state: "waiting", until: performance.now() + 3000 };
}

export const pressMissed = () => expected?.state === "missed";

export function guardPresses() {
  const check = (/** @type {MouseEvent} */ event) => {
    if (!expected || !event.isTrusted || performance.now() > expected.until) return;
    if (expected.state === "waiting" && event.type === "pointerdown") {
      expected.state = reaches(expected.node, elementAt(event.clientX, event.clientY)) ? "landed" : "missed";
    }
    if (expected.state !== "missed") return;
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  for (const type of PRESS) window.addEventListener(type, /** @type {EventListener} */ (check), true);
}

/** @type {(el: El, sideways: boolean) => boolean} */
function scrolls(el, sideways) {
  const room = sideways ? el.scrollWidth - el.clientWidth : el.scrollHeight - el.clientHeight;
  if (room < 2) return false;
  return (
    el === document.scrollingElement || /auto|scroll/.test(getComputedStyle(el)[sideways ? "overflowX" : "overflowY"])
  );
}

/** @type {(top: El, fits: (el: El) => boolean) => El | undefined} */
function largest(top, fits) {
  const area = (/** @type {El} */ el) => el.clientWidth * el.clientHeight;
  return elementsIn(top)
    .filter((el) => fits(el) && isShown(el))
    .sort((one, other) => area(other) - area(one))[0];
}

/** @param {{id?: number, dx?: number, dy?: number, pages?: number, around?: string}} request With no distance, the element is brought into view. */
export async function scroll({ id, dx = 0, dy = 0, pages = 0, around }) {
  const items = around ? selectAll(around).filter(isShown) : [];
  // An item may scroll too. The list is what holds them all.
  const list = items[0] && lineage(parentOf(items[0]) ?? items[0]).find((el) => encloses(el, items.at(-1)));
  const named = id ? elementOf(nodeOf(id)) : list;
  const start = named || elementAt(window.innerWidth / 2, window.innerHeight / 2);
  if (id && !dx && !dy && !pages) {
    start.scrollIntoView({ block: "center", inline: "nearest", behavior: "instant" });
    await nextFrame();
    return { moved: true };
  }
  const page = /** @type {El} */ (document.scrollingElement);
  const fits = (/** @type {El} */ el) => scrolls(el, !dy && !pages);
  const modal = lastShown(MODAL);
  const boxes = [...(named || modal ? [] : [page]), ...lineage(start ?? page), page];
  const box = (!named && modal && largest(modal, fits)) || boxes.find(fits) || (!named && largest(page, fits)) || page;
  const before = [box.scrollLeft, box.scrollTop];
  box.scrollBy({ left: dx, top: dy + pages * box.clientHeight, behavior: "instant" });
  // A tab that is not being drawn sends no such event by itself.
  if (document.hidden) (box === page ? document : box).dispatchEvent(new Event("scroll", { bubbles: box === page }));
  await nextFrame();
  const moved = box.scrollLeft !== before[0] || box.scrollTop !== before[1];
  const [top, end] = [Math.round(box.scrollTop), box.scrollHeight - box.clientHeight];
  const edge = box === page ? window.innerHeight : box.getBoundingClientRect().top + box.clientHeight;
  const outran = top < end - 1 && items.every((el) => el.getBoundingClientRect().bottom < edge);
  return { moved, position: `${top} of ${end}`, began: Math.round(before[1]), outran };
}
