// What one change did to each file: patches with the changed words marked, pictures side by side, and moves.

import { h } from "./dom.js";
import { path } from "./format.js";
import { badge, button, verbatim } from "./parts.js";

const LINES_SHOWN = 1500;
// Comparing words takes time by the product of two lines' lengths.
const PAIRS_LIMIT = 250_000;
/** @type {Set<string>} The long patches that the person has asked to see whole. */
const whole = new Set();
const TONES = { created: "good", deleted: "bad" };

/** @param {string} line */
const wordsOf = (line) => line.slice(1).match(/[\p{L}\p{N}_]+|\s+|./gsu) ?? [];

/**
 * Both lines, with the words that are not in their longest common subsequence marked.
 * @param {string} old
 * @param {string} now
 */
function marked(old, now) {
  const sides = [wordsOf(old), wordsOf(now)];
  const [a, b] = sides;
  if (a.length * b.length > PAIRS_LIMIT) return [old, now];
  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--)
    for (let j = b.length - 1; j >= 0; j--)
      common[i][j] = a[i] === b[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
  if (common[0][0] * 3 < Math.min(a.length, b.length) || !common[0][0]) return [old, now];
  const kept = [new Set(), new Set()];
  for (let i = 0, j = 0; i < a.length && j < b.length; ) {
    if (a[i] === b[j]) {
      kept[0].add(i++);
      kept[1].add(j++);
    } else if (common[i + 1][j] >= common[i][j + 1]) i++;
    else j++;
  }
  return sides.map((words, side) => [
    "-+"[side],
    words.map((word, at) => (kept[side].has(at) ? word : h("mark", null, word))),
  ]);
}

/** @param {string} patch */
export function hunks(patch) {
  const all = patch.slice(0, -1).split("\n");
  const lines = whole.has(patch) ? all : all.slice(0, LINES_SHOWN);
  /** @type {import("./dom.js").Child[]} */
  const shown = [...lines];
  for (let at = 0; at < lines.length; at++) {
    const first = at;
    while (lines[at]?.[0] === "-") at++;
    for (let pair = 0; first + pair < at && lines[at + pair]?.[0] === "+"; pair++)
      [shown[first + pair], shown[at + pair]] = marked(lines[first + pair], lines[at + pair]);
  }
  const kinds = { "+": "ins", "-": "del", "@": "span.hunk" };
  return [
    lines.map((line, at) => h(kinds[/** @type {"+"} */ (line[0])] ?? "span", null, shown[at])),
    all.length > lines.length &&
      h(
        "span.show-more",
        null,
        button(`Show the other ${all.length - lines.length} lines`, () => whole.add(patch)),
      ),
  ];
}

/** @param {any} file */
function pictures(file) {
  const one = (/** @type {string | null} */ src, /** @type {number} */ side) =>
    src &&
    h(
      "figure",
      null,
      h("img", { src, alt: `${path(file.path)} ${side ? "after" : "before"}` }),
      h("figcaption", null, side ? "After" : "Before"),
    );
  return h("div.pictures", null, file.pictures.map(one));
}

/**
 * @param {any} file
 * @param {boolean} isFolded
 * @param {import("./dom.js").Child} [leading]
 * @param {import("./dom.js").Child} [trailing]
 */
export function fileDiff(file, isFolded, leading, trailing) {
  const name = file.source ? `${path(file.source)} → ${path(file.path)}` : path(file.path);
  const patch = file.patch && verbatim(`Changes to ${file.path}`, hunks(file.patch));
  return h(
    "div.file",
    { key: `${file.verb} ${file.path}` },
    h(
      "div.file-head",
      null,
      leading,
      badge(file.verb, TONES[/** @type {"created"} */ (file.verb)]),
      h("code", null, name),
      h("span.file-note", null, !file.source && file.note),
      trailing,
    ),
    file.pictures && pictures(file),
    patch && (isFolded ? h("details", null, h("summary", null, "Show the lines"), patch) : patch),
  );
}
