"""Reading, finding and changing files, and taking changes back."""

from deskhand.base.manifest import Manifest

manifest = Manifest(
    __name__,
    "Read, find, edit, move and delete files; undo any change.",
    modules=("batches", "changing", "checks", "listing", "reading", "searching", "undoing"),
    tools=(
        "copy",
        "create",
        "delete",
        "directory",
        "edit",
        "file",
        "find",
        "get",
        "history",
        "list",
        "move",
        "read",
        "search",
        "transaction",
        "write",
    ),
    is_listed=lambda _: True,
)
