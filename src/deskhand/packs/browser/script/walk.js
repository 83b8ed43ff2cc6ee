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
} from "./dom.js";
import { UNREAD } from "./names.js";
import { CONTROLS, FIELDS, isBox, roleOf, TOGGLES } from "./roles.js";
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
const OPAQUE = /^(select|textarea|iframe|frame|canvas|video|audio|object)$/;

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
    run.text += prose && style.whiteSpace.startsWith("pre") ? node.data : node.data.replace(/\s+/g, " ");
    if (!blank) run.pieces?.push(node);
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

    const cell = display === "table-cell";
    const fillsCell = tag === "p" && parentOf(el).childElementCount === 1 && is(parentOf(el), "td,th");
    const inline = display.startsWith("inline") || display === "contents" || fillsCell;
    let zone = inline || cell ? outerZone : zoneOf(el, outerZone);
    if (zone > NEAR && nearOnly) {
      skipped = true;
      run = undefined;
      return;
    }
    if (!inline && style.overflowY !== "visible" && !el.clientHeight && !is(el, "html,body,input")) {
      if (!el.querySelector("[role=dialog],dialog[open]") && !kept?.has(el)) return;
    }
    let role = visible ? roleOf(el, style) : "";
    if (prose && /^(link|button|clickable|tab|menuitem|option|treeitem)$/.test(role) && tag !== "input") role = "";
    if (muted && role === "img") role = "";
    // A custom list keeps a hidden input for its form's sake, and a wrapper often adds nothing to its one control.
    if (el.ariaHidden === "true" && el.tabIndex < 0 && FIELDS.has(role) && !TOGGLES.has(role)) return;
    if (role === "clickable" && !selfNamed(el)) role = "";
    if (role.endsWith("dialog") && reach !== undefined) zone = FRONT;
    if (role || tag === "br" || !(inline || cell)) run = undefined;
    else if (run && cell) run.text += " | ";
    else if (run && display !== "inline") run.text += " ";
    if (role) items.push({ node: el, role, zone });

    if (OPAQUE.test(tag) || (role === "textbox" && el.isContentEditable)) return;
    const box = role === "clickable" && isBox(el);
    const names = role === "heading" || (CONTROLS.has(role) && role !== "listbox" && !box);
    const labels = !prose && tag === "label" && el.control && (isShown(el.control) || standsBehindLabel(el.control));
    const decorates = el.ariaHidden === "true" && el.textContent.length < 60;
    const mute = muted || names || Boolean(labels) || decorates;
    if (shadowOf(el)) watchRoot(shadowOf(el));
    for (const child of childrenOf(el)) {
      if (child.localName) visit(child, zone, mute);
      else if (child.nodeType === TEXT_NODE && visible && !mute) addText(child, zone, style);
    }
    if (role || !(inline || cell)) run = undefined;
  }

  if (top) visit(top, NEAR, false);
  return { items, skipped };
}
