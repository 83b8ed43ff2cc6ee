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

/** @param {string} id */
export function draftOf(id) {
  const draft = drafts.get(id) ?? new Draft(id, open);
  drafts.set(id, draft);
  return draft;
}

/** @param {object} what As the control API names it. */
export async function open(what) {
  Object.assign(view, { current: (await send("POST", ["documents", "open"], what)).id, picking: false });
  if (location.hash === "#/documents") await store.refresh();
  else location.hash = "#/documents";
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

/** @param {{client?: string, label?: string, author?: string}} who */
export function named({ author, client = author, label }) {
  const name = client === "person" ? "You" : client === "stdio" ? "A client with no token" : client;
  return label ? `${name} · ${label}` : (name ?? "");
}

// Holds a draft's own elements, out of reach of `patch` and of the dashboard's styles.
customElements.define(
  "document-part",
  class extends HTMLElement {
    static observedAttributes = ["data-shows"];
    /** @type {WeakMap<Element, number>} An element that is taken out of the page forgets how far it was scrolled. */
    static scrolled = new WeakMap();
    #root = this.attachShadow({ mode: "open" });
    #styles = Object.assign(document.createElement("link"), { rel: "stylesheet", href: "/packs/documents/parts.css" });

    attributeChangedCallback() {
      const [id, part] = (this.dataset.shows ?? "").split(" ");
      const { element } = draftOf(id)[/** @type {"source" | "preview"} */ (part)];
      const { scrolled } = /** @type {any} */ (this.constructor);
      this.#styles.onload = () => (element.scrollTop = scrolled.get(element) ?? 0);
      element.onscroll = () => scrolled.set(element, element.scrollTop);
      if (!this.#styles.parentNode) this.#root.append(this.#styles);
      this.#styles.nextSibling?.remove();
      this.#root.append(element);
      element.scrollTop = scrolled.get(element) ?? 0;
    }
  },
);
