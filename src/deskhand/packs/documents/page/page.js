import { useStylesheet } from "/parts.js";
import coherence from "./coherence.js";

useStylesheet("/packs/documents/page.css");

/** @type {typeof import("./editor.js")} It brings CodeMirror with it, so it is fetched only for its own page. */
let editor;

/** @type {import("/store.js").Page} */
const documents = {
  name: "documents",
  title: "Documents",
  lead: "Write with an agent, on plain files. You review each change that it makes.",
  icon: "M6 3h8l5 5v13H6zM14 3v5h5M9.5 13h6M9.5 17h4",
  topics: ["documents"],
  async load() {
    editor ??= await import("./editor.js");
    return editor.load();
  },
  render: (data) => editor.render(data),
};

export default [documents, coherence];
