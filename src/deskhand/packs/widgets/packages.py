"""A third-party widget's package: a zip file with a widget.py at its top. Checking, unpacking and loading one."""

import hashlib
import importlib.util
import io
import logging
import os
import secrets
import stat
import sys
import threading
import zipfile
import zlib
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path

from deskhand.base import durability
from deskhand.base.errors import Invalid
from deskhand.base.settings import MIB
from deskhand.base.text import shorten
from deskhand.gate.arguments import schema
from deskhand.packs.widgets.listing import Package, untrusted
from deskhand.widget import Widget
from deskhand.workspace.protected import folded

log = logging.getLogger(__name__)
ENTRY = "widget.py"
FILE_LIMIT, SIZE_LIMIT = 1000, 50 * MIB
LOAD_SECONDS = 10


def contents(package: Package, data: bytes) -> dict[str, bytes]:
    """The files of a package, by their paths in it. All is checked here, in memory, before anything is written."""
    if hashlib.sha256(data).hexdigest() != package.sha256:
        raise untrusted(f"{package.file} is not the file that its catalog signed: the SHA-256 differs.")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
            if len(members) > FILE_LIMIT or sum(member.file_size for member in members) > SIZE_LIMIT:
                raise untrusted(f"{package.file} holds over {FILE_LIMIT} files or {SIZE_LIMIT // MIB} MiB.")
            for member in members:
                if fault := _fault(member):
                    raise untrusted(f"{package.file} holds {shorten(member.orig_filename, 80)!r}, which {fault}.")
            files = [member for member in members if not member.is_dir()]
            keys = {folded(member.filename) for member in files}
            if len(keys) < len(files) or any(str(above) in keys for key in keys for above in Path(key).parents):
                raise untrusted(f"{package.file} holds two things under one name.")
            # Never more than the size that was declared, whatever the data would expand to.
            found = {member.filename: archive.open(member).read(member.file_size) for member in files}
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError) as error:
        raise untrusted(f"{package.file} is not a sound zip file: {error}") from None
    if ENTRY not in found:
        raise untrusted(f"{package.file} has no {ENTRY} at its top.")
    return found


def _fault(member: zipfile.ZipInfo) -> str | None:
    name = member.orig_filename
    if {"", ".", ".."} & set(name.removesuffix("/").split("/")) or "\\" in name or not name.isprintable():
        return "is not a plain path inside the package"
    if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
        return "is a link or a device"
    return None if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) else "is not stored or deflated"


def unpack(files: dict[str, bytes], folder: Path) -> None:
    for name, data in files.items():
        for above in reversed(Path(name).parents):
            (folder / above).mkdir(0o700, exist_ok=True)
        with open(folder / name, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(data)
            file.flush()
            durability.barrier(file.fileno())


def load(folder: Path) -> tuple[Widget, str]:
    """Run a folder's widget.py, as a package of its own. Gives its widget, and the name to `unload` it by."""
    name = f"deskhand_widget_{secrets.token_hex(6)}"
    spec = importlib.util.spec_from_file_location(name, folder / ENTRY, submodule_search_locations=[str(folder)])
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        _in_time(partial(spec.loader.exec_module, module))
        if not isinstance(widget := getattr(module, "widget", None), Widget):
            raise TypeError(f"{ENTRY} must set `widget` to a Widget")
        for action in widget._actions.values():
            schema(action.arguments)  # One that has none would break the list of all tools.
    except (Exception, SystemExit) as error:
        unload(name)
        log.info("The widget in %s does not load", folder, exc_info=True)
        raise Invalid("widget_broken", shorten(f"{type(error).__name__}: {error}", 300)) from None
    return widget, name


def _in_time(work: Callable[[], None]) -> None:
    """Code that waits for ever would keep Deskhand from starting, and so the person from switching it off."""
    ended: Future[None] = Future()

    def run() -> None:
        try:
            work()
            ended.set_result(None)
        except BaseException as error:
            ended.set_exception(error)

    threading.Thread(target=run, daemon=True).start()  # A pool's thread would hold up the exit.
    if not wait([ended], LOAD_SECONDS).done:
        raise TimeoutError(f"{ENTRY} did not load within {LOAD_SECONDS} s. Slow work belongs in an action")
    ended.result()


def unload(name: str) -> None:
    for module in [module for module in list(sys.modules) if module.partition(".")[0] == name]:
        del sys.modules[module]
