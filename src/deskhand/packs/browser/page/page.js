import { get, send } from "/api.js";
import { h } from "/dom.js";
import { ago, chat } from "/format.js";
import { badge, button, card, command, empty, linkTo, list, reporting, row } from "/parts.js";

/** @type {Record<string, string>} */
const NAMES = { deskhand: "Deskhand's browser", chrome: "Your Chrome", safari: "Safari" };

/** @type {(tab: any, props?: object) => import("/dom.js").Child} */
const showButton = (tab, props) =>
  tab?.can_show &&
  button("Show tab", () => send("POST", ["browser", "tabs", tab.tab_handle, "show"]), {
    "aria-label": `Show tab on ${tab.site}`,
    ...props,
  });

/** @type {(step: any, tab: any) => import("/dom.js").Child} */
function checkpoint(step, tab) {
  const done = button("Done", () => send("POST", ["browser", "checkpoints", step.checkpoint_id, "done"]));
  const facts = [
    step.client,
    step.category,
    step.site,
    ago(step.at),
    !tab?.can_show && "this browser has no window to show",
  ];
  return row(step.checkpoint_id, step.message || "A step needs you", facts.filter(Boolean).join(" · "), [
    showButton(tab, { class: "primary" }),
    done,
  ]);
}

/** @param {any} tab */
function one(tab) {
  const closed = `Closed ${tab.tab_handle}, on ${tab.site}.`;
  const close = reporting("Close", () => send("DELETE", ["browser", "tabs", tab.tab_handle]), closed, {
    class: "quiet",
    "aria-label": `Close tab on ${tab.site}`,
  });
  const state = tab.working ? badge("working", "accent") : badge(tab.held ? "in use" : "idle");
  const facts = [NAMES[tab.browser], tab.client && chat(tab), `used ${ago(Date.now() / 1000 - tab.idle_seconds)}`];
  return row(tab.tab_handle, [tab.site, h("code.id", null, tab.tab_handle)], facts.filter(Boolean).join(" · "), [
    state,
    showButton(tab),
    close,
  ]);
}

/** @param {any} overview */
function ways({ own, companion, safari }) {
  const ownState = own.program ? badge(own.running ? "running" : "ready", "good") : badge("not found", "warn");
  const ownDetail = own.program ? "A profile of its own, with none of your logins." : "Install Chromium or Chrome.";
  const chromeState = companion.connected
    ? badge("connected", "good")
    : badge(companion.set_up ? "not connected" : "not set up", companion.set_up ? "warn" : "");
  const chromeDetail = companion.connected
    ? "Works with your logins, on sites that you grant by name."
    : ["To let agents use your logins, run ", command("deskhand browser setup"), "."];
  return [
    row("own", NAMES.deskhand, ownDetail, ownState),
    row("chrome", NAMES.chrome, chromeDetail, chromeState),
    ...(safari.available
      ? [row("safari", NAMES.safari, "Needs Settings > Developer > Allow JavaScript from Apple Events.")]
      : []),
  ];
}

/** @type {import("/store.js").Page} */
export default {
  name: "browser",
  title: "Browser",
  lead: "Agents work in background tabs. Only you bring one to the front.",
  icon: "M3 5h18v14H3zM3 9h18M6 7h.01M9 7h.01",
  group: "Runs",
  topics: ["browser", "sessions"],
  load: () => get("browser"),
  render(overview) {
    const { tabs, checkpoints } = overview;
    const tabOf = (/** @type {any} */ step) =>
      tabs.find((/** @type {any} */ tab) => tab.tab_handle === step.tab_handle);
    const advice = ["Allow a site in ", linkTo("settings", "Settings"), ", then ask an agent to open it."];
    return [
      checkpoints.length > 0 &&
        card("Waiting for you", list(checkpoints.map((/** @type {any} */ step) => checkpoint(step, tabOf(step))))),
      card("Tabs", list(tabs.map(one), empty("No agent has a tab open", advice))),
      card("Browsers", list(ways(overview))),
    ];
  },
};
