// One pass over what is drawn, giving controls, landmarks and the runs of text between them.

import {
  CONTROL_SELECTOR,
  childrenOf,
  elementAt,
  is,
  isShown,
  labelsFor,
  lineage,
  OVERLAY_TAG,
  parentOf,
  shadowOf,
  TEXT_NODE,
  wraps,
} from "./dom.js";
import { UNREAD } from "./names.js";
import { CONTROLS, FIELDS, isBox, roleOf, TOGGLES } from "./roles.js";
import { claimsCell, fillsCell, overhangs } from "./tables.js";
import { watchRoot } from "./watch.js";

/** @import { El } from "./dom.js" */
/**
 * @typedef {object} Item
 * @property {any} node An element, or the first text node of a run.
 * @property {string} role
 * @property {number} zone
 * @property {string} [text]
 * @property {Text[]} [pieces]
 */

/** Outlines list the zones in this order. */
export const [FRONT, NEAR, BELOW, ABOVE] = [0, 1, 2, 3];
const UNCLIPPED_LIMIT = 1000;
const OPAQUE = /^(select|textarea|iframe|frame|video|audio|object)$/;

/** What is on the screen may belong to a box that is not, as a banner fixed to the window can to a footer. */
function onScreen() {
  const found = new Set();
  for (const across of [0.03, 0.5, 0.95]) {
    for (const down of [0.02, 0.5, 0.9, 0.98]) {
      for (const el of lineage(
        elementAt(window.innerWidth * across, window.innerHeight * down) ?? document.documentElement,
      ))
        found.add(el);
    }
  }
  return found;
}

/** @type {(el: El) => boolean} Styled boxes and upload buttons are labels in front of a hidden input. */
const standsBehindLabel = (el) => /^(checkbox|radio|file)$/.test(el.type) && labelsFor(el).some(isShown);

/** @type {(box: El) => El[]} What a box of no height does not hide: a toast that floats free, or an editor's input. */
function unclipped(box) {
  /** @type {El[]} */
  const found = [];
  for (const el of /** @type {El[]} */ ([...box.querySelectorAll("*")].slice(0, UNCLIPPED_LIMIT))) {
    if (wraps(found.at(-1), el) || !isShown(el)) continue;
    const free = /fixed|absolute/.test(getComputedStyle(el).position) && !wraps(box, el.offsetParent);
    if (free || (el.localName === "textarea" && el.parentElement === box && box.clientWidth < 10)) found.push(el);
  }
  return found;
}

/** @param {El} el */
function selfNamed(el) {
  if (shadowOf(el)?.querySelector(CONTROL_SELECTOR)) return false;
  const control = el.querySelector(CONTROL_SELECTOR);
  return !control || el.hasAttribute("aria-label") || control.textContent.trim() !== el.textContent.trim();
}

/**
 * @param {object} options
 * @param {El} [options.top]
 * @param {number} [options.reach] How far from the viewport is near, in its heights. Without it, all is.
 * @param {boolean} [options.nearOnly]
 * @param {boolean} [options.prose] Links, buttons and labels are read as part of the text.
 * @param {boolean} [options.files] File inputs count even when hidden.
 */
export function walk({ top = /** @type {El} */ (document.documentElement), reach, nearOnly, prose, files }) {
  /** @type {Item[]} */
  const items = [];
  /** @type {Item | undefined} */
  let run;
  let skipped = false;
  const kept = reach === undefined ? undefined : onScreen();
  const height = window.innerHeight;
  /** Since anything was last said in a table's row: whether a cell has begun, and how many columns were empty. */
  const gap = { parted: false, columns: 0 };
  /** @type {El | undefined} */
  let row;
  let said = 0;
  /** @type {Map<El, Map<Element, number>>} */
  const groups = new Map();

  /** @type {(text: string) => void} Adds to the run, with no second space. */
  function append(text) {
    if (run) run.text += text[0] === " " && (!run.text || run.text.endsWith(" ")) ? text.slice(1) : text;
  }

  function closeGap() {
    if (gap.parted && run?.text) append(" | ");
    append("| ".repeat(gap.columns));
    [gap.parted, gap.columns] = [false, 0];
    said++;
  }

  /** @param {El} cell */
  function beginCell(cell) {
    const group = parentOf(parentOf(cell) ?? cell);
    if (!groups.has(group)) groups.set(group, overhangs(group));
    gap.columns += groups.get(group)?.get(cell) ?? 0;
    gap.parted = true;
  }

  /** @type {(el: El, zone: number) => number} */
  function zoneOf(el, zone) {
    if (reach === undefined || zone > NEAR || kept?.has(el)) return zone;
    const box = el.getBoundingClientRect();
    if (!box.height) return zone;
    return box.top > height * (1 + reach) ? BELOW : box.bottom < (-height * reach) / 4 ? ABOVE : zone;
  }

  /** @type {(node: Text, zone: number, style: CSSStyleDeclaration) => void} */
  function addText(node, zone, style) {
    const blank = !node.data.trim();
    if (!run && blank) return;
    if (!run) {
      run = { node, role: "text", zone, text: "", pieces: [] };
      items.push(run);
    }
    if (!blank) {
      closeGap();
      run.pieces?.push(node);
    }
    if (prose && style.whiteSpace.startsWith("pre")) run.text += node.data;
    else append(node.data.replace(/\s+/g, " "));
  }

  /** @type {(el: El, outerZone: number, muted: boolean) => void} Text is muted where it is already a name. */
  function visit(el, outerZone, muted) {
    const tag = el.localName;
    if (UNREAD.test(tag) || tag === OVERLAY_TAG) return;
    // Rows are what long pages have most of, and asking for a style costs more than asking for a box.
    if (nearOnly && tag === "tr" && zoneOf(el, outerZone) > NEAR) {
      skipped = true;
      return;
    }
    const style = getComputedStyle(el);
    const { display } = style;
    const visible = display !== "none" && style.visibility === "visible";
    if (!visible && tag === "input" && ((files && el.type === "file") || standsBehindLabel(el))) {
      items.push({ node: el, role: roleOf(el, style), zone: outerZone });
    }
    if (display === "none" || style.contentVisibility === "hidden") return;

    const cell = display === "table-cell" || claimsCell(el);
    const inline = display.startsWith("inline") || display === "contents";
    const flows = inline || cell || fillsCell(el);
    let zone = inline || cell ? outerZone : zoneOf(el, outerZone);
    if (zone > NEAR && nearOnly) {
      skipped = true;
      run = undefined;
      return;
    }
    if (
      !inline &&
      style.overflowY !== "visible" &&
      !el.clientHeight &&
      !is(el, "html,body,input,textarea") &&
      !el.editContext
    ) {
      if (!el.querySelector("[role=dialog],dialog[open]") && !kept?.has(el)) {
        for (const shown of unclipped(el)) visit(shown, NEAR, muted);
        return;
      }
    }
    let role = visible ? roleOf(el, style) : "";
    if (prose && /^(link|button|clickable|tab|menuitem|option|treeitem)$/.test(role) && tag !== "input") role = "";
    if (muted && role === "img") role = "";
    // A custom list keeps a hidden input for its form's sake, and a wrapper often adds nothing to its one control.
    if (el.ariaHidden === "true" && el.tabIndex < 0 && FIELDS.has(role) && !TOGGLES.has(role)) return;
    if (role === "clickable" && !selfNamed(el)) role = "";
    if (role.endsWith("dialog") && reach !== undefined) zone = FRONT;
    const saidBefore = said;
    if (cell) beginCell(el);
    else if (tag === "table") gap.columns = 0;
    if (role || tag === "br" || !flows) run = undefined;
    else if (display !== "inline") append(" ");
    else if (tag === "sup" && /^\d/.test(el.textContent) && /\d$/.test(run?.text ?? "")) append("^");
    if (role) {
      closeGap();
      items.push({ node: el, role, zone });
    }

    if (OPAQUE.test(tag) || (role === "textbox" && el.isContentEditable)) return;
    const box = role === "clickable" && isBox(el);
    const names = role === "heading" || (CONTROLS.has(role) && !/listbox|datefield/.test(role) && !box);
    const labels = !prose && tag === "label" && el.control && (isShown(el.control) || standsBehindLabel(el.control));
    const decorates = el.ariaHidden === "true" && el.textContent.length < 60;
    // A list may stand inside the control that opens it.
    const mute = (muted && !is(el, "[role=listbox],[role=menu]")) || names || Boolean(labels) || decorates;
    if (shadowOf(el)) watchRoot(shadowOf(el));
    for (const child of childrenOf(el)) {
      if (child.localName) visit(child, zone, mute);
      else if (child.nodeType === TEXT_NODE && visible && !mute) addText(child, zone, style);
    }
    if (role || !flows) run = undefined;
    else if (!inline) append(" ");
    if (cell) {
      gap.columns += (el.colSpan ?? 1) - (said === saidBefore ? 0 : 1);
      row = parentOf(el);
    } else if (el === row) gap.columns = 0;
  }

  if (top) visit(top, NEAR, false);
  return { items, skipped };
}
