"""Which paths no agent may read. It can be sent as JSON, so that a command's recorder can judge by it too."""

import re
from collections.abc import Sequence

from deskhand.base.paths import within
from deskhand.workspace.protected import folded


class Hidden:
    def __init__(self, workspaces: Sequence[str], places: Sequence[str], anchored: str, floating: str) -> None:
        """`places` are folded, each with a closing slash. The others are regular expressions, or empty: one for whole
        paths, and one for paths from their workspace on.
        """
        self.parts = workspaces, places, anchored, floating
        self._workspaces, self._places = sorted(set(workspaces) - {"/"}, key=len), tuple(places)
        self._anchored, self._floating = (re.compile(text).match if text else None for text in (anchored, floating))

    def holds(self, path: str) -> bool:
        key = folded(path)
        if (key + "/").startswith(self._places) or (self._anchored and self._anchored(key)):
            return True
        if not self._floating:
            return False
        workspace = next((folder for folder in self._workspaces if within(path, folder)), "")
        return bool(self._floating(folded(path[len(workspace) :])))
