import { get, send } from "/api.js";
import { h } from "/dom.js";
import { counted, moment } from "/format.js";
import {
  action,
  badge,
  banner,
  button,
  card,
  command,
  confirm,
  empty,
  list,
  opener,
  row,
  useStylesheet,
  verbatim,
} from "/parts.js";

useStylesheet("/packs/plans/page.css");

const TONES = { active: "good", paused: "warn", draft: "" };
const INPUTS = { integer: "number", number: "number", date: "date", string: "text", boolean: "text" };
/** @type {{open: string, ran: any}} */
const view = { open: "", ran: null };

/**
 * @param {string} name
 * @param {any} parameter
 */
function field(name, parameter) {
  const choices = parameter.enum ?? (parameter.type === "boolean" ? [true, false] : null);
  const input = choices
    ? h(
        "select",
        { name },
        choices.map((/** @type {unknown} */ choice) =>
          h("option", { selected: choice === parameter.default }, String(choice)),
        ),
      )
    : h("input", {
        name,
        type: INPUTS[/** @type {"date"} */ (parameter.type)],
        step: parameter.type === "number" && "any",
        required: parameter.default === undefined,
        placeholder: String(parameter.default ?? ""),
      });
  return h("label", { key: name }, h("span", null, parameter.description ?? name), input);
}

/** @param {any} recipe */
function runner(recipe) {
  const run = action(async (/** @type {SubmitEvent} */ event) => {
    const given = [...new FormData(/** @type {HTMLFormElement} */ (event.target))];
    view.ran = null;
    const values = Object.fromEntries(given.filter(([, value]) => value !== ""));
    view.ran = await send("POST", ["recipes", recipe.recipe_id, "run"], { values });
  });
  const ran = view.ran?.recipe_id === recipe.recipe_id && view.ran;
  const fields = Object.entries(recipe.parameters).map(([name, parameter]) => field(name, parameter));
  const said = ran && (ran.ok ? "Every step succeeded." : `It stopped at ${ran.failed_step}. ${ran.error.message}`);
  return [
    h("form.recipe-run", { onsubmit: run }, fields, h("button.button.primary", { type: "submit" }, "Run")),
    h("div", { role: "status" }, ran && banner(ran.ok ? "good" : "bad", said)),
  ];
}

/** @param {any} step */
function shown(step) {
  const { id, tool, kind, arguments: given, ...rest } = step;
  const details = Object.keys(rest).length ? { arguments: given, ...rest } : given;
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
    if (await confirm(`Delete ${recipe.name}?`, body, "Delete", "danger"))
      await send("DELETE", ["recipes", recipe.recipe_id]);
  };
  const active = recipe.status === "active";
  const warning = `The agent that made it had read ${recipe.mark}. Read the steps before you rely on it.`;
  const params = Object.keys(recipe.parameters).map((name) => ` --param ${name}=VALUE`);
  return h(
    "div.recipe",
    null,
    recipe.mark && banner("warn", warning, active && button("I have read them", move("activate"))),
    active && runner(recipe),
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
  const facts = [recipe.summary, counted(recipe.plan.steps.length, "step"), `by ${recipe.client}`, last];
  const trailing = [
    badge(recipe.status, TONES[/** @type {"draft"} */ (recipe.status)]),
    opener(recipe.name, open, () => (view.open = open ? "" : recipe.recipe_id)),
  ];
  return row(recipe.recipe_id, recipe.name, facts.filter(Boolean).join(" · "), trailing, open && opened(recipe));
}

/** @type {import("/store.js").Page} */
export default {
  name: "recipes",
  title: "Recipes",
  lead: "Tasks that an agent did once, kept so that they run again with no model.",
  icon: "M6 3h12v18l-6-4-6 4zM9 8h6M9 12h4",
  topics: ["recipes"],
  load: () => get("recipes"),
  render(recipes) {
    const advice = "When an agent has done something that you will want again, ask it to save that as a recipe.";
    return card("Saved", list(recipes.map(one), empty("No recipes yet", advice)));
  },
};
