"""ripgrep, where it is installed, says which files are worth opening. It never gives the lines, so the results are the
same without it, and every file that is quoted was opened under the same rules as any other read.
"""

import contextlib
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator

from deskhand.packs.files.listing import SKIPPED, Walk
from deskhand.packs.files.matching import Matcher

# Bytes that cannot be UTF-8. ripgrep does not decode such a file, so it cannot rule it out.
NOT_UTF8 = r"(?-u:[\xC0-\xFF]([\x00-\x09\x0B\x0C\x0E-\x7F\xC0-\xFF]|$)|(^|[\x00-\x09\x0B\x0C\x0E-\x7F])[\x80-\xBF])"
# Nor one with letters that may have another Unicode form.
NOT_COMPOSED = r"[\p{M}\u1100-\u11FF\u0374\u037E\u0387\u1F00-\u2001\u2126-\u212B\u2329\u232A\uF900-\uFB4F]"
# Nor a binary one, which may be a document, and is otherwise reported.
BINARY = r"\x00"
# What the two engines read alike. Any other escape, a class within a class or an inline flag goes without ripgrep.
UNPORTABLE = r"\\[^dDwWsSbBt\W]|\\[<>]|\[[^\]]*(\[|&&|--|~~)|\(\?[^:]|[*+?}]\+|\{,"


@contextlib.contextmanager
def looking(walk: Walk, matcher: Matcher, *, case_sensitive: bool) -> Iterator[Callable[[], set[str] | None]]:
    """It runs during the block. What is yielded waits for it, and gives None if every file must be opened."""
    program, pattern = walk.call.services.find_program("rg"), matcher.pattern
    if program is None or "\0" in pattern or (not matcher.is_plain and re.search(UNPORTABLE, pattern)):
        yield lambda: None
        return
    pattern = re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", pattern) if matcher.is_plain else pattern
    is_ascii = matcher.is_plain and pattern.isascii()
    command = [
        *(program, "--no-config", "--files-with-matches", "--null", "--hidden", "--no-ignore", "--text"),
        *("--case-sensitive" if case_sensitive else "--ignore-case", "--regexp", pattern, "--regexp", BINARY),
        *(() if is_ascii else ("--crlf", "--regexp", NOT_UTF8, "--regexp", NOT_COMPOSED)),
        *(f"--glob=!{name}/" for name in (() if walk.everything else SKIPPED)),
        ".",
    ]

    def finish() -> set[str] | None:
        while True:
            try:
                output, complaints = process.communicate(timeout=0.2)
                break
            except subprocess.TimeoutExpired:
                if walk.call.cancelled.is_set() or time.monotonic() > walk.deadline:
                    walk.timed_out = True
                    process.kill()
        unopened = [re.fullmatch(rb"(?:rg: )?(\./.*): [^:]*", line) for line in complaints.splitlines()]
        if not all(unopened):  # Such as a pattern that its engine does not take.
            return None
        paths = output.split(b"\0")[:-1] + [found[1] for found in unopened if found]
        return {os.path.join(walk.top, os.fsdecode(path[2:])) for path in paths}

    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=walk.top, **pipes) as process:  # type: ignore[call-overload]
        try:
            yield finish
        finally:
            process.kill()
