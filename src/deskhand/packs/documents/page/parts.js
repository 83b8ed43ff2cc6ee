// What the editor and the Coherence page both show.

import { h } from "/dom.js";
import { counted } from "/format.js";
import { button } from "/parts.js";

/** @param {{client?: string, label?: string, author?: string}} who */
export function named({ author, client = author, label }) {
  const name = client === "person" ? "You" : client;
  return label ? `${name} · ${label}` : (name ?? "");
}

/** For a `limit` that leaves nothing out. */
export const EVERY_PLACE = 1_000_000;

/**
 * @param {any} found As the daemon compares two texts.
 * @param {() => unknown} showAll
 */
export function difference(found, showAll) {
  const hunk = (/** @type {any} */ { line, pieces }) =>
    h(
      "div.passage",
      null,
      h("span.where", null, `Line ${line}`),
      pieces.map((/** @type {string[]} */ [kind, text], /** @type {number} */ at) => {
        if (kind !== "same") return h(kind, null, text);
        return at === 0 ? text.replace(/^\n/, "") : at === pieces.length - 1 ? text.trimEnd() : text;
      }),
    );
  return h(
    "div.difference",
    { tabindex: 0, role: "group", "aria-label": "What changed" },
    found.hunks.map(hunk),
    !found.hunks.length && h("div.passage", null, found.note ?? "The text is the same."),
    found.more > 0 && h("div.passage", null, button(`Show ${counted(found.more, "more place")}`, showAll)),
  );
}
