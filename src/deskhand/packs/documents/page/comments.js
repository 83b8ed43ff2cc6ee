// The Comments panel.

import { send } from "/api.js";
import { h } from "/dom.js";
import { moment } from "/format.js";
import { action, badge, button, confirm } from "/parts.js";
import { keyOf } from "./keys.js";
import { act, draftOf, named, view } from "./view.js";

/** @type {Record<string, string>} */
const TONES = { open: "warn", reopened: "warn", addressed: "accent", resolved: "good" };
/** @type {Map<string, string>} What is written and not yet sent. It outlasts closing the panel, and a refusal. */
const unsent = new Map();

/**
 * @param {string} key
 * @param {{label: string, submit: string, placeholder: string, id?: string}} words
 * @param {(body: string) => Promise<unknown>} work
 */
function composer(key, { label, submit, placeholder, id }, work) {
  const onsubmit = action(async (event) => {
    const box = event.currentTarget.elements.body;
    box.readOnly = true;
    try {
      await work(box.value);
      unsent.delete(key);
      box.value = "";
    } finally {
      box.readOnly = false;
    }
  });
  const onkeydown = (/** @type {any} */ event) => {
    if (keyOf(event) !== "enter" || event.shiftKey) return;
    event.preventDefault();
    event.target.form.requestSubmit();
  };
  const oninput = (/** @type {any} */ event) => unsent.set(key, event.target.value);
  const box = { id, name: "body", rows: 1, required: true, "aria-label": label, placeholder, onkeydown, oninput };
  return h(
    "form.composer",
    { key, onsubmit },
    h("textarea", { ...box, value: unsent.get(key) ?? "" }),
    h("button.button", { type: "submit" }, submit),
  );
}

/** @param {any} anchor */
function whereabouts({ state, occurrences, now }) {
  if (state === "repeated") return `The quote appears ${occurrences} times.`;
  return state === "gone" && (now ? `The quote is gone. In its place: ${now}` : "The quote is gone.");
}

/** @param {any} one */
function thread(one) {
  const route = ["document-comments", one.commentId];
  const to = (/** @type {string} */ label, /** @type {string} */ state) =>
    button(label, () => send("POST", route, { state }), { class: "quiet" });
  const remove = async () => {
    if (await confirm("Delete this thread?", h("p", null, "This cannot be undone."), "Delete", "danger")) {
      await send("DELETE", route);
    }
  };
  const message = (/** @type {any} */ said) =>
    h(
      "div.said",
      null,
      h("div", null, h("strong", null, named(said)), h("span.row-detail", null, ` ${moment(said.at)}`)),
      h("p", null, said.body),
    );
  const onclick = () => draftOf(view.shown).source.reveal(one.span);
  const note = whereabouts(one.anchor);
  return h(
    "li.entry",
    { key: one.commentId },
    h("button.quote", { type: "button", class: one.anchor.state, title: "Show in the source", onclick }, one.quote),
    note && h("p.advice", null, note),
    one.messages.map(message),
    composer(one.commentId, { label: "Reply", submit: "Reply", placeholder: "Reply" }, (body) =>
      send("POST", route, { body }),
    ),
    h(
      "div.actions",
      null,
      badge(one.state, TONES[one.state]),
      ["open", "reopened"].includes(one.state) && to("Mark addressed", "addressed"),
      ["addressed", "resolved"].includes(one.state) && to("Reopen", "reopened"),
      one.state === "resolved" ? button("Delete", remove, { class: "quiet" }) : to("Resolve", "resolved"),
    ),
  );
}

/** @param {any[]} threads */
export function commentsPanel(threads) {
  const words = { label: "Comment", submit: "Comment", placeholder: "Comment on the selection", id: "new-comment" };
  const begin = (/** @type {string} */ body) =>
    act("POST", ["comments"], ({ revision, source }) => ({ revision, span: source.selection, body }));
  const done = (/** @type {any} */ one) => Number(one.state === "resolved");
  const advice = "Select text, or put the caret in a paragraph. An agent can reply; only you resolve.";
  return [
    h("div.entry", null, composer(view.shown, words, begin), !threads.length && h("p.advice", null, advice)),
    threads.length > 0 &&
      h("ul", null, threads.toSorted((a, b) => done(a) - done(b) || a.span[0] - b.span[0]).map(thread)),
  ];
}
