// Editors that keep their text themselves and draw only some of it. They are worked through what every editor must
// answer: the key for Select All, copying and pasting. The events carry their own data, so no clipboard is touched.

import { after, drawnText, focused, is, lineage, nextFrame, parentOf } from "./dom.js";

/** @import { El } from "./dom.js" */

const HEARD = { bubbles: true, cancelable: true, composed: true };

/** @param {El} el Whether it only takes the keyboard for something that the page draws. */
export function isStandIn(el) {
  if (el.editContext) return true;
  if (el.localName !== "textarea") return false;
  const box = el.getBoundingClientRect();
  const clipped = parentOf(el)?.clientHeight < 4 && getComputedStyle(parentOf(el)).overflowY === "hidden";
  return box.width < 4 || box.height < 4 || clipped || !el.checkVisibility({ opacityProperty: true });
}

/** @type {(el: El) => boolean} Each key goes to a program, so none may be pressed to find something out. */
export const isTerminal = (el) =>
  el.localName === "textarea" &&
  (/terminal/i.test(el.ariaLabel ?? "") || (isStandIn(el) && el.ariaMultiLine === "false"));

/** @type {(el: El) => boolean} */
export const isEditor = (el) => (el.isContentEditable || isStandIn(el)) && !isTerminal(el);

/** @type {(el: El) => boolean} An empty box stands in the place of the lines that are not drawn. */
const hasGaps = (el) => [...el.children].some((one) => !one.firstChild && one.clientHeight > 40 && is(one, "div"));

/** @type {(el: El) => boolean} Whether it may hold more than the page shows. */
export const drawsPart = (el) => isEditor(el) && (isStandIn(el) || hasGaps(el));

/** @type {(el: El) => El} The box in which a stand-in's text is drawn. */
export const surfaceOf = (el) =>
  (isStandIn(el) && lineage(el).find((box) => box !== el && box.clientHeight > 12 && box.clientWidth > 40)) || el;

/** @type {(el: El, key: string, code: string, keyCode: number, held?: object) => boolean} Whether the page took it. */
function offerKey(el, key, code, keyCode, held = {}) {
  const init = { ...HEARD, key, code, keyCode, which: keyCode, ...held };
  const taken = !el.dispatchEvent(new KeyboardEvent("keydown", init));
  el.dispatchEvent(new KeyboardEvent("keyup", init));
  return taken;
}

/** @type {(el: El, type: string, data: DataTransfer) => boolean} Whether the page took it. */
const offerData = (el, type, data) => !el.dispatchEvent(new ClipboardEvent(type, { ...HEARD, clipboardData: data }));

/** @param {El} el True if the editor did it itself. */
export async function selectWhole(el) {
  const taken = offerKey(el, "a", "KeyA", 65, /Mac/.test(navigator.platform) ? { metaKey: true } : { ctrlKey: true });
  if (!taken && el.editContext) el.editContext.updateSelection(0, el.editContext.text.length);
  else if (!taken && el.isContentEditable) window.getSelection()?.selectAllChildren(el);
  else if (!taken) el.select();
  await after(0); // An editor hears of a selection in a later task.
  return taken;
}

/** @param {El} el All of it is selected. */
export async function caretToEnd(el) {
  if (offerKey(el, "ArrowRight", "ArrowRight", 39)) return;
  if (el.editContext) el.editContext.updateSelection(el.editContext.text.length, el.editContext.text.length);
  else if (el.isContentEditable) window.getSelection()?.modify("move", "forward", "documentboundary");
  else el.setSelectionRange(el.value.length, el.value.length);
  await nextFrame();
}

/**
 * Selects all of a focused editor, and gives its text. `exact` is false for rich text, whose spacing is the editor's
 * own affair.
 * @param {El} el
 */
export async function copyWhole(el) {
  const [own, data] = [await selectWhole(el), new DataTransfer()];
  if (own && offerData(el, "copy", data) && (isStandIn(el) || !data.types.includes("text/html")))
    return { text: data.getData("text/plain").replace(/\r\n/g, "\n"), exact: true };
  if (el.isContentEditable) return { text: drawnText(el), exact: false, partial: hasGaps(el) };
  // Some answer a copy by putting the text in their stand-in, for the browser to take.
  return { text: String(el.editContext?.text ?? el.value), exact: true };
}

/** @type {(el: El, text: string) => boolean} Typed, it would have its brackets closed and its lines indented. */
export function offerPaste(el, text) {
  const data = new DataTransfer();
  data.setData("text/plain", text);
  return offerData(el, "paste", data);
}

/** @param {El} el All its text. The focus and the scrolling are put back, and the caret too if the page shows it. */
export async function readWhole(el) {
  const [before, selection] = [focused(), /** @type {Selection} */ (window.getSelection())];
  const { anchorNode, anchorOffset, focusNode, focusOffset } = selection;
  const places = lineage(el).map((box) => ({ box, left: box.scrollLeft, top: box.scrollTop }));
  el.focus({ preventScroll: true });
  if (focused() !== el) return undefined;
  await after(0);
  const { text } = await copyWhole(el);
  if (el.isContentEditable && before === el && anchorNode?.isConnected && focusNode?.isConnected)
    selection.setBaseAndExtent(anchorNode, anchorOffset, focusNode, focusOffset);
  else await caretToEnd(el);
  await nextFrame();
  if (before !== el) el.blur();
  before?.focus({ preventScroll: true });
  for (const { box, left, top } of places) box.scrollTo({ left, top, behavior: "instant" });
  return text;
}

/**
 * The screen of a terminal that is drawn on a canvas: it is selected by dragging across it, and copied.
 * @param {El} el
 */
export function readScreen(el) {
  const canvas = lineage(el)
    .slice(1, 4)
    .map((box) => /** @type {El} */ (/** @type {any} */ (box.querySelector("canvas"))))
    .find(Boolean);
  // Where the pointer does not select, it goes to the program.
  if (!canvas || getComputedStyle(canvas).cursor !== "text") return undefined;
  const [{ left, top, right, bottom }, before, data] = [canvas.getBoundingClientRect(), focused(), new DataTransfer()];
  /** @type {(type: string, clientX: number, clientY: number) => void} */
  const point = (type, clientX, clientY) => {
    canvas.dispatchEvent(new MouseEvent(type, { ...HEARD, view: window, clientX, clientY, detail: 1, buttons: 1 }));
  };
  point("mousedown", left + 1, top + 1);
  point("mousemove", right - 1, bottom - 1);
  offerData(el, "copy", data);
  point("mousemove", left + 1, top + 1);
  point("mouseup", left + 1, top + 1);
  before?.focus({ preventScroll: true });
  return data.getData("text/plain").trimEnd();
}
