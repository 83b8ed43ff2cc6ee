"""Telling the settings in a repository's config that run nothing from all others, by an allow list."""

import os
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from deskhand.base.paths import within

SIZE_LIMIT = 1024 * 1024
# They name no program and include no other config. Subsections are left out.
_PLAIN = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf|eol"
    r"|safecrlf|quotepath|sparsecheckout(cone)?|abbrev|whitespace|commentchar|compression|longpaths|excludesfile"
    r"|preloadindex|untrackedcache|commitgraph|multipackindex)|(user|author|committer)\.(name|email|useconfigonly)"
    r"|remote\.(fetch|push|tagopt|promisor|partialclonefilter|mirror|prune|prunetags|followremotehead|gh-resolved)"
    r"|branch\.(merge|rebase|description|sort|autosetup\w+|vscode-merge-base|gh-merge-base)"
    r"|submodule\.(active|branch|ignore|recurse|shallow)|init\.defaultbranch|(commit|tag)\.(gpgsign|verbose|sort)"
    r"|extensions\.(objectformat|refstorage|worktreeconfig|relativeworktrees)|pull\.(rebase|ff|autostash)"
    r"|push\.(default|autosetupremote|followtags)|fetch\.(prune|prunetags|recursesubmodules|parallel)"
    r"|merge\.(ff|conflictstyle|log|stat|renames|renamelimit|autostash)|rebase\.(autosquash|autostash|updaterefs|stat)"
    r"|diff\.(algorithm|renames|renamelimit|colormoved|context|mnemonicprefix|noprefix)|rerere\.(enabled|autoupdate)"
    r"|gc\.(auto|autodetach)|maintenance\.auto|(advice|color|status|column)\.\w+|index\.(version|sparse)|log\.(date|follow)"
    r"|blame\.ignorerevsfile|receive\.denycurrentbranch|lfs\.(repositoryformatversion|access|locksverify)"
)
_ADDRESS = re.compile(r"remote\.(url|pushurl)|submodule\.url")
_REMOTES_NAME = re.compile(r"branch\.(remote|pushremote)|remote\.pushdefault")
_HEADER = re.compile(rb'\s*\[([A-Za-z]+)(?: "[^"\\\0\r]*")?\]\s*')
_SETTING = re.compile(rb'\s*([A-Za-z][A-Za-z-]*)[ \t]*(?:=((?:[^\\\0\r\n]|\\[\\"nt])*))?\s*')
_COMMENT = re.compile(rb"\s*([#;][^\\\0\r]*)?\s*")
# A backslash at the end of a line joins the next to it.
_LINE = re.compile(rb"(?:[^\n]*\\\r?\n)*[^\n]*\n?")


class _Line(NamedTuple):
    header: bytes
    text: bytes
    key: str | None
    """Such as `user.name`. Empty for a header or a comment, and None for what is not understood."""
    value: str = ""

    @property
    def identity(self) -> tuple[bytes, bytes]:
        """A branch keeps its settings when it is renamed."""
        is_branch = self.header.startswith(b'[branch "') and _HEADER.fullmatch(self.header)
        return b"branch" if is_branch else self.header, self.text.strip()


def _lines(content: bytes) -> Iterator[_Line]:
    header, section = b"", None
    for text in filter(None, _LINE.findall(content)):
        if text.lstrip().startswith(b"["):
            header, section = text.strip(), _HEADER.fullmatch(text)
            yield _Line(header, text, "" if section else None)
        elif _COMMENT.fullmatch(text):
            yield _Line(header, text, "")
        elif section and (setting := _SETTING.fullmatch(text)):
            key = (section[1] + b"." + setting[1]).decode().lower()
            yield _Line(header, text, key, os.fsdecode(setting[2] or b"").strip())
        else:
            yield _Line(header, text, None)


class Sifted(NamedTuple):
    kept: bytes
    withheld: bytes
    """The other settings, as text that can be added to a config."""


def sift(new: bytes, old: bytes, folder: str, in_workspace: Callable[[str], bool]) -> Sifted:
    """Split a config in the git folder `folder`. What the person had in `old` stays, even if `new` would replace it."""
    theirs = {line.identity: line for line in _lines(old)}
    kept, withheld = [], []
    for line in (lines := list(_lines(new[:SIZE_LIMIT]))):
        if line.identity in theirs or _runs_nothing(line, folder, in_workspace):
            kept.append(line.text)
            continue
        is_header = line.text.strip() == line.header
        withheld.append(b"" if is_header else line.header + b"\n")
        withheld.append(line.text.removesuffix(b"\n") + b"\n")
        replaced = [one for one in theirs.values() if line.key and (one.header, one.key) == (line.header, line.key)]
        for one in replaced:
            if all(one.identity != other.identity for other in lines):
                kept.append(theirs.pop(one.identity).text.removesuffix(b"\n") + b"\n")
    return Sifted(b"".join(kept), b"".join(withheld))


def _runs_nothing(line: _Line, folder: str, in_workspace: Callable[[str], bool]) -> bool:
    key, value = line.key, line.value
    if not key:
        return key is not None
    if _ADDRESS.fullmatch(key):
        return _is_plain_address(value, folder, in_workspace)
    if _REMOTES_NAME.fullmatch(key):
        return bool(re.fullmatch(r"[\w.-]+", value)) or _is_plain_address(value, folder, in_workspace)
    if key == "submodule.update":
        return value in ("checkout", "rebase", "merge", "none")
    if key == "core.worktree":
        return _is_submodules_folder(folder, value)
    return bool(_PLAIN.fullmatch(key))


def _is_plain_address(address: str, folder: str, in_workspace: Callable[[str], bool]) -> bool:
    """A push to a folder runs the hooks there, so that must be a folder whose hooks are guarded."""
    if re.search(r'["\\#;%]|^-|^[\w.+-]+::', address):
        return bool(re.fullmatch(r"https?://[^\s\\]+", address))
    if re.match(r"(https?|ssh|git)://|[^/]+:(?!//)", address):
        return True
    start = os.path.dirname(folder) if folder.endswith("/.git") else folder
    place = os.path.realpath(os.path.join(start, os.path.expanduser(address.removeprefix("file://"))))
    is_guarded = place.endswith((".git", ".bundle")) or os.path.lexists(f"{place}/.git")
    return "://" not in address.removeprefix("file://") and (is_guarded or not in_workspace(place))


def _is_submodules_folder(git_folder: str, worktree: str) -> bool:
    top, is_submodule, _ = git_folder.partition("/.git/modules/")
    leads_to = os.path.realpath(os.path.join(git_folder, worktree))
    plain = re.fullmatch(r'[^"#;\\]+', worktree) and "/.git/" not in leads_to + "/"
    return bool(is_submodule and plain and within(leads_to, top))
