// From a place in rendered text to the same place in the Markdown that it came from.

const WORD = /\p{Script=Han}|(?:(?!\p{Script=Han})[\p{L}\p{N}\p{M}])+|\S/gu;
/** Letters and digits that the preview does not show: targets, images, numbers of items, boxes and fences' names. */
const UNSEEN =
  /!\[[^\]]*\]|(?<=\])\([^)]*\)|(?<=\])\[[^\]]*\]|(?<=\[\[)[^\]|]*\||^[\s>]*(?:(?:\d+[.)]|[-+*]) +(?:\[[ xX]\])?|(?:```|~~~).*)|&#?\w+;/gm;

/**
 * The word at that place is the nth of its kind in the rendered text, so it is the nth in the source. If the source
 * has no such word, the place goes to that end of the block.
 * @param {string} source One block's.
 * @param {string} rendered
 * @param {number} offset
 * @param {boolean} isEnd Whether a selection ends there, so that the word before it is meant.
 */
export function inSource(source, rendered, offset, isEnd) {
  const words = [...rendered.matchAll(WORD)];
  const word = isEnd
    ? words.findLast((one) => one.index < offset)
    : words.find((one) => one.index + one[0].length > offset);
  if (!word) return isEnd ? 0 : source.length;
  const earlier = rendered.slice(0, word.index).split(word[0]).length - 1;
  const parts = source.replace(UNSEEN, (found) => " ".repeat(found.length)).split(word[0], earlier + 2);
  if (parts.length < earlier + 2) return isEnd ? source.length : 0;
  return parts.slice(0, -1).join(word[0]).length + Math.min(Math.max(offset - word.index, 0), word[0].length);
}
