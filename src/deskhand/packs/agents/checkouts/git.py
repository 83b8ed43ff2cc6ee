"""Running git for checkouts. All of it blocks.

Only commands that compare no file's content are run in the person's repository, so its filters never come up.
"""

import os
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from deskhand.base.errors import Retry, ToolError, Unavailable
from deskhand.base.text import shorten
from deskhand.gate.services import Services
from deskhand.processes import git

SECONDS = 600


class GitFailed(ToolError):
    retry, status = Retry.OBSERVE_AGAIN, 409


@dataclass(frozen=True)
class Git:
    program: str
    cwd: str = "/"
    variables: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def find(cls, services: Services) -> "Git":
        if (program := services.find_program("git")) is None:
            raise Unavailable("git_missing", "git is not installed. Install it: `sudo apt install git`, or with Xcode.")
        return cls(program)

    def at(self, cwd: str, **variables: str) -> "Git":
        return replace(self, cwd=cwd, variables={**self.variables, **variables})

    def apart(self) -> "Git":
        """Without the person's configuration, and so without any filter or diff driver."""
        return self.at(self.cwd, GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")

    def output(self, *words: str, given: bytes = b"") -> bytes:
        variables = {"GIT_LITERAL_PATHSPECS": "1", **self.variables}
        try:
            done = git.run(self.program, *words, cwd=self.cwd, variables=variables, given=given, seconds=SECONDS)
        except subprocess.TimeoutExpired:
            raise GitFailed("git_failed", f"git {words[0]} did not end in {SECONDS} s.") from None
        if done.returncode:
            complaint = shorten(" ".join(done.stderr.decode(errors="replace").split()), 400)
            raise GitFailed("git_failed", f"git {words[0]} failed: {complaint}")
        return done.stdout

    def line(self, *words: str) -> str:
        return os.fsdecode(self.output(*words)).removesuffix("\n")

    def entries(self, *words: str, given: bytes = b"") -> list[str]:
        """For a command that is given `-z`."""
        return os.fsdecode(self.output(*words, given=given)).split("\0")[:-1]

    def feed(self, *words: str, paths: Iterable[str]) -> list[str]:
        return self.entries(*words, "-z", "--stdin", given=b"".join(os.fsencode(path) + b"\0" for path in paths))
