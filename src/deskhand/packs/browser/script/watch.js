// Telling what an action changed from what was changing anyway.
//
// A change made while the input's own event is being handled is a reaction. One that comes later is too, unless that
// place has been changing by itself. On a page too young to have shown its habits, a late change must stay alone for
// as long as it took to come: a timer that began with the page cannot have a longer period than that.

import { after, drawnText, elementOf, is, OVERLAY_TAG, scriptless } from "./dom.js";
import { oncePasswords } from "./secrets.js";

const SLOWEST_TICK_MS = 1200;
const PROMPT_MS = 100;
const ACTING = "pointerdown mousedown pointerup mouseup click dblclick contextmenu keydown keypress keyup drop dragend";
const INCIDENTAL =
  "focus blur focusin focusout mouseover mouseout mouseenter mouseleave mousemove pointerover pointerout pointerenter pointerleave pointermove scroll";
const EFFECTS = "input change toggle submit reset close play pause";
const LOOKS = /\S*(focus|hover|ripple)\S*/gi;

/**
 * @typedef {object} Trial
 * @property {boolean} reacted
 * @property {string} glance
 * @property {Map<any, number>} doubtful Places that changed late, and when each will count.
 * @property {[Element, string, string | null][]} attributes What each was before.
 * @property {string} [invalid] The complaint of a form that would not be sent.
 */

/**
 * @typedef {object} Habit
 * @property {number} at When the place last changed,
 * @property {number} gap how long after the time before,
 * @property {number} count and how often in a row.
 * @property {boolean} answers It has changed in answer to an action, and never by itself since.
 */

export const watched = { grown: true, revision: 0, additions: 0, inputAt: -Infinity };
/** @type {Trial | undefined} */
let trial;
/** @type {WeakMap<Node, Habit>} */
const habits = new WeakMap();
/** @type {Event[]} */
let inFlight = [];
/** @type {Set<() => void>} */
const waiters = new Set();
const watchedRoots = new WeakSet();
const began = performance.now();
let fetchedAt = 0;
const fetches = new window.PerformanceObserver((list) => noteFetches(list.getEntries()));
fetches.observe({ type: "resource" });
const observer = new MutationObserver(noteAll);

export function wake() {
  for (const waiter of [...waiters]) waiter();
}

/** @param {number} ms Resolves at the next change, or when the time is up. */
export function nextChange(ms) {
  if (scriptless) return after(Math.min(ms, 50));
  return new Promise((resolve) => {
    const done = () => {
      clearTimeout(timer);
      waiters.delete(done);
      resolve(undefined);
    };
    const timer = setTimeout(done, ms);
    waiters.add(done);
  });
}

/** @type {(value: string | null, name: string) => string | null} */
const meant = (value, name) =>
  name === "class" || name === "style"
    ? (value ?? "").replace(LOOKS, "").split(/\s+/).filter(Boolean).sort().join(" ")
    : value;

/** @param {MutationRecord} record */
function isDecoration(record) {
  const decorates = (/** @type {any} */ node) =>
    node?.localName === OVERLAY_TAG || /ripple/i.test(node?.getAttribute?.("class") ?? "");
  if (record.target === document.head) return true;
  if (record.attributeName) return /focus|hover/.test(record.attributeName);
  const moved = [...record.addedNodes, ...record.removedNodes];
  return moved.length > 0 && moved.every(decorates);
}

/** @param {MutationRecord[]} records */
function noteAll(records) {
  const now = performance.now();
  const handled = inFlight.findLast((event) => event.eventPhase);
  // A field that answers the focus by opening a calendar or a list has reacted. A button that lights up has not.
  const opens =
    /^focus/.test(handled?.type ?? "") &&
    is(handled?.target, "input,textarea") &&
    records.some((record) => record.addedNodes.length);
  const cause = opens ? "click" : handled?.type;
  const caused = cause !== undefined && !INCIDENTAL.split(" ").includes(cause);
  const parsing = document.readyState === "loading" && !trial;
  for (const record of records) {
    const name = record.attributeName;
    if (name === "type" && record.oldValue === "password") oncePasswords.add(record.target);
    if (parsing || isDecoration(record)) continue;
    if ([...record.addedNodes].some((node) => node.nodeType === 1))
      [watched.grown, watched.additions] = [true, watched.additions + 1];
    if (cause && !caused) continue;
    const el = elementOf(record.target) ?? record.target;
    const place = el.closest?.("table,ul,ol,svg") ?? el;
    if (name && meant(record.oldValue, name) === meant(el.getAttribute(name), name)) continue;
    const habit = caused ? undefined : habitOf(place, now);
    if (habit && habit.count > 2) continue;
    if (!trial) watched.revision++;
    else if (habit && !habit.answers) {
      if (habit.gap < SLOWEST_TICK_MS) trial.doubtful.set(place, now + habit.gap * 1.3 + 60);
      else if (!mayBeClock(record, now)) trial.doubtful.set(place, now);
    } else if (!name) trial.reacted = true;
    else if (!trial.attributes.some(([one, known]) => one === el && known === name) && trial.attributes.length < 200) {
      trial.attributes.push([el, name, record.oldValue]);
    }
  }
  watched.grown ||= parsing;
  wake();
}

/** @type {(record: MutationRecord, now: number) => boolean} Only digits changed, late, and no server had answered. */
function mayBeClock(record, now) {
  const text = (/** @type {Iterable<Node>} */ nodes) => [...nodes].map((node) => node.textContent).join("");
  const [before, since] =
    record.type === "childList"
      ? [text(record.removedNodes), text(record.addedNodes)]
      : [record.oldValue ?? "", record.target.nodeValue ?? ""];
  if (now - watched.inputAt < PROMPT_MS || !/\d/.test(since)) return false;
  noteFetches(fetches.takeRecords());
  return fetchedAt < watched.inputAt && before.replace(/\d+/g, "0") === since.replace(/\d+/g, "0");
}

/** @param {PerformanceEntry[]} finished */
function noteFetches(finished) {
  fetchedAt = Math.max(fetchedAt, ...finished.map((entry) => entry.startTime));
}

/** @type {(place: Node, now: number) => Habit} Notes a change that no input is known to have caused. */
function habitOf(place, now) {
  const habit = habits.get(place) ?? { at: began, gap: 0, count: 0, answers: false };
  habits.set(place, habit);
  if (habit.at === now) return habit;
  const gap = now - habit.at;
  habit.answers &&= Boolean(trial);
  const periodic = habit.count > 0 && Math.abs(gap - habit.gap) < gap / 5;
  const soon = gap < (habit.count > 2 ? habit.gap * 3 + 2 * SLOWEST_TICK_MS : SLOWEST_TICK_MS);
  // One earlier change proves nothing: it may be the page setting itself up.
  const ticks = trial?.doubtful.delete(place) || periodic;
  return Object.assign(habit, { at: now, gap, count: habit.answers ? 0 : ticks ? 3 : soon ? habit.count + 1 : 1 });
}

/** @param {Event} event */
function noteEvent(event) {
  noteAll(observer.takeRecords());
  inFlight = [...inFlight.filter((other) => other.eventPhase), event];
  if (trial && EFFECTS.split(" ").includes(event.type) && !(event.type === "change" && isLeaving(event)))
    trial.reacted = true;
  if (trial && /^(mousedown|click|dblclick|keydown)$/.test(event.type)) watchValues(event, trial);
}

/** @type {(event: Event, during: Trial) => void} A handler that sets a field's value leaves no mutation and no event. */
function watchValues(event, during) {
  const path = /** @type {any[]} */ (event.composedPath());
  const fields = path
    .filter((node) => node === document || node.nodeType === 11)
    .flatMap((root) => [...root.querySelectorAll("input:not([type=hidden]),select,textarea")]);
  const values = () => fields.map((field) => `${field.checked} ${field.value}`).join("\n");
  const before = values();
  const compare = (/** @type {Event} */ heard) => {
    if (heard === event) during.reacted ||= values() !== before;
  };
  // Each runs just after the page's own handlers there, so no timer's work is mistaken for theirs.
  for (const node of fields.length ? path : []) node.addEventListener(event.type, compare);
  after(0).then(() => {
    for (const node of path) node.removeEventListener(event.type, compare);
  });
}

/** @type {(event: any) => boolean} A text field announces its change when the focus leaves, whatever took it. */
const isLeaving = (event) => is(event.target, "textarea,input:not([type=checkbox],[type=radio],[type=file])");

/** @param {any} root */
export function watchRoot(root) {
  if (watchedRoots.has(root)) return;
  watchedRoots.add(root);
  observer.observe(root, { subtree: true, childList: true, characterDataOldValue: true, attributeOldValue: true });
  const listener = root === document ? window : root;
  for (const type of `${ACTING} ${INCIDENTAL} ${EFFECTS}`.split(" ")) {
    listener.addEventListener(type, noteEvent, { capture: true, passive: true });
  }
  listener.addEventListener(
    "invalid",
    (/** @type {any} */ { target }) => {
      if (trial)
        trial.invalid ??= `${drawnText(target.labels?.[0]).trim() || target.name}: ${target.type === "password" ? "not accepted" : target.validationMessage}`;
    },
    true,
  );
}

// A link to "#" goes nowhere.
const glance = () => document.location.href.replace(/#$/, "") + (scriptless ? document.documentElement.outerHTML : "");

/** Call just before the input. */
export function beginTrial() {
  trial = undefined;
  noteAll(observer.takeRecords());
  trial = { reacted: false, glance: glance(), doubtful: new Map(), attributes: [] };
  watched.inputAt = performance.now();
}

/** @param {number} ms How long to wait for a first sign. The trial goes on until `endTrial`. */
export async function verdict(ms) {
  const deadline = performance.now() + ms;
  while (trial) {
    const now = performance.now();
    const due = Math.min(...trial.doubtful.values());
    const altered = trial.attributes.some(([el, name, was]) => meant(el.getAttribute(name), name) !== meant(was, name));
    if (trial.reacted || altered || due <= now || trial.glance !== glance()) {
      for (const [place, at] of trial.doubtful) Object.assign(habits.get(place) ?? {}, { answers: at <= now });
      watched.revision++;
      return { reacted: true, invalid: trial.invalid };
    }
    if (trial.invalid || (now >= deadline && (due === Infinity || !ms || now > deadline + 2 * SLOWEST_TICK_MS))) break;
    await nextChange((due === Infinity ? deadline : due) - now);
  }
  return { reacted: false, invalid: trial?.invalid };
}

export function endTrial() {
  trial = undefined;
  wake();
}

/** @type {(quietMs: number, ms: number) => Promise<boolean>} Whether the page stopped changing, its habits aside. */
export async function settled(quietMs, ms) {
  const deadline = performance.now() + ms;
  let [seen, since] = [watched.revision, performance.now()];
  for (let now = since; now - since < quietMs; now = performance.now()) {
    if (now >= deadline) return false;
    await nextChange(Math.min(since + quietMs, deadline) - now);
    if (watched.revision !== seen) [seen, since] = [watched.revision, performance.now()];
  }
  return true;
}
