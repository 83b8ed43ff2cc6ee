// The pieces that every page is made of.

import { element, h, patch } from "./dom.js";
import { drafted, sent } from "./drafts.js";
import { steadily } from "./steady.js";
import { store } from "./store.js";

/** @typedef {import("./dom.js").Child} Child */

/** @param {string} href A pack's own styles. */
export function useStylesheet(href) {
  document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href }));
}

/** @param {string} outline */
export function icon(outline) {
  return h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: outline }));
}

/**
 * @param {string} title
 * @param {Child} body
 * @param {Child} [aside]
 */
export function card(title, body, aside) {
  return h("section.card", { key: title }, h("div.card-head", null, h("h2", null, title), aside), body);
}

/**
 * @param {string} title
 * @param {Child} advice What to do about it.
 */
export function empty(title, advice) {
  return h("div.empty", null, h("p.empty-title", null, title), h("p", null, advice));
}

/**
 * @param {string} text
 * @param {string} [tone] good, warn, bad or accent.
 */
export function badge(text, tone) {
  return h("span.badge", { class: tone }, text);
}

/**
 * @param {string} tone
 * @param {Child} text
 * @param {Child} [action]
 */
export function banner(tone, text, action) {
  return h(`div.banner.${tone}`, null, h("p", null, text), action);
}

/** @param {string} text */
export function command(text) {
  return h("code.command", null, text);
}

/** @param {string} text One of the daemon's sentences. What stands in backticks is shown as a command. */
export function withCommands(text) {
  const parts = text.split("`").map((part, place) => (place % 2 ? command(part) : part));
  return h("span.sentence", null, parts);
}

/**
 * @param {string} name
 * @param {string} text
 */
export function linkTo(name, text) {
  return h("a.more", { href: `#/${name}` }, text);
}

/**
 * A row of a list: what it is, a quieter line under it, and what can be done with it.
 * @param {string} key
 * @param {Child} title
 * @param {Child} detail
 * @param {Child} [trailing]
 * @param {Child} [below]
 */
export function row(key, title, detail, trailing, below) {
  const text = h("div.row-text", null, h("div.row-title", null, title), detail && h("div.row-detail", null, detail));
  return h("li", { key }, h("div.row", null, text, h("div.actions", null, trailing)), below);
}

/**
 * @param {Child[]} rows
 * @param {Child} [otherwise]
 */
export function list(rows, otherwise) {
  return rows.length ? h("ul.rows", null, rows) : otherwise;
}

/**
 * @param {string} label
 * @param {string[]} headings One that ends in # is a column of numbers.
 * @param {Child[][]} rows
 */
export function table(label, headings, rows) {
  const kind = (/** @type {number} */ column) => headings[column].endsWith("#") && "number";
  const head = headings.map((text, column) => h("th", { scope: "col", class: kind(column) }, text.replace("#", "")));
  const body = rows.map((cells) =>
    h(
      "tr",
      null,
      cells.map((cell, column) => h("td", { class: kind(column) }, cell)),
    ),
  );
  const grid = h("table", null, h("thead", null, h("tr", null, head)), h("tbody", null, body));
  return h("div.scroll", { tabindex: 0, role: "group", "aria-label": label }, grid);
}

/**
 * Text that keeps its lines, and can be scrolled from the keyboard.
 * @param {string} label
 * @param {Child} text
 */
export function verbatim(label, text) {
  return h("pre.verbatim", { tabindex: 0, role: "group", "aria-label": label }, text);
}

/** @type {Set<string>} */
const unfolded = new Set();

/**
 * One line, which opens to the whole text if it may be cut.
 * @param {string} key
 * @param {string} text
 * @param {string} [tag]
 */
export function clipped(key, text, tag = "span") {
  if (text.length < 30 && !text.includes("\n")) return h(`${tag}.line`, null, text);
  const open = unfolded.has(key);
  const onclick = () => {
    if (!getSelection()?.isCollapsed && open) return;
    if (!unfolded.delete(key)) unfolded.add(key);
    store.redraw();
  };
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    onclick();
  };
  // Not a <button>, in which text cannot be selected.
  const props = { role: "button", tabindex: 0, "aria-expanded": String(open), onclick, onkeydown };
  return h(`${tag}.line.clipped`, { ...props, title: !open && "Show all of it" }, text);
}

/**
 * Under a list that goes on. Each click doubles it, so that the end of a long one is a few clicks away.
 * @param {{limit: number}} view
 * @param {string} [label]
 * @param {() => unknown} [load] For a list that is not loaded with its page.
 */
export function showMore(view, label = "Show more", load) {
  const double = () => {
    view.limit *= 2;
    return load?.();
  };
  return h("div.show-more", { key: "more" }, button(label, double, { class: "quiet" }));
}

/**
 * @param {Child} text
 * @param {string} [tone]
 * @param {Child} [offer] A button, such as Undo.
 */
export function toast(text, tone = "", offer = null) {
  const note = Object.assign(document.createElement("div"), {
    className: `toast ${tone}`,
    onclick: (/** @type {any} */ event) =>
      (!offer || event.target.closest("button, a")) && steadily(() => note.remove()),
  });
  patch(note, [h("p", null, text), offer]);
  steadily(() => element("toasts").append(note));
  setTimeout(() => steadily(() => note.remove()), tone || offer ? 10_000 : 5000);
  return note;
}

/** @type {HTMLElement | undefined} */
let lastError;

/** @type {WeakSet<EventTarget>} */
const busy = new WeakSet();

/**
 * An event handler that runs once at a time, shows what goes wrong, and then loads the page again.
 * @param {(event: any) => unknown} work
 */
export function action(work) {
  return async (/** @type {Event} */ event) => {
    const source = /** @type {EventTarget} */ (event.currentTarget);
    if (event.type === "submit") event.preventDefault();
    if (busy.has(source)) return;
    busy.add(source);
    lastError?.remove();
    try {
      await work(event);
    } catch (error) {
      lastError = toast(/** @type {Error} */ (error).message, "bad");
    } finally {
      busy.delete(source);
    }
    await store.refresh();
  };
}

/**
 * @param {string} label
 * @param {() => unknown} work
 * @param {Record<string, any>} [props]
 */
export function button(label, work, props) {
  return h("button.button", { type: "button", key: label, onclick: action(work), ...props }, label);
}

/**
 * A button whose work is confirmed in words, once it is done.
 * @param {string} label
 * @param {() => Promise<unknown>} work
 * @param {string} done Names what it was done to.
 * @param {Record<string, any>} [props]
 */
export function reporting(label, work, done, props) {
  return button(label, () => work().then(() => toast(done)), props);
}

/**
 * The button that opens a row, and closes it again.
 * @param {string} name The row's, for a screen reader.
 * @param {boolean} open
 * @param {() => unknown} toggle
 */
export function opener(name, open, toggle) {
  const label = open ? "Close" : "Open";
  const props = { key: "open", class: "quiet", "aria-expanded": String(open), "aria-label": `${label} ${name}` };
  return button(label, toggle, props);
}

/**
 * @param {string} name
 * @param {string} json
 */
export function download(name, json) {
  const href = URL.createObjectURL(new Blob([json], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000); // Some browsers read it only once the person has chosen a place.
}

/**
 * One line to type and a button to send it. Unless it is a password, it is kept as a draft, under `key` or its label.
 * @param {{label: string, submit: string, placeholder?: string, type?: string, key?: string}} words
 * @param {(text: string) => Promise<unknown>} work Resolves to false to leave the text in place.
 * @param {Record<string, any>} [props]
 */
export function prompt({ label, submit, placeholder, type = "text", key = label }, work, props) {
  const isSecret = type === "password";
  const onsubmit = action(async (event) => {
    const form = event.currentTarget;
    const text = form.elements.text.value;
    if ((await work(text)) === false) return;
    if (isSecret) form.reset();
    sent(key, text);
    store.redraw();
  });
  const field = { name: "text", type, required: true, autocomplete: "off", "aria-label": label, placeholder };
  return h(
    "form.prompt",
    { key, onsubmit },
    h("input", { ...field, ...props, ...(!isSecret && drafted(key)) }),
    h("button.button", { type: "submit", disabled: props?.disabled }, submit),
  );
}

/** @param {Child} body What the open dialog says from now on. */
export function reviseDialog(body) {
  steadily(() => patch(element("dialog-body"), body));
}

/**
 * @param {string} title
 * @param {Child} body
 * @param {string | null} yes With null there is nothing to agree to.
 * @param {string} [tone]
 * @returns {Promise<boolean>}
 */
export function confirm(title, body, yes, tone = "primary") {
  const dialog = /** @type {HTMLDialogElement} */ (element("dialog"));
  const choice = (/** @type {string} */ label, /** @type {string} */ value) =>
    h("button.button", { key: label, type: "button", class: value && tone, onclick: () => dialog.close(value) }, label);
  dialog.replaceChildren(); // Or a field would hold what was typed in the last dialog.
  patch(dialog, [
    h("h2", { id: "dialog-title" }, title),
    h("div.dialog-body", { id: "dialog-body" }, body),
    h("div.actions", null, choice(yes ? "Cancel" : "Close", ""), yes && choice(yes, "yes")),
  ]);
  dialog.returnValue = "";
  steadily(() => dialog.showModal(), true);
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }),
  );
}
