import { get, send } from "/api.js";
import { h } from "/dom.js";
import { counted, path, quoted } from "/format.js";
import { discard, form, hasDraft } from "/forms.js";
import {
  action,
  badge,
  banner,
  button,
  card,
  command,
  confirm,
  download,
  empty,
  list,
  row,
  showMore,
  toast,
  useStylesheet,
} from "/parts.js";
import { store } from "/store.js";

useStylesheet("/packs/memory/page.css");

const STEP = 50;
const PERIODS = { 0: "Until deleted", 90: "90 days", 180: "180 days", 365: "1 year", 730: "2 years" };
/** @type {Record<string, string>} */
const TONES = { high: "warn", critical: "bad" };
const view = { query: "", limit: STEP };
const EDITED = ["content", "tags", "importance"];
/** @type {Set<string>} */
const editing = new Set();

/** @param {number} number */
const memories = (number) => counted(number, "memory").replace("memorys", "memories");

/** @param {any} memory */
function editor(memory) {
  const id = memory.memory_id;
  const fields = [
    { name: "content", label: "Memory", value: memory.content, lines: 4, required: true },
    { name: "tags", label: "Tags, with commas between", value: memory.tags.join(", ") },
    {
      name: "importance",
      label: "Importance",
      value: memory.importance,
      choices: ["low", "normal", "high", "critical"],
    },
  ];
  const save = async (/** @type {Record<string, string>} */ changed) => {
    const tags = changed.tags?.split(",").filter((tag) => tag.trim());
    const isChanged = Object.keys(changed).length > 0;
    if (isChanged) await send("POST", ["memory", id], { ...changed, tags, expected_content: memory.content });
    editing.delete(id);
  };
  const cancel = () => {
    discard(id, EDITED);
    editing.delete(id);
  };
  return form(id, fields, "Save", save, button("Cancel", cancel, { class: "quiet" }));
}

/** @param {any} memory */
function one(memory) {
  const id = memory.memory_id;
  const isEdited = editing.has(id) || hasDraft(id, EDITED);
  const edit = () => {
    editing.add(id);
    store.redraw();
    /** @type {HTMLElement | null} */ (document.querySelector(`[data-memory="${CSS.escape(id)}"] textarea`))?.focus();
  };
  const forget = async () => {
    const body = [h("p.memory", null, memory.content), h("p", null, "This cannot be undone.")];
    if (await confirm("Delete this memory?", body, "Delete", "danger")) {
      await send("DELETE", ["memory", id]);
      discard(id, EDITED);
      toast(`Deleted ${quoted(memory.content)}.`);
    }
  };
  const facts = [memory.date, ...memory.tags.map((/** @type {string} */ tag) => `#${tag}`), memory.source];
  return row(
    memory.memory_id,
    h("span.memory", null, memory.content),
    facts.filter(Boolean).join(" · "),
    [
      memory.importance !== "normal" && badge(memory.importance, TONES[memory.importance]),
      button("Edit", edit, { class: "quiet", "aria-label": `Edit: ${memory.content.slice(0, 60)}` }),
      button("Delete", forget, { class: "quiet", "aria-label": `Delete: ${memory.content.slice(0, 60)}` }),
    ],
    isEdited && h("div", { "data-memory": id }, editor(memory)),
  );
}

async function exportAll() {
  const all = await get("memory/export");
  download(`deskhand-memories-${all.exported_at.slice(0, 10)}.json`, JSON.stringify(all, null, 2));
}

/** @param {number} count */
async function eraseAll(count) {
  const body = h("p", null, "The day files and the index are deleted. This cannot be undone, so export them first.");
  if (await confirm(`Erase ${memories(count)}?`, body, "Erase", "danger")) {
    toast(`Erased ${memories((await send("DELETE", ["memory"], { count })).deleted)}.`);
  }
}

/** @param {any} data */
function retention(data) {
  const onchange = action(async (event) => {
    const { days, important } = event.currentTarget.elements;
    const wanted = { keep_days: Number(days.value), keep_important: important.checked };
    let now = data;
    try {
      const { deleted } = await send("PUT", ["memory", "retention"], { ...wanted, preview: true });
      const body = h("p", null, "They are older than that. This cannot be undone.");
      if (deleted && !(await confirm(`Delete ${memories(deleted)} now?`, body, "Delete", "danger"))) return;
      await send("PUT", ["memory", "retention"], wanted);
      now = wanted;
    } finally {
      days.value = now.keep_days;
      important.checked = now.keep_important;
    }
  });
  const periods = Object.entries(PERIODS).map(([value, text]) => h("option", { key: value, value }, text));
  const spare = "Keep important ones for longer";
  return h(
    "form",
    { onchange },
    list([
      row(
        "days",
        "Keep memories for",
        "Counted from the last change.",
        h("select", { name: "days", "aria-label": "Keep memories for", value: String(data.keep_days) }, periods),
      ),
      row(
        "important",
        spare,
        "High and critical memories stay until they are deleted.",
        h("input.switch", { name: "important", type: "checkbox", "aria-label": spare, checked: data.keep_important }),
      ),
      row(
        "files",
        "Day files",
        ["Edit them with any editor, in ", h("code", null, path(data.folder))],
        [
          button("Export", exportAll, { disabled: !data.count }),
          button("Erase all", () => eraseAll(data.count), { disabled: !data.count }),
        ],
      ),
      row(
        "search",
        data.model ? "Search goes by words and by meaning" : "Search goes by words",
        data.install ? (data.cannot_install ?? ["To add meaning: ", command(data.install)]) : data.model,
      ),
    ]),
  );
}

/** @type {import("/store.js").Page} */
export default {
  name: "memory",
  title: "Memory",
  lead: "What agents have been asked to remember between conversations.",
  icon: "M9 18h6M10 21h4M9 15a6 6 0 1 1 6 0z",
  topics: ["memory"],
  load: () => get(`memory?${new URLSearchParams({ query: view.query, limit: String(view.limit) })}`),
  render(data) {
    const oninput = (/** @type {any} */ event) => {
      Object.assign(view, { query: event.target.value, limit: STEP });
      store.refresh();
    };
    const search = h("input", {
      type: "search",
      "aria-label": "Search memories",
      placeholder: "Search",
      maxlength: 2000,
      value: view.query,
      oninput,
    });
    const nothing = view.query
      ? empty("Nothing matches", "Try other words.")
      : empty("Nothing is remembered yet", "Ask an agent to remember something, and it appears here.");
    return [
      data.problems.map((/** @type {string} */ problem) => banner("warn", problem)),
      card(
        "Memories",
        [list(data.memories.map(one), nothing), data.has_more && showMore(view)],
        h("div.actions.memory-search", null, badge(data.count.toLocaleString()), search),
      ),
      card("Keeping", retention(data)),
    ];
  },
};
