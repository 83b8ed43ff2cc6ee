// Showing what an undo would do, doing it, and saying what did not come back.

import { send } from "./api.js";
import { h } from "./dom.js";
import { counted, path } from "./format.js";
import { banner, confirm, reviseDialog, showMore, toast, verbatim } from "./parts.js";

const PATHS_SHOWN = 200;
const VERBS = { created: "Restore", changed: "Revert", moved: "Move back", deleted: "Remove" };

/**
 * @param {string} verb
 * @param {import("./dom.js").Child[]} what
 */
const step = (verb, ...what) => h("li", null, h("span.verb", null, verb), what);

/** @param {any} preview */
function steps(preview) {
  const git = preview.git.map((/** @type {string} */ line) => {
    const at = line.lastIndexOf(": ");
    return step("Git", h("span", null, h("code", null, path(line.slice(0, at))), line.slice(at)));
  });
  const files = Object.entries(VERBS).flatMap(([key, verb]) =>
    (preview.changes[key] ?? []).map((/** @type {string} */ line) =>
      step(
        verb,
        h("code", null, line.split(" -> ").map(path).join(" → ")),
        preview.merged.includes(line) && h("span.verb-note", null, "your later edits stay"),
        preview.conflicts.includes(line) && h("span.verb-note", null, "only if you overwrite your edits"),
      ),
    ),
  );
  const all = [...git, ...files];
  return all.length ? h("ul.steps", { tabindex: 0 }, all) : h("p", null, "No file would change.");
}

/** @param {any} preview */
function collisions(preview) {
  const lines = (/** @type {string} */ tag, /** @type {string} */ text) =>
    (text.replace(/\n$/, "") || "(nothing)").split("\n").map((line) => h(tag, null, line));
  return Object.entries(preview.collisions).flatMap(([name, found]) =>
    found.map((/** @type {any} */ one) =>
      verbatim(`The conflict in ${name}`, [
        h("span.hunk", null, `${path(name)}, line ${one.line}, is now:`),
        lines("del", one.now),
        h("span.hunk", null, "The undo would make it:"),
        lines("ins", one.wanted),
      ]),
    ),
  );
}

/** @param {any} preview */
function touched({ changes, undone }) {
  const names = Object.keys(VERBS).flatMap((key) => changes[key] ?? []);
  const others = names.length - 1 + (changes.more ?? 0);
  if (!names.length) return counted(undone.length, "change");
  return names[0].split(" -> ").map(path).join(" → ") + (others ? ` and ${others.toLocaleString()} more` : "");
}

/** @param {any} outcome */
function staying(outcome) {
  return [
    Object.entries(outcome.not_restored).map(([name, why]) => h("p", null, `${path(name)} stays as it is: ${why}.`)),
    outcome.uncertain.length > 0 &&
      h("p", null, `These may be your own work, and stay as they are: ${outcome.uncertain.map(path).join(", ")}.`),
  ];
}

/**
 * @param {string} title
 * @param {Record<string, unknown>} what As the undo route takes it.
 * @returns {Promise<boolean>} Whether it was done.
 */
export async function undo(title, what) {
  const view = { limit: PATHS_SHOWN, isOpen: true };
  const preview = await send("POST", ["undo"], { ...what, preview: true, limit: view.limit });
  const opposed = preview.conflicts.length > 0 || preview.open_databases.length > 0;
  const choice = { overwrite: false };
  const overwrite = h("input", {
    type: "checkbox",
    key: preview.conflicts_seen + Date.now(),
    onchange: (/** @type {any} */ event) => {
      choice.overwrite = event.target.checked;
    },
  });
  const loadMore = async () => {
    const longer = await send("POST", ["undo"], {
      ...what,
      preview: true,
      limit: view.limit,
      expected: preview.undone,
    });
    if (view.isOpen) reviseDialog(body(longer));
  };
  /** @type {(listed: any) => import("./dom.js").Child} */
  const body = (listed) => [
    steps(listed),
    listed.changes.more && h("p", null, `And ${listed.changes.more.toLocaleString()} more.`),
    listed.has_more && showMore(view, "Show more", loadMore),
    preview.undone.length > 1 && h("p", null, `${counted(preview.undone.length, "change")} are undone together.`),
    preview.conflicts.length > 0 && [
      banner("warn", `Changed since, and so left as they are: ${preview.conflicts.map(path).join(", ")}.`),
      collisions(listed),
      !preview.open_databases.length &&
        h("label.tick", null, overwrite, "Overwrite those edits too. You can undo that as well."),
    ],
    staying(listed),
  ];
  const isAgreed = await confirm(title, body(preview), preview.undone.length ? "Undo" : null);
  view.isOpen = false;
  if (!isAgreed) return false;
  const done = await send("POST", ["undo"], {
    ...what,
    force: choice.overwrite,
    skip_conflicts: opposed && !choice.overwrite,
    expected: preview.undone,
    conflicts_seen: preview.conflicts_seen,
    limit: Number.MAX_SAFE_INTEGER, // What did not come back cannot be asked for a second time.
  });
  if (Object.keys(done.not_restored).length) await confirm("Not all of it came back", staying(done), null);
  else toast(`Undone: ${touched(preview)}.`);
  return true;
}
