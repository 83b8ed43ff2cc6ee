// What another program did to the file, where the person has to choose.

import { h } from "/dom.js";
import { counted, quoted } from "/format.js";
import { banner, button, toast } from "/parts.js";
import { act } from "./view.js";

const CHOICES = { mine: "Keep mine", file: "Take the file's", both: "Keep both" };
/** @type {Map<string, string>} For each place, by its two texts. */
const chosen = new Map();
const keyOf = (/** @type {any} */ place) => JSON.stringify([place.line, place.mine, place.file]);

/**
 * Nothing is written until every place has its choice.
 * @param {any[]} places
 */
async function settle(places) {
  if (!places.every((place) => chosen.has(keyOf(place)))) return;
  const answers = places.map((place) => ({ mine: place.mine, file: place.file, choice: chosen.get(keyOf(place)) }));
  await act("POST", ["collisions"], () => ({ places: answers }));
  chosen.clear();
  toast("Saved. History has both earlier texts.");
}

/** @param {any[]} places */
export function collisions(places) {
  const one = (/** @type {any} */ place) => {
    const side = (/** @type {string} */ label, /** @type {string} */ text) =>
      h(
        "div.passage",
        null,
        h("span.where", null, label),
        place.before,
        h("mark", null, text || "(nothing)"),
        place.after,
      );
    const choose = (/** @type {string[]} */ [choice, label]) => {
      const work = () => chosen.set(keyOf(place), choice) && settle(places);
      return button(label, work, { "aria-pressed": String(chosen.get(keyOf(place)) === choice) });
    };
    return h(
      "li.place",
      { key: keyOf(place) },
      side(`Yours, line ${place.line}`, place.mine),
      side("The file's", place.file),
      h("div.actions", null, Object.entries(CHOICES).map(choose)),
    );
  };
  const text = `The file changed in ${counted(places.length, "place")} where you have too. All other changes on both sides are kept.`;
  return [
    places.length
      ? banner("warn", text)
      : banner(
          "warn",
          "The file changed under this text.",
          button("Merge them", () => settle([])),
        ),
    h("ul.places", { "aria-label": "Collisions" }, places.map(one)),
  ];
}

/** @param {string[]} passages */
export function overwritten(passages) {
  const answer = (/** @type {string} */ label, /** @type {boolean} */ back) =>
    button(label, () => act("POST", ["overwrite"], () => ({ bring_back: back })));
  const text = `Another program saved this file without ${passages.map(quoted).join(", ")}. It may have had an older copy.`;
  return banner("warn", text, h("div.actions", null, answer("Bring it back", true), answer("Leave it out", false)));
}
