"""The panel's one document."""

import re
from pathlib import Path
from string import Template

FOLDER = Path(__file__).parent
MODULES = (
    FOLDER.parents[2] / "server/dashboard/dom.js",
    *(FOLDER / name for name in ("host.js", "picker.js", "panel.js")),
)


def document() -> str:
    """Its modules are joined, each after those that it imports. This blocks."""
    script = re.sub(r"(?m)^import .*\n", "", "\n".join(module.read_text("utf-8") for module in MODULES))
    frame, style = ((FOLDER / name).read_text("utf-8") for name in ("panel.html", "panel.css"))
    return Template(frame).substitute(style=style, script=script)
