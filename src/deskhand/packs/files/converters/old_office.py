"""Word's and PowerPoint's formats from before 2007, which LibreOffice turns into today's."""

import io
import os
import shutil
import signal
import subprocess
from pathlib import Path
from typing import IO, Any

from deskhand.packs.files.converters.model import Unreadable

# The stream that each has, with its suffix and its successor's.
FORMATS = {"WordDocument": ("doc", "docx"), "PowerPoint Document": ("ppt", "pptx")}
FILTERS = {"doc": "MS Word 97", "ppt": "MS PowerPoint 97"}


def renewed(file: IO[bytes], stream: str, office: dict[str, Any]) -> IO[bytes]:
    """`office` has the command that runs LibreOffice confined, and the folder that it may write in; or `why_not`."""
    old, new = FORMATS[stream]
    if "why_not" in office:
        raise Unreadable(f"a .{old} file is read through LibreOffice, and {office['why_not']}. Or save it as .{new}")
    source, result = (Path(office["folder"], f"document.{suffix}") for suffix in (old, new))
    file.seek(0)
    with source.open("xb") as copy:
        shutil.copyfileobj(file, copy)
    command = [*office["command"], f"--infilter={FILTERS[old]}", "--convert-to", new, source.name]
    # The alarm that ends this process if the daemon has gone must end LibreOffice too.
    signal.signal(signal.SIGALRM, lambda *_: os.killpg(0, signal.SIGKILL))
    try:
        subprocess.run(command, cwd=source.parent, env=office["environment"], stdin=subprocess.DEVNULL, check=False)
    finally:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
    if result.is_symlink() or not result.is_file():
        raise Unreadable("LibreOffice could not open it. It is damaged, or has a password")
    return io.BytesIO(result.read_bytes())
