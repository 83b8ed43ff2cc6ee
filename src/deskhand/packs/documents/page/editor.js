// The Documents page: tabs, the source beside its preview, and a panel.

import { get, send } from "/api.js";
import { h } from "/dom.js";
import { counted, path } from "/format.js";
import { action, banner, button, confirm, icon, toast } from "/parts.js";
import { store } from "/store.js";
import { commentsPanel } from "./comments.js";
import { historyPanel, loadHistory, reviewPanel } from "./history.js";
import { keyOf } from "./keys.js";
import { collisions, overwritten } from "./outside.js";
import { create, loadFiles, picker } from "./picker.js";
import { act, draftOf, drafts, open, view } from "./view.js";

const COUNTED = 200_000;
const LAYOUTS = { source: "Write", both: "Split", preview: "Read" };
/** The daemon's focus when it was last heard. The page follows only a change of it, so a late reply moves nothing. */
let focused = "";
/** @type {any} The tab that is shown. */
let shown = null;

/** What the daemon was last told of whether the editor has the keyboard. While it has, no agent switches the tab. */
let hasCaret = false;

function reportCaret(again = false) {
  const focused = document.hasFocus() && !!drafts.get(view.shown)?.source.hasFocus;
  if (focused !== hasCaret || (again && focused)) send("POST", ["documents", "caret"], { focused }).catch(() => {});
  hasCaret = focused;
}

export async function load() {
  reportCaret(true);
  const overview = await get("documents");
  const ids = overview.tabs.map((/** @type {any} */ tab) => tab.id);
  if ((overview.focused !== focused && !hasCaret) || !ids.includes(view.current)) {
    // This page did not ask for the other document, so the keys that come next are not meant for it.
    const active = /** @type {HTMLElement | null} */ (document.activeElement);
    if (overview.focused !== view.current && active?.matches("document-part")) active.blur();
    view.current = overview.focused ?? "";
  }
  focused = overview.focused;
  for (const [id, draft] of drafts) if (!ids.includes(id) && !draft.unsent) drafts.delete(id);
  const tab = overview.tabs.find((/** @type {any} */ one) => one.id === view.current);
  if (!tab || view.picking) await loadFiles();
  if (!tab) return overview;
  const draft = draftOf(tab.id, tab.kind);
  const synced = draft.hear(tab.revision).then(() => {
    if (tab.kind === "markdown" && view.layout !== "source") draft.render();
  });
  const [comments, history, places] = await Promise.all([
    get(`documents/${tab.id}/comments`).catch(() => ({ threads: [] })),
    ["review", "history"].includes(view.panel) && loadHistory(tab.id),
    tab.divergent && get(`documents/${tab.id}/collisions`),
    // While the person types there is always more to send, so only the first text is waited for.
    !draft.revision && synced,
  ]);
  if (comments.revision === draft.revision && !draft.unsent) {
    const live = comments.threads.filter((/** @type {any} */ one) => one.state !== "resolved" && one.anchor.line);
    draft.source.mark(
      "commented",
      live.map((/** @type {any} */ one) => one.span),
    );
  }
  return { ...overview, id: tab.id, threads: comments.threads, history, places };
}

/** @param {any} tab */
async function close(tab) {
  const draft = drafts.get(tab.id);
  await draft?.sync();
  const now = (await get("documents")).tabs.find((/** @type {any} */ one) => one.id === tab.id) ?? tab;
  const text = draft?.unsent
    ? "Your latest typing has not reached Deskhand, and will be lost."
    : "Its unsaved text stays only in the history.";
  const saving = now.path && !now.missing && !now.divergent && now.typing;
  if (
    (draft?.unsent || (now.dirty && !saving)) &&
    !(await confirm(`Close ${tab.title}?`, h("p", null, text), "Close it", "danger"))
  )
    return;
  await send("POST", ["documents", tab.id, "close"]);
  drafts.delete(tab.id);
  toast(`Closed ${tab.title}.`);
}

/** @param {any} tab */
async function saveAs(tab) {
  const onkeydown = (/** @type {any} */ event) => {
    if (keyOf(event) !== "enter") return;
    event.preventDefault();
    event.target.closest("dialog").close("yes");
  };
  const field = h("input", { id: "save-as", "aria-label": "Path", placeholder: "notes/plan.md", onkeydown });
  const advice = h("p", null, "A full path, or one from your first workspace. No file is overwritten.");
  if (!(await confirm(`Save ${tab.title} as`, [field, advice], "Save"))) return;
  const name = /** @type {HTMLInputElement} */ (document.getElementById("save-as")).value.trim();
  if (!name) return;
  const saved = await act("POST", ["save"], () => ({ path: name }));
  view.current = saved.id;
  toast(`Saved as ${path(saved.path)}.`);
}

const save = (/** @type {any} */ tab) => (tab.path ? act("POST", ["save"]) : saveAs(tab));

/** @param {string} name */
async function showPanel(name) {
  view.panel = name;
  // Before anything is waited for, or the first letters of a comment would replace the text that it is about.
  store.redraw();
  if (name === "comments") document.getElementById("new-comment")?.focus();
  await store.refresh();
}

/** The browser's own search would see only the lines that are on the screen. */
function find() {
  if (view.layout === "preview") view.layout = "both";
  store.redraw();
  draftOf(view.shown).source.find();
}

/**
 * @param {string} label
 * @param {string} outline
 * @param {() => unknown} work
 */
function iconButton(label, outline, work) {
  const props = { type: "button", key: label, "aria-label": label, title: label, onclick: action(work) };
  return h("button.plain", props, icon(outline));
}

/** @param {any} overview */
function tabs({ tabs, others }) {
  const one = (/** @type {any} */ tab) => {
    const onclick = action(() => open({ document_id: tab.id }));
    return h(
      "li.tab",
      { key: tab.id },
      h(
        "button.plain.name",
        { type: "button", title: tab.path, "aria-current": tab === shown && "true", onclick },
        h("span.line", null, tab.title),
        tab.dirty && !tab.typing && h("span.dot.warn", { role: "img", "aria-label": "unsaved" }),
        tab.unreviewed > 0 && h("span.tally", { title: "To review" }, tab.unreviewed),
      ),
      !tab.pinned && iconButton(`Close ${tab.title}`, "M7 7l10 10M17 7L7 17", () => close(tab)),
    );
  };
  const pick = async () => {
    view.picking = !view.picking;
    await store.refresh();
    document.getElementById("find-document")?.focus();
  };
  const waiting = others.reduce((/** @type {number} */ sum, /** @type {any} */ one) => sum + one.unreviewed, 0);
  return h(
    "div.tabs",
    null,
    h("ul", { "aria-label": "Open documents" }, tabs.map(one)),
    iconButton("New document", "M12 5v14M5 12h14", create),
    h(
      "button.plain.name",
      { type: "button", "aria-expanded": String(view.picking), onclick: action(pick) },
      "Open…",
      waiting > 0 && h("span.tally", { title: "To review in documents that are not open" }, waiting),
    ),
  );
}

/**
 * @param {any} tab
 * @param {any[]} threads
 */
function toolbar(tab, threads) {
  /** @type {(label: string, pressed: boolean, work: () => unknown, count?: number) => import("/dom.js").View} */
  const toggle = (label, pressed, work, count = 0) =>
    h(
      "button.plain.name",
      { type: "button", key: label, "aria-pressed": String(pressed), onclick: action(work) },
      label,
      count > 0 && h("span.tally", null, count),
    );
  const layouts = Object.entries(LAYOUTS).map(([name, label]) =>
    toggle(label, view.layout === name, () => {
      view.layout = name;
      localStorage.setItem("documents.layout", name);
    }),
  );
  const panel = (/** @type {string} */ label, /** @type {number} */ count, name = label.toLowerCase()) =>
    toggle(label, view.panel === name, () => showPanel(view.panel === name ? "" : name), count);
  return h(
    "div.tools",
    null,
    iconButton("Find and replace", "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM15.5 15.5 20 20", find),
    h("div.switches", { role: "group", "aria-label": "Layout" }, tab.kind === "markdown" && layouts),
    h(
      "div.switches",
      { role: "group", "aria-label": "Panel" },
      panel("Review", tab.unreviewed),
      panel("Comments", threads.filter((one) => one.state !== "resolved").length),
      panel("History", 0),
    ),
  );
}

/**
 * @param {any} tab
 * @param {any[]} places
 */
function warnings(tab, places) {
  const { problem, unsent } = draftOf(tab.id);
  return [
    problem && banner("bad", unsent ? `Your latest typing is only in this page. ${problem}` : problem),
    tab.problem && banner("bad", tab.problem),
    tab.missing && banner("warn", "The file has been deleted or moved. Save to make it again."),
    tab.divergent && collisions(places),
    tab.overwritten && overwritten(tab.overwritten),
  ];
}

/** @param {any} tab */
function statusLine(tab) {
  const { source, unsent, problem } = draftOf(tab.id);
  const words = source.text.length < COUNTED && source.text.match(/\p{Script=Han}|[^\s\p{Script=Han}]*[\p{L}\p{N}]/gu);
  const saving = tab.path && !tab.missing && !tab.divergent && !tab.problem && !problem && (tab.typing || unsent);
  const saved = tab.path && !tab.dirty && !tab.missing && !unsent;
  const pin = () => send("POST", ["documents", tab.id, "pin"], { pinned: !tab.pinned });
  const facts = [words && counted(words.length, "word"), tab.encoding !== "utf-8" && tab.encoding];
  return h(
    "div.status",
    null,
    h("span.line", null, tab.path ? path(tab.path) : "Not in a file yet"),
    h(
      "span",
      { key: "facts" },
      [...facts, saving ? "Saving…" : saved ? "Saved" : "Not saved"].filter(Boolean).join(" · "),
    ),
    tab.path && !saved && !saving && button("Save", () => save(tab), { class: "quiet" }),
    button("Save as…", () => saveAs(tab), { class: "quiet" }),
    button(tab.pinned ? "Unpin" : "Pin", pin, { key: "pin", class: "quiet", title: "No agent closes a pinned tab" }),
  );
}

/** @param {any} data */
function panel({ threads, history }) {
  const title = view.panel[0].toUpperCase() + view.panel.slice(1);
  const fill = view.panel === "review" ? reviewPanel : historyPanel;
  const content = view.panel === "comments" ? commentsPanel(threads) : history && fill(history);
  return h("section.panel", { key: view.panel, "aria-label": title }, h("h2.unseen", null, title), content);
}

/** @param {any} data */
export function render(data) {
  shown = view.picking ? null : data.tabs.find((/** @type {any} */ tab) => tab.id === data.id);
  const fault = data.fault && banner("bad", `Changes cannot be recorded, so edits are refused: ${data.fault}.`);
  if (!shown) return h("div.card.documents", null, data.tabs.length > 0 && tabs(data), fault, picker(data.others));
  if (view.shown !== shown.id) {
    if (drafts.get(view.shown)?.source.hasFocus) queueMicrotask(() => draftOf(view.shown).source.focus());
    view.shown = shown.id;
    requestAnimationFrame(() =>
      document.querySelector(".tab:has([aria-current])")?.scrollIntoView({ block: "nearest" }),
    );
  }
  const layout = shown.kind === "markdown" ? view.layout : "source";
  const part = (/** @type {string} */ name) => h(`document-part.${name}-part`, { "data-shows": `${shown.id} ${name}` });
  return h(
    "div.card.documents",
    null,
    h("div.bar-above", null, tabs(data), toolbar(shown, data.threads)),
    h("div.warnings", { role: "alert" }, fault, warnings(shown, data.places)),
    h(
      "div.panes",
      { class: layout },
      layout !== "preview" && part("source"),
      layout !== "source" && part("preview"),
      view.panel && panel(data),
    ),
    statusLine(shown),
  );
}

addEventListener("keydown", (event) => {
  if (!shown || location.hash !== "#/documents" || !(event.metaKey || event.ctrlKey)) return;
  if (
    keyOf(event) === "f" &&
    view.layout !== "preview" &&
    !event.defaultPrevented &&
    !document.querySelector("dialog[open]")
  ) {
    event.preventDefault();
    return find();
  }
  const comment = event.altKey && keyOf(event) === "m";
  if ((!comment && (keyOf(event) !== "s" || event.shiftKey)) || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  (comment ? showPanel("comments") : save(shown)).catch((error) => toast(error.message, "bad"));
});
for (const name of ["focusin", "focusout", "focus", "blur", "hashchange"])
  addEventListener(name, () => setTimeout(reportCaret));
document.addEventListener("selectionchange", () => drafts.get(view.shown)?.preview.passSelectionOn());
addEventListener("beforeunload", (event) => {
  if ([...drafts.values()].some((draft) => draft.unsent)) event.preventDefault();
});
addEventListener("pageshow", () => {
  for (const draft of drafts.values()) draft.discardKept();
});
addEventListener("pagehide", () => {
  for (const draft of drafts.values()) draft.keepUnsent();
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("token")}` };
  if (drafts.size) fetch("/api/documents/leave", { method: "POST", headers, keepalive: true }).catch(() => {});
});
