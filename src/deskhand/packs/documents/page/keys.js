// What a key press means, whatever the layout, the input method and Caps Lock.

// Safari sends the Enter that ends a composition once it is over, and marks it by this code alone.
const INPUT_METHOD = 229;

/**
 * The key's name in lower case, or nothing if an input method has taken it.
 * Where the key gives no Latin letter, as in Russian or with a Mac's Option, its place on the keyboard names it.
 * @param {KeyboardEvent} event
 */
export function keyOf({ key, code, keyCode, isComposing }) {
  if (isComposing || keyCode === INPUT_METHOD) return "";
  return (/\P{ASCII}/u.test(key) && code.startsWith("Key") ? code.slice(3) : key).toLowerCase();
}
