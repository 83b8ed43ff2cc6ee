"""Agents' checkouts, and the trees that they start from and end with. All of it blocks.

A shadow repository is a bare one in the state folder that borrows the objects of the person's. Deskhand checks out of
it and records into it, so the person's repository is never written to, and the `.git` that an agent is given for its
own use is never read.
"""

import codecs
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from deskhand.base.paths import within
from deskhand.base.text import printable
from deskhand.packs.agents.checkouts.git import Git, GitFailed
from deskhand.packs.agents.records import Base, Work
from deskhand.workspace.policy import PathPolicy

FILES_KEPT = 1000
SUBMODULE = "160000"
# A checkout holds each blob as it is, so that what is applied is what the agent wrote.
_AS_IT_IS = "* -text -eol -filter -ident -working-tree-encoding\n"


class Entry(NamedTuple):
    mode: str
    blob: str


class NoBase(Exception):
    """Says why a folder cannot be given a checkout."""


def base_of(git: Git, cwd: str, path_policy: PathPolicy) -> Base:
    def readable(path: str) -> bool:
        return not path_policy.conceals(path) and (
            not path_policy.confined or path_policy.workspace_of(path) is not None
        )

    try:
        source = os.path.realpath(git.at(cwd).line("rev-parse", "--show-toplevel"))
    except GitFailed as failure:
        outside = "not a git repository (or any" in failure.message
        raise NoBase("it is not in a git repository" if outside else failure.message.rstrip(".")) from None
    git = git.at(source)
    try:
        commit = git.line("rev-parse", "--verify", "HEAD^{commit}")
    except GitFailed:
        raise NoBase("its repository has no commit") from None
    if cwd != source and not git.output("ls-tree", commit, "--", os.path.relpath(cwd, source)):
        raise NoBase("git does not track it")
    objects = os.path.realpath(os.path.join(source, git.line("rev-parse", "--git-common-dir"))) + "/objects"
    # An agent can write both a link and a list of alternates there, and must not gain what they lead to.
    lines = git.line("count-objects", "-v").splitlines()
    borrowed = [line.removeprefix("alternate: ") for line in lines if line.startswith("alternate: ")]
    borrowed += [objects] * os.path.islink(objects)
    if not all(readable(os.path.realpath(path)) for path in borrowed):
        raise NoBase("its repository keeps its objects outside the workspaces")
    objects = os.path.realpath(objects)
    is_partial = any(Path(objects, "pack").glob("*.promisor"))
    if is_partial and git.output("rev-list", "--objects", "--no-walk", "--quiet", "--missing=print", commit, "--"):
        raise NoBase("its repository is a partial clone that has not fetched every file of its last commit")
    return Base(source=source, commit=commit, objects=objects, lend_objects=readable(objects))


class ShadowRepo:
    def __init__(self, git: Git, base: Base, folder: Path) -> None:
        self.base, self._folder, self._plain = base, folder / f"{base.repo}.git", git.apart()
        self._git, self._configured = self._plain.at("/", GIT_DIR=str(self._folder)), git
        self.algorithm = "sha1" if len(base.commit) == 40 else "sha256"

    def create(self) -> None:
        if not self._folder.exists():
            draft = Path(tempfile.mkdtemp(dir=self._folder.parent))
            self._initialise(draft, "--bare")
            try:
                draft.rename(self._folder)
            except OSError:  # A sibling got there first.
                shutil.rmtree(draft)

    def combine(self, checkouts: Sequence[Work]) -> str:
        """The base with these patches, in order. Raises GitFailed if they conflict."""
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            git = self._git.at("/", GIT_INDEX_FILE=f"{folder}/index")
            git.output("read-tree", self.base.commit)
            for work in checkouts:
                if work.result != work.start:
                    patch = self.patch(work.start, work.result)
                    git.output("apply", "--cached", "--3way", "--whitespace=nowarn", given=patch)
            return git.line("write-tree", "--missing-ok")  # A file that no patch touches may have been pruned.

    def check_out(self, tree: str, path: str, conceals: Callable[[str], bool]) -> None:
        """Make a checkout anew. What is hidden in the person's folder is left out of it."""
        remove_folder(Path(path))
        os.makedirs(path, 0o700)
        names = set(self.listing(tree))
        hidden = {name for name in names if conceals(f"{self.base.source}/{name}")}
        git = self._working(path)
        git.output("read-tree", tree)
        git.feed("update-index", "--skip-worktree", paths=hidden)
        git.feed("checkout-index", "--index", paths=sorted(names - hidden))
        if self.base.lend_objects:
            self._initialise(Path(path))
            own = self._plain.at(path)
            own.output("update-ref", "--no-deref", "HEAD", self.base.commit)
            own.output("read-tree", self.base.commit)
            own.feed("update-index", "--skip-worktree", paths=hidden & self.listing(self.base.commit).keys())

    def record(self, work: Work, path: str, folders: Iterable[str]) -> Work:
        """Take in what these folders of a checkout now hold, less what git ignores."""
        git = self._working(path)
        inside = [os.path.relpath(folder, self.base.source) for folder in folders if within(folder, self.base.source)]
        # Not `git add`, which runs git inside any repository that it meets, under that one's configuration.
        changed = git.entries("ls-files", "-z", "--modified", "--", *inside)
        submodules = {name for name, entry in self.listing(work.start).items() if entry.mode == SUBMODULE}
        gone = [name for name in changed if name not in submodules and not _is_content(path, name)]
        git.feed("update-index", "--force-remove", paths=gone)
        changed += git.entries("ls-files", "-z", "--others", "--exclude-standard", "--", *inside)
        changed += sorted(name for name in submodules if _is_filled(path, name))  # Git does not look into them.
        left_out = [name for name in dict.fromkeys(changed) if name.endswith("/") or name in submodules]
        git.feed("update-index", "--add", "--replace", paths=sorted(set(changed) - {*gone, *left_out}))
        if ignored := set(git.entries("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")):
            # An earlier turn took these in. One that was applied stays, or the next apply would delete it.
            kept = (self.listing(tree) for tree in (work.start, work.applied) if tree)
            git.feed("update-index", "--force-remove", paths=ignored.difference(*kept))
        result = git.line("write-tree")
        counts = [line.split("\t", 2) for line in git.entries("diff-tree", "-r", "-z", "--numstat", work.start, result)]
        return work.model_copy(
            update={
                "result": result,
                "files": [printable(name) for _, _, name in counts[:FILES_KEPT]],
                "file_count": len(counts),
                "insertions": sum(int(added) for added, _, _ in counts if added != "-"),
                "deletions": sum(int(removed) for _, removed, _ in counts if removed != "-"),
                "left_out": [printable(name) for name in left_out[:20]],
            }
        )

    def has_base(self, *, in_repository: bool = False) -> bool:
        """With `in_repository`, the copy that `secure` took does not count."""
        git = self._git.at("/", GIT_OBJECT_DIRECTORY=self.base.objects) if in_repository else self._git
        return not git.output("cat-file", "--batch-check", given=self.base.commit.encode()).endswith(b"missing\n")

    def secure(self, trees: Iterable[str]) -> None:
        """Take copies of what it only borrows, as far as comparing and applying these trees needs it.

        Once history is rewritten, git prunes the base from the person's repository, and knows nothing of borrowers.
        """
        trees, note = sorted({self.base.commit, *trees}), self._folder / "secured"
        if note.exists() and note.read_text().split() == trees:
            return
        listings = [set(self._git.entries("ls-tree", "-r", "-t", "-z", tree)) for tree in trees]
        untouched = set.intersection(*listings)
        needed = {*trees, self._git.line("rev-parse", f"{self.base.commit}^{{tree}}")}
        for row in set.union(*listings):
            _, kind, name = row.partition("\t")[0].split()
            if kind == "tree" or (kind == "blob" and row not in untouched):
                needed.add(name)
        pack = str(self._folder / "objects/pack/pack")
        self._git.output("pack-objects", "-q", pack, given="".join(f"{name}\n" for name in needed).encode())
        note.write_text("\n".join(trees))

    def diff(self, old: str, new: str) -> str:
        # A file that the agent marks as binary in .gitattributes is not hidden by that: no attributes are read here.
        return self._git.output("diff-tree", "-p", "-M", old, new).decode(errors="replace")

    def patch(self, old: str, new: str) -> bytes:
        """For `git apply`, where `diff` is for reading."""
        return self._git.output("diff-tree", "-p", "--binary", "--full-index", old, new)

    def listing(self, tree: str) -> dict[str, Entry]:
        rows = (row.split("\t", 1) for row in self._git.entries("ls-tree", "-r", "-z", tree))
        return {name: Entry(*facts.split()[::2]) for facts, name in rows}

    def size(self, blobs: Iterable[str]) -> int:
        sizes = self._git.output("cat-file", "--batch-check=%(objectsize)", given="\n".join(blobs).encode())
        return sum(map(int, sizes.split()))

    def contents(self, blobs: Sequence[str]) -> dict[str, bytes]:
        data, at, found = self._git.output("cat-file", "--batch", given="\n".join(blobs).encode()), 0, {}
        for blob in blobs:
            start = data.index(b"\n", at) + 1
            end = start + int(data[at:start].split()[2])
            found[blob], at = data[start:end], end + 1
        return found

    def _working(self, path: str) -> Git:
        index = self._folder / f"index-{os.path.basename(os.path.dirname(path))}"
        index.with_suffix(".lock").unlink(missing_ok=True)  # Left by a crash: only one thread works on a checkout.
        return self._git.at(path, GIT_WORK_TREE=path, GIT_INDEX_FILE=str(index))

    def _initialise(self, folder: Path, *options: str) -> None:
        self._plain.output("init", "-q", "--template=", f"--object-format={self.algorithm}", *options, str(folder))
        inner = folder if options else folder / ".git"
        (inner / "objects/info/alternates").write_bytes(os.fsencode(self.base.objects) + b"\n")
        if (shallow := Path(self.base.objects).with_name("shallow")).is_file() and not shallow.is_symlink():
            shutil.copyfile(shallow, inner / "shallow")
        (inner / "info").mkdir()
        (inner / "info/attributes").write_text(_AS_IT_IS)
        (inner / "info/exclude").write_bytes(self._ignored())

    def _ignored(self) -> bytes:
        """What the person has git ignore beside `.gitignore`: everywhere, and in this repository alone."""
        everywhere = Path(self._configured.line("config", "--path", "--default=", "--get", "core.excludesFile"))
        here = Path(self.base.objects).with_name("info") / "exclude"
        files = [everywhere, here] if os.path.realpath(here) == str(here) else [everywhere]
        readable = [file for file in files if os.access(file, os.R_OK) and file.is_file()]
        return b"\n".join(file.read_bytes().removeprefix(codecs.BOM_UTF8) for file in readable)


def _is_content(checkout: str, name: str) -> bool:
    """Whether a file or a link is there, with no link on the way to it."""
    path = f"{checkout}/{name}"
    if os.path.realpath(folder := os.path.dirname(path)) != folder or not os.path.lexists(path):
        return False
    return stat.S_IFMT(os.lstat(path).st_mode) in (stat.S_IFREG, stat.S_IFLNK)


def _is_filled(checkout: str, name: str) -> bool:
    """Whether a folder is there with something in it, with no link on the way to it."""
    path = f"{checkout}/{name}"
    return os.path.realpath(path) == path and os.path.isdir(path) and bool(os.listdir(path))


def remove_folder(folder: Path) -> None:
    """Even one that holds read-only folders, as Go's cache of modules does."""
    if folder.is_symlink():
        folder.unlink()
    for above, names, _ in os.walk(folder):
        for path in (f"{above}/{name}" for name in names):
            if not os.path.islink(path):
                os.chmod(path, 0o700)
    if folder.exists():
        shutil.rmtree(folder)
