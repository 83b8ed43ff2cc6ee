// A patch, and under it the only button that applies it.

import { get, send } from "/api.js";
import { hunks } from "/diff.js";
import { h } from "/dom.js";
import { counted, path } from "/format.js";
import { banner, button, command, confirm, toast, verbatim } from "/parts.js";
import { hasEnded } from "./status.js";

/** @type {Map<string, any>} The patches that are open. */
const patches = new Map();
/** @type {Map<string, string>} How the agents behind each stood when it was read. */
const readAt = new Map();

/**
 * An open patch follows its agents: it is read again after each turn, and hidden while one is going on.
 * @param {any[]} agents
 */
export async function loadPatches(agents) {
  for (const id of patches.keys()) {
    const own = agents.filter((agent) => agent.agent_id === id || agent.team_id === id);
    const standing = JSON.stringify(own.map((agent) => [agent.status, agent.duration_s, agent.worktree]));
    if (readAt.get(id) === standing) continue;
    const isWorking = !own.every(hasEnded);
    const patch = own.length > 0 && !isWorking && (await get(`agents/${id}/diff`).catch(() => null));
    if ((patch || isWorking) && patches.has(id)) patches.set(id, patch);
    else patches.delete(id);
    readAt.set(id, standing);
  }
}

/** @param {string[]} names */
export function leftOut(names) {
  return `Left out, since Deskhand does not apply a repository inside another: ${names.join(", ")}.`;
}

/** @param {string} id */
export async function discard(id) {
  const body = h("p", null, "Its checkout is deleted. What you have applied stays. This cannot be undone.");
  if (!(await confirm("Discard this work?", body, "Discard", "danger"))) return;
  await send("POST", ["agents", id, "discard"]);
  patches.delete(id);
  toast(`Discarded the work of ${id}.`);
}

/** @param {string} id An agent's or a team's. */
export function review(id) {
  const open = patches.has(id);
  const toggle = async () => patches.delete(id) || patches.set(id, await get(`agents/${id}/diff`));
  return button(open ? "Hide diff" : "Review", toggle, { key: "review", "aria-expanded": String(open) });
}

/** @param {string[]} lines */
function files(lines) {
  /** @type {{name: string, notes: string[], hunks: string[]}[]} */
  const found = [];
  for (const line of lines) {
    const file = found.at(-1);
    if (!file || line.startsWith("diff --git "))
      found.push({ name: line.slice(11).replace(/^a\/(.*) b\/\1$/, "$1"), notes: [], hunks: [] });
    else if (file.hunks.length || line.startsWith("@@")) file.hunks.push(line);
    else if (line.startsWith("Binary files ")) file.notes.push("binary");
    else if (!/^(index|---|\+\+\+) /.test(line)) file.notes.push(line.replace(" mode 100644", ""));
  }
  return found.map(({ name, notes, hunks: changed }) =>
    h(
      "div.file",
      { key: name },
      h("div.file-head", null, h("code", null, name), h("span", null, notes.join(", "))),
      changed.length > 0 && verbatim(`Changes to ${name}`, hunks(`${changed.join("\n")}\n`)),
    ),
  );
}

/** @param {string} id */
export function work(id) {
  const patch = patches.get(id);
  if (!patch) return null;
  const lines = patch.diff.split("\n").slice(0, -1);
  const runLater =
    patch.run_later.length > 0 && `Other programs run these outside the sandbox: ${patch.run_later.join(", ")}.`;
  const apply = async () => {
    if (runLater && !(await confirm("Apply files that are run later?", h("p", null, runLater), "Apply", "danger")))
      return;
    const done = await send("POST", ["agents", id, "apply"], { tree: patch.tree, allow_run_later: !!runLater });
    patches.delete(id);
    const applied = `Applied ${counted(done.files.length, "file")} to ${path(done.folder)}. Changes can undo it.`;
    const said = done.transaction_id ? applied : "Already there.";
    if (done.left_out.length) toast(`${said} ${leftOut(done.left_out)}`, "warn");
    else toast(said);
  };
  return h(
    "div.agent",
    { key: `work ${id}` },
    runLater && banner("warn", runLater),
    patch.left_out.length > 0 && banner("warn", leftOut(patch.left_out)),
    h("div.diff", null, files(lines)),
    patch.truncated &&
      banner("warn", ["This is not all of it. Read the rest with ", command(`deskhand agent diff ${id}`), "."]),
    h(
      "div.agent-moves",
      null,
      button(`Apply to ${path(patch.folder)}`, apply, { class: "primary" }),
      button("Discard", () => discard(id)),
    ),
  );
}
