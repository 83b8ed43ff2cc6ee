// What an element is and what state it is in, in ARIA's terms.

import { GROUP_SELECTOR, partsOf } from "./dates.js";
import { CONTROL_SELECTOR, drawnText, FIELD_SELECTOR, is, lineage, parentOf, squeeze } from "./dom.js";
import { drawsPart, isTerminal } from "./editors.js";
import { isSecret } from "./secrets.js";

/** @import { El } from "./dom.js" */

const OPTIONS_SHOWN = 12;
const setOf = (/** @type {string} */ words) => new Set(words.split(" "));
export const TOGGLES = setOf("checkbox radio switch menuitemcheckbox menuitemradio");
export const FIELDS = new Set([...TOGGLES, ...setOf("textbox searchbox combobox spinbutton slider listbox datefield")]);
export const CONTROLS = new Set([...FIELDS, ...setOf("button link menuitem option tab treeitem clickable")]);
const LANDMARKS = setOf("heading img dialog alertdialog alert progressbar");
/** Inputs that take a value and no typing. */
export const PICKED = setOf("date time datetime-local month week color range");

/** @type {Record<string, string>} */
const BY_TAG = {
  button: "button",
  summary: "button",
  textarea: "textbox",
  option: "option",
  dialog: "dialog",
  iframe: "iframe",
  frame: "iframe",
  canvas: "canvas",
  progress: "progressbar",
};
/** @type {Record<string, string>} */
const BY_TYPE = { checkbox: "checkbox", radio: "radio", range: "slider", number: "spinbutton", search: "searchbox" };

/** @type {WeakSet<Node>} Elements that the driver found to have a click listener. */
export const listening = new WeakSet();

/** @param {El} el */
function nativeRole(el) {
  const tag = el.localName;
  if (tag === "input") {
    if (/^(button|submit|reset|image|file)$/.test(el.type)) return "button";
    return el.list ? "combobox" : (BY_TYPE[el.type] ?? "textbox");
  }
  if (tag === "select") return el.multiple || el.size > 1 ? "listbox" : "combobox";
  if (tag === "a" && el.hasAttribute("href")) return "link";
  if (el.editContext) return "textbox";
  const editable = el.isContentEditable && tag !== "html";
  if (editable && (tag === "body" || !parentOf(el)?.isContentEditable)) return "textbox";
  if (/^h[1-6]$/.test(tag)) return "heading";
  return tag === "img" && el.alt ? "img" : Object.hasOwn(BY_TAG, tag) ? BY_TAG[tag] : "";
}

/** @type {(el: El, style: CSSStyleDeclaration) => boolean} */
function takesClicks(el, style) {
  if (/^(html|body)$/.test(el.localName) || (el.localName === "label" && el.control)) return false;
  if (el.hasAttribute("onclick") || el.getAttribute("draggable") === "true") return true;
  if (/pointer|move|grab/.test(style.cursor)) return getComputedStyle(parentOf(el)).cursor !== style.cursor;
  // A listener on a large box is there for what is inside it.
  const suspect = listening.has(el) || el.getAttribute("tabindex") === "0";
  return suspect && el.localName !== "label" && el.textContent.length < 100 && !isBox(el);
}

/** @type {(el: El) => boolean} Whether it holds several things, any of which a click might be meant for. */
export function isBox(el) {
  if (el.textContent.length > 150 || el.querySelector(CONTROL_SELECTOR)) return true;
  const worded = [...el.children].filter((child) => child.textContent.trim());
  return worded.length === 1 ? isBox(/** @type {El} */ (worded[0])) : worded.length > 1;
}

/** @type {(el: El, style?: CSSStyleDeclaration) => string} Empty for what an outline has no line for. */
export function roleOf(el, style = getComputedStyle(el)) {
  const claimed = el.getAttribute("role")?.trim().split(" ")[0] ?? "";
  if (CONTROLS.has(claimed)) return claimed;
  const native = nativeRole(el);
  if (CONTROLS.has(native) || native === "iframe" || native === "canvas") return native;
  if ((claimed || el.localName === "fieldset") && is(el, GROUP_SELECTOR)) {
    if (partsOf(el).length) return "datefield";
    // A legend is read as text. A name that is only stated would be lost.
    if (is(el, "[aria-label],[aria-labelledby]") && el.querySelector(`${FIELD_SELECTOR},[role=radio],[role=checkbox]`))
      return "group";
  }
  const role = LANDMARKS.has(claimed) ? claimed : native;
  return (!role || role === "img") && takesClicks(el, style) ? "clickable" : role;
}

/** @type {(el: El) => number} */
export const levelOf = (el) => Number(el.getAttribute("aria-level") ?? el.localName[1]) || 2;

/** @type {(el: El) => boolean} */
export const isDisabled = (el) => lineage(el).some((one) => is(one, "[aria-disabled=true],:disabled:not(fieldset)"));

/** @type {(el: El) => boolean} */
export const isChecked = (el) => (el.localName === "input" ? el.checked : el.getAttribute("aria-checked") === "true");

/** @type {(el: El, role: string) => string | undefined} */
export function shownValue(el, role) {
  if (isSecret(el) || TOGGLES.has(role) || role === "datefield") return undefined;
  if (el.localName === "select") return [...el.selectedOptions].map((option) => option.label).join(", ");
  if (el.type === "file") return [...el.files].map((file) => file.name).join(", ");
  if (!FIELDS.has(role) && role !== "progressbar") return undefined;
  if (is(el, "input,textarea,progress")) return String(el.value);
  const stated = el.getAttribute("aria-valuetext") ?? el.getAttribute("aria-valuenow");
  return stated ?? (role === "listbox" ? undefined : drawnText(el).replaceAll("\u200b", "").trim());
}

/** @type {(el: El, role: string) => string[]} */
export function statesOf(el, role) {
  if (role === "heading") return [`level=${levelOf(el)}`];
  const aria = (/** @type {string} */ name) => el.getAttribute(`aria-${name}`);
  const expanded = el.localName === "summary" ? String(parentOf(el).open) : aria("expanded");
  const input = el.localName === "input";
  const states = [
    TOGGLES.has(role) && (el.indeterminate || aria("checked") === "mixed" ? "mixed" : isChecked(el) && "checked"),
    CONTROLS.has(role) && isDisabled(el) && "disabled",
    (aria("selected") === "true" || el.selected === true) && "selected",
    aria("pressed") === "true" && "pressed",
    aria("current") && aria("current") !== "false" && "current",
    expanded && (expanded === "true" ? "expanded" : "collapsed"),
    (el.required === true || aria("required") === "true") && "required",
    (el.readOnly === true || aria("readonly") === "true") && "readonly",
    (aria("invalid") === "true" || (input && is(el, ":user-invalid"))) && "invalid",
    input && (PICKED.has(el.type) || el.type === "file") && `type=${el.type}`,
    role === "textbox" && drawsPart(el) && "editor",
    isTerminal(el) && "terminal",
    CONTROLS.has(role) && parentOf(el)?.closest("canvas") && "in_canvas",
    isSecret(el) && (el.value ? "password filled" : "password"),
  ];
  if (el.localName === "select") {
    const shown = [...el.options].slice(0, OPTIONS_SHOWN).map((option) => squeeze(option.label).slice(0, 40));
    const rest = el.options.length - shown.length;
    states.push(`options=${JSON.stringify(shown)}${rest ? `+${rest}` : ""}`);
  }
  return /** @type {string[]} */ (states.filter(Boolean));
}
