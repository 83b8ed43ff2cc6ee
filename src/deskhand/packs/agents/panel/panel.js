// The panel. It shows the result that opened it, and asks for more only when the person presses a button.

import { element, h, patch } from "../../../server/dashboard/dom.js";
import { callTool, connect, dataOf } from "./host.js";
import { picker } from "./picker.js";

/** @type {{overview: any, at: Date | null, providers: any[] | null, choice: any, busy: boolean, said: string}} */
const seen = { overview: null, at: null, providers: null, choice: null, busy: false, said: "" };
const short = new Intl.NumberFormat("en", { notation: "compact" });

/** @param {() => unknown} work */
async function attempt(work) {
  Object.assign(seen, { busy: true, said: "" });
  draw();
  try {
    await work();
  } catch (error) {
    seen.said = /** @type {Error} */ (error).message;
  }
  seen.busy = false;
  draw();
}

/** @param {any} overview */
function take(overview) {
  Object.assign(seen, { overview, at: new Date() });
}

async function edit() {
  seen.providers = (await callTool("deskhand_panel_providers")).providers;
  seen.choice = seen.overview.default_agent;
}

async function save() {
  Object.assign(seen.overview, await callTool("deskhand_panel_save", seen.choice));
  seen.providers = null;
}

/**
 * @param {string} label
 * @param {() => unknown} work
 */
function button(label, work) {
  const onclick = () => seen.busy || attempt(work);
  return h("button", { key: label, type: "button", "aria-disabled": seen.busy && "true", onclick }, label);
}

/**
 * @param {string} title
 * @param {string} aside
 * @param {import("../../../server/dashboard/dom.js").Child} body
 */
function section(title, aside, body) {
  return h("section", { key: title }, h("header", null, h("h2", null, title), h("span.soft", null, aside)), body);
}

/**
 * @param {string} key
 * @param {string} left
 * @param {string} right
 */
function line(key, left, right) {
  return h("li", { key }, h("bdi", null, left), h("span.soft", null, right));
}

/** @param {any} today */
function activity(today) {
  if (!today) return section("Today", "", h("p.soft", null, "Activity is not recorded."));
  const rows = today.tools.map((/** @type {any} */ each) => line(each.tool, each.tool, each.calls));
  const body = rows.length ? h("ul", null, rows) : h("p.soft", null, "No calls yet.");
  return section("Today", `${today.calls} ${today.calls === 1 ? "call" : "calls"}, ${today.problems} not done`, body);
}

/** @param {any} summary */
function agents({ agents: recent, running, queued }) {
  const rows = recent.map((/** @type {any} */ agent) =>
    line(agent.agent_id, agent.label, `${agent.provider}, ${agent.status.replaceAll("_", " ")}`),
  );
  const body = rows.length ? h("ul", null, rows) : h("p.soft", null, "Nothing has been delegated.");
  return section("Agents", `${running} running, ${queued} queued`, body);
}

/** @param {{day: string, total: number}[]} days */
function tokens(days) {
  const most = Math.max(1, ...days.map(({ total }) => total));
  const bars = days.map(({ day, total }) =>
    h(
      "li",
      { key: day },
      h("span.soft", null, short.format(total)),
      h("span.bar", { style: { height: `${(total / most) * 56}px` } }),
      new Date(`${day}T12:00`).toLocaleDateString("en", { weekday: "short" }),
    ),
  );
  const sum = days.reduce((all, { total }) => all + total, 0);
  return section("Agents' tokens", `${short.format(sum)} in seven days`, h("ul.days", null, bars));
}

/** @param {any} overview */
function defaultAgent(overview) {
  const { provider, model, reasoning } = overview.default_agent;
  const aside = `Notifications ${overview.notifications ? "on" : "off"}`;
  if (!seen.providers) {
    const words = [provider || "The first provider that is ready", model, reasoning].filter(Boolean).join(", ");
    return section("Default agent", aside, h("div.row", null, h("p", null, words), button("Change", edit)));
  }
  const changed = (/** @type {any} */ choice) => attempt(() => Object.assign(seen, { choice }));
  const cancel = () => Object.assign(seen, { providers: null });
  const buttons = h("div.row", null, button("Cancel", cancel), button("Save", save));
  return section("Default agent", aside, [picker(seen.providers, seen.choice, changed), buttons]);
}

function draw() {
  const { overview, at } = seen;
  const when = at?.toLocaleTimeString([], { timeStyle: "short" });
  const about = overview ? `Version ${overview.version}, ${overview.profile} profile. As of ${when}.` : "No data yet.";
  const refresh = button("Refresh", async () => take(await callTool("deskhand_panel")));
  patch(element("panel"), [
    h("header", null, h("div", null, h("h1", null, "Deskhand"), h("p.soft", null, about)), refresh),
    h("p.said", { role: "alert" }, seen.said),
    overview &&
      h(
        "div.grid",
        null,
        activity(overview.today),
        agents(overview.agents),
        tokens(overview.agents.days),
        defaultAgent(overview),
      ),
  ]);
}

draw();
connect({ "ui/notifications/tool-result": (result) => attempt(() => take(dataOf(result))) });
