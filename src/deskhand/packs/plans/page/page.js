import { get, send } from "/api.js";
import { h } from "/dom.js";
import { draft, drafted, unstore } from "/drafts.js";
import { counted, moment, quoted } from "/format.js";
import {
  action,
  badge,
  banner,
  button,
  card,
  command,
  confirm,
  empty,
  linkTo,
  list,
  opener,
  row,
  toast,
  useStylesheet,
  verbatim,
} from "/parts.js";

useStylesheet("/packs/plans/page.css");

const TONES = { active: "good", paused: "warn", draft: "" };
const INPUTS = { integer: "number", number: "number", date: "date", string: "text", boolean: "text" };
const view = { open: "" };

/**
 * @param {string} key Of its draft.
 * @param {string} name
 * @param {any} parameter
 */
function field(key, name, parameter) {
  // A recipe takes its secrets as values at each run, and those are not written to the browser's storage.
  const typing = /pass|secret|token|key|pin|code/i.test(name) ? {} : drafted(key);
  const choices = parameter.enum ?? (parameter.type === "boolean" ? [true, false] : null);
  const input = choices
    ? h(
        "select",
        { name, ...drafted(key), text: draft(key) ?? String(parameter.default ?? choices[0]) },
        choices.map((/** @type {unknown} */ choice) => h("option", null, String(choice))),
      )
    : h("input", {
        name,
        ...typing,
        type: INPUTS[/** @type {"date"} */ (parameter.type)],
        step: parameter.type === "number" && "any",
        required: parameter.default === undefined,
        placeholder: String(parameter.default ?? ""),
      });
  return h("label", { key: name }, h("span", null, parameter.description ?? name), input);
}

/** @param {any} step What it gave. Long texts, such as a command's output, keep their lines. */
function given({ id, status, result = {} }) {
  const isLong = (/** @type {[string, unknown]} */ [name, value]) =>
    typeof value === "string" && (value.includes("\n") || name.startsWith("std"));
  const rest = Object.entries(result).filter((entry) => !isLong(entry));
  const lines = rest.map(([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`);
  return h(
    "li.file",
    { key: id },
    h("div.file-head", null, id, badge(status, status === "ok" ? "good" : "bad")),
    Object.entries(result)
      .filter((entry) => isLong(entry) && entry[1])
      .map(([name, text]) => verbatim(`${name} of ${id}`, text)),
    lines.length > 0 && verbatim(`Result of ${id}`, lines.join("\n")),
  );
}

/** @param {any} recipe */
function progress({ run, result }) {
  if (run === "waiting") return banner("warn", "A step waits for your approval.", linkTo("approvals", "Review"));
  if (run) return banner("accent", "It is running.");
  if (!result) return null;
  const stopped = result.failed_step ? `It stopped at ${result.failed_step}.` : "It did not run.";
  return [
    result.ok ? banner("good", "Every step succeeded.") : banner("bad", `${stopped} ${result.error.message}`),
    h("ol.diff", { "aria-label": "What the last run gave" }, result.steps.map(given)),
  ];
}

/** @param {any} recipe */
function runner(recipe) {
  const id = recipe.recipe_id;
  const run = action(async (/** @type {SubmitEvent} */ event) => {
    const typed = [...new FormData(/** @type {HTMLFormElement} */ (event.target))];
    for (const [name] of typed) unstore(`${id} ${name}`);
    await send("POST", ["recipes", id, "run"], { values: Object.fromEntries(typed.filter(([, text]) => text !== "")) });
  });
  const fields = Object.entries(recipe.parameters).map(([name, parameter]) => field(`${id} ${name}`, name, parameter));
  return [
    h(
      "form.recipe-run",
      { onsubmit: run },
      fields,
      h("button.button.primary", { type: "submit", disabled: !!recipe.run }, "Run"),
    ),
    h("div", { role: "status" }, progress(recipe)),
  ];
}

/** @param {any} step */
function shown(step) {
  const { id, tool, kind, arguments: values, ...rest } = step;
  const details = Object.keys(rest).length ? { arguments: values, ...rest } : values;
  return h(
    "li.file",
    { key: id },
    h("div.file-head", null, [id, kind, tool].filter(Boolean).join(" · ")),
    details && verbatim(`Step ${id}`, JSON.stringify(details, null, 2)),
  );
}

/** @param {any} recipe */
function opened(recipe) {
  const move = (/** @type {string} */ name) => () => send("POST", ["recipes", recipe.recipe_id, name]);
  const remove = async () => {
    const body = h("p", null, "Its links and tiles stop working. This cannot be undone.");
    if (!(await confirm(`Delete ${recipe.name}?`, body, "Delete", "danger"))) return;
    await send("DELETE", ["recipes", recipe.recipe_id]);
    toast(`Deleted ${quoted(recipe.name)}.`);
  };
  const active = recipe.status === "active";
  const warning = `The agent that made it had read ${recipe.mark}. Read the steps before you rely on it.`;
  const params = Object.keys(recipe.parameters).map((name) => ` --param ${name}=VALUE`);
  return h(
    "div.recipe",
    null,
    recipe.mark && banner("warn", warning, active && button("I have read them", move("activate"))),
    active && runner(recipe),
    h("h3", null, "Steps"),
    h("ol.diff", { "aria-label": "Steps" }, recipe.plan.steps.map(shown)),
    active && h("p", null, "From a script: ", command(`deskhand recipe run ${recipe.recipe_id}${params.join("")}`)),
    active && h("p", null, "As a link, after ", command("deskhand recipe register-links"), ": ", command(recipe.link)),
    h(
      "div.recipe-moves",
      null,
      active
        ? button("Pause", move("pause"))
        : button(recipe.status === "draft" ? "Activate" : "Resume", move("activate"), { class: "primary" }),
      button("Delete", remove),
    ),
  );
}

/** @param {any} recipe */
function one(recipe) {
  const open = view.open === recipe.recipe_id;
  const last = recipe.last_run_at
    ? `${recipe.last_run_ok ? "ran" : "failed"} ${moment(recipe.last_run_at)}`
    : "never run";
  const facts = [
    recipe.summary,
    counted(recipe.plan.steps.length, "step"),
    `by ${recipe.client}, ${moment(recipe.created_at)}`,
    last,
  ];
  const trailing = [
    recipe.run && (recipe.run === "waiting" ? badge("waits for you", "warn") : badge("running", "accent")),
    badge(recipe.status, TONES[/** @type {"draft"} */ (recipe.status)]),
    opener(recipe.name, open, () => (view.open = open ? "" : recipe.recipe_id)),
  ];
  return row(
    recipe.recipe_id,
    [recipe.name, h("code.id", null, recipe.recipe_id)],
    facts.filter(Boolean).join(" · "),
    trailing,
    open && opened(recipe),
  );
}

/** @type {import("/store.js").Page} */
export default {
  name: "recipes",
  title: "Recipes",
  lead: "Tasks that an agent did once, kept so that they run again with no model.",
  icon: "M6 3h12v18l-6-4-6 4zM9 8h6M9 12h4",
  group: "Runs",
  topics: ["recipes", "sessions"],
  load: () => get("recipes"),
  render(recipes) {
    const advice = "When an agent has done something that you will want again, ask it to save that as a recipe.";
    return card("Saved", list(recipes.map(one), empty("No recipes yet", advice)));
  },
};
