import { ApiError, get, send } from "../api.js";
import { h } from "../dom.js";
import { draft } from "../drafts.js";
import { ago, chat, counted, quoted } from "../format.js";
import { badge, button, card, clipped, confirm, empty, linkTo, prompt, reporting } from "../parts.js";
import { store } from "../store.js";

const GROUPS = { attention: "Needs attention", active: "Active", recent: "Recent" };
/** @type {Map<string, object>} Messages whose fate is not known. Sending the same words again reuses their ids. */
const unconfirmed = new Map();

/**
 * @param {string} session
 * @param {string} text
 */
async function steer(session, text) {
  const key = `${session} ${text}`;
  const message = unconfirmed.get(key) ?? {
    text,
    client_instruction_id: crypto.randomUUID(),
    generation_id: store.status.generation_id,
  };
  unconfirmed.delete(key);
  try {
    await send("POST", ["sessions", session, "steer"], message);
  } catch (error) {
    if (error instanceof ApiError && error.status === 0) unconfirmed.set(key, message);
    throw error;
  }
}

/** @param {any} session */
async function clearMark(session) {
  const body = h(
    "p",
    null,
    `It has read content from ${session.marked_by}, which could have told it what to do. Once cleared, it is no longer asked on that account.`,
  );
  if (await confirm("Clear this session's mark?", body, "Clear"))
    await send("DELETE", ["sessions", session.session_id, "mark"]);
}

/** @param {any} session */
function standing(session) {
  if (!session.live && session.jobs.length) return badge("gone, but its job runs", "accent");
  if (!session.live) return badge(session.lifecycle_state === "expired" ? "idle for long" : "disconnected");
  if (session.waiting_for_person) return badge("waiting for you", "warn");
  return session.activity_state === "working" ? badge("working", "good") : badge("idle");
}

/** @param {any} session */
function one(session) {
  const id = session.session_id;
  const now = [
    ...session.running.map(
      (/** @type {any} */ call) => `${call.waiting ? "Waits" : "Now"}: ${call.tool} ${call.summary}`,
    ),
    ...session.jobs.map((/** @type {string} */ job) => `Job: ${job}`),
  ];
  const last = session.last_tool ? [`Last: ${session.last_tool} ${session.last_subject}`] : [];
  const doing = [...now, ...last].map((text, at) => clipped(`${id} ${at}`, text, "code"));
  const waits = session.live ? "waits for its next call" : "undelivered";
  const facts = [session.calls > 0 && counted(session.calls, "call"), ago(session.last_seen_at)];
  const undelivered = session.live ? [] : session.instructions.filter((/** @type {any} */ sent) => !sent.delivered);
  const discard = () => send("DELETE", ["sessions", id, "messages"]);
  return h(
    "article.card.session",
    { key: session.session_id },
    h(
      "div.ask-head",
      null,
      h("h3", null, chat(session), h("code.id", null, session.session_id)),
      standing(session),
      session.remote && badge("remote"),
      h("span.when", null, facts.filter(Boolean).join(" · ")),
    ),
    doing,
    session.live &&
      session.waiting_for_person > 0 &&
      h("p", { key: "waits" }, linkTo("approvals", "Answer it in Approvals")),
    session.marked_by &&
      h(
        "p.marked",
        null,
        `Has read content from ${session.marked_by}.`,
        button("Clear mark", () => clearMark(session), { class: "quiet" }),
      ),
    session.instructions.map((/** @type {any} */ sent) =>
      h(
        "p.message",
        { key: sent.id },
        h("span", null, sent.text),
        sent.delivered ? badge("delivered", "good") : badge(waits, "warn"),
      ),
    ),
    undelivered.length > 0 &&
      h(
        "p.marked",
        { key: "undelivered" },
        "If this session calls again, it gets what is undelivered.",
        reporting(
          "Discard",
          discard,
          `Discarded ${undelivered.map((/** @type {any} */ sent) => quoted(sent.text)).join(", ")}.`,
        ),
      ),
    (session.live || draft(`steer ${id}`)) &&
      prompt(
        {
          key: `steer ${id}`,
          label: `Message to ${session.client}`,
          submit: "Send",
          placeholder: "Tell it something",
        },
        (text) => steer(session.session_id, text),
      ),
  );
}

/** @type {import("../store.js").Page} */
export default {
  name: "sessions",
  title: "Sessions",
  lead: "A message reaches that session alone: in its running call, or in place of its next.",
  icon: "M4 5h16v11H10l-4 4v-4H4zM8 9h8M8 12.5h5",
  group: "",
  topics: ["sessions"],
  load: () => get("sessions?ended=true"),
  render(sessions) {
    if (!sessions.length) {
      return card(
        "Connected",
        empty("No agent has called lately", [
          "A session appears with its first call. ",
          linkTo("clients", "Connect a client"),
          " if you have none.",
        ]),
      );
    }
    // Cards are placed by CSS and never moved in the page, so one that changes group keeps what is being typed in it.
    const ordered = sessions.toSorted((/** @type {any} */ a, /** @type {any} */ b) =>
      a.session_id.localeCompare(b.session_id),
    );
    const groups = Object.entries(GROUPS);
    return [
      groups.map(
        ([group, title], order) =>
          ordered.some((/** @type {any} */ s) => s.group === group) &&
          h("h2.group", { key: group, style: { order } }, title),
      ),
      ordered.map((/** @type {any} */ session) => {
        const view = one(session);
        view.props.style = { order: groups.findIndex(([group]) => group === session.group) };
        return view;
      }),
    ];
  },
};
