// What the parts of the editor share: the open drafts, and what is being looked at.

import { send } from "/api.js";
import { store } from "/store.js";
import { Draft } from "./draft.js";

export const view = {
  /** The document to show, and the one that is shown until that has loaded. */
  current: "",
  shown: "",
  /** @type {string} source, both or preview. */
  layout: localStorage.getItem("documents.layout") ?? "both",
  /** @type {string} review, comments, history, or none. */
  panel: "",
  picking: false,
};

/** @type {Map<string, Draft>} */
export const drafts = new Map();

/**
 * @param {string} id
 * @param {string} [kind] Needed the first time.
 */
export function draftOf(id, kind = "markdown") {
  const selected = () => view.panel === "comments" && store.redraw();
  const draft = drafts.get(id) ?? new Draft(id, kind !== "markdown", { open, selected });
  drafts.set(id, draft);
  return draft;
}

/** @param {object} what As the control API names it. */
export async function open(what) {
  Object.assign(view, { current: (await send("POST", ["documents", "open"], what)).id, picking: false });
  await store.refresh();
}

/**
 * Ask the daemon to act on the document as the person sees it.
 * @param {string} method
 * @param {string[]} route
 * @param {(draft: Draft) => object} [body]
 */
export async function act(method, route, body) {
  const draft = draftOf(view.shown);
  await draft.flush();
  return send(method, ["documents", draft.id, ...route], body?.(draft));
}

// Fetched, not linked, so that the editor never measures its lines without them.
const styles = new CSSStyleSheet();
styles.replaceSync(await (await fetch("/packs/documents/parts.css")).text());

// Holds a draft's own elements, out of reach of `patch` and of the dashboard's styles. In a shadow root CodeMirror also
// needs no <style> element, which the content-security policy would refuse.
customElements.define(
  "document-part",
  class extends HTMLElement {
    static observedAttributes = ["data-shows"];
    #root = Object.assign(this.attachShadow({ mode: "open" }), { adoptedStyleSheets: [styles] });

    connectedCallback() {
      const [id, part] = (this.dataset.shows ?? "").split(" ");
      draftOf(id)[/** @type {"source" | "preview"} */ (part)].mount(this.#root);
    }

    attributeChangedCallback() {
      if (this.isConnected) this.connectedCallback();
    }
  },
);
