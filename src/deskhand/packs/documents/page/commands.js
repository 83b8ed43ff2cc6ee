// What keys do to Markdown.

import { verbatimAt } from "./languages.js";

/** @typedef {import("/packs/documents/vendor/codemirror.js").EditorView} EditorView */

const ITEM = /^((?:\s*>)*\s*)(?:([-+*]|(\d+)([.)])) +(\[[ xX]\] )?)?/;
const NESTED = /^([ \t]*)((?:[-+*]|\d+[.)]) +)/;
const LETTER = /[\p{L}\p{N}]/u;
const WIDE = /[\u2018-\u2026\u3000-\u303f\uff00-\uffef]/;

/**
 * @param {EditorView} view
 * @param {import("./splices.js").Splice} splice
 * @param {number} anchor
 * @param {number} [head]
 */
function replace(view, [from, to, insert], anchor, head = anchor) {
  view.dispatch({
    changes: { from, to, insert },
    selection: { anchor, head },
    scrollIntoView: true,
    userEvent: "input",
  });
  return true;
}

/**
 * The part of the selection that stars can go round. They do nothing with a space inside them, nor with punctuation
 * inside and a letter outside, which in Chinese is wherever the sentence goes on.
 * @param {EditorView} view
 */
function stressable({ state }) {
  let { from, to } = state.selection.main;
  const at = (/** @type {number} */ position) => (position < 0 ? "" : state.sliceDoc(position, position + 1));
  /** @type {(inside: string, outside: string) => boolean} */
  const isOut = (inside, outside) =>
    /\s/.test(inside) || (/(?!\*)\p{P}/u.test(inside) && (WIDE.test(inside) || LETTER.test(outside)));
  while (from < to && isOut(at(to - 1), at(to))) to--;
  while (from < to && isOut(at(from), at(from - 1))) from++;
  return [from, to];
}

/**
 * Stars, as underscores do nothing inside a word or in Chinese.
 * @param {EditorView} view
 * @param {string} mark
 */
export function stress(view, mark) {
  const [from, to] = stressable(view);
  const [inner, width] = [view.state.sliceDoc(from, to), mark.length];
  const stars = [3, 2, 1, 0].find((count) =>
    [from - count, to].every((at) => at >= 0 && view.state.sliceDoc(at, at + count) === "*".repeat(count)),
  );
  return stars === width || stars === 3
    ? replace(view, [from - width, to + width, inner], from - width, to - width)
    : replace(view, [from, to, mark + inner + mark], from + width, to + width);
}

/**
 * Move the selected list items under the item above them, or out to their parent's level.
 * @param {EditorView} view
 * @param {boolean} outward
 */
export function indent(view, outward) {
  const { state } = view;
  const { from, to } = state.selection.main;
  const first = state.doc.lineAt(from);
  const end = state.doc.lineAt(Math.max(from, to - 1)).to;
  const lines = state.sliceDoc(first.from, end);
  const depth = NESTED.exec(lines)?.[1].length;
  if (depth === undefined || verbatimAt(state, first.to) !== null) return false;
  let above = "";
  for (let number = first.number - 1; number > 0 && !above; number--) {
    const { text } = state.doc.line(number);
    if (text.trim() && text.search(/\S/) <= depth - Number(outward)) above = text;
  }
  const item = NESTED.exec(above);
  if (!outward && item?.[1].length !== depth) return true;
  const margin = item ? item[1] + " ".repeat(outward ? 0 : item[2].length) : "";
  let shifted = lines.replace(new RegExp(`^[ \\t]{${depth}}(?=.)`, "gm"), margin);
  // Only a list that starts at 1 can begin right under a line of text.
  const number = outward ? Number.parseInt(item?.[2] ?? "", 10) + 1 : 1;
  if (number) shifted = shifted.replace(/(?<=^\s*)\d+/, String(number));
  const after = Math.max(first.from, to + shifted.length - lines.length);
  return replace(view, [first.from, end, shifted], from === to ? after : first.from, after);
}

/**
 * In a list or a quote it goes on with that. In code it keeps only the margin that the block stands in.
 * @param {EditorView} view
 * @param {boolean} isPlain
 */
export function newLine(view, isPlain) {
  const { state } = view;
  const { from, to } = state.selection.main;
  const line = state.doc.lineAt(from);
  const before = state.sliceDoc(line.from, from);
  const put = (/** @type {string} */ text, start = from) => replace(view, [start, to, text], start + text.length);
  if (isPlain) return put(`\n${/^[ \t]*/.exec(before)?.[0]}`);
  const block = verbatimAt(state, from);
  if (block !== null) return put(`\n${state.sliceDoc(state.doc.lineAt(block).from, block).replace(/[^\s>]/g, " ")}`);
  const [prefix, margin, bullet, number, dot, box] = ITEM.exec(before) ?? [""];
  if (!bullet && !prefix.includes(">")) return put("\n");
  if (line.from + prefix.length === to && to === line.to) return put("\n", line.from);
  return put(`\n${margin}${bullet ? `${number ? Number(number) + 1 + dot : bullet} ${box ? "[ ] " : ""}` : ""}`);
}
