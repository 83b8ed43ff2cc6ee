"""Taking away what `deskhand completion --install` wrote. The places and the lines are those of cyclopts."""

import os
import re
from pathlib import Path

from deskhand.base.state import replace_file

_BASH_LINES = rb'(?m)^# Load deskhand completion\r?\n\[ -f ".*/deskhand" \] && \. ".*/deskhand"\r?(\n|\Z)'
_ZSH_LINES = rb"(?m)^# deskhand completions\r?\nfpath=\(.*/\.zsh/completions \$fpath\)\r?(\n|\Z)"


def scripts() -> list[Path]:
    home = Path.home()
    oh_my_zsh = os.environ.get("ZSH_CUSTOM") or Path(os.environ.get("ZSH") or home / ".oh-my-zsh", "custom")
    places = (
        home / ".local/share/bash-completion/completions/deskhand",
        home / ".config/fish/completions/deskhand.fish",
        home / ".zsh/completions/_cyclopts_deskhand",
        Path(oh_my_zsh, "completions/_cyclopts_deskhand"),
    )
    return [path for path in places if path.exists()]


def remove() -> None:
    for script in scripts():
        script.unlink()
    _drop(".bashrc", _BASH_LINES)
    if not any(Path.home().glob(".zsh/completions/*")):  # Another program's script may rely on the same line.
        _drop(".zshrc", _ZSH_LINES)


def _drop(name: str, lines: bytes) -> None:
    if (path := (Path.home() / name).resolve()).exists() and re.search(lines, held := path.read_bytes()):
        replace_file(path, re.sub(lines, b"", held), path.stat().st_mode & 0o7777)
