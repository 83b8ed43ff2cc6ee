"""The status of undo in sentences, for `deskhand status` and `deskhand doctor`."""

from typing import Any

from deskhand.ops.logs import size


def describe(undo: dict[str, Any]) -> str:
    how = "are recorded" if undo["method"] == "record" else "are found by comparing"
    words = f"Commands' changes {how}, since {undo['why']}."
    if "history_bytes" in undo:
        copies = f", and copies of the workspaces {size(undo['baseline_bytes'])}" if undo["baseline_bytes"] else ""
        words += f" The history takes {size(undo['history_bytes'])} of {size(undo['budget_bytes'])}{copies}."
    for one in undo.get("building", ()):
        words += f" Copying {one['root']}: {one['files_done']:,} of {one['files']:,} files."
    return words
