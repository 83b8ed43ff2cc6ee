// One open document, and keeping what is typed in it in step with the daemon.
//
// Keystrokes are sent as a splice of the revision that this page has. If the daemon has moved on, it refuses them, and
// is asked for the edits that bring the text here up to date without taking out any that was typed.

import { ApiError, get, send } from "/api.js";
import { draft, keep } from "/drafts.js";
import { toast } from "/parts.js";
import { store } from "/store.js";
import { inSource } from "./positions.js";
import { Preview } from "./preview.js";
import { Source } from "./source.js";
import { between, crossed } from "./splices.js";

const RETRY_MS = 1500;
const BETWEEN_SENDS_MS = 60;
const numberOf = (/** @type {string} */ revision) => Number(revision.split("-")[1] ?? 0);
const pause = (/** @type {number} */ ms) => new Promise((resolve) => setTimeout(resolve, ms));

export class Draft {
  revision = "";
  /** Why the typing has not been taken. */
  problem = "";
  #base = "";
  #heard = 1;
  #selection = "";
  /** @type {{body: object, text: string} | null} A batch that may or may not have arrived. */
  #sent = null;
  /** @type {Promise<void> | null} */
  #running = null;
  #wanted = false;
  #rendering = false;
  /** The line around which a long document is previewed. */
  #around = 0;

  /**
   * @param {string} id
   * @param {boolean} yaml
   * @param {{open: (what: object) => Promise<void>, selected: () => void}} actions The first follows a link.
   */
  constructor(id, yaml, { open, selected }) {
    this.id = id;
    const changed = () => {
      this.sync();
      queueMicrotask(selected);
    };
    this.source = new Source(yaml, { changed, scrolled: () => this.#follow(this.source.topLine) });
    this.preview = new Preview(id, {
      open: (link) => open({ ...link, beside: id }).catch((error) => toast(error.message, "bad")),
      tick: (line) => this.#tick(line),
      go: (line) => this.#follow(line),
      select: (from, to) => this.source.select([this.#locate(from, false), this.#locate(to, true)]),
    });
    const kept = draft(`document ${id}`);
    if (!kept) return;
    this.source.load(kept.text);
    [this.#base, this.#sent, this.revision] = [kept.base, kept.sent, kept.revision];
    this.discardKept();
  }

  /** Have typing that has not reached the daemon outlast the page. */
  keepUnsent() {
    const { revision, source } = this;
    if (this.unsent) keep(`document ${this.id}`, { base: this.#base, text: source.text, sent: this.#sent, revision });
  }

  discardKept() {
    keep(`document ${this.id}`);
  }

  /** @param {number[]} span */
  reveal(span) {
    this.source.reveal(span);
    if (this.source.topLine === null) this.#follow(this.source.lineOf(this.source.selection[0]));
  }

  get unsent() {
    return this.source.text !== this.#base;
  }

  /** @param {string} revision The daemon's. */
  hear(revision) {
    this.#heard = Math.max(this.#heard, numberOf(revision));
    this.#selection = ""; // The daemon forgets it when it restarts, or has not heard from here for long.
    return this.sync();
  }

  /** Resolves once there is nothing more to send or take in, or that has failed. */
  sync() {
    this.#wanted = true;
    this.#running ??= this.#run().finally(() => (this.#running = null));
    return this.#running;
  }

  /** Before anything that acts on the text as the person sees it. */
  async flush() {
    await this.sync();
    if (this.unsent) throw new Error(this.problem || "Your typing has not reached Deskhand yet.");
  }

  async #run() {
    const before = this.problem;
    try {
      while (this.#wanted) {
        this.#wanted = false;
        if (this.source.composing && !this.#sent) break;
        if (this.#sent || this.#heard <= numberOf(this.revision)) await this.#push();
        else await this.#pull();
      }
      this.problem = "";
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      this.problem = error.message;
      if (error.status === 0 || error.status >= 500) setTimeout(() => this.sync(), RETRY_MS);
      // What was typed while the refused batch was out may have mended it.
      else if (this.#wanted) setTimeout(() => this.sync());
    }
    if (this.problem !== before) store.redraw();
  }

  async #push() {
    const { text, selection, hasFocus } = this.source;
    const edit = between(this.#base, text, selection[1]);
    // Until the person has been in the text, a caret at its start is no choice of theirs.
    const placed = hasFocus || selection[1] > 0;
    if (!this.#sent && !edit && (!placed || this.#selection === String(selection))) return;
    const body = { revision: this.revision, edit, selection: placed ? selection : null, stamp: crypto.randomUUID() };
    const again = this.#sent !== null;
    this.#sent ??= { body, text };
    try {
      this.revision = (await send("POST", ["documents", this.id, "typing"], this.#sent.body)).revision;
      this.#base = this.#sent.text;
      this.#selection = again ? "" : String(selection);
      this.#sent = null;
    } catch (error) {
      if (/** @type {ApiError} */ (error).status) this.#sent = null;
      if (/** @type {ApiError} */ (error).code !== "STALE") throw error;
      this.#heard = Math.max(this.#heard, numberOf(this.revision) + 1);
    }
    this.#wanted = true;
    if (edit) await pause(BETWEEN_SENDS_MS);
  }

  async #pull() {
    const { source } = this;
    const [mine, heard] = [source.text, this.#heard];
    const reply = await send("POST", ["documents", this.id, "merge"], {
      base: this.#base,
      mine: this.unsent ? mine : null,
    });
    this.#wanted = true;
    const typed = between(mine, source.text, source.selection[1]);
    const edits = reply.edits.map((/** @type {any} */ edit) => (typed ? crossed(typed, edit)?.[1] : edit));
    if (source.composing || edits.includes(undefined)) return;
    if (this.revision) source.receive(edits);
    else source.load(reply.text);
    [this.#base, this.revision] = [reply.text, reply.revision];
    if (this.#heard === heard) this.#heard = numberOf(reply.revision);
  }

  /** Bring the preview up to date. One request is out at a time, however fast the typing. */
  async render() {
    if (this.#rendering) return;
    this.#rendering = true;
    try {
      while (numberOf(this.preview.revision) < numberOf(this.revision) || !this.preview.covers(this.#around)) {
        const [wanted, line, moves] = [this.revision, this.#around, !this.preview.covers(this.#around)];
        this.preview.show(await get(`documents/${this.id}/preview?line=${Math.floor(line)}`));
        if (moves || this.source.hasFocus) this.preview.align(this.#around);
        if (wanted === this.revision && line === this.#around) break;
      }
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
    } finally {
      this.#rendering = false;
    }
  }

  /** @param {number | null} line Bring the preview there. */
  #follow(line) {
    if (line === null) return;
    this.#around = Math.max(line, 0);
    this.preview.align(line);
    if (this.preview.element.isConnected && !this.preview.covers(line)) this.render();
  }

  /**
   * Where in the source one end of a selection in the preview is.
   * @param {import("./preview.js").Point} point
   * @param {boolean} isEnd
   */
  #locate({ first, last, text, offset }, isEnd) {
    const start = this.source.startOf(first);
    return start + inSource(this.source.text.slice(start, this.source.startOf(last)), text, offset, isEnd);
  }

  /** @param {number} line Of a task in the preview. */
  #tick(line) {
    const lines = this.source.text.split("\n");
    const box = /\[[ xX]\]/.exec(lines[line] ?? "");
    if (!box || this.unsent || this.preview.revision !== this.revision) return false;
    const at = lines.slice(0, line).reduce((sum, one) => sum + one.length + 1, box.index + 1);
    this.source.type([at, at + 1, box[0] === "[ ]" ? "x" : " "]);
    return true;
  }
}
