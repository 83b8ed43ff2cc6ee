import contextlib
import ctypes
import os

PR_SET_CHILD_SUBREAPER = 36


class ReapedLineage:
    """As a subreaper, this process becomes the parent of every orphan below it, so none can leave the tree."""

    def __init__(self) -> None:
        self._prctl = ctypes.CDLL(None, use_errno=True).prctl

    def adopt(self, *, expendable: bool = True) -> dict[str, str]:
        if self._prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0))) != 0:
            raise OSError(ctypes.get_errno(), "This process cannot become a subreaper")
        if expendable:  # When memory runs out, what an agent started goes before the person's programs.
            with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
                score.write("1000")
        return {}

    def started(self, pid: int) -> None:
        pass

    def members(self, of: int | None = None) -> list[int]:
        children: dict[int, list[int]] = {}
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as file:
                # The name, in brackets, may itself hold spaces and brackets. The state and the parent follow it.
                children.setdefault(int(file.read().rpartition(b")")[2].split()[1]), []).append(int(pid))
        found = children.pop(of or os.getpid(), [])
        for member in found:
            found += children.pop(member, [])
        return found

    def remains(self, has_children: bool) -> bool:
        return has_children
