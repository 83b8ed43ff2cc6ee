import { get, send } from "../api.js";
import { h } from "../dom.js";
import { counted, moment, path, words } from "../format.js";
import { badge, banner, button, card, confirm, empty, linkTo, list, row, toast, verbatim } from "../parts.js";
import { store } from "../store.js";

const PAGE = 50;
const FILES_SHOWN = 100;
const LINES_SHOWN = 1500;
const VERBS = { created: "Restore", changed: "Revert", moved: "Move back", deleted: "Remove" };
const view = { client: "", limit: PAGE, clients: new Set() };
/** @type {Map<string, any[]>} The diffs that are open. */
const diffs = new Map();

/** @param {any} entry */
export function describe(entry) {
  if (entry.origin === "command") return h("code.line", null, `$ ${entry.summary}`);
  const more = entry.path_count > 1 ? ` and ${entry.path_count - 1} more` : "";
  const [first = "", second = ""] = entry.paths.map(path);
  return h("span.line", null, entry.summary ?? (entry.tool === "move_file" ? `${first} → ${second}` : first + more));
}

/**
 * Shows what an undo would do, and does it if the person agrees.
 * @param {string} title
 * @param {{transaction_id: string} | {session: string}} what
 */
async function undo(title, what) {
  const preview = await send("POST", ["undo"], { ...what, preview: true });
  const steps = Object.entries(VERBS).flatMap(([key, verb]) =>
    (preview.changes[key] ?? []).map((/** @type {string} */ line) =>
      h("li", null, h("span.verb", null, verb), h("code", null, line.split(" -> ").map(path).join(" → "))),
    ),
  );
  const forced = preview.conflicts.length > 0;
  const body = [
    forced &&
      banner(
        "warn",
        `Changed since: ${preview.conflicts.map(path).join(", ")}. Undoing overwrites those edits; you can undo that too.`,
      ),
    steps.length ? h("ul.steps", { tabindex: 0 }, steps) : h("p", null, "No file would change."),
    preview.changes.more && h("p", null, `And ${preview.changes.more.toLocaleString()} more.`),
    preview.undone.length > 1 && h("p", null, `${counted(preview.undone.length, "change")} are undone together.`),
    Object.entries(preview.not_restored).map(([name, why]) => h("p", null, `${path(name)} stays as it is: ${why}.`)),
    Object.entries(preview.left_out).map(([id, why]) => h("p", null, `Part or all of ${id} is left out, since ${why}.`)),
    preview.uncertain.length > 0 &&
      h("p", null, `These may be your own work, and stay as they are: ${preview.uncertain.map(path).join(", ")}.`),
  ];
  const yes = preview.undone.length ? (forced ? "Overwrite and undo" : "Undo") : null;
  if (await confirm(title, body, yes, forced ? "danger" : "primary")) {
    await send("POST", ["undo"], { ...what, force: forced, expected: preview.undone });
    toast("Undone.");
  }
}

/** @param {string} patch */
function hunks(patch) {
  const lines = patch.slice(0, -1).split("\n");
  const kinds = { "+": "ins", "-": "del", "@": "span.hunk" };
  return [
    lines.slice(0, LINES_SHOWN).map((line) => h(kinds[/** @type {"+"} */ (line[0])] ?? "span", null, line)),
    lines.length > LINES_SHOWN && h("span.hunk", null, `${lines.length - LINES_SHOWN} more lines: see deskhand diff`),
  ];
}

/** @param {any[]} files */
function diff(files) {
  const tones = { created: "good", deleted: "bad" };
  const one = (/** @type {any} */ file) =>
    h(
      "div.file",
      null,
      h(
        "div.file-head",
        null,
        badge(file.verb, tones[/** @type {"created"} */ (file.verb)]),
        h("code", null, path(file.path)),
        h("span", null, file.note),
      ),
      file.patch && verbatim(`Changes to ${file.path}`, hunks(file.patch)),
    );
  const more = files.length > FILES_SHOWN && h("p", null, "More files changed. deskhand diff shows them all.");
  return h(
    "div.diff",
    null,
    files.length ? files.slice(0, FILES_SHOWN).map(one) : h("p", null, "No file differs."),
    more,
  );
}

/** @param {any} entry */
function change(entry) {
  const id = entry.transaction_id;
  const open = diffs.get(id);
  const toggle = async () =>
    diffs.delete(id) || diffs.set(id, await get(`history/${id}/diff?limit=${FILES_SHOWN + 1}`));
  const facts = [moment(entry.at), entry.tool, counted(entry.path_count, "path"), id];
  const trailing = [
    entry.overlaps && badge("overlaps another"),
    entry.uncertain && badge("part may be yours"),
    entry.state !== "done"
      ? badge(words(entry.state), entry.state === "running" ? "accent" : "")
      : !entry.undoable && badge("cannot be undone", "warn"),
    button(open ? "Hide diff" : "Diff", toggle, { key: "diff", class: "quiet", "aria-expanded": String(!!open) }),
    entry.undoable && button("Undo", () => undo("Undo this change?", { transaction_id: id })),
  ];
  return row(id, describe(entry), facts.join(" · "), trailing, open && diff(open));
}

/** @param {any[]} run Consecutive changes of one session, newest first. */
function session(run) {
  const { client, session: id } = run[0];
  const whole = id && run.some((entry) => entry.undoable && ["change", "command"].includes(entry.origin));
  return h(
    "section.card.run",
    { key: run.at(-1).transaction_id },
    h(
      "div.card-head",
      null,
      h("h2", null, client === "person" ? "You" : client, id && h("code.id", null, id)),
      whole &&
        button("Undo session", () => undo("Undo all that this session changed?", { session: id }), { class: "quiet" }),
    ),
    list(run.map(change)),
  );
}

/** @type {import("../store.js").Page} */
export default {
  name: "changes",
  title: "Changes",
  lead: "Everything that agents changed, commands included. An undo can itself be undone.",
  icon: "M4 12a8 8 0 1 0 2.5-5.8L4 8.5M4 4v4.5h4.5M12 8v4l3 2",
  topics: ["changes", "jobs"],
  load: () =>
    get(`history?${new URLSearchParams({ limit: String(view.limit), ...(view.client && { client: view.client }) })}`),
  render(entries) {
    if (!entries.length && !view.client) {
      const advice = [
        "Ask an agent to edit a file, and it appears here with its diff. ",
        linkTo("clients", "Connect a client"),
        " first if you have none.",
      ];
      return card("Timeline", empty("No changes yet", advice));
    }
    /** @type {any[][]} */
    const runs = [];
    for (const entry of entries) {
      view.clients.add(entry.client);
      const last = runs.at(-1);
      if (last && last[0].session === entry.session && last[0].client === entry.client) last.push(entry);
      else runs.push([entry]);
    }
    const onchange = (/** @type {any} */ event) => {
      view.client = event.target.value;
      store.refresh();
    };
    const options = ["", ...view.clients].map((name) => h("option", { key: name, value: name }, name || "All clients"));
    return [
      h("div.toolbar", null, h("select", { "aria-label": "Client", value: view.client, onchange }, options)),
      h("div.timeline", null, runs.map(session)),
      entries.length === view.limit &&
        h(
          "div.toolbar",
          { key: "more" },
          button("Show older", () => (view.limit += PAGE)),
        ),
    ];
  },
};
