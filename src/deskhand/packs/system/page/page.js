import { get, send } from "/api.js";
import { h } from "/dom.js";
import { ago, counted } from "/format.js";
import {
  badge,
  button,
  card,
  confirm,
  download,
  empty,
  list,
  row,
  showMore,
  toast,
  useStylesheet,
  verbatim,
  withCommands,
} from "/parts.js";
import { isUpdating, updates } from "./updates.js";

useStylesheet("/packs/system/page.css");

const LINES_SHOWN = 200;
const FOLLOW_MS = 700;
const FRESH_MS = 60_000;
const VERDICTS = { fail: ["failed", "bad"], warn: ["warning", "warn"], ok: ["ok", "good"], off: ["off", ""] };
/** The checks take a moment and may ask the public address, so they are not made again at every live update. */
const view = { log: "server", limit: LINES_SHOWN, report: /** @type {any} */ (null), at: 0, of: "" };

/** @param {string} name */
function chooseLog(name) {
  Object.assign(view, { log: name, limit: LINES_SHOWN });
}

/** @param {string} name */
function showLog(name) {
  chooseLog(name);
  document.getElementById("logs")?.scrollIntoView();
}

async function restart() {
  if (!(await confirm("Restart Deskhand?", "Running jobs end. Clients connect again by themselves.", "Restart")))
    return;
  await send("POST", ["restart"]);
  toast("Deskhand is restarting.");
}

/** @param {{label: string, post?: string[], page?: string, log?: string}} fix */
function fixButton({ label, post, page, log }) {
  if (page) return button(label, () => (location.hash = `#/${page}`));
  if (log) return button(label, () => showLog(log));
  return button(label, async () => {
    await (post?.[0] === "restart" ? restart() : send("POST", post ?? []));
    view.at = 0;
  });
}

/**
 * @param {any} check
 * @param {number} place
 */
function one(check, place) {
  const [word, tone] = VERDICTS[/** @type {"ok"} */ (check.verdict)];
  const detail = [h("p", null, withCommands(check.detail)), check.fix && h("p", null, withCommands(check.fix))];
  return row(`${check.id} ${place}`, check.title, detail, [check.button && fixButton(check.button), badge(word, tone)]);
}

/** @param {any} bundle */
async function offerBundle(bundle) {
  const text = `${JSON.stringify(bundle, null, 2)}\n`;
  const about = h("p", null, "This is all of it. It is saved on this computer, and sent nowhere.");
  if (await confirm("Support bundle", [about, verbatim("The bundle", text)], "Save"))
    download("deskhand-support.json", text);
}

/** @param {Record<string, string>} versions */
async function copyVersions(versions) {
  const lines = Object.entries(versions).map(([name, value]) => `${name}: ${value}`);
  await navigator.clipboard.writeText(lines.join("\n"));
  toast("The versions are copied.");
}

/** @param {any} report */
function attention(report) {
  const rows = ["fail", "warn"].flatMap((verdict) =>
    report.checks.filter((/** @type {any} */ check) => check.verdict === verdict),
  );
  const made = `${counted(report.checks.length, "check")}, made ${ago(view.at / 1000)}.`;
  return card(
    "Needs attention",
    list(rows.map(one), empty("All is well", made)),
    h(
      "div.actions",
      null,
      button("Check again", () => (view.at = 0)),
      button("Restart", restart),
    ),
  );
}

/** @param {any} report */
function rest(report) {
  const rows = report.checks.filter(
    (/** @type {any} */ check) => ["ok", "off"].includes(check.verdict) && check.id !== "system.update",
  );
  const actions = [
    button("Copy versions", () => copyVersions(report.versions), { class: "quiet" }),
    button("Support bundle", () => offerBundle(report.bundle), { class: "quiet" }),
  ];
  return card("Other checks", list(rows.map(one)), h("div.actions", null, actions));
}

/**
 * @param {any[]} logs
 * @param {{lines: string[], has_more: boolean}} tail
 */
function logCard(logs, { lines, has_more }) {
  const offered = logs.filter((log) => log.bytes !== 0 || log.name === view.log);
  const choice = (/** @type {any} */ log) =>
    button(log.name, () => chooseLog(log.name), { class: "quiet", "aria-pressed": String(log.name === view.log) });
  const { limit } = logs.find((log) => log.name === view.log);
  return card(
    "Logs",
    h(
      "div.health-log",
      { id: "logs" },
      has_more && showMore(view, "Show earlier lines"),
      lines.length ? verbatim(`The ${view.log} log`, lines.join("\n")) : h("p", null, "It is empty."),
      h("p.footnote", null, `Secrets are masked. Limit: ${limit}.`),
    ),
    h("div.actions.health-logs", null, offered.map(choice)),
  );
}

/** @type {import("/store.js").Page} */
export default {
  name: "health",
  title: "Health",
  lead: "Whether Deskhand has all that it needs, and how to mend what it lacks.",
  icon: "M12 20l-7.2-7.4a4.7 4.7 0 0 1 7.2-6 4.7 4.7 0 0 1 7.2 6z",
  group: "Setup",
  again: ({ update }) => isUpdating(update) && FOLLOW_MS,
  topics: ["clients"],
  async load() {
    const [update, logs, tail, status] = await Promise.all(
      ["update", "logs", `logs/${view.log}?lines=${view.limit}`, "status"].map(get),
    );
    const of = JSON.stringify([status, update.last?.result, update.available]);
    if (of !== view.of || Date.now() - view.at > FRESH_MS) {
      Object.assign(view, { report: await get("health"), at: Date.now(), of });
    }
    return { report: view.report, update, logs, tail };
  },
  render: ({ report, update, logs, tail }) => [attention(report), updates(update), rest(report), logCard(logs, tail)],
};

addEventListener("hashchange", () => (view.of = ""));
