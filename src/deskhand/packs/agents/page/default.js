// The provider, model and reasoning level of an agent that names none.

import { get, send } from "/api.js";
import { h } from "/dom.js";
import { action, card, toast, withCommands } from "/parts.js";

const FRESH_MS = 60_000;
/** @type {{catalog: any, choice: any, askedAt: number}} */
const view = { catalog: null, choice: null, askedAt: 0 };

/** @param {() => unknown} arrived Asking each provider's program takes seconds, so the page does not wait. */
export function loadCatalog(arrived) {
  if (Date.now() - view.askedAt < FRESH_MS) return;
  view.askedAt = Date.now();
  get("agents/catalog").then(
    (catalog) => {
      view.catalog = catalog;
      arrived();
    },
    () => (view.askedAt = 0),
  );
}

export function defaultAgent() {
  if (!view.catalog) return card("Default agent", h("p.row-detail.choosing", null, "Asking the providers…"));
  const choice = view.choice ?? view.catalog.default;
  /** @type {any[]} */
  const providers = view.catalog.providers;
  const provider = providers.find((each) => each.name === choice.provider);
  /** @type {any[]} */
  const models = provider?.models ?? [];
  /** @type {string[]} */
  const levels = (models.find((each) => each.id === choice.model) ?? provider)?.reasoning ?? [];
  /**
   * @param {string} label
   * @param {string} value
   * @param {string[][]} options
   * @param {(value: string) => object} changed
   */
  const select = (label, value, options, changed) => {
    const all = options.some(([id]) => id === value) ? options : [...options, [value, value]];
    const onchange = action((event) => (view.choice = { ...choice, ...changed(event.target.value) }));
    const entries = all.map(([id, text]) => h("option", { key: id, value: id }, text));
    return h("label", { key: label }, h("span", null, label), h("select", { value, onchange }, entries));
  };
  const onsubmit = action(async () => {
    view.catalog.default = await send("PUT", ["agents", "default"], choice);
    view.choice = null;
    toast("Saved.");
  });
  const ready = providers.filter((each) => each.ready).map((each) => [each.name, each.title]);
  const own = ["", "Its own default"];
  return card(
    "Default agent",
    h("div.choosing", null, [
      h(
        "form.agent-moves",
        { onsubmit },
        select("Provider", choice.provider, [["", "The first that is ready"], ...ready], (name) => ({
          provider: name,
          model: "",
          reasoning: "",
        })),
        select("Model", choice.model, [own, ...models.map((each) => [each.id, each.name])], (model) => ({
          model,
          reasoning: "",
        })),
        select("Reasoning", choice.reasoning, [own, ...levels.map((level) => [level, level])], (reasoning) => ({
          reasoning,
        })),
        h("button.button", { type: "submit" }, "Save"),
      ),
      providers.map((each) => each.problem && h("p.row-detail", { key: each.name }, withCommands(each.problem))),
    ]),
  );
}
