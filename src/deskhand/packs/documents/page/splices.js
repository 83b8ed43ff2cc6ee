// A splice is [start, end, text]: a span of a text, and what replaces it.

/** @typedef {[number, number, string]} Splice */

/** @param {Splice} splice */
const growth = ([start, end, text]) => text.length - (end - start);

const isLowSurrogate = (/** @type {number} */ unit) => unit >= 0xdc00 && unit <= 0xdfff;

/**
 * The one splice that leads from a text to another. Where letters repeat, the caret says which of them is new.
 * @param {string} old
 * @param {string} now
 * @param {number} caret
 * @returns {Splice | null}
 */
export function between(old, now, caret) {
  if (old === now) return null;
  const most = Math.min(old.length, now.length);
  let [head, tail] = [0, 0];
  const sameTail = () => old.charCodeAt(old.length - 1 - tail) === now.charCodeAt(now.length - 1 - tail);
  while (tail < Math.min(most, now.length - caret) && sameTail()) tail++;
  while (head < most - tail && old.charCodeAt(head) === now.charCodeAt(head)) head++;
  while (tail < most - head && sameTail()) tail++;
  if (head && (isLowSurrogate(old.charCodeAt(head)) || isLowSurrogate(now.charCodeAt(head)))) head--;
  if (isLowSurrogate(old.charCodeAt(old.length - tail))) tail--;
  return [head, old.length - tail, now.slice(head, now.length - tail)];
}

/**
 * Two splices of one text, each restated for when the other has been made. Null if they overlap.
 * @param {Splice} first It comes first where both are at one place.
 * @param {Splice} second
 * @returns {[Splice, Splice] | null}
 */
export function crossed(first, second) {
  /** @type {(splice: Splice, other: Splice) => Splice} */
  const behind = ([start, end, text], other) => [start + growth(other), end + growth(other), text];
  if (first[1] <= second[0]) return [first, behind(second, first)];
  return second[1] <= first[0] ? [behind(first, second), second] : null;
}
