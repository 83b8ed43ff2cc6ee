// What the person has typed and not yet sent. It outlasts folding a row, leaving the page and reloading it.

const PREFIX = "draft ";
const KEPT_MS = 30 * 86_400_000;

/** @type {Map<string, any>} Read once, so that two windows do not type into each other. */
const drafts = new Map();
for (const [name, json] of Object.entries(localStorage)) {
  if (!name.startsWith(PREFIX)) continue;
  const { at, value } = JSON.parse(json);
  if (at > Date.now() - KEPT_MS) drafts.set(name.slice(PREFIX.length), value);
  else localStorage.removeItem(name);
}

/** @param {string} key */
export const draft = (key) => drafts.get(key);

/** @param {string} start */
export const keysFrom = (start) => [...drafts.keys()].filter((key) => key.startsWith(start));

/**
 * @param {string} key
 * @param {unknown} [value] With none, or an empty text, the draft is forgotten.
 */
export function keep(key, value) {
  localStorage.removeItem(PREFIX + key);
  if (!value) return void drafts.delete(key);
  drafts.set(key, value);
  try {
    localStorage.setItem(PREFIX + key, JSON.stringify({ at: Date.now(), value }));
  } catch {
    // The browser's storage is full. The draft still lasts as long as the page.
  }
}

/** @param {string} key From now on it lasts only as long as the page. */
export function unstore(key) {
  localStorage.removeItem(PREFIX + key);
}

/**
 * The props of a field whose text is a draft.
 * @param {string} key
 */
export function drafted(key) {
  return { text: draft(key) ?? "", oninput: (/** @type {any} */ event) => keep(key, event.target.value) };
}

/**
 * A draft has been sent. What was typed behind it meanwhile stays.
 * @param {string} key
 * @param {string} text
 */
export function sent(key, text) {
  const now = draft(key) ?? "";
  if (now.startsWith(text)) keep(key, now.slice(text.length));
}
