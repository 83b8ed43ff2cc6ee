import { get, send } from "../api.js";
import { h } from "../dom.js";
import { moment, path } from "../format.js";
import { badge, button, card, command, confirm, empty, list, reporting, row, toast } from "../parts.js";
import { remote } from "./remote.js";

/** @type {Record<string, [string, string]>} */
const STATES = {
  valid: ["connected", "good"],
  path_moved: ["path moved", "warn"],
  token_invalid: ["token not valid", "warn"],
  unreadable: ["unreadable", "bad"],
};

/** @param {any} app */
function client(app) {
  const connect = async () => {
    const done = await send("POST", ["clients", app.name, "connect"]);
    toast(`${app.title} is connected. Quit it and open it again. ${done.note ?? ""}`);
  };
  const disconnect = () => send("POST", ["clients", app.name, "disconnect"]);
  const addHooks = async () => {
    const done = await send("POST", ["clients", app.name, "connect"], { hooks: true });
    toast(`What ${app.title}'s own tools do can be undone, once you quit it and open it again. ${done.note ?? ""}`);
  };
  const broken = ["path_moved", "token_invalid"].includes(app.state);
  return row(app.name, app.title, app.detail ?? path(app.path), [
    app.state in STATES && badge(...STATES[app.state]),
    app.hooks === "installed" && badge("hooks", "good"),
    app.state === "valid" &&
      ["absent", "broken"].includes(app.hooks) &&
      button("Add hooks", addHooks, { "aria-label": `Add hooks to ${app.title}` }),
    app.state === "absent" &&
      button("Connect", connect, { class: app.installed && "primary", "aria-label": `Connect ${app.title}` }),
    broken && button("Repair", connect, { class: "primary", "aria-label": `Repair ${app.title}` }),
    (broken || app.state === "valid") &&
      reporting("Disconnect", disconnect, `Disconnected ${app.title}.`, { "aria-label": `Disconnect ${app.title}` }),
  ]);
}

/**
 * @param {any} token
 * @param {any} limits
 */
function credential(token, limits) {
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
    `Made ${moment(token.created_at)}${limits ? `. Held to ${limits.in_words}` : ""}`,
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
  load: () => Promise.all(["clients", "public", "grants"].map(get)),
  render([{ apps, tokens, limits }, endpoint, grants]) {
    const found = (/** @type {boolean} */ installed) =>
      apps.filter((/** @type {any} */ app) => app.installed === installed).map(client);
    const how = ["Connecting a client makes one. For any other, run ", command("deskhand token new NAME"), "."];
    return [
      card(
        "On this computer",
        list(found(true), empty("No client was found", "Install one, or connect one below before you do.")),
      ),
      remote(endpoint, grants),
      card(
        "Tokens",
        list(
          tokens.map((/** @type {any} */ token) => credential(token, limits[token.name])),
          empty("No tokens", how),
        ),
      ),
      found(false).length > 0 && card("Not found here", list(found(false))),
    ];
  },
};
