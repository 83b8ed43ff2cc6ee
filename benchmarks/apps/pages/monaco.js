import * as monaco from "monaco-editor";
import { lines, report, root } from "./report.js";

root.style.height = "400px";
const editor = monaco.editor.create(root, { value: lines, language: "python" });
report(() => ({ text: editor.getValue() }));
