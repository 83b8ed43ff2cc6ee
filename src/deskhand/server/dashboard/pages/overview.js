import { get } from "../api.js";
import { h } from "../dom.js";
import { ago, chat, counted, path, words } from "../format.js";
import { badge, card, clipped, empty, linkTo, list, row, showMore } from "../parts.js";
import { store } from "../store.js";
import { describe } from "./changes.js";

const views = { needs: { limit: 5 }, running: { limit: 5 }, notices: { limit: 3 } };

/**
 * @param {import("../dom.js").Child[]} rows
 * @param {{limit: number}} view
 * @param {import("../dom.js").Child} [otherwise]
 */
function first(rows, view, otherwise) {
  return [list(rows.slice(0, view.limit), otherwise), rows.length > view.limit && showMore(view)];
}

/**
 * @param {string} page
 * @param {string} label
 * @param {string | number} value
 * @param {string} note
 */
function figure(page, label, value, note) {
  const parts = [h("span.label", null, label), h("strong", null, value), h("span.note", null, note)];
  return h("a.figure", { href: `#/${page}` }, parts);
}

/** @param {any} data */
function needsYou({ approvals, sessions }) {
  const asks = (/** @type {any} */ item) => {
    const who = chat(sessions.find((/** @type {any} */ one) => one.session_id === item.session) ?? item);
    const title = clipped(item.approval_id, item.summary);
    return row(item.approval_id, title, `${who} · ${ago(item.at)}`, linkTo("approvals", "Review"));
  };
  const rows = [
    ...approvals.map(asks),
    ...sessions
      .filter((/** @type {any} */ session) => session.group === "attention" && !session.waiting_for_person)
      .map((/** @type {any} */ session) =>
        row(session.session_id, "Your message has not arrived", chat(session), linkTo("sessions", "Open")),
      ),
  ];
  const clear = badge("Nothing waits for you", "good");
  return card("Needs you", first(rows, views.needs), rows.length ? badge(String(rows.length), "warn") : clear);
}

/** @param {any[]} sessions */
function runningRows(sessions) {
  return sessions.flatMap((session) => {
    const one = (/** @type {string} */ key, /** @type {string} */ text, /** @type {string} */ page) =>
      row(key, clipped(key, text, "code"), chat(session), linkTo(page, page === "jobs" ? "Output" : "Open"));
    const isJob = (/** @type {any} */ call) => call.tool.startsWith("run_command") && session.jobs.length > 0;
    return [
      ...session.running
        .filter((/** @type {any} */ call) => !call.waiting && !isJob(call))
        .map((/** @type {any} */ call) => one(String(call.at), `${call.tool} ${call.summary}`, "sessions")),
      ...session.jobs.map((/** @type {string} */ job) => one(`${session.session_id} ${job}`, `$ ${job}`, "jobs")),
    ];
  });
}

/** @param {any[]} history */
function latest(history) {
  const rows = history.map((entry) =>
    row(
      entry.transaction_id,
      describe(entry),
      `${entry.client === "person" ? "You" : entry.client} · ${entry.tool} · ${ago(entry.at)}`,
      entry.state !== "done" && badge(words(entry.state)),
    ),
  );
  const advice = ["What agents change appears here, ready to be taken back. ", linkTo("clients", "Connect a client")];
  const none = empty("No changes yet", [advice, " if you have none."]);
  return card("Latest changes", list(rows, none), rows.length > 0 && linkTo("changes", "See all"));
}

/** @param {any} notice */
function told(notice) {
  const detail = [notice.text, notice.client, ago(notice.at)].filter(Boolean).join(" · ");
  return row(String(notice.at), notice.title, detail, notice.page !== "overview" && linkTo(notice.page, "Open"));
}

/** @type {import("../store.js").Page} */
export default {
  name: "overview",
  title: "Overview",
  lead: "What needs you, and what agents have just done.",
  icon: "M4 4h7v9H4zM15 4h5v5h-5zM15 13h5v7h-5zM4 17h7v3H4z",
  group: "",
  topics: ["sessions", "activity", "changes", "jobs", "notices"],
  async load() {
    const paths = [
      "approvals",
      "sessions?ended=true",
      "usage?days=1",
      "history?limit=5",
      `notices?limit=${views.notices.limit + 1}`,
    ];
    const [approvals, sessions, usage, history, notices] = await Promise.all(paths.map(get));
    return { approvals, sessions, hours: usage.hours, history, notices };
  },
  render(data) {
    const { workspaces, profile, shell, home, paused } = store.status;
    const total = (/** @type {string} */ name) =>
      data.hours.reduce((/** @type {number} */ sum, /** @type {any} */ hour) => sum + hour[name], 0).toLocaleString();
    const live = data.sessions.filter((/** @type {any} */ session) => session.live).length;
    const running = runningRows(data.sessions);
    const start = ["Add a workspace in ", linkTo("settings", "Settings"), `, such as ${path(`${home}/Documents`)}.`];
    const idle = empty("Nothing is running", "Calls and jobs appear here while they run.");
    return [
      workspaces.length === 0 && card("Get started", empty("No folder is open to agents", start)),
      needsYou(data),
      h(
        "div.pair",
        null,
        latest(data.history),
        card(
          "Running now",
          first(running, views.running, idle),
          paused && running.length > 0 && badge("frozen", "warn"),
        ),
      ),
      data.notices.length > 0 && card("Notices", first(data.notices.map(told), views.notices)),
      h(
        "div.figures",
        null,
        figure("sessions", "Running", running.length, `${counted(live, "session")} connected`),
        figure("activity", "Calls in 24 hours", total("calls"), `${total("problems")} refused or in error`),
        figure(
          "settings",
          "Profile",
          words(profile),
          `${counted(workspaces.length, "workspace")}, shell ${shell ? "on" : "off"}`,
        ),
      ),
    ];
  },
};
