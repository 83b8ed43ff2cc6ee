// Picking the default agent. The server checks the choice with its provider before it is saved.

import { h } from "../../../server/dashboard/dom.js";

/** @typedef {{provider: string, model: string, reasoning: string}} Choice */

/**
 * @param {string} label
 * @param {string} value
 * @param {[string, string, boolean?][]} options Each a value, its words, and whether it is out of use.
 * @param {(value: string) => void} picked
 */
function select(label, value, options, picked) {
  // What was saved may no longer be on offer, and is still what is set.
  const all = options.some(([known]) => known === value) ? options : [...options, [value, value]];
  const onchange = (/** @type {any} */ event) => picked(event.target.value);
  const entries = all.map(([known, words, disabled]) =>
    h("option", { key: known, value: known, disabled, selected: known === value }, words),
  );
  return h("label", { key: label }, label, h("select", { value, onchange }, entries));
}

/**
 * @param {any[]} providers
 * @param {Choice} choice
 * @param {(choice: Choice) => void} changed
 */
export function picker(providers, choice, changed) {
  const provider = providers.find(({ name }) => name === choice.provider);
  /** @type {any[]} */
  const models = provider?.models ?? [];
  /** @type {string[]} */
  const levels = models.find(({ id }) => id === choice.model)?.reasoning ?? provider?.reasoning ?? [];
  /** @type {(empty: string, rest: any[]) => [string, string, boolean?][]} */
  const after = (empty, rest) => [["", empty], ...rest];
  const titled = providers.map(({ name, title, ready }) => [name, ready ? title : `${title} (not ready)`, !ready]);
  const named = models.map(({ id, name }) => [id, name]);
  const plain = levels.map((level) => [level, level]);
  return [
    select("Provider", choice.provider, after("The first that is ready", titled), (name) =>
      changed({ provider: name, model: "", reasoning: "" }),
    ),
    select("Model", choice.model, after("Its default", named), (model) => changed({ ...choice, model, reasoning: "" })),
    select("Reasoning", choice.reasoning, after("Its default", plain), (reasoning) =>
      changed({ ...choice, reasoning }),
    ),
  ];
}
