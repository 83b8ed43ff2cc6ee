// What kind of field an element is, setting those that take no typing, and their state.

import { partsOf } from "./dates.js";
import {
  bare,
  drawnText,
  elementOf,
  FIELD_SELECTOR,
  is,
  isShown,
  labelsFor,
  Problem,
  parentOf,
  squeeze,
} from "./dom.js";
import { lastKnown, nodeOf } from "./ids.js";
import { listOf } from "./lists.js";
import { isChecked, isDisabled, PICKED, roleOf, shownValue, TOGGLES } from "./roles.js";

/** @import { El } from "./dom.js" */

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
export const fieldIn = (el) =>
  is(el, "input,select,textarea") || el.isContentEditable || el.editContext
    ? el
    : (el.querySelector("input:not([type=hidden]),textarea,[contenteditable]") ?? el);

/** @param {El} el How it is given a value. */
export function kindOf(el) {
  const field = fieldIn(el);
  if (partsOf(el).length) return "parts";
  // A field inside a closed list only filters it.
  if (field !== el && !isShown(field) && is(el, "[role=combobox],[aria-haspopup]")) return "menu";
  if (TOGGLES.has(roleOf(el))) return "toggle";
  if (field.localName === "select" || (el.localName === "option" && el.closest("select"))) return "select";
  if (field.type === "file") return field === el ? "file" : "other";
  if (field.localName === "input" && PICKED.has(field.type)) return "picked";
  if (roleOf(field) === "button") return "other";
  if ((field.readOnly || field.ariaReadOnly === "true") && is(el, "[role=combobox],[aria-haspopup]")) return "menu";
  if (field.matches("input,textarea") || field.isContentEditable || field.editContext) return "text";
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
  // Some say so only once their list has slid open.
  const drawn =
    is(el, "[aria-controls],[aria-owns],[role=combobox]") &&
    listOf(el)?.checkVisibility({ visibilityProperty: true, opacityProperty: true }) &&
    listOf(el)?.clientHeight;
  const expanded = el.ariaExpanded ? el.ariaExpanded === "true" : null;
  return {
    kind: kindOf(el),
    checked: isChecked(el),
    value,
    number: Number.parseFloat(field.type === "range" ? field.value : (el.ariaValueNow ?? "")),
    ...{ expanded, selected: el.ariaSelected === "true", hovered: isHovered(el) },
    listShown: Boolean(drawn),
    holdsList: Boolean(drawn) && el.contains(listOf(el) ?? null),
    awaitsButton:
      !drawn ||
      [...parentOf(listOf(el)).querySelectorAll("button,[role=button]")].some((one) =>
        isShown(/** @type {El} */ (one)),
      ),
    suggests: Boolean(el.list),
    several: listOf(el)?.ariaMultiSelectable === "true",
  };
}
