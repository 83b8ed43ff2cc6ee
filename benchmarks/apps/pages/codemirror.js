import { python } from "@codemirror/lang-python";
import { basicSetup, EditorView } from "codemirror";
import { lines, report, root } from "./report.js";

const editor = new EditorView({ doc: lines, parent: root, extensions: [basicSetup, python(), EditorView.theme({ "&": { height: "400px" } })] });
report(() => ({ text: editor.state.doc.toString() }));
