"""Desktop entries: which apps are installed, what they go by, and what kind they are."""

import configparser
import contextlib
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from deskhand.host.desktop import App, AppKind

_CATEGORIES = (
    ("TerminalEmulator", AppKind.TERMINAL),
    ("WebBrowser", AppKind.BROWSER),
    ("Settings", AppKind.SETTINGS),
    ("PackageManager", AppKind.SETTINGS),
)
# For those that come with no entry, or whose entry does not say.
_NAMES = (
    (
        r".*terminal.*|[ux]*term|u?rxvt|st|konsole|yakuake|guake|tilda|tilix|terminator|alacritty|kitty|foot"
        r"|wezterm.*|ghostty|kgx|ptyxis|sakura|warp",
        AppKind.TERMINAL,
    ),
    (
        r"firefox.*|chrom(e|ium).*|google.chrome.*|brave.*|vivaldi.*|opera|(microsoft.|ms)edge.*|epiphany|falkon"
        r"|librewolf|qutebrowser|konqueror|minibrowser",
        AppKind.BROWSER,
    ),
    (
        r"gnome-shell|plasmashell|krunner|cinnamon|.*-panel|lxpanel|.*appfinder|.*-runner|rofi|wofi|dmenu|fuzzel"
        r"|ulauncher|albert|synapse|kupfer|gmrun|xfdesktop",
        AppKind.LAUNCHER,
    ),
    (r".*control-center|.*settings.*|dconf-editor|gnome-tweaks|seahorse|.*polkit.*|pinentry.*", AppKind.SETTINGS),
)
# Such a program says nothing of which app it runs.
_RUNNERS = re.compile(r"env|(ba|z|da)?sh|python[\d.]*|perl|ruby|node|gjs(-console)?|java|mono|flatpak|electron\d*")
_JAVA_PAIRS = (
    *("-cp", "-classpath", "--class-path", "-p", "--module-path", "--upgrade-module-path", "--add-modules"),
    *("--add-opens", "--add-exports", "--add-reads", "--patch-module", "--enable-native-access", "--source"),
)


@dataclass(frozen=True)
class Entry:
    id: str
    command: tuple[str, ...]
    """With its field codes, such as %F."""
    app: App

    def with_files(self, *paths: str) -> list[str]:
        kept = [word.replace("%%", "%") for word in self.command if not re.fullmatch(r"%[a-zA-Z]|@@u?", word)]
        return [*kept, *paths]


def data_folders() -> list[Path]:
    own = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    shared = (os.environ.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share").split(":")
    return [Path(folder, "applications") for folder in (own, *shared) if folder.startswith("/")]


def _kind(names: frozenset[str]) -> AppKind | None:
    return next((kind for pattern, kind in _NAMES if any(re.fullmatch(pattern, name) for name in names)), None)


def java_main(command: Sequence[str]) -> list[str]:
    """What a Java program goes by: its archive without the version, or its main class, also as its windows give it."""
    words = iter(command[1:])
    for word in words:
        if word == "-jar":
            stem = Path(next(words, "")).stem
            return [re.sub(r"[-_]v?\d.*", "", stem) or stem, stem]
        if word in _JAVA_PAIRS:
            next(words, "")
        elif not word.startswith(("-", "@")):
            main = Path(word).name.removesuffix(".java")
            *package, last = main.split(".")
            telling = package[-1] if package and last in ("Main", "App", "Application", "Launcher") else last
            return [telling, main, main.replace(".", "-")]
    return []


def _parse(path: Path) -> Entry | None:
    parser = configparser.ConfigParser(interpolation=None, strict=False, delimiters="=", comment_prefixes="#")
    try:
        parser.read_string(path.read_text("utf-8-sig", errors="replace"))
        section = parser["Desktop Entry"]
        command, name = tuple(shlex.split(section["Exec"].replace("\\\\", "\\"))), section["Name"]
    except (OSError, configparser.Error, KeyError, ValueError):
        return None
    if not command or section.get("Hidden") == "true":
        return None
    program = os.path.basename(command[0])
    others = (path.stem, section.get("StartupWMClass", ""), "" if _RUNNERS.fullmatch(program) else program)
    names = frozenset(other.casefold() for other in (name, *others) if other)
    categories = section.get("Categories", "").split(";")
    kind = next((kind for category, kind in _CATEGORIES if category in categories), _kind(names))
    kind = AppKind.TERMINAL if section.get("Terminal") == "true" else kind
    return Entry(path.name, command, App(name, names, kind, ref=path.name))


def _exec_word(word: str) -> str:
    """Quoted for an Exec line, whose backslashes are then read a second time."""
    if re.fullmatch(r"[\w/.+-]+", word, re.ASCII):  # xdg-open cannot read a quoted program.
        return word
    quoted = re.sub(r'(["`$\\])', r"\\\1", word).replace("\\", "\\\\").replace("%", "%%").replace("\n", "\\n")
    return f'"{quoted}"'


def entry_for(name: str, command: Sequence[str], *lines: str, takes: str = "") -> bytes:
    run = f"Exec={' '.join(map(_exec_word, command))}{takes}"
    return "\n".join(("[Desktop Entry]", "Type=Application", f"Name={name}", *lines, run, "")).encode()


class Entries:
    def __init__(self) -> None:
        self._read: tuple[object, dict[str, Entry]] = (None, {})

    def all(self) -> dict[str, Entry]:
        folders = [folder for folder in data_folders() if folder.is_dir()]
        if (stamp := [(folder, folder.stat().st_mtime_ns) for folder in folders]) != self._read[0]:
            paths = {path.name: path for folder in reversed(folders) for path in sorted(folder.glob("*.desktop"))}
            self._read = stamp, {entry.id: entry for entry in map(_parse, paths.values()) if entry}
        return self._read[1]

    def running(self, pid: int, name: str) -> App:
        """A process as an app. `name` is what it calls itself, if it answered."""
        program, also = "", []
        with contextlib.suppress(psutil.Error):
            program = (process := psutil.Process(pid)).name()
            if program == "java" and (main := java_main(process.cmdline())):
                # It calls itself by its first window's title.
                program, also, name = main[0], [*main[1:], name], main[0]
        names = frozenset(word.casefold() for word in (name, program, *also) if word and not _RUNNERS.fullmatch(word))
        entries = [entry.app for entry in self.all().values() if entry.app.names & names]
        # One program can have several entries, as an editor has one for its preferences. The plain one counts.
        plain = [app for app in entries if app.kind is None] or entries
        kind = _kind(names) or next((app.kind for app in plain if app.kind), None)
        shown = name or program or f"process {pid}"
        return App(shown, names.union([shown.casefold()], *(app.names for app in plain)), kind, pid)
