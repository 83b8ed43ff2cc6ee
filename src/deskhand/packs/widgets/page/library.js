// Every widget with the person's choices for it, and the catalogs that more come from.

import { get, send } from "/api.js";
import { h } from "/dom.js";
import { path } from "/format.js";
import { form } from "/forms.js";
import { action, badge, button, card, confirm, list, prompt, reporting, row, toast } from "/parts.js";

const OWN = ["built-in", "deskhand"];
/** @type {Record<string, string>} */
const LEVELS = {
  visible: "It uses only its own data.",
  opt_in: "It uses the network or your files, so agents get it only if you say so.",
  blocked: "Its author has closed it to agents.",
};
/** @type {Map<string, string>} What was wrong with each catalog when it was last read. */
const problems = new Map();

export async function loadLibrary() {
  const [widgets, catalogs] = await Promise.all([get("widgets"), get("widget-catalogs")]);
  return { widgets, catalogs };
}

export async function checkCatalogs() {
  for (const catalog of await get("widget-catalogs?refresh=true")) problems.set(catalog.name, catalog.problem);
}

/**
 * @param {any} widget
 * @param {"enabled" | "shown"} choice
 * @param {string} label
 */
function toggle(widget, choice, label) {
  const onchange = action((event) => {
    event.currentTarget.checked = widget[choice];
    return send("PUT", ["widgets", widget.name], { [choice]: !widget[choice] });
  });
  const props = { type: "checkbox", checked: widget[choice], "aria-label": `${label}: ${widget.title}`, onchange };
  return h("label.choice", { key: choice }, label, h("input.switch", props));
}

/** @param {any} widget */
export function access(widget) {
  return widget.level === "blocked" ? badge("closed to agents") : toggle(widget, "shown", "Agents");
}

/** @param {any} widget */
export function options(widget) {
  const one = (/** @type {any} */ option) => {
    const { label, value = "" } = option;
    const key = `option ${widget.name} ${option.name}`;
    const put = (/** @type {string} */ text) =>
      send("PUT", ["widgets", widget.name, "options", option.name], { value: text });
    const save = (/** @type {string} */ text) => put(text).then(() => toast(`${label}: saved.`));
    const field = () => {
      if (option.kind === "secret")
        return prompt({ key, label, submit: "Save", type: "password", placeholder: option.set && "Saved" }, save);
      const fields = [{ name: "value", label, value, choices: option.choices }];
      return form(key, fields, "Save", async (changed) => "value" in changed && save(changed.value));
    };
    return h(
      "div.widget-option",
      { key },
      h("span", { "aria-hidden": "true" }, label),
      field(),
      option.kind === "secret" &&
        option.set &&
        reporting("Forget", () => put(""), `${label}: forgotten.`, { "aria-label": `Forget: ${label}` }),
    );
  };
  return widget.options.map(one);
}

/** @param {any} widget */
function entry(widget) {
  const own = OWN.includes(widget.catalog);
  const install = async () => {
    const warning = `This loads code from the catalog ${widget.catalog}. It can do all that your account can.`;
    if (own || (await confirm(`Install ${widget.title}?`, h("p", null, warning), "Install"))) {
      await send("POST", ["widgets", widget.name, "install"], { catalog: widget.catalog });
    }
  };
  const remove = async () => {
    const body = h("p", null, "Its options and keys go. Its data stays, in case you install it again.");
    if (!(await confirm(`Remove ${widget.title}?`, body, "Remove", "danger"))) return;
    await send("DELETE", ["widgets", widget.name]);
    toast(`Removed ${widget.title}.`);
  };
  const named = (/** @type {string} */ label) => ({ "aria-label": `${label} ${widget.title}` });
  const title = [widget.title, !own && h("span.id", null, `${widget.version} from ${widget.catalog}`)];
  const about = widget.problem ?? `${widget.summary} ${widget.level === "visible" ? "" : LEVELS[widget.level]}`;
  if (!widget.installed) return row(widget.name, title, about, button("Install", install, named("Install")));
  return row(widget.name, title, about, [
    widget.problem && badge("does not load", "bad"),
    widget.update && button(`Update to ${widget.update}`, install, { class: "primary" }),
    widget.catalog !== "built-in" && button("Remove", remove, { class: "quiet", ...named("Remove") }),
    access(widget),
    toggle(widget, "enabled", "On"),
  ]);
}

/** @param {any} catalog */
function source(catalog) {
  const remove = reporting(
    "Remove",
    () => send("DELETE", ["widget-catalogs", catalog.name]),
    `Removed the catalog ${catalog.name}.`,
    {
      "aria-label": `Remove the catalog ${catalog.name}`,
    },
  );
  const problem = problems.get(catalog.name);
  return row(catalog.name, catalog.name, problem ?? `${path(catalog.source)} · ${catalog.key}`, [
    problem && badge("not usable", "bad"),
    remove,
  ]);
}

function newCatalog() {
  const labels = { name: "Name", source: "Folder or https:// address", key: "Its minisign public key" };
  const fields = Object.entries(labels).map(([name, label]) => ({ name, label, value: "", required: true }));
  const add = form("new catalog", fields, "Add catalog", ({ name, ...body }) =>
    send("PUT", ["widget-catalogs", name], body),
  );
  return h("div.new-catalog", null, add);
}

/** @param {{widgets: any[], catalogs: any[]}} data */
export function library({ widgets, catalogs }) {
  const available = widgets.filter((widget) => !widget.installed);
  return [
    card("Installed", list(widgets.filter((widget) => widget.installed).map(entry))),
    available.length > 0 && card("Available", list(available.map(entry))),
    card("Catalogs", [list(catalogs.map(source)), newCatalog()], catalogs.length > 0 && button("Check", checkCatalogs)),
  ];
}
