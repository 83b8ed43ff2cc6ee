// The Review and History panels.

import { get } from "/api.js";
import { h } from "/dom.js";
import { moment } from "/format.js";
import { badge, banner, button, confirm, empty, toast } from "/parts.js";
import { difference, EVERY_PLACE, named } from "./parts.js";
import { act, view } from "./view.js";

const PAGE = 50;
const OPEN_AT_FIRST = 8;
/** @type {Record<string, string>} */
const KINDS = {
  opened: "First seen",
  outside: "Changed in another program",
  typed: "Typed",
  write: "Written",
  transform: "Typography",
  selection: "Selection replaced",
  patch: "Patched",
  file_tool: "Edited",
  command: "Changed during a command",
  undo: "Undone",
  merge: "Merged with the file",
  discard: "Unsaved text discarded",
  restore: "Restored",
  revert: "Change reverted",
  unrevert: "Revert undone",
};
/** @type {Record<string, string>} */
const TONES = { conflict: "bad", kept: "good", resolved: "good", unreviewed: "accent" };
let limit = PAGE;
/** @type {Map<string, boolean>} The differences that the person has opened or closed. */
const toggled = new Map();
/** @type {Map<string, any>} Those that are shown. */
let differences = new Map();

const waits = (/** @type {any} */ version) => ["unreviewed", "conflict"].includes(version.review);
const keyOf = (/** @type {any} */ version) => `${view.panel} ${version.id} ${version.number}`;

/** @param {string} id */
export async function loadHistory(id) {
  const history = await get(`documents/${id}/history?limit=${limit}`);
  const listed = view.panel === "review" ? history.changes : history.versions;
  const first = view.panel === "review" ? listed.filter(waits).slice(0, OPEN_AT_FIRST) : [];
  const wanted = listed.filter((/** @type {any} */ one) => toggled.get(keyOf(one)) ?? first.includes(one));
  const fetched = wanted.map(async (/** @type {any} */ one) => [
    keyOf(one),
    differences.get(keyOf(one)) ??
      (await get(`documents/${id}/versions/${one.id}`).catch((error) => ({ hunks: [], note: error.message }))),
  ]);
  differences = new Map(await Promise.all(fetched));
  return history;
}

/** @param {any} version */
function changed(version) {
  const found = differences.get(keyOf(version));
  const route = `documents/${view.shown}/versions/${version.id}?limit=${EVERY_PLACE}`;
  return found && difference(found, async () => differences.set(keyOf(version), await get(route)));
}

/**
 * @param {any} version
 * @param {string} detail
 * @param {import("/dom.js").Child} actions
 */
function entry(version, detail, actions) {
  const open = differences.has(keyOf(version));
  const toggle = button(open ? "Hide" : "Show", () => toggled.set(keyOf(version), !open), {
    key: "toggle",
    class: "quiet",
    "aria-expanded": String(open),
  });
  const state = version.review !== "unreviewed" && version.review;
  return h(
    "li.entry",
    { key: version.id },
    h(
      "div.entry-head",
      null,
      h("div", null, h("strong", null, KINDS[version.kind] ?? version.kind), h("div.row-detail", null, detail)),
      state && badge(version.review, TONES[version.review]),
      toggle,
    ),
    changed(version),
    actions,
  );
}

/**
 * @param {any} version
 * @param {string} verdict
 */
async function judge(version, verdict) {
  const { review } = await act("POST", ["versions", version.id, "review"], () => ({ verdict }));
  const said = { kept: "Kept", reverted: "Reverted" }[/** @type {"kept"} */ (review)];
  if (said) toast(`${said} the change by ${named(version)} at ${moment(version.at)}.`);
}

/** @param {any} version */
function change(version) {
  const verdict = (/** @type {string} */ label, /** @type {string} */ verdict, tone = "") =>
    button(label, () => judge(version, verdict), { class: tone });
  /** @type {Record<string, import("/dom.js").Child>} */
  const choices = {
    unreviewed: [verdict("Keep", "keep", "primary"), verdict("Revert", "revert")],
    conflict: [verdict("Mark resolved", "resolve", "primary"), verdict("Try again", "revert")],
    kept: verdict("Undo keep", "undo"),
    reverted: verdict("Undo revert", "undo"),
    resolved: verdict("Undo resolve", "undo"),
  };
  return entry(version, `${moment(version.at)} · ${version.tool}`, [
    version.review === "conflict" &&
      h("p.advice", null, "Reverting would overwrite text written since, so nothing was changed. Edit it by hand."),
    version.review === "undone" && h("p.advice", null, "It is no longer in the text: an earlier version came back."),
    h("div.actions", null, choices[version.review]),
  ]);
}

/** @param {any[]} changes One client's. */
function group(changes) {
  const versions = changes.filter((one) => one.review === "unreviewed").map((one) => one.id);
  const keepAll = () => act("POST", ["keep"], () => ({ versions }));
  return h(
    "section",
    { key: named(changes[0]) },
    h(
      "div.group-head",
      null,
      h("h3", null, named(changes[0])),
      versions.length > 1 && button(`Keep all ${versions.length}`, keepAll, { key: "all", class: "quiet" }),
    ),
    h("ul", null, changes.map(change)),
  );
}

async function closeReviewed() {
  const text = "Their Keep and Revert can then no longer be undone. The versions stay in the history.";
  if (await confirm("Close the reviewed changes?", h("p", null, text), "Close reviewed")) {
    await act("POST", ["close-reviewed"]);
  }
}

/** @param {any} history */
export function reviewPanel({ changes, backlog_limit: full }) {
  if (!changes.length) return empty("Nothing to review", "Each change by an agent waits here for Keep or Revert.");
  const clients = [...new Set(changes.map(named))];
  const waiting = changes.filter(waits).length;
  return [
    waiting >= full && banner("warn", `${full} changes wait. Agents cannot edit this until you review some.`),
    clients.map((name) => group(changes.filter((/** @type {any} */ one) => named(one) === name))),
    waiting < changes.length && h("div.panel-foot", null, button("Close reviewed", closeReviewed)),
  ];
}

/** @param {any} version */
function past(version) {
  const restore = (/** @type {string} */ label, /** @type {boolean} */ before) =>
    button(label, async () => {
      await act("POST", ["versions", version.id, "restore"], ({ revision }) => ({ revision, before }));
      toast("Restored. What it replaced is in the history.");
    });
  const tool = version.tool !== "editor" && version.tool;
  return entry(
    version,
    [moment(version.at), named(version), tool].filter(Boolean).join(" · "),
    differences.has(keyOf(version)) &&
      h("div.actions", null, restore("Restore this", false), version.has_before && restore("Restore before it", true)),
  );
}

async function erase() {
  const text =
    "Every earlier version is deleted from this computer, and changes to this document can no longer be reviewed " +
    "or undone. The document and its comments stay.";
  if (await confirm("Erase this document's history?", h("p", null, text), "Erase", "danger")) {
    await act("DELETE", ["history"]);
  }
}

/** @param {any} history */
export function historyPanel({ versions, total }) {
  if (!total) return empty("No versions are kept", "The next change will be.");
  return [
    h("ul", null, versions.map(past)),
    h(
      "div.panel-foot",
      null,
      versions.length < total && button("Show older", () => (limit *= 2)),
      button("Erase history", erase, { class: "quiet" }),
    ),
  ];
}
