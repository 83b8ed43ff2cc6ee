// Numbers for elements. Lists reuse their elements for other rows, so a number stands for an element only while its
// role, its name and its row stay the same.

import { elementOf, is, lineage, Problem, parentOf, squeeze, TEXT_NODE, wraps } from "./dom.js";
import { nameOf } from "./names.js";
import { FIELDS, roleOf, TOGGLES } from "./roles.js";

/** @import { El } from "./dom.js" */
/** @typedef {{id: number, node: WeakRef<any>, name: string, row: string}} Entry */
/** @typedef {{role: string, name: string}} Named */

/** @type {WeakMap<Node, Entry>} */
const entries = new WeakMap();
/** @type {Map<number, Entry>} */
const numbered = new Map();
const collected = new FinalizationRegistry((/** @type {number} */ id) => numbered.delete(id));
let lastId = 0;

/** @param {El} el Whether it is one of several like it: a row, a card, a section. */
export function isRepeated(el) {
  if (is(el, "tr,li,article,[role=row],[role=listitem]")) return true;
  if (is(el, "td,th,body,html,[role=cell],[role=gridcell]")) return false;
  const alike = (/** @type {Element | null} */ other) =>
    other?.localName === el.localName &&
    other.classList[0] === el.classList[0] &&
    other.firstElementChild?.localName === el.firstElementChild?.localName;
  return alike(el.previousElementSibling) || alike(el.nextElementSibling);
}

/** @type {(box: El, skipped: any, limit: number) => string[]} The pieces of text in a box, but for one element's. */
export function piecesIn(box, skipped, limit) {
  const pieces = [];
  const walker = document.createTreeWalker(box, NodeFilter.SHOW_TEXT);
  while (pieces.length < limit && walker.nextNode()) {
    const text = squeeze(walker.currentNode.nodeValue);
    if (!text || wraps(skipped, walker.currentNode)) continue;
    const holder = parentOf(walker.currentNode);
    if (holder.checkVisibility() && holder.localName !== "textarea") pieces.push(text.slice(0, 200));
  }
  return pieces;
}

/** @param {any} node The first words of its row. A number, or a word that the next row has too, is not enough. */
function rowOf(node) {
  for (const box of lineage(node).slice(1, 6)) {
    const pieces = isRepeated(box) ? piecesIn(box, node, 3) : [];
    if (!pieces.length) continue;
    if (!/\p{L}/u.test(pieces[0])) return pieces.join(" ");
    const beside = /** @type {El[]} */ ([box.previousElementSibling, box.nextElementSibling].filter(Boolean));
    const common = beside.some((other) => piecesIn(other, node, 1)[0] === pieces[0]);
    return common ? pieces.join(" ") : pieces[0];
  }
  return "";
}

/** @type {(node: any, known?: Named) => string} */
function identity(node, known) {
  if (node.nodeType === TEXT_NODE) return node.data;
  if (node === document.body) return "";
  const role = roleOf(node);
  if (role === "iframe") return role;
  const name = role === known?.role ? known.name : nameOf(node, role || "clickable");
  // Labels gain and lose words, such as "required", while a person types.
  return FIELDS.has(role) && !TOGGLES.has(role) ? `${node.name} ${name.split(" ")[0]}` : name;
}

/** @type {(node: any, known?: Named) => number} `known` saves working out a name again. */
export function idOf(node, known) {
  const [name, row] = [identity(node, known), node.contentWindow ? "" : rowOf(node)];
  let entry = entries.get(node);
  if (entry?.name !== name || entry?.row !== row) {
    numbered.delete(entry?.id ?? 0);
    entry = { id: ++lastId, node: new WeakRef(node), name, row };
    entries.set(node, entry);
    numbered.set(entry.id, entry);
    collected.register(node, entry.id);
  }
  return entry.id;
}

/** @type {(node: any) => number | undefined} */
export const knownId = (node) => entries.get(node)?.id;

/** @type {(id: number) => any} Whatever has become of it. For reading back what an action did. */
export const lastKnown = (id) => numbered.get(id)?.node.deref();

/** @type {(id: number) => any} */
export function nodeOf(id) {
  const node = lastKnown(id);
  if (!node?.isConnected || idOf(node) !== id) throw new Problem("stale_element");
  return node;
}

/** @param {number} id A button that answers a click by changing its own words is still that button. */
export function rename(id) {
  const [entry, node] = [numbered.get(id), lastKnown(id)];
  if (!entry || !node?.isConnected) return;
  if (entry.row || !lineage(elementOf(node)).slice(0, 3).some(isRepeated)) entry.name = identity(node);
}
