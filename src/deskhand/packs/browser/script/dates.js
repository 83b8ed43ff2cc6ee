// Dates and times that are entered in parts, each a field of its own, under one label.

import { is, isShown, labelsFor } from "./dom.js";

/** @import { El } from "./dom.js" */

export const GROUP_SELECTOR = "fieldset,[role=group],[role=radiogroup]";
const PART_SELECTOR = "[role=spinbutton],select,input:not([type=hidden],[aria-hidden=true])";
/** @type {[string, RegExp][]} */
const UNITS = [
  ["year", /\b(year|y{4})\b/i],
  ["minute", /\bminutes?\b/i],
  ["month", /\b(month|mm)\b/i],
  ["day", /\b(day|dd)\b/i],
  ["hour", /\b(hours?|hh)\b/i],
  ["second", /\b(seconds?|ss)\b/i],
  ["half", /meridiem|am\/pm|dayperiod/i],
];

/** @param {El} part By its words, or in another language by how far it counts. */
function unitOf(part) {
  const said = ["aria-label", "autocomplete", "placeholder"].map((name) => part.getAttribute(name) ?? "");
  const texts = [...labelsFor(part).map((label) => label.firstChild?.textContent ?? ""), ...said];
  for (const text of texts) {
    const found = UNITS.find(([, words]) => words.test(text.split(",")[0]));
    if (found) return found[0];
  }
  const most = Number(part.ariaValueMax);
  return most > 1900 ? "year" : most === 12 ? "month" : most >= 28 && most <= 31 ? "day" : "";
}

/** @type {(group: El) => {part: El, unit: string}[]} None, unless all of its fields are parts of one date or time. */
export function partsOf(group) {
  if (!is(group, GROUP_SELECTOR)) return [];
  const fields = /** @type {El[]} */ ([...group.querySelectorAll(PART_SELECTOR)]);
  if (fields.length > 8 || fields.some((one) => is(one, "[type=checkbox],[type=radio]"))) return [];
  const parts = fields.filter(isShown).map((part) => ({ part, unit: unitOf(part) }));
  const units = new Set(parts.map(({ unit }) => unit));
  return parts.length > 1 && units.size === parts.length && !units.has("") ? parts : [];
}
