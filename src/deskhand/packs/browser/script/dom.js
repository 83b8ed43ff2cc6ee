// The tree as it is drawn: through shadow roots and slots. In Safari one copy of this script may serve a frame from
// its parent's realm, so nothing here uses `instanceof`.

/** @typedef {HTMLElement & Record<string, any>} El */

export const TEXT_NODE = 3;
export const OVERLAY_TAG = "deskhand-companion";
export const FIELD_SELECTOR = "input:not([type=hidden]),select,textarea,[contenteditable],[role=combobox]";
const ROLES = ["button", "link", "checkbox", "menuitem", "option", "tab"].map((role) => `[role=${role}]`);
export const CONTROL_SELECTOR = `${FIELD_SELECTOR},a[href],button,${ROLES}`;

/** @type {WeakMap<Node, ShadowRoot>} Only the driver can find these. It hands them over. */
export const closedRoots = new WeakMap();

// A form's fields shadow its methods, and people do name fields "matches" and "contains".
/** @type {(node: any, css: string) => boolean} */
export const is = (node, css) => node?.nodeType === 1 && Element.prototype.matches.call(node, css);
/** @type {(outer: any, inner: any) => boolean} */
export const wraps = (outer, inner) => Boolean(outer) && Node.prototype.contains.call(outer, inner);

/** @type {(el: any) => ShadowRoot | undefined} */
export const shadowOf = (el) => el.shadowRoot ?? closedRoots.get(el);

/** @type {(node: any) => El} */
export const parentOf = (node) => node.assignedSlot ?? node.parentElement ?? node.parentNode?.host;

/** @type {(node: any) => El} */
export const elementOf = (node) => (node.nodeType === TEXT_NODE ? parentOf(node) : node);

/** @type {(text: string | null | undefined) => string} Soft hyphens and marks of direction are not drawn. */
export const squeeze = (text) =>
  (text ?? "")
    .replace(/[\u00ad\p{Bidi_Control}]/gu, "")
    .replace(/[\s\u200b]+/g, " ")
    .trim();

/** @type {(node: any) => string} As it is drawn, without what is hidden. */
// biome-ignore lint/performance/useDomNodeTextContent: textContent includes scripts and hidden text.
export const drawnText = (node) => node?.innerText ?? node?.textContent ?? "";

/** @type {(text: string) => string} Without case, accents, spaces or punctuation. In India and around it, a mark is a vowel. */
export const bare = (text) =>
  text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[ßς]/g, (letter) => (letter === "ß" ? "ss" : "σ"))
    .replace(/[^\p{L}\p{M}\p{N}]|(?![\u0900-\u17ff\u3099\u309a])\p{M}/gu, "");

/** A sandboxed frame runs no callback, not even this script's: no timer, listener or observer. Promises still settle. */
export const scriptless = window.matchMedia("(scripting: none)").matches;

/** @type {(ms: number) => Promise<unknown>} */
export function after(ms) {
  if (scriptless) return document.documentElement.animate(null, Math.max(ms, 1)).finished;
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** A tab that is not being drawn has no frames, so this gives up. */
export const nextFrame = () => Promise.race([new Promise((resolve) => requestAnimationFrame(resolve)), after(100)]);

/** @type {(el: El) => Iterable<any>} */
export function childrenOf(el) {
  if (el.localName === "slot" && el.assignedNodes?.().length) return el.assignedNodes();
  if (el.localName === "details" && !el.open) return el.querySelectorAll(":scope > summary");
  const children = [];
  for (let child = (shadowOf(el) ?? el).firstChild; child; child = child.nextSibling) children.push(child);
  return children;
}

/** @type {(node: any) => El[]} The element and those around it, from the inside out. */
export function lineage(node) {
  const chain = [];
  for (let el = elementOf(node); el; el = parentOf(el)) chain.push(el);
  return chain;
}

/** @type {(outer: any, inner: any) => boolean} */
export const encloses = (outer, inner) => wraps(outer, inner) || lineage(inner).includes(outer);

/** @type {(el: El) => boolean} */
export function isShown(el) {
  if (el.checkVisibility({ visibilityProperty: true })) return true;
  return getComputedStyle(el).display === "contents" && Boolean(parentOf(el)) && isShown(parentOf(el));
}

/** @type {(css: string) => El | undefined} Of layers, that is the one on top. */
export const lastShown = (css) => /** @type {El[]} */ ([...document.querySelectorAll(css)]).findLast(isShown);

/** @type {Map<string, El[]> | undefined} Kept until this script next gives way to the page's. */
let labelsById;

/** @type {(el: any) => El[]} As `el.labels`, which searches the whole document for each element. */
export function labelsFor(el) {
  if (!el.labels) return [];
  if (el.getRootNode() !== document) return [...el.labels];
  if (!labelsById) {
    labelsById = new Map();
    for (const label of /** @type {Iterable<El>} */ (document.querySelectorAll("label[for]"))) {
      labelsById.set(label.htmlFor, [...(labelsById.get(label.htmlFor) ?? []), label]);
    }
    Promise.resolve().then(() => {
      labelsById = undefined;
    });
  }
  const candidates = [...(labelsById.get(el.id) ?? []), el.closest("label:not([for])")];
  return candidates.filter((label) => label?.control === el);
}

/** @type {(el: any) => El[]} Copied markup repeats an id. The browser gives the first field every label; a reader does not. */
export function labelsMeantFor(el) {
  const [own, all] = [labelsFor(el), labelsById?.get(el.id) ?? []];
  if (all.length < 2) return own;
  const sharers = [...document.querySelectorAll(`[id="${CSS.escape(el.id)}"]`)];
  return sharers.length === all.length && sharers.includes(el) ? [all[sharers.indexOf(el)]] : own;
}

/** @type {(node: any) => DOMRect[]} */
export function rectsOf(node) {
  let rects = node.nodeType === TEXT_NODE ? [] : [...node.getClientRects()];
  if (!rects.some((rect) => rect.width && rect.height)) {
    const range = document.createRange();
    range.selectNodeContents(node);
    rects = [...range.getClientRects()];
  }
  return rects.filter((rect) => rect.width && rect.height);
}

/** @type {(pick: (root: any) => any) => El} Follows an element of the document down through shadow roots. */
function innermost(pick) {
  let found = pick(document);
  while (found && shadowOf(found)) {
    const inner = pick(shadowOf(found));
    if (!inner || inner === found) break;
    found = inner;
  }
  return found;
}

/** @type {(x: number, y: number) => El} */
export const elementAt = (x, y) => innermost((root) => root.elementFromPoint(x, y));
export const focused = () => innermost((root) => root.activeElement);

/** @type {(root?: any) => any[]} The root and every shadow root under it. */
export function rootsUnder(root = document) {
  const hosts = [root, ...root.querySelectorAll("*")].filter(shadowOf);
  return [root, ...hosts.flatMap((host) => rootsUnder(shadowOf(host)))];
}

/** @type {(top: El) => El[]} It and all that is in it, shadow roots included. */
export const elementsIn = (top) => [top, ...rootsUnder(top).flatMap((root) => [...root.querySelectorAll("*")])];

/** A refusal that the driver passes on under its code. */
export class Problem extends Error {
  /** @param {string} code @param {string} [message] */
  constructor(code, message = "") {
    super(message);
    this.code = code;
  }
}
