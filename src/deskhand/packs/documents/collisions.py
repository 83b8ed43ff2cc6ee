"""When the file has changed under unsaved text: the places where the two collide, and the person's choice for each."""

from collections.abc import Sequence
from typing import Any, Literal

from deskhand.packs.documents.locked import LockedDocument
from deskhand.packs.documents.text import edits
from deskhand.packs.documents.text.edits import Collision

Choice = Literal["mine", "file", "both"]
CONTEXT = 60


def _pieces(locked: LockedDocument) -> list[str | Collision]:
    document, content = locked.document, locked.document_store.content
    if not (document.divergent and document.disk):
        return [locked.text]
    base = content(document.saved).text if document.saved else ""
    return edits.side_by_side(base, locked.text, content(document.disk).text)


def places(locked: LockedDocument) -> list[dict[str, Any]]:
    """Each with what stands beside it on its line."""
    found, line, pieces = [], 1, _pieces(locked)
    for at, piece in enumerate(pieces):
        if isinstance(piece, Collision):
            before, after = str(pieces[at - 1])[-CONTEXT:].rpartition("\n")[2], str(pieces[at + 1])[:CONTEXT]
            found.append(
                {"line": line, "before": before, "mine": piece.one, "file": piece.other}
                | {"after": after.partition("\n")[0]}
            )
        line += (piece.one if isinstance(piece, Collision) else piece).count("\n")
    return found


def _chosen(collision: Collision, choice: Choice) -> str:
    if choice != "both":
        return collision.one if choice == "mine" else collision.other
    is_parted = not all(collision) or collision.one[-1].isspace() or collision.other[0].isspace()
    return ("" if is_parted else " ").join(collision)


def resolve(locked: LockedDocument, choices: Sequence[Choice]) -> None:
    """One choice for each place. What only one side changed stays, whichever side that was."""
    left = iter(choices)
    locked.resolve("".join(_chosen(one, next(left)) if isinstance(one, Collision) else one for one in _pieces(locked)))
