"""Starting a widget, and signing it into a catalog."""

import hashlib
import io
import re
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from deskhand.base.errors import Conflict, Invalid
from deskhand.base.manifest import manifests
from deskhand.base.state import replace_file
from deskhand.packs.widgets import built_in, listing, optional, packages
from deskhand.packs.widgets.listing import LISTING, SIGNATURE, Listing, Package
from deskhand.packs.widgets.packages import ENTRY
from deskhand.widget import NAME

if TYPE_CHECKING:
    from deskhand.base import minisign

STARTER = Path(__file__).with_name("starter.py")
PUBLIC = 0o644


def _require_free(name: str) -> None:
    """A widget with a name of Deskhand's own could never be installed."""
    taken = {widget.name for widget in (*built_in.widgets(), *optional.widgets())}
    if name in taken or any(name in (manifest.name, *manifest.tools) for manifest in manifests()):
        raise Invalid("invalid_name", f"Deskhand has a widget or tools named {name}. Choose another name.")


def start(name: str, folder: Path) -> Path:
    if not re.fullmatch(NAME, name):
        raise Invalid("invalid_name", "A widget's name has 2 to 24 small letters and digits, and begins with a letter.")
    _require_free(name)
    if (path := folder / ENTRY).exists():
        raise Conflict("already_exists", f"{path} exists.")
    folder.mkdir(parents=True, exist_ok=True)
    path.write_text(STARTER.read_text().replace('"water", "Water"', f'"{name}", "{name.title()}"'))
    return path


def signing_key(path: Path, password: Callable[[], str], *, create: bool) -> "minisign.SecretKey":
    from deskhand.base import minisign

    if create and not path.exists():
        replace_file(path, minisign.SecretKey().encoded())
    try:
        return minisign.SecretKey.parse(path.read_bytes(), password)
    except ValueError as error:
        raise Invalid("invalid_key", f"{path} cannot be used as a minisign secret key: {error}.") from None


def _zipped(folder: Path, catalog: Path) -> bytes:
    """The same files always give the same bytes. Dot-files, which often hold secrets, are left out."""
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for path in sorted(folder.rglob("*")):
            inside = path.relative_to(folder)
            if any(part.startswith(".") or part == "__pycache__" for part in inside.parts) or catalog in path.parents:
                continue
            if path.is_symlink():
                raise Invalid("invalid_package", f"{path} is a link. Copy what it leads to into the folder.")
            if path.is_file():
                if b"minisign" in (content := path.read_bytes())[:60] and b"secret key" in content[:80]:
                    raise Invalid("invalid_package", f"{path} is a secret key. Move it out of the folder.")
                archive.writestr(zipfile.ZipInfo(inside.as_posix()), content, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def publish(folder: Path, catalog: Path, key: "minisign.SecretKey") -> Package:
    """Add a widget to a catalog's folder, in place of its earlier version, and sign the list."""
    if not (folder / ENTRY).is_file() or folder == catalog:
        raise Invalid("invalid_package", f"{folder} must hold a {ENTRY}, and must not be the catalog itself.")
    widget, module = packages.load(folder)
    packages.unload(module)
    _require_free(widget.name)
    data = _zipped(folder, catalog)
    try:
        facts = {fact: getattr(widget, fact) for fact in ("name", "version", "title", "summary", "level")}
        package = Package(**facts, file=f"{widget.name}-{widget.version}.zip", sha256=hashlib.sha256(data).hexdigest())
    except ValidationError as error:
        raise Invalid("invalid_package", "The widget's {loc[0]}: {msg}.".format(**error.errors()[0])) from None
    packages.contents(package, data)
    before = Listing()
    if (catalog / LISTING).exists():  # Signing it unchecked would vouch for whatever someone had added.
        signature = (catalog / SIGNATURE).read_bytes()
        before = listing.verified((catalog / LISTING).read_bytes(), signature, key.public)
    others = [other for other in before.widgets if other.name != package.name]
    after = Listing(serial=max(before.serial + 1, int(time.time())), widgets=[*others, package])
    text = after.model_dump_json(indent=2).encode() + b"\n"
    catalog.mkdir(parents=True, exist_ok=True)
    for name, content in ((package.file, data), (LISTING, text), (SIGNATURE, key.sign(text))):
        replace_file(catalog / name, content, PUBLIC)
    return package
