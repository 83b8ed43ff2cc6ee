"""Taking back a change to a repository's stashes when the person has changed them too. Their list is a reflog."""

from deskhand.journal.inverses import Inverses
from deskhand.journal.refs import REF_FILE
from deskhand.journal.steps import Put

LOG, REF = "logs/refs/stash", "refs/stash"


def _entries(log: bytes | None) -> dict[bytes, bytes]:
    """Each line but for its first word, under its commit."""
    rests = (line.partition(b" ")[2] for line in (log or b"").splitlines())
    return {rest.partition(b" ")[0]: rest for rest in rests if rest}


def _date(entry: bytes) -> int:
    words = entry.partition(b"\t")[0].split()
    return int(words[-2]) if len(words) > 2 and words[-2].isdigit() else 0


def take_back(undo: Inverses, folder: str, step: Put) -> None:
    """What the change dropped comes back. To remove what it stashed counts as overriding a later edit."""
    old, new = undo.content(step.before), undo.content(step.after)
    if (step.before and old is None) or (step.after and new is None):
        undo.keep(step.path, "the list of stashes was not kept", lost=True)
        return
    before, after, now = _entries(old), _entries(new), _entries(undo.read(step.path))
    wanted = {commit: entry for commit, entry in before.items() if commit in now or commit not in after} | now
    if (added := (after.keys() - before.keys()) & now.keys()) and undo.conflict(f"{folder}/{REF}"):
        wanted = {commit: entry for commit, entry in wanted.items() if commit not in added}
    if wanted.keys() == now.keys():
        return
    undo.git[folder, REF] = "the list of stashes goes back, and yours stay"
    lines, previous = [], b""
    for commit in sorted(wanted, key=lambda commit: _date(wanted[commit])):
        lines.append(b"%s %s\n" % (previous or b"0" * len(commit), wanted[commit]))
        previous = commit
    for name, content in ((LOG, b"".join(lines)), (REF, previous + b"\n")):
        undo.make_folder(f"{folder}/{name}".rpartition("/")[0])
        undo.plan.put(f"{folder}/{name}", undo.plan.node_for(content, REF_FILE) if lines else None)
