"""Whether the computer goes to sleep by itself while it is on mains power."""

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path

from deskhand import host
from deskhand.host.programs import Finder
from deskhand.host.running import HELPER_SECONDS, finish

GNOME = "org.gnome.settings-daemon.plugins.power"


@dataclass(frozen=True)
class SleepRule:
    when: str
    fix: str


async def sleep_rule(find: Finder, root: Path = Path("/")) -> SleepRule | None:
    """None if no setting that is known here puts it to sleep."""
    return await _pmset(find) if host.MACOS else await _gnome(find) or _logind(root)


async def _said(find: Finder, program: str, *words: str) -> str:
    """Its output, or nothing if it is missing, fails or hangs."""
    if found := find(program):
        with contextlib.suppress(TimeoutError):
            finished = await finish([found, *words], HELPER_SECONDS)
            return "" if finished.code else finished.output.removesuffix("\n")
    return ""


async def _pmset(find: Finder) -> SleepRule | None:
    """`pmset -g custom` lists the settings under a heading for each source of power."""
    mains = re.search(
        r"^AC Power:\n(?:[ \t].*\n)*?[ \t]+sleep\s+(\d+)", await _said(find, "pmset", "-g", "custom"), re.M
    )
    if mains and int(mains[1]):
        return SleepRule(f"after {mains[1]} idle minutes", "Run `sudo pmset -c sleep 0`.")
    return None


async def _gnome(find: Finder) -> SleepRule | None:
    if (await _said(find, "gsettings", "get", GNOME, "sleep-inactive-ac-type")).strip("'") in ("suspend", "hibernate"):
        seconds = await _said(find, "gsettings", "get", GNOME, "sleep-inactive-ac-timeout")
        if seconds.isdecimal() and int(seconds):
            fix = f"Run `gsettings set {GNOME} sleep-inactive-ac-type nothing`."
            return SleepRule(f"after {round(int(seconds) / 60)} idle minutes", fix)
    return None


def _logind(root: Path) -> SleepRule | None:
    """The last file that sets IdleAction wins."""
    folder, action, where = root / "etc/systemd", "ignore", None
    for path in filter(Path.exists, (folder / "logind.conf", *sorted(folder.glob("logind.conf.d/*.conf")))):
        if found := re.findall(r"^\s*IdleAction\s*=\s*(\S+)", path.read_text(errors="replace"), re.M):
            action, where = found[-1], path
    if action in ("ignore", "lock"):
        return None
    return SleepRule(f"when idle (IdleAction={action})", f"Set IdleAction=ignore in {where}, and restart the computer.")
