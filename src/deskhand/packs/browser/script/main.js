// What the driver can ask of a document. Every request and answer is JSON.

import { partsOf } from "./dates.js";
import {
  after,
  closedRoots,
  elementAt,
  elementOf,
  focused,
  nextFrame,
  OVERLAY_TAG,
  Problem,
  rectsOf,
  rootsUnder,
} from "./dom.js";
import { drawsPart, isTerminal, readScreen, readWhole } from "./editors.js";
import { choose, setPicked, stateOf, takesFiles } from "./fields.js";
import { lastKnown, nodeOf, rename } from "./ids.js";
import { inList, leafThrough, showsChoice } from "./lists.js";
import { describe, find, frames, outline, view } from "./outline.js";
import { hideOverlay, overlayShown, showOverlay } from "./overlay.js";
import { aim, expectPress, frameOrigin, guardPresses, inReach, outward, pressMissed, scroll } from "./pointer.js";
import { diverted, divertPopups } from "./popups.js";
import { challenge, extract, html, loading, present, snapshot } from "./reading.js";
import { listening, shownValue } from "./roles.js";
import {
  departure,
  dialogs,
  fakeClick,
  fakeDrag,
  fakeFilePart,
  fakeKeys,
  fakeMove,
  fakeText,
  fakeUpload,
  takeDeparture,
} from "./synthetic.js";
import { beginEdit, fillPlain, guardCommit, paste, readBack, takeStopped, typeSecret } from "./typing.js";
import { pieces, veil } from "./veil.js";
import { beginTrial, endTrial, nextChange, settled, verdict, watched, watchRoot } from "./watch.js";

const documentId = crypto.getRandomValues(new Uint32Array(2)).join("-");
const PROBE_AGAIN_MS = 1500;
const whereabouts = () => ({ document: documentId, address: document.location.href, title: String(document.title) });
let probedAt = 0;

/** @type {Record<string, (request: any) => any>} */
const requests = {
  ...{ aim, challenge, choose, extract, find, frames, html, outline, outward, present, readBack, scroll },
  ...{ inList, inReach, leafThrough, setPicked, showOverlay, showsChoice, snapshot, stateOf, takesFiles, view },
  ...{ fakeClick, fakeDrag, fakeFilePart, fakeKeys, fakeMove, fakeText, fakeUpload },
  ...{ loading, paste, pieces, typeSecret, veil },
  parts: ({ id }) => ({ parts: partsOf(nodeOf(id)).map(({ part, unit }) => ({ ...describe(part), unit })) }),
  async wholeText({ id }) {
    const el = nodeOf(id);
    if (isTerminal(el)) return { text: readScreen(el) };
    return { text: drawsPart(el) ? await readWhole(el) : shownValue(el, "textbox") };
  },
  /** What a canvas holds for assistive technology has no place to point at. */
  activate({ id }) {
    const el = elementOf(nodeOf(id));
    el.focus({ preventScroll: true });
    el.click();
  },
  fillPlain(request) {
    showOverlay({ doing: "type" });
    diverted.on = request.divert;
    return fillPlain(request);
  },
  async beginEdit(request) {
    const ready = await beginEdit(request);
    showOverlay({ doing: "type" });
    diverted.on = request.divert;
    watched.inputAt = performance.now();
    return ready;
  },
  focus({ id, selecting }) {
    const el = elementOf(selecting ? lastKnown(id) : nodeOf(id));
    el.focus();
    if (selecting) el.select?.();
  },
  options: ({ id }) => ({ options: [...nodeOf(id).options].map((option) => option.label) }),
  blur: () => focused()?.blur(),
  /** The element under a point, or with no point the one that has the focus. */
  locate({ x, y }) {
    const el = x === undefined ? (focused() ?? document.body) : elementAt(x, y);
    if (!el) throw new Problem("outside_viewport", `The viewport is ${window.innerWidth} by ${window.innerHeight}.`);
    return { node: describe(el), origin: el.contentWindow ? frameOrigin(el) : undefined };
  },
  box({ id }) {
    const rects = rectsOf(nodeOf(id));
    if (!rects.length) throw new Problem("element_hidden");
    const [x, y] = [Math.min(...rects.map((rect) => rect.left)), Math.min(...rects.map((rect) => rect.top))];
    const [right, bottom] = [
      Math.max(...rects.map((rect) => rect.right)),
      Math.max(...rects.map((rect) => rect.bottom)),
    ];
    return { x, y, width: right - x, height: bottom - y };
  },
  begin({ id, press, divert, dialog, show }) {
    const node = id && (press ? nodeOf(id) : lastKnown(id));
    showOverlay(show);
    expectPress(press ? node : undefined);
    Object.assign(dialogs, { accept: false, text: null }, dialog);
    diverted.on = divert;
    beginTrial();
    return { revision: watched.revision };
  },
  async verdict({ ms }) {
    const deadline = performance.now() + ms;
    const eventful = () => diverted.urls.length || dialogs.seen.length || departure.leaving;
    const interrupted = async () => {
      while (!eventful() && performance.now() < deadline) await nextChange(deadline - performance.now());
      return eventful() ? { reacted: true } : judged;
    };
    if (pressMissed()) return { missed: true };
    const stopped = takeStopped();
    if (stopped) return { stopped };
    const judged = verdict(ms);
    const result = await Promise.race([judged, interrupted()]);
    // What the input set going, such as a form's submission, starts in a task of its own.
    await after(0);
    const leaving = takeDeparture();
    return leaving ? { reacted: true, leaving } : result;
  },
  departing: () => ({ leaving: takeDeparture() }),
  end({ id, of }) {
    endTrial();
    expectPress(undefined);
    if (of === documentId) rename(id);
    return { popups: diverted.urls.splice(0), dialogs: dialogs.seen.splice(0) };
  },
  async change({ ms }) {
    await nextChange(ms);
    await nextFrame();
  },
  settled: async ({ quiet, ms }) => ({ settled: await settled(quiet, ms) }),
  /** For how long nothing has finished loading. */
  fetching: () => ({
    idle:
      performance.now() -
      Math.max(0, ...performance.getEntriesByType("resource").map((one) => one.startTime + one.duration)),
  }),
  release() {
    watched.inputAt = -Infinity;
    hideOverlay();
  },
  /** Whether it is worth the driver's while to look for what a script cannot see, and what is known already. */
  census({ force }) {
    if (!force && !watched.grown && performance.now() - probedAt < PROBE_AGAIN_MS) return {};
    [watched.grown, probedAt] = [false, performance.now()];
    const closed = rootsUnder().filter((root) => root.mode === "closed").length + Number(overlayShown());
    return { closed, elements: document.getElementsByTagName("*").length };
  },
};

export function start() {
  watchRoot(document);
  guardPresses();
  guardCommit();
  divertPopups();
  return {
    /** @type {(name: string, request: any, expected?: string) => Promise<object>} */
    async ask(name, request, expected) {
      try {
        if (expected && expected !== documentId) throw new Problem("stale_element");
        return { ...(await requests[name](request)), ...whereabouts() };
      } catch (error) {
        if (!(error instanceof Problem)) throw error;
        return { problem: error.code, message: error.message, ...whereabouts() };
      }
    },
    element: lastKnown,
    /** @param {any[]} nodes Closed shadow roots, and elements that listen for clicks. */
    adopt(nodes) {
      for (const node of nodes) {
        if (node.nodeType !== 11) listening.add(node);
        else if (node.host.localName !== OVERLAY_TAG) closedRoots.set(node.host, node);
      }
    },
  };
}
