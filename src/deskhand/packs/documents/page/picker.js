// Choosing a document to open.

import { get } from "/api.js";
import { h } from "/dom.js";
import { path } from "/format.js";
import { action, badge, button, showMore } from "/parts.js";
import { store } from "/store.js";
import { draftOf, open, view } from "./view.js";

let query = "";
const listed = { limit: 30 };
/** @type {{asked: string, at: number, files: string[]}} */
let found = { asked: "", at: 0, files: [] };
// Looking means walking the workspaces, which is too much to do for each event.
const FRESH_MS = 5000;

export async function loadFiles() {
  const asked = String(new URLSearchParams({ query, limit: String(listed.limit) }));
  if (found.asked !== asked || Date.now() - found.at > FRESH_MS) {
    found = { asked, at: Date.now(), files: await get(`documents/files?${asked}`) };
  }
}

export const create = () => pick({});

/** @param {object} what */
async function pick(what) {
  await open(what);
  query = "";
  draftOf(view.current).source.focus();
}

/**
 * @param {object} what
 * @param {string} name
 * @param {number} [unreviewed] If any change waits, the document opens with Review beside it.
 */
function choice(what, name, unreviewed = 0) {
  const onclick = action(() => {
    if (unreviewed) view.panel = "review";
    return pick(what);
  });
  const cut = name.lastIndexOf("/") + 1;
  return h(
    "li",
    { key: JSON.stringify(what) },
    h(
      "button.found",
      { type: "button", onclick },
      h("strong", null, name.slice(cut)),
      h("span.line", null, name.slice(0, cut)),
      unreviewed > 0 && badge(`${unreviewed} to review`, "accent"),
    ),
  );
}

/** @param {any[]} others The documents with a history that are not open. */
export function picker(others) {
  const oninput = (/** @type {any} */ event) => {
    query = event.target.value;
    store.refresh();
  };
  const onsubmit = action(async () => {
    const [first] = await get(`documents/files?${new URLSearchParams({ query, limit: "1" })}`);
    await pick({ path: first ?? query });
  });
  const known = (/** @type {any} */ one) =>
    choice({ document_id: one.id }, path(one.path ?? one.title), one.unreviewed);
  const search = { id: "find-document", type: "search", "aria-label": "Find a document", autocomplete: "off", oninput };
  const none = query ? "No document has that name. Enter opens it as a path." : "The workspaces hold no documents yet.";
  return h(
    "div.picker",
    null,
    h(
      "form.prompt",
      { onsubmit },
      h("input", { ...search, text: query, required: true, placeholder: "Find by name" }),
      button("New document", create, { class: "primary" }),
    ),
    !query && others.length > 0 && [h("h2", null, "Recent"), h("ul", { key: "recent" }, others.map(known))],
    h("h2", null, "In your workspaces"),
    found.files.length
      ? h(
          "ul",
          { key: "files" },
          found.files.map((name) => choice({ path: name }, path(name))),
        )
      : h("p.advice", null, none),
    found.files.length === listed.limit && showMore(listed),
  );
}
