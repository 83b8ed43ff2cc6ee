// What the driver asks about a page: its outline, and the elements that a target might mean. The driver chooses.

import { contextOf, withHeading } from "./context.js";
import { bare, drawnText, elementOf, is, isShown, labelsFor, lineage, squeeze, TEXT_NODE } from "./dom.js";
import { idOf, knownId, nodeOf } from "./ids.js";
import { borrowsName, labelsOf, markupHint, nameOf, nearbyOf } from "./names.js";
import { isCovered } from "./pointer.js";
import { loading } from "./reading.js";
import { CONTROLS, roleOf, shownValue, statesOf } from "./roles.js";
import { selectAll } from "./secrets.js";
import { NEAR, walk } from "./walk.js";

/** @import { El } from "./dom.js" */
/** @import { Heading } from "./context.js" */
/** @import { Item } from "./walk.js" */

const HIT_TESTED = 30;
const VALUE_LIMIT = 2000;

/** @type {(node: any, role?: string, text?: string) => Record<string, any>} */
export function describe(node, role = node.nodeType === TEXT_NODE ? "text" : roleOf(node), text = undefined) {
  if (node === document.body && role !== "textbox") return { id: idOf(node), role: "document" };
  if (!role || role === "text")
    return {
      id: idOf(node),
      role: "text",
      name: squeeze(text ?? drawnText(node))
        .replace(/^(\| )+/, "")
        .slice(0, VALUE_LIMIT),
    };
  const value = shownValue(node, role)?.slice(0, VALUE_LIMIT);
  const [name, states] = [nameOf(node, role), statesOf(node, role)];
  if (!name && CONTROLS.has(role) && markupHint(node)) states.push(`markup=${JSON.stringify(markupHint(node))}`);
  return { id: idOf(node, { role, name }), role, name, value, states };
}

export function view() {
  const { scrollHeight = 0, scrollWidth = 0 } = document.scrollingElement ?? {};
  const [x, y] = [Math.round(window.scrollX), Math.round(window.scrollY)];
  const sizes = { width: window.innerWidth, height: window.innerHeight, scrollWidth, scrollHeight };
  return { x, y, ...sizes, ratio: window.devicePixelRatio };
}

/** @param {{reach?: number, whole?: boolean, prose?: boolean, id?: number, limit: number}} request */
export function outline({ reach, whole, prose, id, limit }) {
  const { items, skipped } = walk({ top: id ? elementOf(nodeOf(id)) : undefined, reach, prose, nearOnly: !whole });
  items.sort((one, other) => one.zone - other.zone);
  const nodes = items.slice(0, limit).map(({ node, role, text, zone }) => ({
    ...(role === "text" ? { role, name: text } : describe(node, role)),
    far: zone > NEAR || undefined,
  }));
  return {
    nodes,
    more: skipped || items.length > limit,
    pdf: document.contentType === "application/pdf",
    ...loading(),
  };
}

export function frames() {
  const drawn = selectAll("iframe,frame").filter((el) => isShown(el) && el.offsetWidth && el.offsetHeight);
  return { frames: drawn.map((el) => ({ ...describe(el, "iframe"), labels: [el.name, el.id] })) };
}

/** @param {string} selector What it selects and is drawn, as items. */
function selected(selector, files = false) {
  const all = selectAll(selector);
  const drawn = all.filter((el) => isShown(el) || (files && el.type === "file") || labelsFor(el).some(isShown));
  return drawn.map((node) => ({ node, role: roleOf(node) || "text", zone: NEAR, text: drawnText(node) }));
}

/** @type {(items: Item[], anchor: El, levels: number) => Item[]} Those in the smallest box around the anchor that has any. */
function around(items, anchor, levels) {
  for (const box of lineage(anchor).slice(0, levels + 1)) {
    const inside = items.filter((item) => lineage(item.node).includes(box));
    if (inside.length) return inside;
  }
  return [];
}

/** @type {(node: any, role: string, items: Item[]) => boolean} */
function hasTwin(node, role, items) {
  if (role === "text") return false;
  const [name, text] = [nameOf(node, role), squeeze(node.textContent)];
  const alike = (/** @type {any} */ other) => squeeze(other.textContent) === text && nameOf(other, role) === name;
  return items.some((item) => item.role === role && item.node !== node && alike(item.node));
}

/**
 * Everything whose words hold those of any query. That is looser than the driver's matching, and only saves sending
 * the rest.
 * @param {{queries: string[][], roles?: string[], selector?: string, id?: number, levels: number, files?: boolean, thorough?: boolean, frameNames: string[]}} request
 */
export function find({ queries, roles, selector, id, levels, files, thorough, frameNames }) {
  const wanted = queries.map((words) => words.map(bare));
  const fits = (/** @type {string[]} */ texts) =>
    texts.map(bare).some((text) => wanted.some((words) => words.every((word) => text.includes(word))));
  /** @type {(Item & {headings: Heading[], labels: string[], nearby?: string[]})[]} */
  let found = [];
  const framed = [];
  /** @type {Heading[]} */
  let headings = [];
  const { items } = walk({ files });
  const under = new Map();
  for (const item of items) {
    if (item.role === "iframe")
      framed.push({
        ...describe(item.node),
        labels: labelsOf(item.node, "textbox"),
        context: contextOf(item.node, headings, () => true),
      });
    if (item.role === "heading") headings = withHeading(headings, item.node);
    under.set(item.node, headings);
  }
  for (const item of /** @type {Item[]} */ (selector ? selected(selector, files) : items)) {
    const { node, role, text = "", pieces = [] } = item;
    if (roles && !roles.includes(role)) continue;
    const above = under.get(node) ?? [];
    if (role !== "text") {
      // Working out a name takes a few styles, which adds up over thousands of rows. A thorough search does it anyway.
      const plain = !node.firstElementChild && node.textContent && /^(button|a)$/.test(node.localName);
      if (plain && !thorough && !is(node, "[aria-label],[aria-labelledby],[title]") && !fits([node.textContent]))
        continue;
      const name = nameOf(node, role);
      const labels = [...labelsOf(node, role), ...(name ? [] : [markupHint(node)])];
      // An editor that is a whole frame goes by the frame's names.
      if (node === document.body) labels.push(...frameNames);
      const nearby = nearbyOf(node, role);
      if (fits([name, ...labels, ...nearby])) found.push({ ...item, headings: above, labels, nearby });
    } else if (fits([text])) {
      // A run of text can hold several things to click, each in an element of its own.
      const own = pieces.length > 1 ? pieces.filter((piece) => fits([piece.data])) : [];
      if (!own.length) found.push({ ...item, headings: above, labels: [] });
      for (const piece of own) found.push({ ...item, node: piece, text: piece.data, headings: above, labels: [] });
    }
  }
  if (id) found = /** @type {typeof found} */ (around(found, nodeOf(id), levels));

  const nodes = found.map(({ node, role, text }) => describe(node, role, text));
  const kind = (/** @type {Record<string, any>} */ { role, name }) => `${CONTROLS.has(role)} ${name}`;
  /** @type {Map<string, Map<El, number>>} For each name, how many controls or texts of that name each box holds. */
  const census = new Map(nodes.map((one) => [kind(one), new Map()]));
  for (const [index, { node }] of found.entries()) {
    const counts = /** @type {Map<El, number>} */ (census.get(kind(nodes[index])));
    for (const box of lineage(node)) counts.set(box, (counts.get(box) ?? 0) + 1);
  }
  const members = new Set(found.map((item) => item.node));
  for (const [index, { node, role, labels, nearby, headings: above }] of found.entries()) {
    const counts = /** @type {Map<El, number>} */ (census.get(kind(nodes[index])));
    const twinned = /** @type {number} */ (counts.get(/** @type {El} */ (document.documentElement))) > 1;
    const href = role === "link" && !/^(#?$|javascript:)/.test(node.getAttribute("href") ?? "") && node.href;
    if (twinned && found.length <= HIT_TESTED && CONTROLS.has(role) && isCovered(node))
      nodes[index].states.push("covered");
    Object.assign(nodes[index], {
      ...{ labels, nearby, borrowed: borrowsName(node, role), multiline: role === "textbox" && !is(node, "input") },
      // A selector or an anchor leaves an element's twins out of the answer.
      twin: (selector || id) && found.length <= HIT_TESTED && hasTwin(node, role, items),
      ancestors: lineage(node)
        .filter((box) => box !== node && members.has(box))
        .map(knownId),
      context: contextOf(node, above, (box) => /** @type {number} */ (counts.get(box)) > 1),
      leads_to: typeof href === "string" ? href : undefined,
    });
  }
  return { nodes, frames: framed };
}
