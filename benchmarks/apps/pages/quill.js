import Quill from "quill";
import "quill/dist/quill.snow.css";
import { report, root } from "./report.js";

root.innerHTML = "<p><b>Opening</b> hours</p>";
const editor = new Quill(root, { theme: "snow" });
report(() => ({ text: editor.getText(), bold: Boolean(editor.getFormat(0, 3).bold) }));
