"""What an Office file cannot hold, or loses by any edit."""

import re

from deskhand.base.errors import Invalid
from deskhand.packs.files.converters.package import Package

CELL_LENGTH = 32_767
_UNSTORABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def require_storable(text: str) -> None:
    if found := _UNSTORABLE.search(text):
        raise Invalid("invalid_arguments", f"The text holds {found[0]!a}, which a document cannot. Leave it out.")


def require_cell_text(text: str, place: str) -> None:
    require_storable(text)
    if len(text) > CELL_LENGTH:
        raise Invalid("invalid_arguments", f"{place} would hold more than {CELL_LENGTH:,} characters, Excel's limit.")


def signature_note(package: Package) -> str:
    is_signed = any(name.startswith("_xmlsignatures/") for name in package.names())
    return "It was signed, and the signature no longer holds." * is_signed
