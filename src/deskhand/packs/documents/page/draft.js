// One open document, and keeping what is typed in it in step with the daemon.
//
// Keystrokes are sent as a splice of the revision that this page has. If the daemon has moved on, it refuses them, and
// is asked for the edits that bring the text here up to date without taking out any that was typed.

import { ApiError, get, send } from "/api.js";
import { toast } from "/parts.js";
import { store } from "/store.js";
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
  source = new Source(() => this.sync());
  #base = "";
  #heard = 1;
  #selection = "";
  /** @type {{body: object, text: string} | null} A batch that may or may not have arrived. */
  #sent = null;
  /** @type {Promise<void> | null} */
  #running = null;
  #wanted = false;
  #rendering = false;

  /**
   * @param {string} id
   * @param {(what: object) => Promise<void>} open Follows a link.
   */
  constructor(id, open) {
    this.id = id;
    this.preview = new Preview(id, {
      open: (link) => open({ ...link, beside: id }).catch((error) => toast(error.message, "bad")),
      tick: (line) => this.#tick(line),
    });
    this.source.element.addEventListener("scroll", () => this.preview.align(this.source.topLine));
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
        if (this.#sent || this.#heard <= numberOf(this.revision)) await this.#push();
        else if (!this.source.composing) await this.#pull();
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
    const { text, selection, area } = this.source;
    const edit = between(this.#base, text, selection[1]);
    // Until the person has been in the text, a caret at its start is no choice of theirs.
    const placed = area.matches(":focus") || selection[1] > 0;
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
      this.#heard = Number.POSITIVE_INFINITY;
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
      while (numberOf(this.preview.revision) < numberOf(this.revision)) {
        const wanted = this.revision;
        this.preview.show(await get(`documents/${this.id}/preview`));
        if (this.source.area.matches(":focus")) this.preview.align(this.source.topLine);
        if (wanted === this.revision) break;
      }
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
    } finally {
      this.#rendering = false;
    }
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
