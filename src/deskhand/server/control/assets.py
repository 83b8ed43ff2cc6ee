"""The dashboard's files, at addresses that name their version.

A browser keeps them for good and asks only for the index, which names the current version. An address of another
version is refused, so no page is made of two. Files name each other by plain paths, such as "/api.js". The version is
put in as they are served, since the content-security policy allows no import map.
"""

import hashlib
import mimetypes
import os
import posixpath
import re
from collections.abc import Mapping
from pathlib import Path

from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response

from deskhand import __version__

IMMUTABLE = "max-age=31536000, immutable"
QUOTED_PATH = re.compile(r"""(?<=["'`])/[\w./-]+(?=["'`])""")
STATIC_IMPORT = re.compile(r'^(?:import |import [^"\n]* from |\} from )"([^"\n]+)";$', re.MULTILINE)


class Outdated(Exception):
    """A file is no longer as it was listed."""


def _stamp(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Version:
    """The files as they were at one moment."""

    def __init__(self, folders: Mapping[str, Path]) -> None:
        self.files: dict[str, tuple[str, tuple[int, int, int]]] = {}
        for address, folder in folders.items():
            for parent, _, names in os.walk(folder):
                for file in (f"{parent}/{name}" for name in names if not name.startswith(".")):
                    self.files[address + file.removeprefix(str(folder))] = file, _stamp(os.stat(file))
        self.name = hashlib.sha256(repr((__version__, sorted(self.files.items()))).encode()).hexdigest()[:16]
        self._imports: dict[str, list[str]] = {}

    def read(self, path: str) -> bytes:
        file, stamp = self.files[path]
        try:
            content = Path(file).read_bytes()
            if _stamp(os.stat(file)) == stamp:
                return content
        except FileNotFoundError:
            pass
        raise Outdated(path)

    def needed_by(self, module: str) -> list[str]:
        """All that a module imports, directly or through others."""
        found, unread = dict[str, None](), [module]
        while unread:
            if (path := unread.pop()) not in self._imports:
                named = STATIC_IMPORT.findall(self.read(path).decode())
                paths = (posixpath.normpath(posixpath.join(posixpath.dirname(path), name)) for name in named)
                self._imports[path] = [one for one in paths if one in self.files]
            unread += (one for one in self._imports[path] if one not in found)
            found |= dict.fromkeys(self._imports[path])
        return list(found)

    def versioned(self, text: str) -> str:
        return QUOTED_PATH.sub(lambda path: f"/v/{self.name}{path[0]}" if path[0] in self.files else path[0], text)

    def served(self, path: str) -> bytes:
        content = self.read(path)
        if not path.endswith((".js", ".css")):
            return content
        text = content.decode()
        # A browser then fetches them all at once. They run in the same order, unless the module is part of a cycle.
        if path.endswith(".js") and path not in (needed := self.needed_by(path)):
            text += "".join(f'\nimport "{one}";' for one in needed)
        return self.versioned(text).encode()


class Assets:
    def __init__(self, shell: Path, packs: Mapping[str, Path]) -> None:
        self._packs = list(packs)
        self._folders = {"": shell} | {f"/packs/{name}": folder for name, folder in packs.items()}
        self._version: Version | None = None

    def _look_again(self) -> Version:
        found = Version(self._folders)
        if not self._version or self._version.name != found.name:
            self._version = found
        return self._version

    def index(self, _: Request) -> Response:
        version = self._look_again()
        preloads = "".join(f'<link rel="modulepreload" href="{path}">' for path in version.needed_by("/main.js"))
        page = version.read("/index.html").decode().replace("<!-- preloads -->", preloads)
        return HTMLResponse(version.versioned(page.replace("PACKS", " ".join(self._packs))))

    def file(self, request: Request) -> Response:
        version, path = self._version or self._look_again(), f"/{request.path_params['path']}"
        if request.path_params["version"] == version.name:
            if path not in version.files:
                return PlainTextResponse("Not Found", 404)
            try:
                kind = mimetypes.guess_type(path)[0]
                return Response(version.served(path), headers={"Cache-Control": IMMUTABLE}, media_type=kind)
            except Outdated:
                self._look_again()
        return PlainTextResponse("Deskhand has been updated. Reload the page.", 410)
