import { store } from "./store.js";

/** @param {number | string} when Seconds since 1970, or an ISO time. */
function date(when) {
  return new Date(typeof when === "number" ? when * 1000 : when);
}

const CLOCK = new Intl.DateTimeFormat([], { hour: "numeric", minute: "2-digit" });
const DAY = new Intl.DateTimeFormat([], { month: "short", day: "numeric" });

/** @param {number | string} when */
export function clock(when) {
  return CLOCK.format(date(when));
}

/** @param {number | string} when */
export function day(when) {
  return DAY.format(date(when));
}

/** @param {number | string} when */
export function moment(when) {
  return date(when).toDateString() === new Date().toDateString() ? clock(when) : `${day(when)}, ${clock(when)}`;
}

/** @param {number | string} when */
export function ago(when) {
  const minutes = Math.floor((Date.now() - date(when).getTime()) / 60_000);
  if (minutes < 1) return "just now";
  return minutes < 60 ? `${minutes} min ago` : moment(when);
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${ms < 10 && ms > 0 ? ms.toFixed(1) : Math.round(ms)} ms`;
  if (ms < 120_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)} min` : `${Math.round(ms / 3_600_000)} h`;
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function counted(number, noun) {
  return `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {string} full */
export function path(full) {
  const home = store.status?.home;
  return home && `${full}/`.startsWith(`${home}/`) ? `~${full.slice(home.length)}` : full;
}

/**
 * For a sentence that names what was done. It keeps the end, by which commands and paths differ.
 * @param {string} text
 */
export function quoted(text) {
  const letters = [...text.trim().replace(/\s+/g, " ")];
  return `“${(letters.length > 160 ? [...letters.slice(0, 70), "…", ...letters.slice(-89)] : letters).join("")}”`;
}

/** @param {{client: string, label?: string, project?: string}} session */
export function chat({ client, label, project }) {
  return [client, label, project].filter(Boolean).join(" · ");
}

/** @param {string} name */
export function words(name) {
  return name.replaceAll("_", " ");
}
