import { get, send } from "../api.js";
import { h } from "../dom.js";
import { moment, path } from "../format.js";
import { badge, button, card, command, confirm, empty, list, reporting, row, toast, withCommands } from "../parts.js";
import { store } from "../store.js";
import { remote } from "./remote.js";

/** @type {Record<string, [string, string]>} */
const STATES = {
  valid: ["connected", "good"],
  partial: ["partly connected", "warn"],
  waiting: ["entry waits", ""],
  path_moved: ["path moved", "warn"],
  token_invalid: ["token not valid", "warn"],
  unreadable: ["unreadable", "bad"],
};

/** @type {Record<string, string>} They come after the list, since asking the programs can take seconds. */
let versions = {};
/** @type {Map<string, {ok?: boolean, message: string}>} Each client's last test, until its entry changes. */
const trials = new Map();

async function loadVersions() {
  versions = await get("client-versions").catch(() => versions);
  store.redraw();
}

/** @param {any} visit */
function visited({ at, name, version }) {
  return [`Last connected ${moment(at)}, as `, h("bdi", null, `${name} ${version}`)];
}

/** @param {any} app */
function outcome(app) {
  const trial = trials.get(app.name);
  const tone = trial?.ok === undefined ? "" : trial.ok ? "good" : "bad";
  const said = trial && [tone && badge(trial.ok ? "passed" : "failed", tone), " ", withCommands(trial.message)];
  return h("div", { role: "status" }, said && h("p.row-detail.trial", null, said));
}

/** @param {any} app */
function client(app) {
  const change = (/** @type {string} */ how, body = {}) => {
    trials.delete(app.name);
    return send("POST", ["clients", app.name, how], body);
  };
  const connect = async () => {
    const done = await change("connect", { force: !app.installed });
    if (!done.installed) toast(`${app.title} was not found on this computer. Its entry waits for it.`, "warn");
    else toast(withCommands(`${app.title} is connected. ${done.next_step} ${done.note ?? ""}`), "good");
  };
  const addHooks = async () => {
    const done = await change("connect", { hooks: true });
    toast(`What ${app.title}'s own tools do can be undone, once you quit it and open it again. ${done.note ?? ""}`);
  };
  const test = async () => {
    trials.set(app.name, { message: "Starting its entry…" });
    store.redraw();
    const failed = (/** @type {Error} */ error) => ({ ok: false, message: error.message });
    trials.set(app.name, await send("POST", ["clients", app.name, "test"]).catch(failed));
  };
  const has = app.state === "valid";
  const broken = ["path_moved", "token_invalid"].includes(app.state) || (has && Boolean(app.detail));
  const named = (/** @type {string} */ verb) => ({ "aria-label": `${verb} ${app.title}` });
  const title = [app.title, versions[app.name] && h("span.client-version", null, ` ${versions[app.name]}`)];
  const detail = [
    h("div", null, app.detail ?? path(app.path)),
    has && h("div", null, app.last_visit ? visited(app.last_visit) : "No connection from it has been seen yet"),
  ];
  const state = has && app.detail ? "partial" : has && !app.installed ? "waiting" : app.state;
  const trailing = [
    state in STATES && badge(...STATES[state]),
    app.hooks === "installed" && badge("hooks", "good"),
    has && ["absent", "broken"].includes(app.hooks) && button("Add hooks", addHooks, named("Add hooks to")),
    app.state === "absent" &&
      (app.installed
        ? button("Connect", connect, { class: "primary", ...named("Connect") })
        : button("Add entry", connect, named("Add entry for"))),
    broken && button("Repair", connect, { class: "primary", ...named("Repair") }),
    has && button("Test", test, named("Test")),
    (broken || has) &&
      reporting("Disconnect", () => change("disconnect"), `Disconnected ${app.title}.`, named("Disconnect")),
  ];
  return row(app.name, title, detail, trailing, outcome(app));
}

/**
 * @param {any} token
 * @param {any} limits
 * @param {any} visit
 */
function credential(token, limits, visit) {
  const revoke = async () => {
    const body = h(
      "p",
      null,
      "Its approvals are withdrawn, its jobs stop, and its next request is refused. What it changed can still be undone.",
    );
    if (!(await confirm(`Revoke ${token.name}?`, body, "Revoke", "danger"))) return;
    await send("DELETE", ["tokens", token.name]);
    toast(`Revoked ${token.name}.`);
  };
  return row(
    token.name,
    token.name,
    [
      `Made ${moment(token.created_at)}${limits ? `. Held to ${limits.in_words}` : ""}`,
      visit?.at >= token.created_at && [". ", visited(visit)],
    ],
    [
      token.approves_in_client && badge("answers approvals in the client", "accent"),
      button("Revoke", revoke, { "aria-label": `Revoke ${token.name}` }),
    ],
  );
}

/** @type {import("../store.js").Page} */
export default {
  name: "clients",
  title: "Clients",
  lead: "Each client gets its own token, which is how its changes are told apart.",
  icon: "M9 3v5M15 3v5M6 8h12v4a6 6 0 0 1-12 0zM12 18v3",
  group: "Setup",
  topics: ["clients"],
  load() {
    loadVersions();
    return Promise.all(["clients", "public", "grants"].map(get));
  },
  render([{ apps, tokens, limits, visits }, endpoint, grants]) {
    const found = (/** @type {boolean} */ installed) =>
      apps.filter((/** @type {any} */ app) => app.installed === installed).map(client);
    const how = ["Connecting a client makes one. For any other, run ", command("deskhand token new NAME"), "."];
    return [
      card(
        "On this computer",
        list(found(true), empty("No client was found", "Install one and open it once. It then appears here.")),
      ),
      remote(endpoint, grants),
      card(
        "Tokens",
        list(
          tokens.map((/** @type {any} */ token) => credential(token, limits[token.name], visits[token.name])),
          empty("No tokens", how),
        ),
      ),
      found(false).length > 0 && card("Not found here", list(found(false))),
    ];
  },
};
