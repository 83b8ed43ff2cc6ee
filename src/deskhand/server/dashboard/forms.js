// A form over values that others can change too. A field follows its saved value until the person types in it.

import { h } from "./dom.js";
import { draft, keep, keysFrom } from "./drafts.js";
import { action, button, verbatim } from "./parts.js";
import { store } from "./store.js";

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {string} label
 * @property {string} value As it is saved now.
 * @property {number} [lines]
 * @property {string[]} [choices]
 * @property {boolean} [required]
 *
 * @typedef {{base: string, text: string}} Typed What the field held when the person began, and what they made of it.
 */

/** @type {Map<string, string[]>} For a form that is saving a new item, its text at each further press of Enter. */
const entered = new Map();

/**
 * Where both only added to the end, what they share is kept once.
 * @param {Typed} typed
 * @param {Field} field
 */
function both({ base, text }, { value, lines = 1 }) {
  const theirs = value.startsWith(base) ? value.slice(base.length) : value;
  return text + (/^\s/.test(theirs) ? "" : lines > 1 ? "\n" : " ") + theirs;
}

/**
 * @param {string} key Names its drafts.
 * @param {Field[]} fields
 * @param {string} submit
 * @param {(changed: Record<string, string>) => Promise<unknown>} save Resolves to false to leave the typing in place.
 * @param {import("./dom.js").Child} [below]
 */
export function form(key, fields, submit, save, below) {
  const keyOf = (/** @type {Field} */ field) => `${key} ${field.name}`;
  /** @type {(field: Field) => Typed | undefined} */
  const typedIn = (field) => draft(keyOf(field));
  const collides = (/** @type {Field} */ field, typed = typedIn(field)) =>
    typed && typed.base !== field.value && typed.text !== field.value;

  const control = (/** @type {Field} */ field) => {
    const { name, label, value, lines = 1, choices = [], required } = field;
    const oninput = (/** @type {any} */ { target }) => {
      const typed = { base: typedIn(field)?.base ?? value, text: target.value };
      keep(keyOf(field), typed.text !== value && typed);
    };
    const text = typedIn(field)?.text ?? (value || (choices[0] ?? ""));
    const props = { key: name, name, "aria-label": label, title: label, required, text, oninput };
    const options = choices.map((choice) => h("option", { key: choice }, choice));
    if (options.length) return h("select", props, options);
    const typing = { ...props, placeholder: label, autocomplete: "off" };
    return lines > 1 ? h("textarea", { ...typing, rows: lines }) : h("input", typing);
  };

  const collision = (/** @type {Field} */ field) => {
    const typed = /** @type {Typed} */ (typedIn(field));
    const choose = (/** @type {string} */ label, /** @type {(now: Typed) => string} */ text) =>
      button(label, () => {
        const chosen = text(typedIn(field) ?? typed);
        keep(keyOf(field), chosen !== field.value && { base: field.value, text: chosen });
        store.redraw();
      });
    return h(
      "div.collision.warn",
      { key: `${field.name} collision`, role: "status" },
      h("p", null, `${field.label} was changed while you typed. It is now:`),
      h("blockquote", { tabindex: 0 }, field.value || "(empty)"),
      h(
        "div.actions",
        null,
        !field.choices?.length && choose("Keep both", (now) => both(now, field)),
        choose("Keep mine", (now) => now.text),
        choose("Take theirs", () => field.value),
      ),
    );
  };

  /** @param {{field: Field, text: string}[]} changed */
  async function send(changed) {
    if ((await save(Object.fromEntries(changed.map(({ field, text }) => [field.name, text])))) === false) return;
    for (const { field, text } of changed) {
      const now = typedIn(field)?.text ?? text;
      // What was typed during the save stays: as the start of the next new item, or as an edit of what was saved.
      const isNew = fields.every((one) => !one.value) && now.startsWith(text);
      keep(
        keyOf(field),
        now !== text && (isNew ? { base: "", text: now.slice(text.length) } : { base: text, text: now }),
      );
    }
    if (fields.every((one) => !one.value)) store.redraw();
  }

  const sendAll = action(async () => {
    if (fields.some((field) => collides(field))) throw new Error("Nothing was saved. Choose which text to keep first.");
    const changed = fields.flatMap((field) => (typedIn(field) ? [{ field, text: typedIn(field)?.text ?? "" }] : []));
    if (fields.length > 1 || fields[0].value || !changed.length) return send(changed);
    const [field] = fields;
    entered.set(key, [changed[0].text]);
    try {
      while (entered.get(key)?.length) {
        const text = entered.get(key)?.shift() ?? "";
        await send([{ field, text }]);
        const later = (entered.get(key) ?? []).map((one) => (one.startsWith(text) ? one.slice(text.length) : ""));
        entered.set(key, later.filter(Boolean));
      }
    } finally {
      entered.delete(key);
    }
  });

  const onsubmit = (/** @type {Event} */ event) => {
    entered.get(key)?.push(typedIn(fields[0])?.text ?? "");
    return sendAll(event);
  };

  const stacked = fields.length > 2 || fields.some((field) => (field.lines ?? 1) > 1 || field.value);
  return h(
    "form.fields",
    { key, class: stacked && "stacked", onsubmit },
    fields.map((field) => [control(field), collides(field) && collision(field)]),
    h("button.button", { key: "submit", type: "submit" }, submit),
    below,
  );
}

/**
 * What was typed into a field that has since gone, with its row or its question.
 * @param {string} start How the keys of such drafts begin.
 * @param {(key: string) => boolean} hasField
 */
export function leftovers(start, hasField) {
  const textOf = (/** @type {string} */ key) => draft(key).text ?? draft(key);
  const keys = keysFrom(start).filter((key) => !hasField(key) && textOf(key));
  return keys.map((key) =>
    h(
      "div.collision.warn",
      { key, role: "status" },
      h("p", null, "You typed this in something that is no longer shown here. It was not saved."),
      verbatim("What you typed", textOf(key)),
      h(
        "div.actions",
        null,
        button("Discard", () => keep(key)),
      ),
    ),
  );
}

/**
 * @param {string} key
 * @param {string[]} names
 */
export function hasDraft(key, names) {
  return names.some((name) => draft(`${key} ${name}`));
}

/**
 * @param {string} key
 * @param {string[]} names
 */
export function discard(key, names) {
  for (const name of names) keep(`${key} ${name}`);
}
