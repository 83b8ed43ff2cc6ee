"""The listing of a zip or tar archive. Nothing is unpacked."""

import csv
import datetime
import io
import tarfile
import zipfile
from collections.abc import Iterator
from typing import IO

from deskhand.base.text import printable
from deskhand.packs.files.converters.model import Ask, Document, Piece, Unreadable

Entry = tuple[str, int | str, str, str]


def _zipped(file: IO[bytes]) -> Iterator[Entry]:
    for entry in zipfile.ZipFile(file).infolist():
        name = entry.filename
        if not entry.flag_bits & 0x800 and not name.isascii():  # macOS writes UTF-8 without saying so.
            name = name if "\ufffd" in (other := name.encode("cp437", "replace").decode(errors="replace")) else other
        changed = "{}-{:02}-{:02}T{:02}:{:02}".format(*entry.date_time)
        yield name, "" if entry.is_dir() else entry.file_size, changed, "has a password" * (entry.flag_bits & 1)


def _tarred(file: IO[bytes]) -> Iterator[Entry]:
    with tarfile.open(fileobj=file) as archive:
        for entry in archive:
            changed = datetime.datetime.fromtimestamp(min(max(entry.mtime, 0), 2**37)).isoformat(timespec="minutes")
            link = entry.linkname and f"link to {entry.linkname}"
            yield entry.name + "/" * entry.isdir(), entry.size if entry.isfile() else "", changed, link


def read(file: IO[bytes], ask: Ask) -> Document:
    is_zip = file.read(2) == b"PK"
    file.seek(0)
    if not is_zip and not tarfile.is_tarfile(file):
        raise Unreadable("it is no whole tar archive. Unpack it with a command")

    def pieces() -> Iterator[Piece]:
        yield Piece("path,bytes,modified,note\n")
        for entry in _zipped(file) if is_zip else _tarred(file):
            csv.writer(line := io.StringIO(), lineterminator="\n").writerow(entry)
            yield Piece(printable(line.getvalue()))

    return Document(pieces())
