// The Coherence page: documents whose sources have changed, and who else may say that this is fine.

import { get, send } from "/api.js";
import { h } from "/dom.js";
import { drafted, keep } from "/drafts.js";
import { counted, moment, path } from "/format.js";
import { action, badge, button, card, confirm, empty, linkTo, list, reporting, row, toast } from "/parts.js";
import { difference, EVERY_PLACE, named } from "./parts.js";

/** @type {Record<string, string[]>} */
const STATES = {
  "version-stale": ["source changed", "warn"],
  diverged: ["source diverged", "bad"],
  waived: ["waived"],
};
const DAYS = [7, 1, 30, 90];
// No event tells of a change that another program makes to a file that is not open.
const LOOK_MS = 3000;
/** @type {Map<string, {of: string, found: any}>} The edges that are opened, with what changed in the source. */
const opened = new Map();
const keyOf = (/** @type {any} */ edge) => `${edge.txf} ${edge.input}`;
const namesOf = (/** @type {any} */ edge) => `${path(edge.upstream_path)} for ${path(edge.downstream_path)}`;
const field = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (document.getElementById(id)).value;
const options = (/** @type {any[]} */ values, /** @type {(value: any) => string} */ label) =>
  values.map((value) => h("option", { key: value, value }, label(value)));

/**
 * @param {any} edge
 * @param {object} answer
 */
function resolve({ txf, input, upstream_rev }, answer) {
  return send("POST", ["coherence", "resolve"], { txf, input, upstream_rev, ...answer });
}

/**
 * @param {any} edge
 * @param {number} [limit]
 */
async function compare(edge, limit = 200) {
  const found = await get(
    `coherence/difference?${new URLSearchParams({ txf: edge.txf, input: edge.input, limit: String(limit) })}`,
  );
  opened.set(keyOf(edge), { of: edge.upstream_rev, found });
}

/** @param {string} id */
async function open(id) {
  await send("POST", ["documents", "open"], { document_id: id });
  location.hash = "#/documents";
}

/** @param {any} edge */
async function waive(edge) {
  const lasting = (/** @type {number} */ days) =>
    days ? `For ${counted(days, "day")}` : "Until the source changes again";
  const body = [
    h("input", {
      id: "waiver",
      "aria-label": "Reason",
      placeholder: "Why it may stay out of date",
      ...drafted(`waiver ${keyOf(edge)}`),
    }),
    h("select", { id: "waiver-days", "aria-label": "How long" }, options([0, 7, 30, 90], lasting)),
  ];
  if (await confirm("Waive this source?", body, "Waive")) {
    await resolve(edge, { resolution: "waive", reason: field("waiver"), days: Number(field("waiver-days")) || null });
    keep(`waiver ${keyOf(edge)}`);
    toast(`Waived ${namesOf(edge)}.`);
  }
}

/** @param {any} edge */
function stale(edge) {
  const file = (/** @type {"upstream" | "downstream"} */ end) =>
    h("button.file-link", { type: "button", onclick: action(() => open(edge[end])) }, path(edge[`${end}_path`]));
  const [state, tone] = STATES[edge.state];
  const waiver = edge.reason && ` · ${named({ client: edge.resolved_by })}: ${edge.reason}`;
  const shown = opened.get(keyOf(edge));
  const toggle = () => opened.delete(keyOf(edge)) || compare(edge);
  const accept = () => resolve(edge, { resolution: "accept-newer" });
  return row(
    // What is accepted is one revision of the source, so a row for the next is another row.
    `${keyOf(edge)} ${edge.upstream_rev}`,
    file("downstream"),
    ["From ", file("upstream"), ` · ${named(edge)}`, waiver],
    [
      badge(state, tone),
      button("What changed", toggle, { class: "quiet", "aria-expanded": String(!!shown) }),
      reporting("Accept", accept, `Accepted ${namesOf(edge)}.`, { title: "It still holds as it is" }),
      edge.state !== "waived" && button("Waive", () => waive(edge), { class: "quiet" }),
    ],
    shown && difference(shown.found, () => compare(edge, EVERY_PLACE)),
  );
}

/** @param {any} data */
function grants({ grants, clients, workspaces }) {
  const onsubmit = action((event) =>
    send("POST", ["coherence", "grants"], Object.fromEntries(new FormData(event.currentTarget))),
  );
  const one = (/** @type {any} */ grant) =>
    row(
      grant.id,
      grant.client,
      `${path(grant.root)} · until ${moment(grant.until)}`,
      reporting(
        "Revoke",
        () => send("DELETE", ["coherence", "grants", grant.id]),
        `Revoked the grant to ${grant.client}.`,
      ),
    );
  const form = h(
    "form.actions.granting",
    { onsubmit },
    h("select", { name: "client", "aria-label": "Client" }, options(clients, String)),
    h("select", { name: "root", "aria-label": "Workspace" }, options(workspaces, path)),
    h(
      "select",
      { name: "days", "aria-label": "How long" },
      options(DAYS, (days) => counted(days, "day")),
    ),
    h("button.button", { type: "submit" }, "Grant"),
  );
  const advice = ["A grant goes to a client with its own token. ", linkTo("clients", "Connect one"), " first."];
  return card("Agents that may accept or waive for you", [
    list(grants.map(one)),
    clients.length && workspaces.length ? form : empty("Only you can", advice),
  ]);
}

/** @type {import("/store.js").Page} */
export default {
  name: "coherence",
  title: "Coherence",
  lead: "Documents that were written from sources which have changed since.",
  icon: "M4 4h6v6H4zM14 14h6v6h-6zM7 10v4a3 3 0 0 0 3 3h4M14 7h6M17 4v6",
  topics: ["documents", "changes"],
  again: () => LOOK_MS,
  async load() {
    const data = await get("coherence");
    for (const edge of data.edges) {
      if (opened.has(keyOf(edge)) && opened.get(keyOf(edge))?.of !== edge.upstream_rev) await compare(edge);
    }
    return data;
  },
  render(data) {
    const rows = data.edges.filter((/** @type {any} */ edge) => edge.state !== "fresh").map(stale);
    const advice = data.edges.length
      ? `${counted(data.edges.length, "source")} checked. This page looks again every few seconds.`
      : "When an agent reads documents and then writes one, they are tracked here as its sources.";
    return [card("Out of date", list(rows, empty("Nothing is out of date", advice))), grants(data)];
  },
};
