"""Whether a client is on this computer, and which version it is."""

import contextlib
import functools
import os
import plistlib
import re
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from deskhand import host
from deskhand.host import programs
from deskhand.ops import client_apps, client_hooks
from deskhand.ops.client_apps import App
from deskhand.ops.client_files import NAME, ClientFile, Unreadable
from deskhand.processes.environment import confined, inherited

VERSION_SECONDS = 20
APPLICATIONS = ("/Applications", "~/Applications")


def is_installed(app: App) -> bool:
    """By its program, or by the settings that it has made. What `deskhand connect` wrote does not count."""
    if _bundle(app) or any(programs.find(name, ()) for name in app.programs):
        return True
    folders = {path.parent for path in app.files} - {Path.home()}
    ours = {path for path in app.files if _holds_only_deskhand(path, app)}
    if app.name in client_hooks.CLIENTS:
        folders.add(folder := client_apps.own_folder(app.name))
        ours |= {folder / Path(client_hooks.CLIENTS[app.name][0]).parts[0]} if ours else set()
    if any(path.exists() and path not in ours for path in app.files):
        return True
    return any(_has_own_files(folder, app, ours) for folder in folders if folder.is_dir())


def _holds_only_deskhand(path: Path, app: App) -> bool:
    with contextlib.suppress(Unreadable):
        file = ClientFile(path, app.section)
        return file.entries.keys() == {NAME} and file.tree.keys() <= {app.section, "hooks"}
    return False


def _has_own_files(folder: Path, app: App, ours: set[Path]) -> bool:
    """An empty folder counts, since `connect` leaves none."""
    with contextlib.suppress(OSError):
        inside = set(folder.iterdir())
        return not inside or any(not path.name.startswith(app.shares_folder_with) for path in inside - ours)
    return True


def _bundle(app: App) -> Path | None:
    places = (Path(folder, f"{name}.app").expanduser() for name in app.bundles for folder in APPLICATIONS)
    return next(filter(Path.is_dir, places), None) if host.MACOS else None


def versions(workspaces: Sequence[str]) -> dict[str, str]:
    """Of the clients that tell theirs. This blocks. A program in a workspace is not run: an agent could write it."""
    with ThreadPoolExecutor() as pool:
        found = pool.map(lambda app: (app.name, _version(app, workspaces)), client_apps.apps())
        return {name: version for name, version in found if version}


def _version(app: App, workspaces: Sequence[str]) -> str | None:
    with contextlib.suppress(OSError, ValueError, KeyError, subprocess.TimeoutExpired):
        if bundle := _bundle(app):
            return str(plistlib.loads((bundle / "Contents/Info.plist").read_bytes())["CFBundleShortVersionString"])
        program = next(filter(None, (programs.find(name, workspaces) for name in app.programs)), None)
        if program and app.tells_version:
            return _asked(program, os.stat(program).st_ctime_ns)
    return None


@functools.lru_cache(64)
def _asked(program: str, _changed_at: int) -> str | None:
    done = subprocess.run(
        [program, "--version"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        cwd="/",
        env=confined(inherited()),
        timeout=VERSION_SECONDS,
        check=False,
    )
    found = re.search(rb"\d+(\.\d+)+[\w.+-]{0,32}", done.stdout)
    return found[0].decode() if found and not done.returncode else None
