// A card's parts, as the daemon describes them. A widget brings no code of its own into the page.

import { send } from "/api.js";
import { h } from "/dom.js";
import { form, leftovers } from "/forms.js";
import { action, badge, button, confirm, icon, reporting, toast } from "/parts.js";
import { store } from "/store.js";

/** @typedef {import("/dom.js").Child} Child */

/** @type {Set<string>} The rows that are open. */
const opened = new Set(JSON.parse(sessionStorage.getItem("opened rows") ?? "[]"));
/** @type {Map<string, string>} What each form's action last answered. */
const answers = new Map();

/**
 * @param {string} widget
 * @param {string} name
 * @param {object} given
 */
export async function perform(widget, name, given) {
  const result = await send("POST", ["widgets", widget, "actions", name], { arguments: given });
  if (result.removal?.summary) toast(`${result.removal.summary}.`, "", undoButton(result.removal, "Undo"));
  return result;
}

/**
 * @param {{id: string, summary: string}} removal
 * @param {string} label
 */
export function undoButton({ id, summary }, label) {
  const work = () => send("POST", ["board", "removals", id, "undo"]);
  return reporting(label, work, `${summary.replace("Removed", "Put back")}.`, { "aria-label": `${label}: ${summary}` });
}

/** @param {number} endsAt */
function countdown(endsAt) {
  const left = Math.max(Math.ceil(endsAt - Date.now() / 1000), 0);
  const two = (/** @type {number} */ number) => String(Math.floor(number)).padStart(2, "0");
  const hours = left >= 3600 ? `${Math.floor(left / 3600)}:` : "";
  return h("span.countdown", { role: "timer" }, `${hours}${two((left / 60) % 60)}:${two(left % 60)}`);
}

setInterval(() => document.querySelector(".countdown") && store.redraw(), 500);

/**
 * @param {string} widget
 * @param {any} part
 * @param {string} [about] The title of its row.
 */
function press(widget, part, about) {
  const props = { class: about && "quiet", "aria-label": about && `${part.label}: ${about}` };
  if (part.url) {
    const href = /^(https?:\/\/|mailto:)/i.test(part.url) && part.url;
    return h("a.button", { ...props, key: part.label, href, target: "_blank", rel: "noreferrer" }, part.label);
  }
  const work = async () => {
    if (part.confirm && !(await confirm(part.confirm, null, part.label, "danger"))) return;
    const result = await perform(widget, part.action, part.arguments);
    if (typeof result.text === "string") toast(result.text, result.ok === false ? "bad" : "");
  };
  return button(part.label, work, props);
}

/**
 * @param {string} widget
 * @param {any} part
 * @param {string} place
 */
function fields(widget, part, place) {
  const key = `${place}/${part.key}`;
  const save = async (/** @type {Record<string, string>} */ changed) => {
    if (part.partial && !Object.keys(changed).length) return true;
    const untouched = part.inputs
      .map((/** @type {any} */ input) => [input.name, input.value || input.choices[0]])
      .filter((/** @type {string[]} */ [, value]) => value && !part.partial);
    answers.delete(key);
    const result = await perform(widget, part.action, {
      ...part.arguments,
      ...Object.fromEntries(untouched),
      ...changed,
    });
    if (typeof result.text === "string") answers.set(key, result.text);
    return !answers.has(key);
  };
  return form(
    key,
    part.inputs,
    part.label,
    save,
    answers.has(key) && h("output.widget-answer", null, answers.get(key)),
  );
}

/**
 * @param {string} widget
 * @param {any} part
 * @param {string} place
 */
function row(widget, part, place) {
  const key = `${place}/${part.key}`;
  const open = opened.has(key);
  const onchange = action((event) => {
    event.currentTarget.checked = part.checked; // It shows what is saved, so it changes when that has.
    return perform(widget, part.on_check.action, part.on_check.arguments);
  });
  const onclick = () => {
    if (!opened.delete(key)) opened.add(key);
    sessionStorage.setItem("opened rows", JSON.stringify([...opened]));
    store.redraw();
  };
  const text = h(
    "span.row-text",
    null,
    h("span.row-title", { class: part.checked && "done" }, part.title),
    part.detail && h("span.row-detail", null, part.detail),
  );
  const shown = [text, part.ends_at && countdown(part.ends_at), part.value && badge(part.value, part.tone)];
  return h(
    "div.widget-row",
    { key },
    h(
      "div.widget-line",
      null,
      part.on_check && h("input.tick", { type: "checkbox", checked: part.checked, "aria-label": part.title, onchange }),
      part.inside.length
        ? h("button.opener", { type: "button", "aria-expanded": String(open), onclick }, shown, icon("m9 6 6 6-6 6"))
        : shown,
      part.buttons.map((/** @type {any} */ each) => press(widget, each, part.title)),
    ),
    open && part.inside.length > 0 && parts(widget, part.inside, key),
  );
}

/**
 * @param {string} widget
 * @param {any[]} given
 * @param {string} [place]
 * @param {Child} [after]
 * @returns {Child}
 */
export function parts(widget, given, place = widget, after = null) {
  const one = (/** @type {any} */ part) => {
    if (part.part === "row") return row(widget, part, place);
    if (part.part === "form") return fields(widget, part, place);
    if (part.part === "button") return press(widget, part);
    const scrolls = part.style === "code" && { tabindex: 0, role: "group", "aria-label": "Output" };
    return h("p.widget-text", { class: part.style, ...scrolls }, part.text);
  };
  const hasField = (/** @type {string} */ key) => formKeys(given, place).some((form) => key.startsWith(`${form} `));
  return h("div.widget-parts", null, given.map(one), after, place === widget && leftovers(`${widget}/`, hasField));
}

/**
 * @param {any[]} given
 * @param {string} place
 * @returns {string[]}
 */
function formKeys(given, place) {
  return given.flatMap((part) => {
    const key = `${place}/${part.key}`;
    return part.part === "form" ? [key] : formKeys(part.inside ?? [], key);
  });
}
