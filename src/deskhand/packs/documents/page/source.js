// Where the person types: CodeMirror, with the few things that the rest of the page asks of it.

import {
  Decoration,
  defaultKeymap,
  drawSelection,
  EditorState,
  EditorView,
  highlightSpecialChars,
  history,
  keymap,
  openSearchPanel,
  Prec,
  placeholder,
  redo,
  StateEffect,
  StateField,
  search,
  searchKeymap,
  Transaction,
  undo,
} from "/packs/documents/vendor/codemirror.js";
import { indent, newLine, stress } from "./commands.js";
import { keyOf } from "./keys.js";
import { language } from "./languages.js";

/** @typedef {import("./splices.js").Splice} Splice */

const FLASH_MS = 2400;
const FLASHES = 200;
const FROM_OUTSIDE = [Transaction.addToHistory.of(false), Transaction.remote.of(true)];
const PHRASES = {
  next: "Next",
  previous: "Previous",
  all: "Select all",
  replace: "Replace",
  "replace all": "Replace all",
  "match case": "Match case",
  regexp: "Pattern",
  "by word": "Whole words",
  close: "Close",
};

/** @type {ReturnType<typeof StateEffect.define<{kind: string, spans: number[][]}>>} */
const setMarks = StateEffect.define();
const marks = StateField.define({
  create: () => Decoration.none,
  update(shown, { changes, effects }) {
    let moved = shown.map(changes);
    for (const { value } of effects.filter((effect) => effect.is(setMarks))) {
      const mark = Decoration.mark({ class: value.kind });
      const spans = value.spans.filter((/** @type {number[]} */ [from, to]) => from < to && to <= changes.newLength);
      const add = spans.map((/** @type {number[]} */ [from, to]) => mark.range(from, to));
      moved = moved.update({ add, sort: true, filter: (_from, _to, other) => other.spec.class !== value.kind });
    }
    return moved;
  },
  provide: (field) => EditorView.decorations.from(field),
});

export class Source {
  // Never with the document for its root, where it would add a <style> element.
  #view = new EditorView({ root: document.createElement("div").attachShadow({ mode: "open" }) });
  #yaml;
  #listeners;
  /** @type {string | null} */
  #text = "";
  #flashing = 0;
  /** @type {ReturnType<EditorView["scrollSnapshot"]> | undefined} An element forgets it once out of the page. */
  #scrolled;
  /** On arriving by keyboard, and after Escape, Tab moves the focus even in a list. */
  #leaving = true;

  /**
   * @param {boolean} yaml
   * @param {{changed: () => void, scrolled: () => void}} listeners The first is for the person's text and selection.
   */
  constructor(yaml, listeners) {
    this.#yaml = yaml;
    this.#listeners = listeners;
    this.#view.setState(EditorState.create({ extensions: EditorView.editable.of(false) }));
    this.#view.scrollDOM.addEventListener("scroll", () => {
      if (!this.#view.scrollDOM.clientHeight) return;
      this.#scrolled = this.#view.scrollSnapshot();
      listeners.scrolled();
    });
    // CodeMirror has the finished letters only once it has seen this event too.
    this.#view.contentDOM.addEventListener("compositionend", () => setTimeout(listeners.changed));
  }

  get text() {
    this.#text ??= this.#view.state.doc.toString();
    return this.#text;
  }

  /** @returns {[number, number]} */
  get selection() {
    const { from, to } = this.#view.state.selection.main;
    return [from, to];
  }

  /** An input method is at work, so the text holds letters that the person does not mean. */
  get composing() {
    return this.#view.compositionStarted;
  }

  get hasFocus() {
    return this.#view.dom.matches(":focus-within");
  }

  /** The line at the top of the view, from 0, and how far into it that is. Null while it is not shown. */
  get topLine() {
    const view = this.#view;
    if (!view.scrollDOM.clientHeight) return null;
    const y = view.scrollDOM.scrollTop;
    const block = view.lineBlockAtHeight(y);
    return this.lineOf(block.from) + Math.min((y - block.top) / block.height, 1);
  }

  /** @param {number} position */
  lineOf(position) {
    return this.#view.state.doc.lineAt(position).number - 1;
  }

  /** @param {number} line From 0. Past the last, it is the end. */
  startOf(line) {
    const { doc } = this.#view.state;
    return line < doc.lines ? doc.line(line + 1).from : doc.length;
  }

  /** @param {ShadowRoot} root */
  mount(root) {
    if (root.firstChild !== this.#view.dom) root.replaceChildren(this.#view.dom);
    this.#view.setRoot(root);
    if (this.#scrolled) this.#view.dispatch({ effects: this.#scrolled });
  }

  focus() {
    this.#view.focus();
  }

  find() {
    openSearchPanel(this.#view);
  }

  /** @param {string} doc */
  load(doc) {
    const extensions = [
      Prec.highest(EditorView.domEventHandlers({ keydown: (event) => this.#key(event) })),
      EditorView.domEventObservers({ focus: () => (this.#leaving = true), pointerup: () => (this.#leaving = false) }),
      language(this.#yaml),
      history(),
      search({ top: true, scrollToMatch: (range) => EditorView.scrollIntoView(range, { y: "nearest", yMargin: 80 }) }),
      keymap.of([...searchKeymap, ...defaultKeymap.filter((binding) => binding.key !== "Enter")]),
      marks,
      drawSelection(), // The browser hides its own once the focus goes to a comment, or to the agent.
      highlightSpecialChars(),
      placeholder("Start writing, or ask an agent to."),
      EditorState.phrases.of(PHRASES),
      EditorView.lineWrapping,
      EditorView.contentAttributes.of({ "aria-label": "Source", tabindex: "0" }),
      EditorView.updateListener.of(({ docChanged, selectionSet, changes, transactions }) => {
        if (docChanged) [this.#text, this.#scrolled] = [null, this.#scrolled?.map(changes)];
        const isOwn = transactions.some((one) => !one.annotation(Transaction.remote));
        if (isOwn && (docChanged || selectionSet)) this.#listeners.changed();
      }),
    ];
    this.#view.setState(EditorState.create({ doc, extensions }));
    this.#text = null;
  }

  /**
   * Take in edits from outside. The caret and the view stay on their words, and Undo goes round the edits.
   * @param {Splice[]} splices
   */
  receive(splices) {
    if (!splices.length) return;
    const changes = this.#view.state.changes(splices.map(([from, to, insert]) => ({ from, to, insert })));
    /** @type {number[][]} */
    const spans = [];
    changes.iterChangedRanges((_from, _to, from, to) => spans.length < FLASHES && spans.push([from, to]));
    this.#view.dispatch({ changes, annotations: FROM_OUTSIDE, effects: setMarks.of({ kind: "flash", spans }) });
    clearTimeout(this.#flashing);
    this.#flashing = setTimeout(() => this.mark("flash", []), FLASH_MS);
  }

  /**
   * @param {string} kind
   * @param {number[][]} spans
   */
  mark(kind, spans) {
    this.#view.dispatch({ effects: setMarks.of({ kind, spans }) });
  }

  /** @param {number[]} span */
  select(span) {
    const [anchor, head] = span.map((position) => Math.min(position, this.#view.state.doc.length));
    this.#view.dispatch({ selection: { anchor, head } });
  }

  /** @param {number[]} span */
  reveal(span) {
    this.select(span);
    this.#view.dispatch({ effects: EditorView.scrollIntoView(this.selection[0], { y: "center" }) });
    this.focus();
  }

  /**
   * Edit as if the person had typed it.
   * @param {Splice} splice
   */
  type([from, to, insert]) {
    this.#view.dispatch({ changes: { from, to, insert } });
  }

  /**
   * Not in a keymap, so that these work in any layout. Gives whether the key did something.
   * @param {KeyboardEvent} event
   */
  #key(event) {
    const [key, view] = [keyOf(event), this.#view];
    if (!key || event.altKey) return false;
    // On a Mac, Control with a letter moves the caret.
    const command = navigator.platform.startsWith("Mac") ? event.metaKey : event.ctrlKey;
    const leaving = this.#leaving;
    if (key !== "shift") this.#leaving = key === "escape";
    if (command && (key === "z" || key === "y")) return (key === "z" && !event.shiftKey ? undo : redo)(view) || true;
    if (key === "enter" && !command) return newLine(view, this.#yaml || event.shiftKey);
    if (this.#yaml) return false;
    if (key === "tab" && !(leaving || command)) return indent(view, event.shiftKey);
    return command && !event.shiftKey && (key === "b" || key === "i") && stress(view, key === "b" ? "**" : "*");
  }
}
