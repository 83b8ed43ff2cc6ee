// Fields whose content never leaves the page.

import { Problem, rootsUnder } from "./dom.js";

/** @import { El } from "./dom.js" */

/** @type {WeakSet<Node>} A "show password" button makes a password no less secret. */
export const oncePasswords = new WeakSet();

/** @param {El} el */
export function isSecret(el) {
  if (el.localName !== "input" && el.localName !== "textarea") return false;
  if (el.type === "password") oncePasswords.add(el);
  const purpose = el.getAttribute("autocomplete") ?? "";
  // A search in a list says "new-password" only to keep the browser's own suggestions away.
  const searches = el.role === "combobox" && purpose === "new-password";
  if (oncePasswords.has(el) || (!searches && /password|one-time-code|cc-csc/.test(purpose))) return true;
  if (/^(text|hidden)$/.test(el.type) && /passw(or)?d/i.test(`${el.name} ${el.id}`)) return true;
  return /disc|circle|square/.test(getComputedStyle(el).getPropertyValue("-webkit-text-security"));
}

/** @type {(selector: string, top?: any) => El[]} An agent's selector, in the document and its shadow roots. */
export function selectAll(selector, top = document) {
  const roots = rootsUnder(top);
  const all = (/** @type {string} */ css) => roots.flatMap((root) => [...root.querySelectorAll(css)]);
  // Frameworks copy a field's value to its attribute, where [value^=a] would spell it out.
  const spells = /\[[^\]]*(value|\\)[^\]]*[*^$~|]=/i.test(selector);
  if (spells && rootsUnder().some((root) => [...root.querySelectorAll("input[value]")].some(isSecret))) {
    throw new Problem("invalid_selector", "A page with a password cannot be searched by part of a value.");
  }
  try {
    return all(selector);
  } catch {
    throw new Problem("invalid_selector", "That is not a CSS selector. To find an element by its words, use query.");
  }
}
