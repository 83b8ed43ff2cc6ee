// Choosing a document to open.

import { get } from "/api.js";
import { h } from "/dom.js";
import { path } from "/format.js";
import { action, badge, button } from "/parts.js";
import { store } from "/store.js";
import { draftOf, open, view } from "./view.js";

let query = "";
/** @type {{query: string, at: number, files: string[]}} */
let found = { query: "", at: 0, files: [] };
// Looking means walking the workspaces, which is too much to do for each event.
const FRESH_MS = 5000;

export async function loadFiles() {
  if (found.query !== query || Date.now() - found.at > FRESH_MS) {
    found = { query, at: Date.now(), files: await get(`documents/files?${new URLSearchParams({ query })}`) };
  }
}

export async function create() {
  await open({});
  draftOf(view.current).source.area.focus();
}

/**
 * @param {object} what
 * @param {string} name
 * @param {number} [unreviewed] If any change waits, the document opens with Review beside it.
 */
function choice(what, name, unreviewed = 0) {
  const onclick = action(() => {
    if (unreviewed) view.panel = "review";
    return open(what);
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
    await loadFiles();
    await open({ path: found.files[0] ?? query });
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
      h("input", { ...search, value: query, required: true, placeholder: "Find a document by name" }),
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
  );
}
