// Reading a page by selectors, and the conditions that can be waited for.

import {
  bare,
  childrenOf,
  drawnText,
  elementsIn,
  is,
  isShown,
  lineage,
  OVERLAY_TAG,
  shadowOf,
  squeeze,
  TEXT_NODE,
} from "./dom.js";
import { isTerminal, readScreen } from "./editors.js";
import { lastKnown } from "./ids.js";
import { UNREAD } from "./names.js";
import { isSecret, selectAll } from "./secrets.js";
import { walk } from "./walk.js";

/** @import { El } from "./dom.js" */
/** @typedef {{name: string, selector?: string, attr?: string, all?: boolean, max_items: number, had?: number}} Wanted */

const FIELD_LIMIT = 8000;

/** @param {El} el A copy, in a document that loads and runs nothing, with no secret in it. */
function cleanCopy(el) {
  const copy = /** @type {El} */ (document.implementation.createHTMLDocument().importNode(el, true));
  const fields = (/** @type {El} */ top) => /** @type {El[]} */ ([top, ...top.querySelectorAll("input,textarea")]);
  const copies = fields(copy);
  for (const [index, field] of fields(el).entries()) {
    if (!isSecret(field)) continue;
    copies[index].removeAttribute("value");
    copies[index].textContent = "";
  }
  copy.querySelector(OVERLAY_TAG)?.remove();
  return copy;
}

/** @param {El} top As `drawnText`, which misses shadow roots, slots and what is only laid out once it is in view. */
function wholeText(top) {
  const deferred = (/** @type {El} */ el) => getComputedStyle(el).contentVisibility === "auto";
  const apart = new Set(
    elementsIn(top)
      .filter((el) => shadowOf(el) || el.localName === "slot" || deferred(el))
      .flatMap(lineage),
  );
  /** @type {(el: El, late: boolean) => string} */
  function textOf(el, late) {
    const { contentVisibility, visibility, whiteSpace } = getComputedStyle(el);
    if (contentVisibility === "hidden") return "";
    if (is(el, "textarea,select,iframe") || !(late || apart.has(el))) return drawnText(el);
    const parts = [...childrenOf(el)].map((child) => {
      if (child.nodeType === TEXT_NODE && visibility === "visible")
        return whiteSpace.startsWith("pre") ? child.data : child.data.replace(/\s+/g, " ");
      if (!child.localName || UNREAD.test(child.localName)) return "";
      const { display } = getComputedStyle(child);
      if (display === "none") return "";
      const text = textOf(child, late || deferred(el));
      return /^(inline|contents)/.test(display) && child.localName !== "br" ? text : `\n${text}\n`;
    });
    return parts.join("").replace(/\n\s*\n/g, "\n");
  }
  return textOf(top, lineage(top).some(deferred));
}

/** @type {(el: El, attr?: string) => string | null} */
function read(el, attr = "text") {
  if (attr === "html" || attr === "outerHTML") return cleanCopy(el).outerHTML;
  if (attr === "innerHTML") return cleanCopy(el).innerHTML;
  const text = /^(text|innerText|textContent)$/.test(attr);
  if (isSecret(el) && (text || attr.toLowerCase() === "value")) return null;
  if ((text || attr === "value") && is(el, "input,textarea,select")) return el.value;
  if (text) return (isShown(el) ? wholeText(el) : cleanCopy(el).textContent).trim();
  if (attr === "checked") return String(el.checked);
  return /^(href|src)$/.test(attr) && typeof el[attr] === "string" ? el[attr] : el.getAttribute(attr);
}

/** @type {(fields: Wanted[], top: any, cut: Set<string>) => Record<string, any>} Notes in `cut` what it leaves out. */
function record(fields, top, cut) {
  const entries = fields.map(({ name, selector, attr, all, max_items, had = 0 }) => {
    const found = selector ? selectAll(selector, top) : [top.body ?? top];
    const values = found.slice(0, all ? max_items - had : 1).map((el) => read(el, attr));
    if (all && had + found.length > max_items) cut.add(`${name} has more than its max_items of ${max_items}.`);
    if (values.some((value) => value && value.length > FIELD_LIMIT))
      cut.add(`${name} is cut at ${FIELD_LIMIT} characters.`);
    const kept = values.map((value) => value?.slice(0, FIELD_LIMIT) ?? null);
    return [name, all ? kept : (kept[0] ?? null)];
  });
  return Object.fromEntries(entries);
}

/** @param {{fields: Wanted[], items?: string}} request With `items`, one record for each element that it selects. */
export function extract({ fields, items }) {
  const cut = new Set();
  const records = (items ? selectAll(items) : [document]).map((top) => record(fields, top, cut));
  return { records, cut: [...cut] };
}

/** Whether the page itself says that it is not ready. */
export const loading = () => ({
  loading:
    document.readyState !== "complete" ||
    [...document.querySelectorAll("[aria-busy=true]")].some((el) => isShown(/** @type {El} */ (el))),
});

/** @param {{offset: number, limit: number}} request In characters, which are not JavaScript's units. */
export function html({ offset, limit }) {
  const whole = cleanCopy(/** @type {El} */ (document.documentElement)).outerHTML;
  const characters = [...whole.slice(0, 2 * (offset + limit + 1))];
  return { html: characters.slice(offset, offset + limit).join(""), more: characters.length > offset + limit };
}

/** @param {{depth: number, breadth: number}} request */
export function snapshot({ depth, breadth }) {
  /** @type {(el: El, left: number) => object} */
  const branch = (el, left) => {
    const all = isSecret(el) ? [] : [...childrenOf(el)];
    const children = all.filter((child) => child.localName && !UNREAD.test(child.localName) && isShown(child));
    const text = squeeze(all.map((child) => (child.nodeType === TEXT_NODE ? child.data : "")).join(" "));
    const shown = left ? children.slice(0, breadth) : [];
    return {
      tag: el.localName,
      id: el.getAttribute("id") ?? undefined,
      class: el.getAttribute("class") ?? undefined,
      text: text.slice(0, 120) || undefined,
      children: shown.length ? shown.map((child) => branch(child, left - 1)) : undefined,
      more: children.length - shown.length || undefined,
    };
  };
  return { tree: branch(/** @type {El} */ (document.body ?? document.documentElement), depth) };
}

/** @type {(shown: string, text: string) => boolean} "Saved" is not in "Unsaved", nor "1 item" in "11 items". */
function standsIn(shown, text) {
  // Where a capital follows a small letter, two elements meet.
  const joins = (/** @type {string} */ pair) => /^(\p{LC}\p{Ll}|\p{Lu}\p{Lu}|\d\d)$/u.test(pair);
  const pattern = new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "giu");
  return [...shown.matchAll(pattern)].some(({ index, 0: { length } }) => {
    const [start, end] = [index, index + length].map((at) => (at ? shown.slice(at - 1, at + 1) : ""));
    return !joins(start) && !/\d\d/.test(end);
  });
}

/** @param {{text?: string, selector?: string, id?: number, whole?: boolean, quoted?: boolean}} request Whether that is on show. */
export function present({ text = "", selector, id, whole, quoted }) {
  if (id) {
    const node = lastKnown(id);
    return { present: Boolean(node?.isConnected) && (node.nodeType === TEXT_NODE || isShown(node)) };
  }
  if (selector) return { present: selectAll(selector).some(isShown) };
  const top = /** @type {El} */ (document.body ?? document.documentElement);
  const terminals = /** @type {El[]} */ ([...document.querySelectorAll("textarea")]).filter(isTerminal).filter(isShown);
  const shown = top && isShown(top) ? [wholeText(top), ...terminals.map(readScreen)].join("\n") : "";
  const plain = (/** @type {string} */ one) => squeeze(one).toLowerCase();
  if (!plain(shown).includes(plain(text))) return { present: false };
  const all = quoted ? shown : undefined;
  if (!whole) return { present: true, all };
  const holds = (/** @type {string} */ part) => standsIn(squeeze(part), squeeze(text));
  return { present: holds(shown), all, line: squeeze(shown.split("\n").find(holds)).slice(0, 200) };
}

/** Which step that only the person can take is on show, if any. No field's value is looked at. */
export function challenge() {
  const nodes = walk({}).items.flatMap((item) => (item.role === "text" ? [] : [item.node]));
  const about = (/** @type {El} */ el) => bare(`${el.name} ${el.id} ${el.autocomplete} ${drawnText(el.labels?.[0])}`);
  const inputs = nodes.filter((el) => el.localName === "input");
  if (
    nodes.some(
      (el) => el.contentWindow && /captcha|turnstile/i.test(el.src + el.title) && !/size=invisible/.test(el.src),
    )
  )
    return { kind: "captcha" };
  if (inputs.some((el) => /onetimecode|otp|2fa|mfa|(verification|security|authentication)code/.test(about(el))))
    return { kind: "code" };
  if (inputs.some((el) => about(el).includes("captcha"))) return { kind: "captcha" };
  return { kind: inputs.some(isSecret) ? "login" : undefined };
}
