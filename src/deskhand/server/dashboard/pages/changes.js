import { get, send } from "../api.js";
import { fileDiff } from "../diff.js";
import { h } from "../dom.js";
import { drafted, keep } from "../drafts.js";
import { chat, counted, day, moment, path, words } from "../format.js";
import {
  action,
  badge,
  button,
  card,
  clipped,
  confirm,
  empty,
  linkTo,
  list,
  row,
  showMore,
  toast,
  verbatim,
} from "../parts.js";
import { store } from "../store.js";
import { undo } from "../undoing.js";

const PAGE = 50;
const FILES_SHOWN = 100;
const FILES_OPEN = 8;
const SHORT_COMMAND = 50;
const view = { client: "", path: "", limit: PAGE, clients: new Set(), projects: new Set() };
/** @typedef {{files: any[], limit: number, ticked: Set<string>}} Opened */
/** @type {Map<string, Opened>} The changes that are open. */
const opened = new Map();

/** @param {any} entry */
export function describe(entry) {
  const id = entry.transaction_id;
  if (entry.origin === "command" && entry.tool !== "turn") return clipped(id, `$ ${entry.summary}`, "code");
  const more = entry.path_count > 1 ? ` and ${entry.path_count - 1} more` : "";
  const [first = "", second = ""] = entry.paths.map(path);
  if (entry.origin === "undo") return clipped(id, first ? `Undo of ${first}${more}` : "Undo");
  return clipped(id, entry.summary ?? (entry.tool === "move_file" ? `${first} → ${second}` : first + more));
}

/** @param {number} bytes */
function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 4);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["bytes", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {string} where */
function showOnly(where) {
  Object.assign(view, { path: where, limit: PAGE });
  opened.clear();
}

/**
 * @param {string} file
 * @param {string} before
 */
async function restore(file, before) {
  const body = h("p", null, `${path(file)} becomes what it was before this change. You can undo that.`);
  if (!(await confirm("Restore this version?", body, "Restore"))) return;
  const done = await send("POST", ["restore"], { path: file, before });
  toast(done.transaction_id ? `Restored ${path(file)}.` : "It is already as it was then.");
}

/**
 * @param {string} id
 * @param {number} limit
 */
async function open(id, limit) {
  const files = await get(`history/${id}/diff?pictures=true&limit=${limit + 1}&path=${encodeURIComponent(view.path)}`);
  opened.set(id, { files, limit, ticked: opened.get(id)?.ticked ?? new Set() });
}

/**
 * @param {any} entry
 * @param {Opened} opened
 */
function details(entry, { files, limit, ticked }) {
  const id = entry.transaction_id;
  const canUndo = entry.state === "done" || entry.state === "partly_undone";
  const timeline = (/** @type {string} */ file) => {
    showOnly(file);
    return open(id, FILES_SHOWN);
  };
  const one = (/** @type {any} */ file) => {
    const onchange = action(() => ticked.delete(file.path) || ticked.add(file.path));
    const label = `Take back ${path(file.path)}`;
    const tick = h("input", { type: "checkbox", checked: ticked.has(file.path), "aria-label": label, onchange });
    const hadText = file.verb === "changed" || (file.verb === "deleted" && file.note !== "folder");
    const isFolded = files.length > FILES_OPEN;
    return fileDiff(file, isFolded, canUndo && entry.path_count > 1 && tick, [
      entry.uncertain?.includes(file.path) && badge("may be yours", "warn"),
      !file.restores &&
        button("Timeline", () => timeline(file.path), {
          class: "quiet",
          "aria-label": `Timeline of ${path(file.path)}`,
        }),
      file.restores &&
        hadText &&
        button("Restore the version before", () => restore(file.restores, id), { class: "quiet" }),
    ]);
  };
  const only = view.path ? [files.find((file) => file.restores)?.restores ?? view.path] : [];
  const takeBack = async () =>
    (await undo(`Undo ${counted(ticked.size, "file")}?`, { transaction_id: id, paths: [...ticked] })) && ticked.clear();
  return h(
    "div.diff",
    null,
    entry.origin === "command" &&
      (entry.summary.length > SHORT_COMMAND || entry.summary.includes("\n")) &&
      h(
        "div.whole-command",
        null,
        verbatim(entry.tool === "turn" ? "The start of the prompt" : "The whole command", entry.summary),
      ),
    entry.lost && h("p", null, `The old content of these is no longer kept: ${entry.lost.map(path).join(", ")}.`),
    files.length ? files.slice(0, limit).map(one) : h("p", null, "No file differs."),
    files.length > limit && showMore({ limit }, "Show more files", () => open(id, limit * 2)),
    h(
      "div.diff-foot",
      null,
      h("span", null, `Kept until ${day(entry.expires_at)}`),
      ticked.size > 0 &&
        button(`Undo ${counted(ticked.size, "ticked file")}`, takeBack, { key: "ticked", class: "primary" }),
      button("Undo all after this", () => undo("Undo all that came after this change?", { to: id, paths: only }), {
        class: "quiet",
      }),
    ),
  );
}

/** @param {any} entry */
function change(entry) {
  const id = entry.transaction_id;
  const shown = opened.get(id);
  const toggle = () => opened.delete(id) || open(id, FILES_SHOWN);
  const facts = [moment(entry.at), entry.tool, counted(entry.path_count, "path"), id];
  const trailing = [
    entry.overlaps && badge("overlaps another"),
    entry.uncertain && badge("part may be yours"),
    entry.state !== "done"
      ? badge(words(entry.state), entry.state === "running" ? "accent" : "")
      : !entry.undoable && badge(entry.lost ? "cannot be wholly undone" : "cannot be undone", "warn"),
    button(shown ? "Hide diff" : "Diff", toggle, { key: "diff", class: "quiet", "aria-expanded": String(!!shown) }),
    (entry.undoable || (entry.lost && entry.path_count > entry.lost.length)) &&
      button("Undo", () => undo("Undo this change?", { transaction_id: id })),
  ];
  return row(id, describe(entry), facts.join(" · "), trailing, shown && details(entry, shown));
}

/**
 * @param {any[]} run Consecutive changes of one session, newest first.
 * @param {any[]} sessions
 */
function session(run, sessions) {
  const { client, session: id } = run[0];
  const label = sessions.find((one) => one.session_id === id)?.label;
  const name = chat({ client, label, project: run[0].project?.split("/").at(-1) });
  const whole = id && run.some((entry) => entry.undoable && ["change", "command"].includes(entry.origin));
  return h(
    "section.card.run",
    { key: run.at(-1).transaction_id },
    h(
      "div.card-head",
      null,
      h("h2", null, client === "person" ? "You" : name, id && h("code.id", null, id)),
      whole &&
        button("Undo session", () => undo("Undo all that this session changed?", { session: id }), { class: "quiet" }),
    ),
    list(run.map(change)),
  );
}

/**
 * @param {string} label
 * @param {string} value
 * @param {string[][]} options Each one's value and words.
 * @param {(value: string) => void} choose
 */
function select(label, value, options, choose) {
  const onchange = action((event) => choose(event.target.value));
  const items = options.map(([name, text]) => h("option", { key: name, value: name }, text));
  return h("select", { key: label, "aria-label": label, value, onchange }, items);
}

function filters() {
  const projects = [...view.projects].sort().map((name) => [name, path(name)]);
  const clients = [...view.clients].map((name) => [name, name === "person" ? "You" : name]);
  const onsubmit = action((event) => {
    showOnly(event.currentTarget.elements.file.value.trim());
    keep("changes file");
  });
  const typed = { name: "file", type: "search", "aria-label": "File or folder", placeholder: "A file or folder" };
  return h(
    "div.toolbar.filters",
    { key: "filters" },
    select("Project", view.projects.has(view.path) ? view.path : "", [["", "All projects"], ...projects], showOnly),
    select("Client", view.client, [["", "All clients"], ...clients], (name) => Object.assign(view, { client: name })),
    h(
      "form.prompt",
      { onsubmit },
      h("input", { ...typed, ...drafted("changes file") }),
      h("button.button", { type: "submit" }, "Find"),
    ),
    view.path && [h("span", null, "Only ", h("code", null, path(view.path))), button("Show all", () => showOnly(""))],
  );
}

/** @param {any} undoStatus */
function holdings(undoStatus) {
  const { history_bytes: used, budget_bytes: budget, baseline_bytes: copies, keep_days: days } = undoStatus;
  const besides = copies ? ` Copies of the workspaces take ${size(copies)}.` : "";
  const text = `The history holds ${size(used)} of ${size(budget)}. Each change is kept for ${counted(days, "day")}.`;
  return h("p.holdings", { key: "holdings" }, text + besides);
}

/** @type {import("../store.js").Page} */
export default {
  name: "changes",
  title: "Changes",
  lead: "Everything that agents changed, commands included. An undo can itself be undone.",
  icon: "M4 12a8 8 0 1 0 2.5-5.8L4 8.5M4 4v4.5h4.5M12 8v4l3 2",
  group: "",
  topics: ["changes", "jobs"],
  async load() {
    const chosen = Object.entries({ limit: String(view.limit), client: view.client, path: view.path });
    const query = new URLSearchParams(chosen.filter(([, value]) => value));
    const [entries, sessions] = await Promise.all([get(`history?${query}`), get("sessions?ended=true")]);
    return { entries, sessions };
  },
  render({ entries, sessions }) {
    const { status } = store;
    if (!entries.length && !view.client && !view.path) {
      const advice = [
        "Ask an agent to edit a file, and it appears here with its diff. ",
        linkTo("clients", "Connect a client"),
        " first if you have none.",
      ];
      return card("Timeline", empty("No changes yet", advice));
    }
    /** @type {any[][]} */
    const runs = [];
    for (const name of status.workspaces) view.projects.add(name);
    for (const entry of entries) {
      view.clients.add(entry.client);
      if (entry.project) view.projects.add(entry.project);
      const last = runs.at(-1);
      if (last && last[0].session === entry.session && last[0].client === entry.client) last.push(entry);
      else runs.push([entry]);
    }
    return [
      filters(),
      holdings(status.undo),
      runs.length
        ? h(
            "div.timeline",
            { key: "timeline" },
            runs.map((run) => session(run, sessions)),
          )
        : card("Timeline", empty("No kept change fits", "A path starts from the first workspace.")),
      entries.length === view.limit && showMore(view, "Show older"),
    ];
  },
};
