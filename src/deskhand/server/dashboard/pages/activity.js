import { get, newest, send } from "../api.js";
import { bars, line } from "../charts.js";
import { h } from "../dom.js";
import { clock, counted, day, duration, moment, words } from "../format.js";
import { badge, button, card, clipped, confirm, empty, linkTo, showMore, table, toast } from "../parts.js";
import { store } from "../store.js";

const DAYS = 30;
const TONES = { ok: "good", failed: "", cancelled: "", refused: "warn", error: "bad", unknown: "bad" };
const views = { calls: { limit: 25 }, events: { limit: 20 }, tool: { limit: 8 }, client: { limit: 8 } };

/** @param {any[]} hours */
function hourly(hours) {
  if (!hours.some((hour) => hour.calls)) return null;
  const calls = hours.map((hour) => ({
    label: clock(hour.at),
    value: hour.calls,
    part: hour.problems,
    tip: `${clock(hour.at)}: ${counted(hour.calls, "call")}, ${hour.problems} refused or in error`,
  }));
  const latency = hours.map((hour) => ({
    label: clock(hour.at),
    value: hour.calls ? hour.total_ms / hour.calls : null,
    tip: `${clock(hour.at)}: ${hour.calls ? `${duration(hour.total_ms / hour.calls)}, slowest ${duration(hour.slowest_ms)}` : "no calls"}`,
  }));
  const busiest = Math.max(...calls.map((point) => point.value));
  const slowest = duration(Math.max(...latency.map((point) => point.value ?? 0)));
  return h(
    "div.pair",
    { key: "hourly" },
    card("Calls an hour", bars(`Calls in each of the last 24 hours. The busiest had ${busiest}.`, calls)),
    card(
      "Mean latency",
      line(`Mean latency in each of the last 24 hours. The highest was ${slowest}.`, latency, duration),
    ),
  );
}

/** @param {any[]} totals */
function daily(totals) {
  const points = Array.from({ length: DAYS }, (_, index) => {
    const date = new Date();
    date.setDate(date.getDate() - (DAYS - 1 - index));
    const found = totals.find((total) => total.day === date.toLocaleDateString("sv")); // Swedish dates are ISO's.
    const label = day(date.getTime() / 1000);
    return {
      label,
      value: found?.calls ?? 0,
      part: found?.problems,
      tip: `${label}: ${counted(found?.calls ?? 0, "call")}`,
    };
  });
  const most = Math.max(...points.map((point) => point.value));
  return card(
    "Calls a day",
    bars(`Calls on each of the last ${DAYS} days. The busiest had ${most}.`, points),
    h("span.legend", null, "Refused or in error"),
  );
}

/**
 * @param {"tool" | "client"} by
 * @param {any[]} totals
 */
function ranking(by, totals) {
  const rows = totals
    .slice(0, views[by].limit)
    .map((total) => [
      total[by],
      total.calls.toLocaleString(),
      total.problems.toLocaleString(),
      duration(total.total_ms / total.calls),
    ]);
  return card(`By ${by}`, [
    table(`Calls by ${by}`, [by === "tool" ? "Tool" : "Client", "Calls#", "Problems#", "Mean#"], rows),
    totals.length > rows.length && showMore(views[by]),
  ]);
}

async function erase() {
  const body = h("p", null, "Calls, totals and security events are erased for good. Changes can still be undone.");
  if (!(await confirm("Erase the activity record?", body, "Erase", "danger"))) return;
  await send("DELETE", ["activity"]);
  toast("The activity record is erased.");
}

/** @type {import("../store.js").Page} */
export default {
  name: "activity",
  title: "Activity",
  lead: "Each call, with secrets masked and content left out. It never leaves this computer.",
  icon: "M3 12h4l3-7 4 14 3-7h4",
  group: "Setup",
  topics: ["activity"],
  load: () =>
    Promise.all([
      get(`usage?days=${DAYS}`),
      newest("activity", views.calls.limit),
      newest("security-events", views.events.limit),
    ]),
  render([usage, calls, events]) {
    const about = (/** @type {string} */ key, /** @type {string} */ text) => h("div.about", null, clipped(key, text));
    const callRows = calls.map((/** @type {any} */ call) => [
      moment(call.at),
      call.client,
      h("code", null, call.tool),
      about(`call ${call.id}`, call.summary),
      badge(words(call.code ?? call.outcome), TONES[/** @type {"ok"} */ (call.outcome)]),
      duration(call.duration_ms),
    ]);
    const eventRows = events.map((/** @type {any} */ event) => [
      moment(event.at),
      words(event.kind),
      event.client,
      about(`event ${event.id}`, event.detail),
    ]);
    const none = store.status.recording
      ? empty("No calls are recorded", "They appear here as agents make them.")
      : empty("Recording is off", ["Switch it on in ", linkTo("settings", "Settings"), "."]);
    return [
      usage.days.length > 0 && [
        daily(usage.days),
        hourly(usage.hours),
        h("div.pair", null, ranking("tool", usage.tools), ranking("client", usage.clients)),
      ],
      card(
        "Recent calls",
        [
          calls.length
            ? table("Recent calls", ["When", "Client", "Tool", "About", "Outcome", "Took#"], callRows)
            : none,
          calls.length === views.calls.limit && showMore(views.calls),
        ],
        calls.length + events.length > 0 && button("Erase all", erase, { class: "quiet" }),
      ),
      card(
        "Security events",
        events.length
          ? [
              table("Security events", ["When", "Event", "Client", "Detail"], eventRows),
              events.length === views.events.limit && showMore(views.events),
            ]
          : empty("None", "Your answers, refused paths and addresses, and attempts to send a secret are listed here."),
      ),
    ];
  },
};
