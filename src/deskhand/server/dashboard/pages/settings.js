import { get, send } from "../api.js";
import { h } from "../dom.js";
import { path, words } from "../format.js";
import { action, badge, button, card, confirm, list, prompt, row, table, toast } from "../parts.js";
import { store } from "../store.js";

const FIRST = ["Access", "Asking you"];
const LAST = ["Public address", "Server"];
/** @type {Record<string, string>} */
const WARNINGS = {
  "profile trusted":
    "Agents can then read and change any file of yours. With the shell on, they can do all that you can.",
  "allow_no_auth true": "Any program on this computer, run by any user, can then act as an agent.",
};
/** @type {Map<string, string>} Why the last value given for a setting was refused. */
const problems = new Map();

/**
 * Resolves to whether the value was taken.
 * @param {any} setting
 * @param {unknown} value
 */
async function save(setting, value) {
  const warning = WARNINGS[`${setting.key} ${value}`];
  if (warning && !(await confirm(`Set ${setting.key} to ${value}?`, h("p", null, warning), "Change it", "danger")))
    return false;
  problems.delete(setting.key);
  try {
    await send("PUT", ["settings", setting.key], { value });
    toast(`Saved ${setting.key}.`);
  } catch (error) {
    problems.set(setting.key, /** @type {Error} */ (error).message);
  }
  store.redraw();
  return !problems.has(setting.key);
}

/**
 * @param {any} setting
 * @param {Record<string, any>} props
 */
function entries(setting, props) {
  const chip = (/** @type {string} */ entry) => {
    const remove = () =>
      save(
        setting,
        setting.value.filter((/** @type {string} */ other) => other !== entry),
      );
    return h(
      "li",
      { key: entry },
      h("code", null, path(entry)),
      !props.disabled && button("×", remove, { "aria-label": `Remove ${entry}` }),
    );
  };
  const onsubmit = action(async (event) => {
    const form = event.currentTarget;
    if (await save(setting, [...new Set([...setting.value, form.elements.entry.value.trim()])])) form.reset();
  });
  return [
    setting.value.length > 0 && h("ul.chips", null, setting.value.map(chip)),
    h(
      "form.prompt",
      { onsubmit },
      h("input", { ...props, name: "entry", required: true, autocomplete: "off", spellcheck: "false" }),
      h("button.button", { type: "submit", disabled: props.disabled }, "Add"),
    ),
  ];
}

/** @param {any} setting */
function control(setting) {
  const { key, type, value, choices } = setting;
  const props = {
    id: `set-${key}`,
    disabled: !!setting.overridden_by,
    "aria-describedby": `about-${key}`,
    "aria-invalid": problems.has(key) && "true",
  };
  const typed = (/** @type {string} */ text) => (type === "integer" && text !== "" ? Number(text) : text);
  if (type === "array") return entries(setting, props);
  if (type === "boolean") {
    const onchange = action(async ({ target }) => {
      if (!(await save(setting, target.checked))) target.checked = value;
    });
    return h("input.switch", { ...props, type: "checkbox", role: "switch", checked: value, onchange });
  }
  if (choices) {
    const onchange = action(async ({ target }) => {
      if (!(await save(setting, typed(target.value)))) target.value = value;
    });
    return h(
      "select",
      { ...props, value, onchange },
      choices.map((/** @type {string} */ choice) => h("option", { value: choice }, words(String(choice)))),
    );
  }
  const onchange = action(({ target }) => save(setting, typed(target.value.trim())));
  return h("input", { ...props, type: type === "integer" ? "number" : "text", value, onchange });
}

/** @param {any} setting */
function field(setting) {
  const { key, overridden_by: variable } = setting;
  const about = [setting.description, variable && ` Set by ${variable}, so it cannot be changed here.`];
  return h(
    "li.setting",
    { key },
    h(
      "div",
      null,
      h("label", { for: `set-${key}` }, key),
      h(
        "div.row-detail",
        { id: `about-${key}` },
        about,
        problems.has(key) && h("p.problem", { role: "alert" }, problems.get(key)),
      ),
    ),
    h("div.control", null, control(setting)),
  );
}

/** @param {any[]} rules */
function policy(rules) {
  const profiles = ["read_only", "standard", "trusted"];
  const headings = profiles.map((profile) => words(profile) + (profile === store.status.profile ? " (now)" : ""));
  const allows = rules.map((rule) => [
    rule.action,
    ...profiles.map((profile) => (rule[profile] === "yes" ? badge("yes", "good") : h("span.no", null, "no"))),
  ]);
  const tones = { runs: "good", asks: "warn" };
  const asks = rules.map((rule) => [
    rule.action,
    badge(rule.now === "asks" ? "asks you" : rule.now, tones[/** @type {"runs"} */ (rule.now)]),
  ]);
  return h(
    "div.pair.policy",
    null,
    card("What each profile allows", table("What each profile allows", ["Action", ...headings], allows)),
    card("What asks, as set now", table("What asks", ["Action", "Now"], asks)),
  );
}

/** @param {any} key */
function serviceKey(key) {
  const where = { keychain: "in the keychain", file: "in an owner-only file, as there is no keychain" }[
    /** @type {"file"} */ (key.place)
  ];
  const test = async () => toast((await send("POST", ["keys", key.name, "test"])).message);
  const words = {
    label: key.title,
    submit: "Save",
    type: "password",
    placeholder: where ? "Replace the key" : "Paste the key",
  };
  return row(key.name, key.title, where ? `Saved ${where}. It is not shown again.` : "Not set.", [
    prompt(words, (value) => send("PUT", ["keys", key.name], { value })),
    where && [button("Test", test), button("Remove", () => send("DELETE", ["keys", key.name]))],
  ]);
}

/** @type {import("../store.js").Page} */
export default {
  name: "settings",
  title: "Settings",
  lead: "A change is saved at once and applies to the next call. No agent can make one.",
  icon: "M4 7h9M17 7h3M4 17h3M11 17h9M15 5v4M9 15v4",
  topics: [],
  load: () => get("settings"),
  render(data) {
    /** @type {string[]} */
    const groups = data.settings.map((/** @type {any} */ setting) => setting.group);
    const titles = new Set([...FIRST, ...groups.filter((group) => !LAST.includes(group)), ...LAST]);
    const [access, asking, ...others] = [...titles].map((title) =>
      card(title, list(data.settings.filter((/** @type {any} */ setting) => setting.group === title).map(field))),
    );
    return [
      access,
      asking,
      policy(data.policy),
      others,
      card("Service keys", list(data.keys.map(serviceKey))),
      h("p.footnote", null, "Saved in ", h("code", null, path(data.path))),
    ];
  },
};
