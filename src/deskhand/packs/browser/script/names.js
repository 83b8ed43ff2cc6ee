// Accessible names, after the W3C's computation, and what a reader would take for a label where there is none.

import {
  CONTROL_SELECTOR,
  childrenOf,
  drawnText,
  FIELD_SELECTOR,
  is,
  isShown,
  labelsMeantFor,
  lineage,
  parentOf,
  rectsOf,
  squeeze,
  TEXT_NODE,
} from "./dom.js";
import { isStandIn } from "./editors.js";
import { FIELDS, TOGGLES } from "./roles.js";
import { isSecret } from "./secrets.js";
import { sameColumn } from "./tables.js";

/** @import { El } from "./dom.js" */

const NAME_LIMIT = 400;
const LABEL_LIMIT = 120;
/** The most elements in a box whose pieces are measured, which is done again for each field. */
const LAYOUT_LIMIT = 200;
/** What has a claim of its own on the words beside it. A frame may be an editor. */
const LABELLED = `${FIELD_SELECTOR},iframe,[aria-haspopup]:not(button,a)`;
export const UNREAD = /^(script|style|noscript|template|head|datalist)$/;

/** @type {(el: El, side: string) => string} Icon fonts draw with private code points, which say nothing. */
function generated(el, side) {
  const style = getComputedStyle(el, side);
  const text = /^"(.*)"$/.exec(style.content.replace(/^.*" \/ "/, '"'))?.[1];
  if (text && (style.display === "none" || style.visibility === "hidden")) return "";
  return text?.replace(/[\ue000-\uf8ff]|\\\w+ ?/g, "") ?? "";
}

/** @type {(el: El) => string} A field inside a box's label stands for its value: "Remind me after [3] days". */
function embedded(el) {
  if (el.localName === "select") return el.selectedOptions[0]?.label ?? "";
  return isSecret(el) || /checkbox|radio|hidden|file/.test(el.type) ? "" : el.value;
}

/**
 * What the inside of an element contributes to the name of `named`. One `aria-labelledby` never leads to another.
 * @type {(el: El, evenHidden?: boolean, named?: El, referring?: boolean) => string}
 */
function contentOf(el, evenHidden = false, named = undefined, referring = false) {
  let text = "";
  for (const child of childrenOf(el)) {
    if (text.length > NAME_LIMIT) break;
    if (child.nodeType === TEXT_NODE) text += child.data;
    if (!child.localName || UNREAD.test(child.localName) || child === named) continue;
    const style = getComputedStyle(child);
    const hidden = style.display === "none" || style.visibility === "hidden" || child.ariaHidden === "true";
    if (hidden && !evenHidden) continue;
    if (is(child, "input,select,textarea")) {
      text += named && TOGGLES.has(named.role ?? named.type) ? ` ${embedded(child)} ` : "";
      continue;
    }
    const referred = !referring && child.hasAttribute("aria-labelledby") && statedName(child);
    const stated = referred || child.getAttribute("aria-label")?.trim() || alternative(child);
    const inner = stated || contentOf(child, evenHidden, named, referring) || child.getAttribute("title") || "";
    text += style.display === "inline" && !stated && child.localName !== "br" ? inner : ` ${inner} `;
  }
  return generated(el, "::before") + text + generated(el, "::after");
}

/** @type {(el: El) => string} */
function alternative(el) {
  if (el.localName === "svg") return el.querySelector("title")?.textContent ?? "";
  return el.localName === "img" && !/^(none|presentation)$/.test(el.role ?? "") ? el.alt : "";
}

/** @param {El} el The name that its author gave it outright. */
export function statedName(el) {
  const root = /** @type {Document} */ (el.getRootNode());
  const sources = el.getAttribute("aria-labelledby")?.split(/\s+/) ?? [];
  const parts = sources.map((id) => {
    const source = /** @type {El} */ (root.getElementById(id));
    if (!source) return "";
    if (source === el && is(el, FIELD_SELECTOR)) return el.getAttribute("aria-label") ?? "";
    if (is(source, "input,select,textarea")) return embedded(source);
    const content = () => contentOf(source, !isShown(source), el, true);
    return source.getAttribute("aria-label") || alternative(source) || content() || source.title;
  });
  return squeeze(parts.join(" ")) || squeeze(el.getAttribute("aria-label"));
}

/** @type {(el: El) => string} */
const labelled = (el) =>
  squeeze(
    labelsMeantFor(el)
      .map((label) => label.getAttribute("aria-label") || contentOf(label, false, el))
      .join(" "),
  );

/** @type {(el: El) => string} */
const placeholderOf = (el) =>
  el.getAttribute("placeholder") ?? el.getAttribute("aria-placeholder") ?? el.getAttribute("data-placeholder") ?? "";

/** @type {(el: El, role: string) => string} */
function ownName(el, role) {
  if (el.localName === "input") {
    if (el.type === "image") return el.alt || el.value;
    if (role !== "button" || el.type === "file") return "";
    return el.value || (el.type === "submit" ? "Submit" : el.type === "reset" ? "Reset" : "");
  }
  if (el.localName === "fieldset") return drawnText(el.querySelector(":scope > legend"));
  const fromContent =
    TOGGLES.has(role) || !(FIELDS.has(role) || /dialog|alert|iframe|progress|canvas|group/.test(role));
  return alternative(el) || (fromContent ? contentOf(el, false, el) : "");
}

/** @type {(el: El, role: string) => string} */
export function nameOf(el, role) {
  const name = statedName(el) || labelled(el) || squeeze(ownName(el, role));
  if (name) return name.slice(0, NAME_LIMIT);
  const hint = squeeze(el.getAttribute("title") || placeholderOf(el));
  if (!hint && onlyNear(el, role)) return squeeze(columnHeading(el)?.textContent);
  if (FIELDS.has(role) || el.type === "file")
    return hint || beside(el, role, TOGGLES.has(role)) || (el.getAttribute("name") ?? "");
  return hint || (/button|link|clickable/.test(role) ? squeeze(contentOf(el, true)).slice(0, NAME_LIMIT) : "");
}

/** @param {El} el For a control with no name, such as an icon: its id, or the class that says most. */
export function markupHint(el) {
  const classes = [el, el.querySelector("[class]")].flatMap((one) => [...(one?.classList ?? [])]);
  const telling = classes.filter(
    (name) =>
      /^[a-z]+([-_]+[a-z]+)*$/i.test(name) &&
      !/corner|^(ui-)?(btn|button|icon|widget|fa.?)(-icon)?(-only)?$/.test(name),
  );
  return (el.getAttribute("id") || telling.slice(-3).join(" ")).slice(0, 60);
}

/**
 * Whether the words around it are no label: it has a name of its own, or it is a box in a row of data, where a click
 * on a name is not meant to tick anything.
 * @type {(el: El, role: string) => boolean}
 */
function onlyNear(el, role) {
  if (statedName(el) || (TOGGLES.has(role) && (squeeze(ownName(el, role)) || el.title))) return true;
  const cell = TOGGLES.has(role) && el.closest("td,[role=cell],[role=gridcell]");
  if (!cell || cell.textContent.trim()) return false;
  const headed = cell
    .closest("table,[role=table],[role=grid],[role=treegrid]")
    ?.querySelector("thead,th + th,[role=columnheader]");
  return Boolean(headed) || parentOf(cell).childElementCount > 2;
}

/** @param {El} el The first words of its row. */
function rowHeading(el) {
  const row = /** @type {El} */ (el.closest("tr,[role=row]"));
  return row ? drawnText([...row.children].find((cell) => /\p{L}/u.test(cell.textContent))).slice(0, LABEL_LIMIT) : "";
}

/** @type {(el: El, role: string) => string[]} Words that find it only for an action that needs such a field. */
export const nearbyOf = (el, role) =>
  FIELDS.has(role) && !labelled(el) && onlyNear(el, role)
    ? [beside(el, role, true), opening(el), rowHeading(el)].map(squeeze).filter(Boolean)
    : [];

/** @type {(el: El, role: string) => boolean} Its name is only the words beside it. */
export const borrowsName = (el, role) =>
  TOGGLES.has(role) &&
  !(statedName(el) || labelled(el) || squeeze(ownName(el, role)) || el.title) &&
  onlyNear(el, role);

/** @type {(el: El, role: string) => string[]} What else an element goes by. */
export function labelsOf(el, role) {
  const field = FIELDS.has(role) || el.type === "file";
  const others = field
    ? [
        labelled(el),
        placeholderOf(el),
        ...(labelled(el) || onlyNear(el, role) ? [] : [beside(el, role, true), opening(el)]),
        // A list that is drawn as a button may say on it what it is for.
        role === "combobox" && !is(el, "input,select") ? drawnText(el).split("\n")[0] : "",
        el.getAttribute("name"),
        el.id,
      ]
    : [el.hasAttribute("aria-label") || el.hasAttribute("aria-labelledby") ? drawnText(el) : ""];
  return [...others, el.getAttribute("title")].map((text) => squeeze(text || "").slice(0, NAME_LIMIT)).filter(Boolean);
}

/** @type {(el: El) => boolean} */
const holdsOneField = (el) => el.querySelectorAll(FIELD_SELECTOR).length <= 1;

/** @type {(el: El, forwards: boolean, links: boolean) => string} The nearest words on one side, with no other field between. */
function wordsNextTo(el, forwards, links) {
  const step = forwards ? "nextSibling" : "previousSibling";
  for (let at = el, level = 0; at && at !== document.body && level < 5; at = parentOf(at), level++) {
    let words = "";
    for (let node = /** @type {any} */ (at[step]); node; node = node[step]) {
      const element = node.nodeType !== TEXT_NODE;
      if (element && (!node.localName || !isShown(node) || is(node, "[role=toolbar],[class*=toolbar]"))) continue;
      if (element && (is(node, LABELLED) || node.querySelector(LABELLED) || node.control)) {
        return /[\p{L}\p{N}]/u.test(words) ? squeeze(words) : "";
      }
      const breaks = element && (node.localName === "br" || !getComputedStyle(node).display.startsWith("inline"));
      const some = /[\p{L}\p{N}]/u.test(words);
      if (some && (breaks || (element && is(node, "button,label")))) break;
      if (forwards && node.localName === "br") return "";
      if (is(node, "button") || (!links && !some && is(node, "a[href]"))) continue;
      const text = element ? drawnText(node) : node.data;
      words = forwards ? words + text : text + words;
      if ((breaks || node.localName === "label") && /[\p{L}\p{N}]/u.test(words)) break;
    }
    if (/[\p{L}\p{N}]/u.test(words)) return squeeze(words);
    if (is(parentOf(at), "tr,li,form,fieldset") || (forwards && !holdsOneField(parentOf(at) ?? at))) break;
  }
  return "";
}

/** @param {El} el */
export function columnHeading(el) {
  const cell = /** @type {El} */ (el.closest("td"));
  const first = /** @type {El} */ (cell?.closest("table")?.rows[0]);
  const heading = first && sameColumn(first, cell);
  return heading && heading !== cell && !heading.querySelector(CONTROL_SELECTOR) ? heading : undefined;
}

/** @type {(box: El) => any[]} */
function textsIn(box) {
  const texts = [];
  for (const walker = document.createTreeWalker(box, NodeFilter.SHOW_TEXT); walker.nextNode(); ) {
    const [node, holder] = [walker.currentNode, parentOf(walker.currentNode)];
    const worded = /[\p{L}\p{N}]/u.test(node.nodeValue ?? "");
    if (worded && !holder.closest(CONTROL_SELECTOR) && isShown(holder)) texts.push(node);
  }
  return texts;
}

/** @param {El} el The first words of a small box that is all about one field. A hint may stand between the two. */
function opening(el) {
  const around = lineage(el).slice(1, 4);
  const box = around.findLast(
    (one) => !is(one, "form,body,html") && holdsOneField(one) && one.textContent.length < 300,
  );
  const first = box && textsIn(box)[0];
  return first && first.compareDocumentPosition(el) & Node.DOCUMENT_POSITION_FOLLOWING ? first.data : "";
}

/** @param {El} el Where styles place a field, or fields stand in a column of their own, the markup's order says nothing. */
function drawnBeside(el) {
  const around = lineage(el).slice(1, 4);
  const placed = [el, around[0]].some((one) => one && getComputedStyle(one).position === "absolute");
  const inColumn = (/** @type {El} */ box) =>
    box.childElementCount < 100 && !is(box, "tr,tbody") && !holdsOneField(box) && !textsIn(box).length;
  if (!placed && !around.slice(0, 2).some(inColumn)) return "";
  const box = around.findLast((one) => one.getElementsByTagName("*").length < LAYOUT_LIMIT && !is(one, "tbody,table"));
  if (!box) return "";
  const own = el.getBoundingClientRect();
  const level = (/** @type {DOMRect} */ { top, height }) => top + height / 2 > own.top && top + height / 2 < own.bottom;
  const onTheLeft = (/** @type {any[]} */ nodes) =>
    nodes
      .flatMap((node) => rectsOf(node).map((rect) => ({ node, rect })))
      .filter(({ rect }) => level(rect) && rect.right <= own.left + 1)
      .sort((one, other) => other.rect.right - one.rect.right)[0];
  const words = onTheLeft(textsIn(box));
  if (!words) return "";
  const rival = onTheLeft([...box.querySelectorAll(FIELD_SELECTOR)]);
  return rival && rival.rect.right > words.rect.right ? "" : squeeze(words.node.data);
}

/** @param {El} el In a table whose rows are labels and fields by turns. */
function cellAbove(el) {
  const cell = /** @type {El} */ (el.closest("td"));
  const above = /** @type {El} */ (cell && parentOf(cell).previousElementSibling);
  return above?.cells && !above.querySelector(CONTROL_SELECTOR) && !textsIn(parentOf(cell)).length
    ? sameColumn(above, cell)
    : undefined;
}

/** @param {El} el An editor is put right after the field that carries its text, and the label stays with that. */
function labelOfReplaced(el) {
  if (!(el.isContentEditable || isStandIn(el))) return "";
  for (const box of lineage(el).slice(0, 10)) {
    const before = /** @type {El} */ (box.previousElementSibling);
    if (is(before, "input[type=hidden][id],textarea[id]") && !isShown(before)) {
      const label = /** @type {Document} */ (el.getRootNode()).querySelector(`label[for="${CSS.escape(before.id)}"]`);
      return label ? squeeze(contentOf(/** @type {El} */ (label))) : "";
    }
    if (parentOf(box)?.querySelectorAll("[contenteditable=''],[contenteditable=true],textarea:not([id])").length > 1)
      break;
  }
  return "";
}

/**
 * The words that label a field by where they stand. Those of a link may find a field, but as its name they would tie
 * with the link.
 * @type {(el: El, role: string, links: boolean) => string}
 */
function beside(el, role, links) {
  const inherited = labelOfReplaced(el);
  if (inherited) return inherited;
  for (let box = parentOf(el), level = 0; box && level < 3 && holdsOneField(box); box = parentOf(box), level++) {
    const [label, second] = box.querySelectorAll("label");
    if (label && !second && !label.control && isShown(label)) return squeeze(contentOf(label));
  }
  // A box is labelled after it, unless the last of its row of boxes has nothing there.
  const last = /** @type {El} */ (
    [...(parentOf(el)?.querySelectorAll(`:scope > [type="${el.type}"]`) ?? [])].pop() ?? el
  );
  const labelFollows = TOGGLES.has(role) && Boolean(wordsNextTo(last, true, links));
  const words =
    (TOGGLES.has(role) ? "" : drawnBeside(el)) ||
    wordsNextTo(el, labelFollows, links) ||
    squeeze((cellAbove(el) ?? columnHeading(el))?.textContent) ||
    // What follows a list that is drawn as a button is its choice.
    (role === "combobox" && !is(el, "input,select") ? "" : wordsNextTo(el, true, links));
  return words.length <= LABEL_LIMIT ? words : "";
}
