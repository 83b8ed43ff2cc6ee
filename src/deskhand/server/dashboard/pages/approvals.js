import { get, send } from "../api.js";
import { h } from "../dom.js";
import { ago, moment } from "../format.js";
import { badge, button, card, empty, linkTo, list, prompt, row } from "../parts.js";

/** @param {any} item */
function controls(item) {
  const decide = (/** @type {string} */ how, /** @type {string | undefined} */ text = undefined) =>
    send("POST", ["approvals", item.approval_id, how], { channel: "dashboard", text });
  const skip = button("Skip", () => decide("deny"), { class: "quiet" });
  if (item.kind === "question") {
    return [
      prompt({ label: "Your answer", submit: "Answer", placeholder: "Your answer" }, (text) => decide("answer", text)),
      skip,
    ];
  }
  if (item.kind === "choice") {
    return [item.choices.map((/** @type {string} */ choice) => button(choice, () => decide("answer", choice))), skip];
  }
  return [
    button(item.choices[0], () => decide("approve"), { class: "primary" }),
    item.for_session.length > 0 &&
      button("Allow for this session", () =>
        send("POST", ["approvals", item.approval_id, "approve"], { channel: "dashboard", for_session: true }),
      ),
    button(item.choices[1], () => decide("deny")),
  ];
}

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
  const rows = sessions.flatMap(({ session_id: id, client, allowed }) =>
    allowed.map((/** @type {any} */ { kind, title }) =>
      row(`${id} ${kind}`, title, `${client} · ${id}`, [
        button("Withdraw", () => send("POST", ["sessions", id, "withdraw"], { kind }), {
          "aria-label": `Withdraw: ${title}`,
        }),
      ]),
    ),
  );
  return rows.length > 0 && card("Allowed for a session", list(rows));
}

/** @type {import("../store.js").Page} */
export default {
  name: "approvals",
  title: "Approvals",
  lead: "An approval covers that exact call, or that kind for one session. No answer is a no.",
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
    return [waiting, standing(sessions)];
  },
};
