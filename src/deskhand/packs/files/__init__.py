"""Reading, finding and changing files, and taking changes back."""

from deskhand.base.manifest import Manifest

manifest = Manifest(
    __name__,
    "Read, find, edit, move and delete files and documents; undo any change.",
    modules=("reading", "listing", "searching", "changing", "batches", "authoring", "undoing", "checks"),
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
    reads_documents=True,
    is_listed=lambda _: True,
    gpt_actions=(
        *("read_file", "read_multiple_files", "write_file", "edit_file", "move_file", "delete_path"),
        *("list_directory", "find_files", "search_files", "file_transaction_batch", "file_transaction_undo", "history"),
    ),
    has_work=lambda facts: (facts.state.folder / "extracted").exists(),
)
