// Markdown and YAML as the editor parses and colours them.

import {
  EditorView,
  ensureSyntaxTree,
  forceParsing,
  HighlightStyle,
  markdown,
  markdownLanguage,
  syntaxHighlighting,
  syntaxTree,
  syntaxTreeAvailable,
  tags,
  yaml,
  yamlFrontmatter,
  yamlLanguage,
} from "/packs/documents/vendor/codemirror.js";

const VERBATIM = ["FencedCode", "CodeBlock", "MathBlock", "HTMLBlock", "CommentBlock", "Frontmatter"];
const PARSE_MS = 30;

/** A block from a line that opens with $$ to one that ends with it. */
const maths = {
  defineNodes: [{ name: "MathBlock", block: true, style: tags.monospace }],
  parseBlock: [
    {
      name: "MathBlock",
      endLeaf: (/** @type {any} */ _, /** @type {any} */ line) => line.text.slice(line.pos).trimEnd() === "$$",
      parse(/** @type {any} */ context, /** @type {any} */ line) {
        const opening = line.text.slice(line.pos);
        if (!opening.startsWith("$$") || opening.includes("$$", 2)) return false;
        const from = context.lineStart + line.pos;
        let to = context.lineStart + line.text.length;
        for (let closed = false; context.nextLine() && !closed && line.depth >= context.depth; ) {
          to = context.lineStart + line.text.length;
          closed = line.text.includes("$$");
        }
        context.addElement(context.elt("MathBlock", from, to));
        return true;
      },
    },
  ],
};

const colours = HighlightStyle.define([
  { tag: tags.heading, class: "heading" },
  { tag: tags.strong, class: "strong" },
  { tag: tags.emphasis, class: "emphasis" },
  { tag: tags.strikethrough, class: "struck" },
  { tag: [tags.link, tags.propertyName, tags.tagName, tags.keyword], class: "link" },
  { tag: [tags.processingInstruction, tags.url, tags.comment, tags.meta, tags.contentSeparator], class: "marker" },
  { tag: [tags.monospace, tags.string], class: "code" },
]);

/** @type {WeakSet<EditorView>} */
const catchingUp = new WeakSet();

/**
 * Left to itself, CodeMirror gives up before it has parsed its way to the far end of a long document.
 * @param {EditorView} view
 */
function catchUp(view) {
  if (catchingUp.has(view) || !view.dom.isConnected || syntaxTreeAvailable(view.state, view.viewport.to)) return;
  catchingUp.add(view);
  setTimeout(() => {
    forceParsing(view, view.viewport.to, PARSE_MS);
    catchingUp.delete(view);
    catchUp(view);
  });
}

/** @param {boolean} isYaml */
export function language(isYaml) {
  const codeLanguages = (/** @type {string} */ name) => (/^ya?ml$/i.test(name) ? yamlLanguage : null);
  const options = {
    base: markdownLanguage,
    extensions: maths,
    addKeymap: false,
    completeHTMLTags: false,
    codeLanguages,
  };
  return [
    isYaml ? yaml() : yamlFrontmatter({ content: markdown({ ...options, pasteURLAsLink: false }) }),
    syntaxHighlighting(colours),
    EditorView.updateListener.of((update) => catchUp(update.view)),
    EditorView.contentAttributes.of({ spellcheck: String(!isYaml) }),
  ];
}

/**
 * Where the code or maths block that holds a position begins, if one does.
 * @param {import("/packs/documents/vendor/codemirror.js").EditorState} state
 * @param {number} position
 */
export function verbatimAt(state, position) {
  const tree = ensureSyntaxTree(state, position, 1000) ?? syntaxTree(state);
  for (let around = tree.resolveStack(position, -1); ; around = around.next) {
    if (VERBATIM.includes(around.node.name)) return around.node.from;
    if (!around.next) return null;
  }
}
