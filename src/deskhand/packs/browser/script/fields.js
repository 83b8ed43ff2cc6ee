// Getting a field ready for typing, setting those that take no typing, and reading back.

import {
  after,
  bare,
  drawnText,
  elementOf,
  encloses,
  FIELD_SELECTOR,
  focused,
  is,
  labelsFor,
  lineage,
  Problem,
  squeeze,
} from "./dom.js";
import { lastKnown, nodeOf } from "./ids.js";
import { listOf } from "./lists.js";
import { aim } from "./pointer.js";
import { isChecked, isDisabled, PICKED, roleOf, shownValue, TOGGLES } from "./roles.js";
import { isSecret } from "./secrets.js";
import { settled } from "./watch.js";

/** @import { El } from "./dom.js" */

const BOXES = 'input[maxlength="1"]';
/** @type {Record<string, string>} */
const FORMATS = {
  date: "YYYY-MM-DD",
  time: "HH:MM",
  "datetime-local": "YYYY-MM-DDTHH:MM",
  month: "YYYY-MM",
  week: "YYYY-Www",
  color: "#rrggbb",
};

/** @type {(el: El) => El} A box with a role may only wrap the real input. */
const fieldIn = (el) =>
  is(el, "input,select,textarea") || el.isContentEditable
    ? el
    : (el.querySelector("input:not([type=hidden]),textarea,[contenteditable]") ?? el);

/** @type {(el: El) => string} */
const heldBy = (el) => (is(el, "input,textarea,select") ? el.value : drawnText(el));

/** @type {(el: El) => boolean} A text field with a list that the page draws. */
const isListed = (el) =>
  is(el, "input") && !el.list && is(el, "[role=combobox],[role=combobox] *,[aria-autocomplete=list]");

/** @type {WeakMap<El, string>} What each field held when typing began. */
const heldBefore = new WeakMap();

/** @param {El} el How it is given a value. */
function kindOf(el) {
  const field = fieldIn(el);
  if (TOGGLES.has(roleOf(el))) return "toggle";
  if (field.localName === "select" || (el.localName === "option" && el.closest("select"))) return "select";
  if (field.type === "file") return field === el ? "file" : "other";
  if (field.localName === "input" && PICKED.has(field.type)) return "picked";
  if (roleOf(field) === "button") return "other";
  if ((field.readOnly || field.ariaReadOnly === "true") && is(el, "[role=combobox],[aria-haspopup]")) return "menu";
  if (field.matches("input,textarea") || field.isContentEditable) return "text";
  return is(el, "[role=slider]")
    ? "slider"
    : is(el, `${FIELD_SELECTOR},[role=listbox],[aria-haspopup]`)
      ? "menu"
      : "other";
}

/** @param {El} el */
function announce(el) {
  el.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  el.dispatchEvent(new Event("change", { bubbles: true }));
}

/** @param {{id: number, clear: boolean}} request Focuses a text field, with its text selected or the caret at its end. */
export async function beginEdit({ id, clear }) {
  const outer = elementOf(nodeOf(id));
  const kind = kindOf(outer);
  if (kind === "file" || kind === "other") return { kind };
  const point = await aim({ id });
  if (kind !== "text") return { kind, checked: isChecked(outer), ...point };
  const el = fieldIn(outer);
  el.focus({ preventScroll: true });
  // Leaving the last field may have redrawn this one.
  if (!el.isConnected) throw new Problem("stale_element");
  if (el.readOnly) throw new Problem("element_disabled", "read-only");
  if (!encloses(focused(), el)) throw new Problem("element_disabled", "not taking the keyboard's focus");
  const selection = /** @type {Selection} */ (window.getSelection());
  if (el.isContentEditable) selection.selectAllChildren(el);
  else el.select();
  // Email and number inputs have no selection range to set.
  if (!clear) selection.modify("move", "forward", "documentboundary");
  heldBefore.set(el, heldBy(el));
  return {
    kind,
    empty: !heldBy(el).trim(),
    multiline: el.localName !== "input",
    rich: el.isContentEditable,
    single: el.maxLength === 1,
    secret: isSecret(el),
    listed: isListed(el),
    ...point,
  };
}

/** @param {{id: number, text: string, clear: boolean, leave?: boolean}} request How well the field kept the text. */
export async function readBack({ id, text, clear, leave }) {
  const outer = lastKnown(id);
  if (!outer?.isConnected) return { kept: "gone" };
  const el = fieldIn(elementOf(outer));
  if (leave && focused() === el) {
    el.blur();
    // A framework checks a field that is left, and puts it right, in a later task.
    await (isListed(el) ? settled(60, 400) : after(0));
  }
  const plain = el.isContentEditable ? squeeze : (/** @type {string} */ one) => one.replace(/\r\n?/g, "\n");
  // A code is typed into a row of boxes, one character each.
  const row =
    el.maxLength === 1 && text.length > 1 && lineage(el).find((box) => box.querySelectorAll(BOXES).length > 1);
  const whole = row ? [...row.querySelectorAll(BOXES)].map((/** @type {any} */ box) => box.value).join("") : heldBy(el);
  const [held, wanted] = [plain(whole), plain(text)];

  let kept = "changed";
  const untouched = whole === heldBefore.get(el);
  if (clear ? held === wanted : held.endsWith(wanted) && !(untouched && wanted)) kept = "same";
  else if (untouched && (!clear || isListed(el))) kept = "lost";
  else if (!held || wanted.startsWith(held)) kept = "lost";
  else if (!bare(held).includes(bare(wanted))) kept = "lost";
  return { kept, value: isSecret(el) ? undefined : whole.slice(0, 300) };
}

/** @param {{id: number, text: string}} request For dates and their like. */
export function setPicked({ id, text }) {
  const el = fieldIn(nodeOf(id));
  if (el.readOnly) throw new Problem("element_disabled", "read-only");
  const wanted = el.type === "datetime-local" ? text.trim().replace(" ", "T") : text.trim();
  const trial = /** @type {HTMLInputElement} */ (el.cloneNode());
  trial.value = wanted;
  const fits =
    el.type === "range"
      ? Number(trial.value) === Number(wanted)
      : el.type === "color"
        ? trial.value === wanted.toLowerCase()
        : trial.value || !wanted;
  if (!fits)
    throw new Problem(
      "invalid_value",
      `This field takes ${FORMATS[el.type] ?? `a number from ${el.min || 0} to ${el.max || 100} in steps of ${el.step || 1}`}.`,
    );
  el.focus({ preventScroll: true });
  // React replaces the element's own setter to tell its writes from a person's.
  Reflect.set(Object.getPrototypeOf(el), "value", trial.value, el);
  announce(el);
  return { text: trial.value };
}

/** @param {{id: number, wanted?: string[]}} request Chooses in a native list, by label or else by value. */
export function choose({ id, wanted }) {
  const node = nodeOf(id);
  const el = node.closest("select");
  const options = /** @type {HTMLOptionElement[]} */ ([...el.options]);
  const pick = (/** @type {string} */ text) => {
    const words = (/** @type {string} */ one) =>
      ` ${one
        .split(/[^\p{L}\p{M}\p{N}]+/u)
        .map(bare)
        .join(" ")
        .trim()} `;
    /** @type {((option: HTMLOptionElement) => boolean)[]} */
    const tests = [
      (option) => squeeze(option.label) === squeeze(text),
      (option) => Boolean(bare(text)) && words(option.label) === words(text),
      (option) => option.value === text,
      (option) => Boolean(bare(text)) && words(option.label).includes(words(text)),
    ];
    const matches = tests.map((test) => options.filter(test)).find((some) => some.length) ?? [];
    const listed = JSON.stringify(
      (matches.length ? matches : options).slice(0, 30).map((option) => squeeze(option.label).slice(0, 60)),
    );
    if (!matches.length)
      throw new Problem("option_not_found", `No option is ${JSON.stringify(text)}. They are ${listed}.`);
    if (matches.some((option) => option.value !== matches[0].value))
      throw new Problem("ambiguous_option", `Several options match: ${listed}.`);
    if (isDisabled(/** @type {any} */ (matches[0])))
      throw new Problem("option_disabled", `The option ${listed} is disabled.`);
    return matches[0];
  };
  const chosen = wanted ? wanted.map(pick) : [node];
  if (chosen.length > 1 && !el.multiple) throw new Problem("invalid_value", "This list takes one option.");
  el.focus({ preventScroll: true });
  for (const option of options) if (el.multiple || chosen.includes(option)) option.selected = chosen.includes(option);
  announce(el);
  return { text: options.flatMap((option) => (chosen.includes(option) ? [option.label] : [])).join(", ") };
}

/** @param {{id: number, count: number}} request */
export function takesFiles({ id, count }) {
  const el = nodeOf(id);
  if (isDisabled(el)) throw new Problem("element_disabled", "disabled");
  if (count > 1 && !el.multiple) throw new Problem("invalid_value", "This field takes one file.");
}

/** @type {(el: El) => boolean} */
const isHovered = (el) => [el, ...labelsFor(el)].some((one) => is(one, ":hover"));

/** @param {{id: number}} request */
export function stateOf({ id }) {
  const node = lastKnown(id);
  if (!node?.isConnected) return { gone: true };
  const el = elementOf(node);
  const field = (el.localName === "option" && /** @type {El} */ (el.closest("select"))) || fieldIn(el);
  const value = shownValue(field, roleOf(field)) ?? squeeze(drawnText(el)).slice(0, 300);
  const expanded = el.ariaExpanded ? el.ariaExpanded === "true" : null;
  return {
    kind: kindOf(el),
    checked: isChecked(el),
    value,
    number: Number.parseFloat(el.ariaValueNow ?? ""),
    ...{ expanded, selected: el.ariaSelected === "true", hovered: isHovered(el) },
    suggests: Boolean(el.list),
    several: listOf(el)?.ariaMultiSelectable === "true",
  };
}
