// The Comments panel.

import { send } from "/api.js";
import { h } from "/dom.js";
import { drafted, keep } from "/drafts.js";
import { moment, quoted } from "/format.js";
import { action, badge, button, confirm, toast } from "/parts.js";
import { keyOf } from "./keys.js";
import { named } from "./parts.js";
import { act, draftOf, view } from "./view.js";

/** @type {Record<string, string>} */
const TONES = { open: "warn", reopened: "warn", addressed: "accent", resolved: "good" };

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
      keep(`comment ${key}`);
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
  const box = { id, name: "body", rows: 1, required: true, "aria-label": label, placeholder, onkeydown };
  return h(
    "form.composer",
    { key, onsubmit },
    h("textarea", { ...box, ...drafted(`comment ${key}`) }),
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
      toast(`Deleted the thread on ${quoted(one.quote)}.`);
    }
  };
  const message = (/** @type {any} */ said) =>
    h(
      "div.said",
      null,
      h("div", null, h("strong", null, named(said)), h("span.row-detail", null, ` ${moment(said.at)}`)),
      h("p", null, said.body),
    );
  const onclick = () => draftOf(view.shown).reveal(one.span);
  const note = whereabouts(one.anchor);
  return h(
    "li.entry",
    { key: one.commentId },
    h("button.quote", { type: "button", class: one.anchor.state, title: "Show it in the text", onclick }, one.quote),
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
  const advice = "Select text in the source or the preview. An agent can reply; only you resolve.";
  const { source } = draftOf(view.shown);
  const selected = source.text.slice(...source.selection).trim();
  const about = selected ? `On ${quoted(selected)}` : "On the paragraph at the caret";
  return [
    h(
      "div.entry",
      null,
      composer(view.shown, words, begin),
      h("p.advice.line", { key: "about" }, about),
      !threads.length && h("p.advice", null, advice),
    ),
    threads.length > 0 &&
      h("ul", null, threads.toSorted((a, b) => done(a) - done(b) || a.span[0] - b.span[0]).map(thread)),
  ];
}
