// Lists that a page draws itself: what they offer, and what their field shows as chosen.

import {
  drawnText,
  elementOf,
  FIELD_SELECTOR,
  is,
  isShown,
  lastShown,
  lineage,
  nextFrame,
  parentOf,
  rectsOf,
  squeeze,
  wraps,
} from "./dom.js";
import { lastKnown } from "./ids.js";

/** @import { El } from "./dom.js" */

const LIST = "[role=listbox],[role=menu]";

/** @type {(el: El) => El | undefined} The list of a field or of an option. */
export function listOf(el) {
  const root = /** @type {Document} */ (el.getRootNode());
  const named = el.getAttribute("aria-controls") ?? el.getAttribute("aria-owns") ?? "";
  return /** @type {El} */ (
    root.getElementById(named) ??
      (is(el, "[role=combobox]") ? el.querySelector(LIST) : null) ??
      lineage(el).find((one) => is(one, LIST))
  );
}

/** @param {El} el The list that has the role may be a hidden one for screen readers, beside the one that is drawn. */
function drawnList(el) {
  const list = listOf(el);
  return /** @type {El | undefined} */ (list && !list.clientHeight && isShown(list) ? list.nextElementSibling : list);
}

/** @param {{id: number, ids: number[]}} request Those of the elements that are in the field's list. */
export function inList({ id, ids }) {
  const list = drawnList(elementOf(lastKnown(id)));
  return { ids: ids.filter((one) => lastKnown(one) && wraps(list, lastKnown(one))) };
}

/** @param {{id: number, fromTop: boolean}} request What the field's list has drawn. Then it is scrolled on. */
export async function leafThrough({ id, fromTop }) {
  const list = drawnList(elementOf(lastKnown(id))) ?? lastShown(LIST);
  if (!list) return { options: [], moved: false };
  const options = drawnText(list).split("\n").map(squeeze).filter(Boolean);
  const box = [list, ...list.querySelectorAll("*"), parentOf(list)].find(
    (el) =>
      el !== document.body && el.scrollHeight > el.clientHeight + 20 && getComputedStyle(el).overflowY !== "visible",
  );
  if (!box) return { options, moved: false };
  const before = box.scrollTop;
  box.scrollTo({ top: fromTop && before ? 0 : before + box.clientHeight * 0.9, behavior: "instant" });
  await nextFrame();
  await nextFrame();
  return { options, moved: box.scrollTop !== before };
}

/** @param {{id: number, text: string, skipped?: number}} request A choice is often drawn beside an input that stays empty. */
export function showsChoice({ id, text, skipped }) {
  const el = elementOf(lastKnown(id));
  const snug = (/** @type {El} */ box) =>
    !is(box, "body,form,fieldset,label") && box.querySelectorAll(FIELD_SELECTOR).length <= 1;
  const box = is(el, "input") ? lineage(el).slice(0, 3).findLast(snug) : el;
  const option = skipped && lastKnown(skipped);
  for (const walker = document.createTreeWalker(box ?? el, NodeFilter.SHOW_TEXT); walker.nextNode(); ) {
    const [node, holder] = [walker.currentNode, parentOf(walker.currentNode)];
    if (!isShown(holder) || wraps(option, node) || holder.closest(`${LIST},[role=option],label,a[href]`)) continue;
    const held = squeeze(node.nodeValue);
    if (el.localName !== "input") {
      if (`, ${held}, `.includes(`, ${text}, `)) return { shown: true };
    } else if (
      held === text &&
      !holder.closest("button") &&
      rectsOf(node)[0]?.top < el.getBoundingClientRect().bottom
    ) {
      return { shown: true }; // What is under the input, or is a button, is only on offer.
    }
  }
  return { shown: false };
}
