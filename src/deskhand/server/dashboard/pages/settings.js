import { get, send } from "../api.js";
import { h } from "../dom.js";
import { draft, keep } from "../drafts.js";
import { path, quoted, words } from "../format.js";
import { action, badge, button, card, confirm, list, prompt, reporting, row, table, toast } from "../parts.js";
import { store } from "../store.js";

const FIRST = ["Access", "Asking you"];
const LAST = ["Public address", "Server"];
/** @type {Record<string, string>} */
const WARNINGS = {
  "profile trusted":
    "Agents can then read and change any file of yours. With the shell on, they can do all that you can.",
  "allow_no_auth true": "Any program on this computer, run by any user, can then act as an agent.",
};
/** @type {Map<string, {message: string, cause: string}>} Why the last value given for a setting was refused. */
const problems = new Map();
const draftKey = (/** @type {any} */ setting) => `setting ${setting.key}`;
/** A refusal is about what is typed and what is saved, so it goes when either changes. */
const causeOf = (/** @type {any} */ setting) => JSON.stringify([draft(draftKey(setting)), setting.value]);

/** @param {any} setting */
function problemOf(setting) {
  if (problems.get(setting.key)?.cause !== causeOf(setting)) problems.delete(setting.key);
  return problems.get(setting.key)?.message;
}

addEventListener("hashchange", () => problems.clear());
addEventListener("input", () => problems.size > 0 && store.redraw());

/**
 * Resolves to whether the change was made.
 * @param {any} setting
 * @param {() => Promise<{stopped: string[]}>} request
 * @param {string} done
 */
async function change(setting, request, done) {
  problems.delete(setting.key);
  try {
    const { stopped } = await request();
    toast(
      stopped.length ? `${done} That stops ${stopped.map(quoted).join(", ")}.` : done,
      stopped.length ? "warn" : "",
    );
  } catch (error) {
    problems.set(setting.key, { message: /** @type {Error} */ (error).message, cause: causeOf(setting) });
  }
  return !problems.has(setting.key);
}

/**
 * @param {any} setting
 * @param {unknown} value
 */
async function save(setting, value) {
  const warning = WARNINGS[`${setting.key} ${value}`];
  if (warning && !(await confirm(`Set ${setting.key} to ${value}?`, h("p", null, warning), "Change it", "danger")))
    return false;
  return change(setting, () => send("PUT", ["settings", setting.key], { value }), `Saved ${setting.key}.`);
}

/** @param {string} typed Whether a folder is the home folder, or holds it. */
function holdsHome(typed) {
  const { home } = store.status;
  /** @type {string[]} */
  const parts = [];
  for (const part of typed.replace(/^~/, home).split("/")) {
    if (part === "..") parts.pop();
    else if (part && part !== ".") parts.push(part);
  }
  return /^[~/]/.test(typed) && parts.every((part, at) => part === home.split("/")[at + 1]);
}

/**
 * @param {any} setting
 * @param {Record<string, any>} props
 */
function entries(setting, props) {
  const { key } = setting;
  const request = (/** @type {string} */ method, /** @type {string} */ entry) => () =>
    send(method, ["settings", key, "entries"], { entry });
  const chip = (/** @type {string} */ entry) => {
    const remove = () => change(setting, request("DELETE", entry), `Removed ${path(entry)} from ${key}.`);
    return h(
      "li",
      { key: entry },
      h("code", null, path(entry)),
      !props.disabled && button("×", remove, { "aria-label": `Remove ${entry}` }),
    );
  };
  const add = async (/** @type {string} */ typed, entry = typed.trim()) => {
    const warning = h(
      "p",
      null,
      "It holds all your own files. Agents could reach every one that is not a known secret.",
    );
    const isWide = ["workspaces", "shell.readable"].includes(key) && holdsHome(entry);
    if (isWide && !(await confirm(`Open ${entry} to agents?`, warning, "Open it", "danger"))) return false;
    return change(setting, request("POST", entry), `Added ${entry} to ${key}.`);
  };
  return [
    setting.value.length > 0 && h("ul.chips", null, setting.value.map(chip)),
    prompt({ key: draftKey(setting), label: key, submit: "Add" }, add, { ...props, spellcheck: "false" }),
  ];
}

/** @param {any} setting */
function control(setting) {
  const { key, type, value, choices } = setting;
  const props = {
    id: `set-${key}`,
    disabled: !!setting.overridden_by,
    "aria-describedby": `about-${key}`,
    "aria-invalid": !!problemOf(setting) && "true",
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
  const oninput = (/** @type {any} */ { target }) =>
    keep(draftKey(setting), target.value !== String(value) && { text: target.value });
  const commit = action(async () => {
    const given = draft(draftKey(setting));
    if (given && (await save(setting, typed(given.text.trim()))) && draft(draftKey(setting)) === given)
      keep(draftKey(setting));
  });
  // Enter as well, since a draft that came back with the page counts as no change.
  const onkeydown = (/** @type {KeyboardEvent} */ event) => event.key !== "Enter" || commit(event);
  const unsaved = draft(draftKey(setting));
  const text = unsaved?.text ?? String(value);
  return [
    h("input", { ...props, type: type === "integer" ? "number" : "text", text, oninput, onchange: commit, onkeydown }),
    unsaved && h("span.footnote", null, `Not saved. It is still ${value === "" ? "empty" : value}.`),
  ];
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
        problemOf(setting) && h("p.problem", { role: "alert" }, problemOf(setting)),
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
    where && [
      button("Test", test),
      reporting("Remove", () => send("DELETE", ["keys", key.name]), `Removed: ${key.title}.`),
    ],
  ]);
}

/** @type {import("../store.js").Page} */
export default {
  name: "settings",
  title: "Settings",
  lead: "A change is saved at once and applies to the next call. No agent can make one.",
  icon: "M4 7h9M17 7h3M4 17h3M11 17h9M15 5v4M9 15v4",
  group: "Setup",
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
