// Where the person types: a plain text area, so that input methods, spelling and screen readers work as they know them.

import { keyOf } from "./keys.js";
import { Mirror } from "./mirror.js";
import { applied, between, growth, moved } from "./splices.js";
import { Undo } from "./undo.js";

/**
 * @typedef {import("./splices.js").Splice} Splice
 * @typedef {import("./mirror.js").Mark} Mark
 */

// Past this many characters, colouring would slow typing down.
const COLOURED = 200_000;
const FLASH_MS = 2400;
const FLASHES = 200;
const ITEM = /^((?:\s*>)*\s*)(?:([-+*]|(\d+)([.)])) +(\[[ xX]\] )?)?/;
const NESTED = /^([ \t]*)((?:[-+*]|\d+[.)]) +)/;

const lineOf = (/** @type {string} */ text, /** @type {number} */ position) =>
  text.slice(0, position).split("\n").length - 1;

export class Source {
  element = Object.assign(document.createElement("div"), { className: "source" });
  area = Object.assign(document.createElement("textarea"), { ariaLabel: "Source", readOnly: true });
  text = "";
  composing = false;
  yaml = false;
  #mirror = new Mirror();
  #undo = new Undo();
  /** @type {Record<string, Mark[]>} */
  #marks = {};
  #flashing = 0;
  /** On arriving by keyboard, and after Escape, Tab moves the focus even in a list. */
  #leaving = true;
  #onchange;

  /** @param {() => void} onchange Called when the person changes the text or the selection. */
  constructor(onchange) {
    this.#onchange = onchange;
    const { area } = this;
    const sheet = Object.assign(document.createElement("div"), { className: "sheet" });
    sheet.append(this.#mirror.element, area);
    this.element.append(sheet);
    area.placeholder = "Start writing, or ask an agent to.";
    area.addEventListener("input", () => this.#typed());
    area.addEventListener("keydown", (event) => this.#key(event));
    area.addEventListener("beforeinput", (event) => {
      if (event.inputType.startsWith("history"))
        this.#travel(event, event.inputType === "historyUndo" ? "back" : "forth");
    });
    area.addEventListener("compositionstart", () => (this.composing = true));
    area.addEventListener("compositionend", () => {
      this.composing = false;
      onchange();
    });
    for (const name of ["selectionchange", "select", "keyup", "pointerup"]) area.addEventListener(name, onchange);
    // A browser hides the selection once the focus goes to a comment, or to the agent that is asked about it.
    area.addEventListener("blur", () => this.mark("held", [this.selection]));
    area.addEventListener("focus", () => {
      this.#leaving = true;
      this.mark("held", []);
    });
    area.addEventListener("pointerup", () => (this.#leaving = false));
  }

  /** @returns {[number, number]} */
  get selection() {
    return [this.area.selectionStart, this.area.selectionEnd];
  }

  /** The line at the top of the view, and how far into it that is. */
  get topLine() {
    if (this.text.length > COLOURED) return null;
    const y = this.element.scrollTop + this.#mirror.top(0);
    const line = this.#mirror.lineAt(y);
    const top = this.#mirror.top(line);
    return line + (y - top) / Math.max(this.#mirror.top(line + 1) - top, y - top + 1);
  }

  /** @param {string} text */
  load(text) {
    Object.assign(this.area, { value: text, readOnly: false, selectionStart: 0, selectionEnd: 0 });
    this.text = text;
    this.#paint();
  }

  /**
   * Take in edits from outside. The caret and the line at the top of the view stay on the words they were on.
   * @param {Splice[]} splices
   */
  receive(splices) {
    if (!splices.length) return;
    const { area, element } = this;
    const [[from, to], direction, scrolled] = [this.selection, area.selectionDirection, area.scrollTop];
    const line = this.#mirror.lineAt(element.scrollTop);
    const below = element.scrollTop - this.#mirror.top(line);
    const anchor = moved(this.text.split("\n", line).join("\n").length + Math.sign(line), splices, line > 0);
    area.value = this.text = applied(this.text, splices);
    area.setSelectionRange(moved(from, splices, from < to), moved(to, splices), direction);
    this.#undo.follow(splices);
    this.#move(splices);
    let shift = 0;
    this.#marks.flash = splices.slice(0, FLASHES).map((splice) => {
      const start = splice[0] + shift;
      shift += growth(splice);
      return { from: start, to: start + splice[2].length, kind: "flash" };
    });
    this.#paint();
    element.scrollTop = this.#mirror.top(lineOf(this.text, anchor)) + below;
    area.scrollTop = scrolled;
    clearTimeout(this.#flashing);
    this.#flashing = setTimeout(() => this.mark("flash", []), FLASH_MS);
  }

  /**
   * @param {string} kind
   * @param {[number, number][]} spans
   */
  mark(kind, spans) {
    const marks = spans.filter(([from, to]) => from < to).map(([from, to]) => ({ from, to, kind }));
    if (JSON.stringify(marks) === JSON.stringify(this.#marks[kind] ?? [])) return;
    this.#marks[kind] = marks;
    this.#paint();
  }

  /** @param {[number, number]} span */
  reveal(span) {
    this.area.setSelectionRange(...span);
    this.area.focus({ preventScroll: true });
    this.element.scrollTop = this.#mirror.top(lineOf(this.text, span[0])) - this.element.clientHeight / 3;
    this.#onchange();
  }

  /**
   * Edit as if the person had typed it.
   * @param {Splice} splice
   */
  type([start, end, text]) {
    this.area.setRangeText(text, start, end, "preserve");
    this.#typed();
  }

  #typed(record = true) {
    const splice = between(this.text, this.area.value, this.area.selectionEnd);
    if (!splice) return;
    if (record) this.#undo.record(this.text, splice);
    this.text = this.area.value;
    this.#move([splice]);
    this.#paint();
    this.#onchange();
  }

  /** @param {Splice[]} splices */
  #move(splices) {
    for (const mark of Object.values(this.#marks).flat()) {
      Object.assign(mark, { from: moved(mark.from, splices, true), to: moved(mark.to, splices) });
    }
  }

  #paint() {
    const plain = this.element.classList.toggle("plain", this.text.length > COLOURED);
    this.area.spellcheck = !(plain || this.yaml);
    this.#mirror.paint(plain ? "" : this.text, this.yaml, plain ? [] : Object.values(this.#marks).flat());
    if (!plain) this.area.scrollTop = 0; // It scrolls to the caret before the mirror has made room for a long paste.
  }

  /**
   * @param {Event} event
   * @param {"back" | "forth"} way
   */
  #travel(event, way) {
    event.preventDefault();
    const splice = this.#undo.step(way, this.text);
    if (!splice) return;
    this.area.setRangeText(splice[2], splice[0], splice[1], "end");
    this.#typed(false);
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    const key = keyOf(event);
    if (!key || event.altKey || this.area.readOnly) return;
    // On a Mac, Control with a letter moves the caret.
    const command = navigator.platform.startsWith("Mac") ? event.metaKey : event.ctrlKey;
    const leaving = this.#leaving;
    if (key !== "shift") this.#leaving = key === "escape";
    if (command && (key === "z" || key === "y")) this.#travel(event, key === "z" && !event.shiftKey ? "back" : "forth");
    else if (key === "tab" && !(leaving || command || this.yaml)) this.#indent(event);
    else if (this.yaml || event.shiftKey) return;
    else if (command && (key === "b" || key === "i")) this.#wrap(event, key === "b" ? "**" : "*");
    else if (key === "enter" && !command) this.#continueList(event);
  }

  /**
   * @param {Event} event
   * @param {string} mark
   */
  #wrap(event, mark) {
    event.preventDefault();
    // Stars, as underscores do nothing inside a word or in Chinese. Neither does a mark with a space inside it.
    const selected = this.text.slice(...this.selection);
    const [inner, width] = [selected.trim(), mark.length];
    const from = this.selection[0] + selected.indexOf(inner);
    const to = from + inner.length;
    const stars = [3, 2, 1, 0].find((count) =>
      [from - count, to].every((at) => this.text.startsWith("*".repeat(count), at) && at >= 0),
    );
    const wrapped = stars === width || stars === 3;
    this.type(wrapped ? [from - width, to + width, inner] : [from, to, mark + inner + mark]);
    const shift = wrapped ? -width : width;
    this.area.setSelectionRange(from + shift, to + shift);
  }

  /**
   * Move the selected list items under the item above them or, with Shift, out to their parent's level.
   * @param {KeyboardEvent} event
   */
  #indent(event) {
    const [from, to] = this.selection;
    const start = from && this.text.lastIndexOf("\n", from - 1) + 1;
    const end = `${this.text}\n`.indexOf("\n", Math.max(from, to - 1));
    const lines = this.text.slice(start, end);
    const depth = NESTED.exec(lines)?.[1].length;
    if (depth === undefined) return;
    event.preventDefault();
    const above = this.text
      .slice(0, start)
      .split("\n")
      .findLast((line) => line.trim() && line.search(/\S/) <= depth - Number(event.shiftKey));
    const item = NESTED.exec(above ?? "");
    if (!event.shiftKey && item?.[1].length !== depth) return;
    const margin = item ? item[1] + " ".repeat(event.shiftKey ? 0 : item[2].length) : "";
    let shifted = lines.replace(new RegExp(`^[ \\t]{${depth}}(?=.)`, "gm"), margin);
    // Only a list that starts at 1 can begin right under a line of text.
    const number = event.shiftKey ? Number.parseInt(item?.[2] ?? "", 10) + 1 : 1;
    if (number) shifted = shifted.replace(/(?<=^\s*)\d+/, String(number));
    this.type([start, end, shifted]);
    const after = Math.max(start, to + shifted.length - lines.length);
    this.area.setSelectionRange(from === to ? after : start, after);
  }

  /** @param {Event} event */
  #continueList(event) {
    const [from, to] = this.selection;
    const start = from && this.text.lastIndexOf("\n", from - 1) + 1;
    const [prefix, margin, bullet, number, dot, box] = ITEM.exec(this.text.slice(start, from)) ?? [""];
    if (!bullet && !prefix.includes(">")) return;
    event.preventDefault();
    const ends = start + prefix.length === to && (this.text[to] ?? "\n") === "\n";
    const next = bullet ? `${number ? Number(number) + 1 + dot : bullet} ${box ? "[ ] " : ""}` : "";
    if (ends) this.area.setSelectionRange(start, to);
    // Through the browser's own editing, which scrolls to the caret as it does for any other key.
    document.execCommand("insertText", false, ends ? "\n" : `\n${margin}${next}`);
  }
}
