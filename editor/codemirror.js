// What the Documents page uses of CodeMirror. The rest is left out of the bundle.

export { defaultKeymap, history, redo, undo } from "@codemirror/commands";
export { markdown, markdownLanguage } from "@codemirror/lang-markdown";
export { yaml, yamlFrontmatter, yamlLanguage } from "@codemirror/lang-yaml";
export {
  ensureSyntaxTree,
  forceParsing,
  HighlightStyle,
  syntaxHighlighting,
  syntaxTree,
  syntaxTreeAvailable,
} from "@codemirror/language";
export { openSearchPanel, search, searchKeymap } from "@codemirror/search";
export { EditorState, Prec, StateEffect, StateField, Transaction } from "@codemirror/state";
export { Decoration, drawSelection, EditorView, highlightSpecialChars, keymap, placeholder } from "@codemirror/view";
export { tags } from "@lezer/highlight";
