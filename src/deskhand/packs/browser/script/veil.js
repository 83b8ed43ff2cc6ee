// Keeping secrets out of a picture or a PDF, with no change to the DOM.

import { is, parentOf, rootsUnder } from "./dom.js";
import { lastKnown } from "./ids.js";
import { UNREAD } from "./names.js";
import { hideOverlay } from "./overlay.js";
import { isSecret } from "./secrets.js";

/** @import { El } from "./dom.js" */

/** @type {Animation[]} */
let veils = [];
/** @type {El[]} */
let textHolders = [];

/** Every piece of text, in order. The driver looks in them for saved secrets, which no page is told. */
export function pieces() {
  /** @type {[El, string][]} */
  const found = [];
  for (const root of rootsUnder()) {
    for (const walker = document.createTreeWalker(root); walker.nextNode(); ) {
      const node = /** @type {any} */ (walker.currentNode);
      if (is(node, "input,textarea")) found.push([node, node.value || node.placeholder]);
      else if (node.nodeType === 3 && !UNREAD.test(parentOf(node).localName))
        found.push([parentOf(node).closest("select") ?? parentOf(node), node.data]);
    }
  }
  textHolders = found.map(([holder]) => holder);
  return { pieces: found.map(([, text]) => text) };
}

/** @param {{ids?: number[], pieces?: number[]}} request Hides the overlay, secret fields and these. With none, shows all. */
export function veil({ ids, pieces: numbers = [] }) {
  for (const one of veils.splice(0)) one.cancel();
  const holders = textHolders.splice(0);
  if (!ids) return;
  hideOverlay();
  const secrets = rootsUnder().flatMap((root) =>
    [...root.querySelectorAll("input:not([type=password]),textarea")].filter(isSecret),
  );
  const hide = (/** @type {Element} */ el) => el.animate({ opacity: [0, 0], color: ["#0000", "#0000"] }, 120_000);
  veils = [...ids.map(lastKnown), ...secrets, ...numbers.map((at) => holders[at])].filter(Boolean).map(hide);
}
