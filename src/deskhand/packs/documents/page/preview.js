// The rendered document, built element by element from the daemon's tree. No markup is ever parsed here.

import { get } from "/api.js";

/**
 * @typedef {object} Point One end of a selection.
 * @property {number} first The source's line on which its block starts.
 * @property {number} last The one on which the next does.
 * @property {string} text The block's.
 * @property {number} offset
 */

const MATHML = "http://www.w3.org/1998/Math/MathML";
const slug = (/** @type {string} */ text) =>
  text
    .trim()
    .toLowerCase()
    .replace(/[^\p{L}\p{N}\s_-]/gu, "")
    .replace(/\s/g, "-");

export class Preview {
  element = Object.assign(document.createElement("div"), {
    className: "preview",
    tabIndex: 0,
    role: "region",
    ariaLabel: "Preview",
  });
  revision = "";
  #page = this.element.appendChild(document.createElement("article"));
  /** @type {WeakMap<Node, string>} What each block was built from, so that one which only moved is kept. */
  #built = new WeakMap();
  /** @type {number[]} The source's lines between which a long document is shown. */
  #part = [-Infinity, Infinity];
  #scrolled = 0;
  #id;
  #actions;

  /**
   * @param {string} id
   * @param {object} actions
   * @param {(link: object) => void} actions.open
   * @param {(line: number) => boolean} actions.tick
   * @param {(line: number) => void} actions.go
   * @param {(from: Point, to: Point) => void} actions.select
   */
  constructor(id, actions) {
    this.#id = id;
    this.#actions = actions;
    this.element.addEventListener("scroll", () => (this.#scrolled = this.element.scrollTop));
  }

  /** @param {ShadowRoot} root */
  mount(root) {
    if (root.firstChild !== this.element) root.replaceChildren(this.element);
    this.element.scrollTop = this.#scrolled;
  }

  /** @param {number} line Whether it is shown, and so is a screenful after it. */
  covers(line) {
    const [first, last] = this.#part;
    return line >= first && (last === Infinity || line < last - (last - Math.max(first, 0)) / 8);
  }

  /** If text is selected here, have the same selected in the source, where comments and agents look for it. */
  passSelectionOn() {
    const root = /** @type {any} */ (this.element.getRootNode());
    const selection = /** @type {any} */ (getSelection());
    const inRoot = root.getSelection?.();
    if (!this.element.isConnected || selection.type === "None") return;
    const range = inRoot?.rangeCount ? inRoot.getRangeAt(0) : selection.getComposedRanges?.({ shadowRoots: [root] })[0];
    if (!range || range.collapsed) return;
    const from = this.#point(range.startContainer, range.startOffset);
    const to = this.#point(range.endContainer, range.endOffset);
    if (from && to) this.#actions.select(from, to);
  }

  /**
   * @param {Node} node
   * @param {number} offset
   * @returns {Point | undefined}
   */
  #point(node, offset) {
    if (!this.#page.contains(node)) return undefined;
    const before = new Range();
    before.setStart(this.#page, 0);
    before.setEnd(node, offset);
    const blocks = this.#blocks();
    const at = Math.max(
      blocks.findLastIndex((block) => before.comparePoint(block, 0) <= 0),
      0,
    );
    before.setStart(blocks[at], 0);
    const [first, last] = [blocks[at], blocks[at + 1]].map((block) => Number(block?.dataset.first ?? this.#part[1]));
    return { first, last, text: blocks[at].textContent ?? "", offset: before.toString().length };
  }

  #blocks() {
    return /** @type {HTMLElement[]} */ ([...this.#page.querySelectorAll(":scope > [data-first]")]);
  }

  /** @param {{nodes: any[], first: number | null, last: number | null, revision: string}} rendered */
  show({ nodes, first: from, last: to, revision }) {
    /** @type {(line: number | null, label: string) => any[]} */
    const cut = (line, label) => (line === null ? [] : [["button", { class: "cut", "data-go": line }, label]]);
    /** @type {Map<string | undefined, Element[]>} */
    const spare = new Map();
    for (const block of this.#page.children) {
      const key = this.#built.get(block);
      spare.set(key, [...(spare.get(key) ?? []), block]);
    }
    const blocks = [...cut(from && from - 1, "Show what comes before"), ...nodes, ...cut(to, "Show what follows")].map(
      (node) => {
        const first = node[1]["data-line"] ?? 0;
        const key = JSON.stringify(node, (name, value) => (name === "data-line" ? value - first : value));
        const block = spare.get(key)?.shift() ?? /** @type {Element} */ (this.#build(node, first));
        this.#built.set(block, key);
        if ("data-line" in node[1]) block.setAttribute("data-first", first);
        return block;
      },
    );
    for (const block of [...spare.values()].flat()) block.remove();
    let next = this.#page.firstChild;
    for (const block of blocks) {
      if (block === next) next = block.nextSibling;
      else this.#page.insertBefore(block, next);
    }
    [this.revision, this.#part] = [revision, [from ?? -Infinity, to ?? Infinity]];
  }

  /** @param {number} line The source's line that is at its top. */
  align(line) {
    const blocks = this.#blocks();
    const at = blocks.findLastIndex((block) => Number(block.dataset.first) <= line);
    if (at < 0) return void this.element.scrollTo(0, 0);
    const [block, next] = [blocks[at], blocks[at + 1]];
    const first = Number(block.dataset.first);
    const part = next ? (line - first) / (Number(next.dataset.first) - first) : 0;
    this.element.scrollTop =
      block.offsetTop - blocks[0].offsetTop + (next ? part * (next.offsetTop - block.offsetTop) : 0);
  }

  /**
   * @param {any} node
   * @param {number} first The line on which its block starts. Lines inside it are kept relative to that.
   * @returns {Node | string}
   */
  #build(node, first, math = false) {
    if (typeof node === "string") return node;
    const [tag, attributes, ...children] = node;
    if (tag === "img") return this.#picture(attributes);
    const inMath = math || tag === "math";
    const made = inMath ? document.createElementNS(MATHML, tag) : document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) {
      if (value !== null && value !== false) made.setAttribute(name, name === "data-line" ? value - first : value);
    }
    made.append(...children.map((/** @type {any} */ child) => this.#build(child, first, inMath)));
    if (tag === "pre" || tag === "table" || attributes.class === "formula") made.tabIndex = 0;
    if (tag === "a") this.#link(made, attributes);
    if (attributes.class === "task") this.#task(made);
    if (tag === "button") made.onclick = () => this.#actions.go(attributes["data-go"]);
    return /^mermaid\b/.test(attributes["data-label"] ?? "") ? this.#diagram(made) : made;
  }

  /** @param {HTMLElement} code It stays until it is drawn, and if it cannot be. */
  #diagram(code) {
    const figure = Object.assign(document.createElement("figure"), { className: "diagram" });
    figure.append(code);
    import("./diagrams.js")
      .then(({ draw }) => draw(code.textContent ?? "", () => this.#page.contains(figure)))
      .then(
        (image) => image && figure.replaceChildren(image),
        (error) => {
          const line = /on line (\d+)/.exec(error?.message)?.[1];
          const textContent = `This diagram cannot be drawn${line ? `: see its line ${line}` : ""}.`;
          figure.append(Object.assign(document.createElement("figcaption"), { textContent }));
        },
      );
    return figure;
  }

  /**
   * @param {HTMLAnchorElement} link
   * @param {Record<string, string>} attributes
   */
  #link(link, { href, "data-path": path, "data-wiki": wiki }) {
    if (href) Object.assign(link, { target: "_blank", rel: "noreferrer" });
    if (!path && !wiki) return;
    const [name, heading = ""] = (path ?? wiki).split("#");
    link.href = "#/documents";
    link.onclick = (event) => {
      event.preventDefault();
      if (name) return this.#actions.open(wiki ? { wiki: name } : { path: name });
      const headings = [...this.#page.querySelectorAll("h1, h2, h3, h4, h5, h6")];
      headings.find((one) => slug(one.textContent ?? "") === slug(heading))?.scrollIntoView({ block: "nearest" });
    };
  }

  /** @param {HTMLElement} item */
  #task(item) {
    const box = /** @type {HTMLInputElement} */ (item.firstChild);
    box.ariaLabel = item.textContent?.trim().slice(0, 80) || "Task";
    box.onclick = () => {
      const first = item.closest("[data-first]")?.getAttribute("data-first");
      return this.#actions.tick(Number(first) + Number(item.dataset.line));
    };
  }

  /**
   * A file beside the document is drawn. One on the web is only linked to, since fetching it would tell its host.
   * @param {Record<string, string>} attributes
   */
  #picture({ href, "data-path": path, alt }) {
    const name = alt || path || "Image";
    const standIn = Object.assign(document.createElement("a"), { className: "picture", textContent: name });
    if (href) Object.assign(standIn, { href, target: "_blank", rel: "noreferrer" });
    const draw = async () => {
      const { data } = await get(`documents/${this.#id}/picture?${new URLSearchParams({ path })}`);
      const image = await createImageBitmap(new Blob([Uint8Array.from(atob(data), (byte) => byte.charCodeAt(0))]));
      const size = { width: image.width, height: image.height };
      const canvas = Object.assign(document.createElement("canvas"), size, { role: "img", ariaLabel: name });
      canvas.getContext("2d")?.drawImage(image, 0, 0);
      standIn.replaceWith(canvas);
    };
    if (path) draw().catch(() => (standIn.title = `${path} cannot be shown.`));
    return standIn;
  }
}
