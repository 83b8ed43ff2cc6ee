import { get, send } from "../api.js";
import { h } from "../dom.js";
import { ago, chat, moment, quoted } from "../format.js";
import { leftovers } from "../forms.js";
import { badge, button, card, empty, linkTo, list, prompt, reporting, row, toast } from "../parts.js";

/** By its words, since a question that is asked again has a new id. */
const draftOf = (/** @type {any} */ item) => `answer ${item.session} ${item.summary}`;

/** @param {any} item */
function controls(item) {
  /** @type {(said: string, how: string, more?: object) => Promise<unknown>} */
  const decide = async (said, how, more) => {
    await send("POST", ["approvals", item.approval_id, how], { channel: "dashboard", ...more });
    toast(`${said}: ${quoted(item.summary)}`);
  };
  const answer = (/** @type {string} */ text) => decide(`Answered ${quoted(text)}`, "answer", { text });
  const skip = button("Skip", () => decide("Skipped", "deny"), { class: "quiet" });
  if (item.kind === "question") {
    const key = draftOf(item);
    return [prompt({ key, label: "Your answer", submit: "Answer", placeholder: "Your answer" }, answer), skip];
  }
  if (item.kind === "choice") {
    return [item.choices.map((/** @type {string} */ choice) => button(choice, () => answer(choice))), skip];
  }
  const [yes, no] = item.choices;
  const said = (/** @type {string} */ label) => SAID[label] ?? `You chose ${quoted(label)}`;
  return [
    button(yes, () => decide(said(yes), "approve"), { class: "primary" }),
    item.for_session.length > 0 &&
      button("Allow for this session", () => decide("Allowed for the session", "approve", { for_session: true })),
    button(no, () => decide(said(no), "deny")),
  ];
}

/** @type {Record<string, string>} */
const SAID = { "Allow once": "Allowed once", Deny: "Denied", Grant: "Granted", Dismiss: "Dismissed" };

/** @param {any} item */
function ask(item) {
  const wants = { approval: "wants to use", request: "asked for access, in" }[/** @type {"approval"} */ (item.kind)];
  const title = wants ? [`${item.client} ${wants} `, h("code", null, item.tool)] : `${item.client} asks you`;
  return h(
    "article.card.ask",
    { key: item.approval_id },
    h(
      "div.ask-head",
      null,
      h("h2", null, title),
      badge(item.kind, item.kind === "approval" ? "warn" : "accent"),
      h("span.when", null, `${ago(item.at)} · until ${moment(item.expires_at)}`),
    ),
    item.chat && h("p.footnote", null, item.chat),
    item.reason && h("p.reason", null, item.reason),
    // Never cut short or scrolled: what is approved must be in plain sight.
    h(item.kind === "approval" || item.summary.includes("\n") ? "pre.summary" : "p.summary", null, item.summary),
    h("div.actions", null, controls(item)),
    item.for_session.length > 0 && h("p.footnote", null, `For this session means: ${item.for_session.join(". ")}.`),
  );
}

/** @param {any[]} sessions */
function standing(sessions) {
  const rows = sessions.flatMap((session) =>
    session.allowed.map((/** @type {any} */ { kind, title }) => {
      const id = session.session_id;
      const withdraw = () => send("POST", ["sessions", id, "withdraw"], { kind });
      const props = { "aria-label": `Withdraw: ${title}` };
      return row(
        `${id} ${kind}`,
        title,
        `${chat(session)} · ${id}`,
        reporting("Withdraw", withdraw, `Withdrawn: ${title}.`, props),
      );
    }),
  );
  return rows.length > 0 && card("Allowed for a session", list(rows));
}

/** @type {import("../store.js").Page} */
export default {
  name: "approvals",
  title: "Approvals",
  lead: "An approval covers one call, or one kind for a session. A request that you grant holds for good. No answer is a no.",
  group: "",
  icon: "M12 3 5 6v5c0 4.5 3 8 7 10 4-2 7-5.5 7-10V6zM9 12l2 2 4-4",
  topics: ["sessions"],
  load: () => Promise.all([get("approvals"), get("sessions")]),
  render([items, sessions]) {
    const advice = [
      "Approvals, agents' questions and requests for access appear here. Choose what must ask in ",
      linkTo("settings", "Settings"),
      ".",
    ];
    const waiting = items.length ? items.map(ask) : card("Waiting for you", empty("Nothing needs an answer", advice));
    return [waiting, leftovers("answer ", (key) => items.map(draftOf).includes(key)), standing(sessions)];
  },
};
