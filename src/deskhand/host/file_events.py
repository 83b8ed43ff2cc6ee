"""Being told where a folder's tree has changed. Events are hints for where to look, never a record of what happened."""

from typing import Protocol


class FileEvents(Protocol):
    def watch(self, folder: str, descriptor: int) -> None:
        """Call for each folder before listing it."""

    def drain(self) -> set[str] | None:
        """The paths at or under which anything changed since the last call, up to this moment. None if any may have."""

    def close(self) -> None: ...
