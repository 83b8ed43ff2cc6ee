// Getting a field ready for typing, and telling what it kept.

import {
  after,
  bare,
  drawnText,
  elementOf,
  encloses,
  FIELD_SELECTOR,
  focused,
  is,
  lineage,
  Problem,
  squeeze,
} from "./dom.js";
import { caretToEnd, copyWhole, isEditor, isStandIn, isTerminal, offerPaste, surfaceOf } from "./editors.js";
import { fieldIn, kindOf } from "./fields.js";
import { lastKnown, nodeOf } from "./ids.js";
import { nameOf } from "./names.js";
import { aim, isCovered, spotOn } from "./pointer.js";
import { isChecked, roleOf } from "./roles.js";
import { isSecret, oncePasswords } from "./secrets.js";
import { nextChange, settled, watched } from "./watch.js";

/** @import { El } from "./dom.js" */

const BOXES = 'input[maxlength="1"]';
const [PASTE_MS, PAUSE_MS] = [800, 250];

/** @type {(el: El) => string} */
const heldBy = (el) => (is(el, "input,textarea,select") ? el.value : drawnText(el));

/** @type {(el: El) => boolean} A text field with a list that the page draws. */
const isListed = (el) =>
  is(el, "input") && !el.list && is(el, "[role=combobox],[role=combobox] *,[aria-autocomplete=list]");

/** @type {(el: El) => boolean} */
const isDrawn = (el) =>
  lineage(el)
    .slice(0, 2)
    .every((one) => one.offsetWidth > 2 && getComputedStyle(one).clip === "auto") &&
  el.checkVisibility({ opacityProperty: true });

/** @type {WeakMap<El, {held: string, hadFocus: boolean, additions: number, revision: number}>} As typing began. */
const outsets = new WeakMap();

/** @type {{el: El, text: string, stopped?: string} | undefined} The field that was typed in and not yet left. */
let uncommitted;

/** @type {(el: El, id: number) => Promise<object>} The keyboard reaches a field that lies behind its own drawing. */
async function reachForKeys(el, id) {
  try {
    return await aim({ id });
  } catch (error) {
    if (!(error instanceof Problem) || !/covered|hidden/.test(error.code)) throw error;
    const { cover } = spotOn(el);
    const own = lineage(el)
      .slice(1, 4)
      .findLast((box) => !is(box, "body,html,form") && box.querySelectorAll(FIELD_SELECTOR).length <= 1);
    const behind = isStandIn(el) ? spotOn(surfaceOf(el)).point : cover && own && encloses(own, cover);
    if (!behind || (!isStandIn(el) && isCovered(el))) throw error;
    return {};
  }
}

/** @param {{id: number, clear: boolean}} request Focuses a text field, with its text selected or the caret at its end. */
export async function beginEdit({ id, clear }) {
  const outer = elementOf(nodeOf(id));
  const [kind, el] = [kindOf(outer), fieldIn(outer)];
  if (kind === "file" || kind === "other") return { kind };
  const point = await (kind === "text" || kind === "picked" ? reachForKeys(el, id) : aim({ id }));
  if (kind !== "text")
    return {
      kind,
      checked: isChecked(outer),
      steps: el.type === "range" && !isDrawn(el) && Number(el.step || 1),
      ...point,
    };
  const hadFocus = focused() === el;
  el.focus({ preventScroll: true });
  // Leaving the last field may have redrawn this one.
  if (!el.isConnected) throw new Problem("stale_element");
  // A calendar or a list that fills a field keeps the keyboard from it.
  if (el.readOnly) throw new Problem("element_disabled", "read-only (a click may open a picker for it)");
  if (!encloses(focused(), el)) throw new Problem("element_disabled", "not taking the keyboard's focus");
  if (isTerminal(el)) return { kind: "terminal" };
  const copied = isEditor(el) ? await after(0).then(() => copyWhole(el)) : undefined;
  if (copied?.partial)
    throw new Problem("not_editable", "This editor gives only part of its text. Use key, with text.");
  if (!copied) el.select();
  // Email and number inputs have no selection range to set.
  if (!clear) await (copied ? caretToEnd(el) : window.getSelection()?.modify("move", "forward", "documentboundary"));
  const held = copied?.text ?? heldBy(el);
  outsets.set(el, { held, hadFocus, additions: watched.additions, revision: watched.revision });
  return {
    kind,
    empty: copied?.exact ? !held : !held.trim(),
    multiline: el.localName !== "input",
    editor: copied && (copied.exact ? "code" : "rich"),
    single: el.maxLength === 1,
    secret: isSecret(el),
    listed: isListed(el),
    ...point,
  };
}

/**
 * Fills plain fields in a row, saving two round trips for each. It stops at one that needs more care, and after a
 * pause, which may have been a dialog.
 * @param {{fields: {id: number, text: string}[], clear: boolean}} request
 */
export async function fillPlain({ fields, clear }) {
  let filled = 0;
  for (const { id, text } of fields) {
    const [el, began] = [lastKnown(id), performance.now()];
    if (!is(el, "input,textarea") || kindOf(el) !== "text") break;
    if (isListed(el) || isSecret(el) || isStandIn(el) || isTerminal(el) || el.maxLength === 1) break;
    try {
      await beginEdit({ id, clear });
    } catch (error) {
      if (error instanceof Problem) break;
      throw error;
    }
    const heard = { bubbles: true, composed: true };
    const asking = new InputEvent("beforeinput", { ...heard, cancelable: true, inputType: "insertText", data: text });
    watched.inputAt = performance.now();
    if (el.dispatchEvent(asking)) document.execCommand("insertText", false, text);
    el.dispatchEvent(new KeyboardEvent("keyup", { ...heard, key: "Unidentified" }));
    filled++;
    await Promise.resolve(); // Frameworks catch up here. Giving way for longer would have each field drawn.
    if (performance.now() - began > PAUSE_MS) break;
  }
  return { filled };
}

/** @param {{id: number, text: string}} request */
export const paste = ({ id, text }) => ({ taken: offerPaste(fieldIn(elementOf(lastKnown(id))), text) });

/**
 * A key goes to whichever frame has the focus when it arrives. This can reach no other document.
 * @param {{id: number, text: string}} request
 */
export async function typeSecret({ id, text }) {
  const el = fieldIn(elementOf(lastKnown(id)));
  for (const [index, piece] of (el.maxLength === 1 ? [...text] : [text]).entries()) {
    if (index) await after(20); // The page moves the focus to the next box.
    const field = focused();
    if (index ? !is(field, BOXES) : field !== el) throw new Problem("element_disabled", "not keeping the focus");
    oncePasswords.add(field);
    document.execCommand("insertText", false, piece);
    field.dispatchEvent(new KeyboardEvent("keyup", { bubbles: true, composed: true, key: "Unidentified" }));
  }
}

/** @type {(el: El, whole: string, text: string, clear: boolean) => string} `same`, `changed` or `lost`. */
function judge(el, whole, text, clear) {
  const plain = el.isContentEditable ? squeeze : (/** @type {string} */ one) => one.replace(/\r\n?/g, "\n");
  const [held, wanted, untouched] = [plain(whole), plain(text), whole === outsets.get(el)?.held];
  if (clear ? held === wanted : held.endsWith(wanted) && !(untouched && wanted)) return "same";
  if (untouched && (!clear || isListed(el))) return "lost";
  return !held || wanted.startsWith(held) || !bare(held).includes(bare(wanted)) ? "lost" : "changed";
}

/** @type {(el: El, text: string, clear: boolean) => Promise<{kept: string, value?: string}>} */
async function readBackEditor(el, text, clear) {
  const [before, deadline] = [outsets.get(el)?.held ?? "", performance.now() + PASTE_MS];
  const wanted = (clear ? "" : before) + text.replace(/\r\n?/g, "\n");
  // An editor may take a paste in its own time, and selecting before that would change where it lands.
  while (watched.revision === outsets.get(el)?.revision && performance.now() < deadline - PASTE_MS / 2)
    await nextChange(50);
  await settled(30, PASTE_MS);
  el.focus({ preventScroll: true });
  if (focused() !== el) return { kept: "gone" };
  const { text: held, exact } = await copyWhole(el);
  await caretToEnd(el);
  const dense = (/** @type {string} */ one) => one.replace(/[\s\u200b\ufeff]/g, "");
  // With nothing to select, some editors copy their one empty line.
  const fits = [wanted, ...(before === "\n" ? [text] : []), ...(wanted ? [] : ["\n"])].includes(held);
  const richFits = dense(held) === dense(wanted) && squeeze(held).endsWith(squeeze(text));
  if (exact ? fits : richFits) return { kept: "same" };
  const kept = held === before && watched.revision === outsets.get(el)?.revision ? "lost" : "changed";
  return { kept: held === before && held ? "lost" : kept, value: clear ? held.slice(0, 300) : held.slice(-300) };
}

/**
 * How well the field kept the text. Many fields check it only when they are left. With `leave: "briefly"` the focus
 * comes back, and it stays where leaving would close something: suggestions, or a field that was opened for one edit.
 * @param {{id: number, text: string, clear: boolean, leave?: boolean | "briefly"}} request
 */
export async function readBack({ id, text, clear, leave }) {
  const outer = lastKnown(id);
  if (!outer?.isConnected) return { kept: "gone" };
  const el = fieldIn(elementOf(outer));
  const outset = outsets.get(el);
  if (outset && isEditor(el)) return readBackEditor(el, text, clear);
  const fragile = isListed(el) || outset?.hadFocus || outset?.additions !== watched.additions;
  uncommitted = leave === "briefly" && fragile && !isListed(el) && focused() === el ? { el, text } : undefined;
  const leaves = focused() === el && (leave === "briefly" ? !fragile : leave);
  if (leaves) {
    el.blur();
    // A framework checks a field that is left, and puts it right, in a later task.
    await (isListed(el) ? settled(60, 400) : after(0));
  }
  // A code is typed into a row of boxes, one character each.
  const row =
    el.maxLength === 1 && text.length > 1 && lineage(el).find((box) => box.querySelectorAll(BOXES).length > 1);
  const whole = row ? [...row.querySelectorAll(BOXES)].map((/** @type {any} */ box) => box.value).join("") : heldBy(el);
  let kept = judge(el, whole, text, clear);
  // A field may hand its text on as it comes, to a tag or to a line of a console.
  if (
    kept === "lost" &&
    !isListed(el) &&
    !isSecret(el) &&
    text.endsWith(whole) &&
    outset?.revision !== watched.revision
  ) {
    const moved = bare(text.slice(0, text.length - whole.length));
    if (
      moved &&
      lineage(el)
        .slice(1, 4)
        .some((box) => bare(drawnText(box)).includes(moved))
    )
      kept = "handed on";
  }
  if (leaves && leave === "briefly") {
    el.focus({ preventScroll: true });
    window.getSelection()?.modify("move", "forward", "documentboundary");
  }
  return { kept, value: isSecret(el) ? undefined : whole.slice(0, 300) };
}

/** If a field is put right as it is left, what would send it is stopped: it no longer holds what was confirmed. */
export function guardCommit() {
  const check = (/** @type {Event} */ event) => {
    if (!uncommitted || performance.now() - watched.inputAt > 3000) return;
    const { el, text } = uncommitted;
    const button = event.composedPath().find((one) => is(one, "button,[type=submit],[role=button]"));
    if (
      event.type !== "submit" &&
      !(button && focused() !== el && !encloses(el.parentElement?.closest("[role=group]"), button))
    )
      return;
    if (el.isConnected && el.value && !isSecret(el) && judge(el, el.value, text, true) === "lost" && altered) {
      uncommitted.stopped = `${nameOf(el, roleOf(el))} became ${JSON.stringify(el.value.slice(0, 200))}`;
      event.preventDefault();
      event.stopImmediatePropagation();
    }
  };
  // Only what the field's own handlers do counts: not a later key, a suggestion, or a button that steps it.
  let altered = false;
  const noteLeaving = (/** @type {Event} */ event) => {
    const el = uncommitted?.el;
    if (el && event.composedPath()[0] === el && event.isTrusted) altered ||= el.value === uncommitted?.text;
  };
  const forget = (/** @type {Event} */ event) => {
    if (event.isTrusted && /** @type {InputEvent} */ (event).inputType !== "insertLineBreak")
      [uncommitted, altered] = [undefined, false];
  };
  for (const type of ["change", "blur"]) window.addEventListener(type, noteLeaving, true);
  for (const type of ["click", "submit"]) window.addEventListener(type, check, true);
  window.addEventListener("beforeinput", forget, true);
}

/** What was stopped, once. A field that has been left is watched no longer. */
export function takeStopped() {
  const stopped = uncommitted?.stopped;
  if (stopped || focused() !== uncommitted?.el) uncommitted = undefined;
  return stopped;
}
