import { get, send } from "/api.js";
import { h } from "/dom.js";
import { ago } from "/format.js";
import { badge, button, card, confirm, list, row, toast, withCommands } from "/parts.js";

const TONES = { updated: "good", running: "accent", failed: "warn", rolled_back: "warn" };
const RECOVERIES = { interrupted: "Resume recovery", recovery_failed: "Retry recovery" };

/** @param {any} update */
export function isUpdating(update) {
  return update.last?.result === "running";
}

async function check() {
  const { blocked } = await send("POST", ["update", "check"]);
  if (blocked) toast(blocked, "warn");
}

/** @param {string} version */
async function install(version) {
  const ends = await get("at-work");
  const running = ends.length ? `, which ends ${ends.join(", ")}` : ". Nothing is running just now";
  const what = `Deskhand restarts${running}. If the new version is not healthy, the old one comes back.`;
  if (await confirm(`Update to ${version}?`, withCommands(what), "Update")) await send("POST", ["update"]);
}

/** @param {any} update */
function installed(update) {
  const newest = update.available ? `${update.available} is available, and its signature holds.` : "It is the newest.";
  const known = update.checked_at
    ? `${newest} Checked ${ago(update.checked_at)}.`
    : "Deskhand looks only when you ask.";
  const buttons = [
    button("Check for an update", check),
    update.available && button("Update now", () => install(update.available), { class: "primary" }),
  ];
  const idle = update.can_update && !isUpdating(update) && !(update.last?.result in RECOVERIES);
  return row("installed", `Version ${update.version}`, withCommands(update.why_not ?? known), idle && buttons);
}

/** @param {any} last */
function latest(last) {
  const running = last.result === "running";
  const recovery = RECOVERIES[/** @type {"interrupted"} */ (last.result)];
  const step = (/** @type {any} */ { step, text }, /** @type {number} */ place) =>
    h("li", { key: step, "aria-current": running && place === last.steps.length - 1 && "step" }, text);
  return row(
    "last",
    `${last.new_version ? `Update to ${last.new_version}` : "Update"}, begun ${ago(last.at)}`,
    !running && withCommands(last.message),
    [
      recovery && button(recovery, () => send("POST", ["update"]), { class: "primary" }),
      badge(last.result.replace("_", " "), TONES[/** @type {"updated"} */ (last.result)] ?? "bad"),
    ],
    last.result !== "updated" && h("ol.health-steps", null, last.steps.map(step)),
  );
}

/** @param {any} update */
export function updates(update) {
  const shown = update.last && update.last.result !== "current";
  return card("Updates", list([installed(update), shown && latest(update.last)]));
}
