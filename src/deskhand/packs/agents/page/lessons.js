import { send } from "/api.js";
import { counted, quoted } from "/format.js";
import { badge, card, list, reporting, row } from "/parts.js";

const TONES = { candidate: "", approved: "good", disabled: "" };

/** @param {any} lesson */
function one(lesson) {
  const id = lesson.lesson_id;
  const judge = (/** @type {string} */ outcome) => () => send("POST", ["lessons", id, outcome]);
  const name = quoted(lesson.preferred_action);
  const facts = [lesson.role, `When: ${lesson.trigger_context}`, `Avoid: ${lesson.mistake_pattern}`];
  return row(id, lesson.preferred_action, [...facts, counted(lesson.uses, "use")].join(" · "), [
    !lesson.trusted && badge("after outside content", "warn"),
    badge(lesson.state, TONES[/** @type {"approved"} */ (lesson.state)]),
    lesson.state === "approved"
      ? reporting("Switch off", judge("disable"), `Switched off ${name}.`)
      : reporting("Approve", judge("approve"), `Approved ${name}.`),
    reporting("Delete", () => send("DELETE", ["lessons", id]), `Deleted ${name}.`, { class: "quiet" }),
  ]);
}

/** @param {any[]} known */
export function lessons(known) {
  return known.length > 0 && card("Lessons", list(known.map(one)));
}
