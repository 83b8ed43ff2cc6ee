"""Files, commands and starting. Each work takes the size by which the usual one is multiplied."""

import contextlib
import itertools
import json
import subprocess

from servers import COMMANDER, FILESYSTEM, PLAYWRIGHT, Row, in_turns, peer, text_of
from support.disk import put
from support.installed import Pipe
from timing import SHELL, check, populate, scratch

LINE = "a line of ordinary text.......\n"


def read(size):
    # Desktop Commander reads 1,000 lines at a time, and Deskhand 32 KB.
    lines = 132 * size
    with scratch(reply_kb=32 * size) as desk, peer(FILESYSTEM, desk) as plain, peer(COMMANDER, desk) as commander:
        put(path := desk.work / "small.txt", LINE * (lines - 1) + "the end\n")
        agent, file = desk.agent(), {"path": str(path)}
        ours, theirs, other = in_turns(
            500,
            lambda: check("the end" in text_of(agent, "read_file", **file)),
            lambda: check("the end" in text_of(plain, "read_text_file", **file)),
            lambda: check("the end" in text_of(commander, "read_file", length=lines, **file)),
        )
    yield Row(f"Read {4 * size} KB", FILESYSTEM, ours, theirs, 1.5)
    yield Row(f"Read {4 * size} KB", COMMANDER, ours, other, 1)


def edit(size):
    with scratch() as desk, peer(COMMANDER, desk) as commander:

        def editing(pipe, tool, place):
            put(path := desk.work / f"{tool}.txt", LINE * 3300 * size + "count=0;\n")
            for count in itertools.count():
                change = {"old_string": f"count={count};", "new_string": f"count={count + 1};"}
                yield text_of(pipe, tool, **{place: str(path)}, **change)

        mine, theirs = editing(desk.agent(), "edit_file", "path"), editing(commander, "edit_block", "file_path")
        times = in_turns(150, lambda: check('"undoable":true' in next(mine)), lambda: next(theirs))
        ours, others = ((desk.work / f"{tool}.txt").read_text() for tool in ("edit_file", "edit_block"))
        check(ours == others and "count=0;" not in ours)
    yield Row(f"Edit a {100 * size:,} KB file", COMMANDER, *times, 1.1)


def echo(size):
    """What grows here is the workspace, which the sandbox's rules are found in."""
    for profile, words, target in (("trusted", "", 1.1), ("standard", ", sandboxed", 1.5)):
        with scratch(profile=profile, shell=SHELL) as desk, peer(COMMANDER, desk) as commander:
            populate(desk.work, 0, 10 * size)
            times = in_turns(
                100,
                lambda agent=desk.agent(): check(agent.ok("run_command", command="echo hi")["stdout"] == "hi\n"),  # noqa: B008
                lambda: check("\nhi\n" in text_of(commander, "start_process", command="echo hi", timeout_ms=5000)),
            )
        yield Row(f"echo hi{words}, beside {10 * size} files", COMMANDER, *times, target)


def search(size):
    with scratch() as desk, peer(FILESYSTEM, desk) as plain:
        populate(desk.work, 0, files := 20_000 * size)
        agent, folder, runs = desk.agent(), str(desk.work), 15 if size == 1 else 3
        finding = in_turns(
            runs,
            lambda: check(len(agent.ok("find_files", pattern="file1234?.txt")["entries"]) == 10),
            lambda: check(text_of(plain, "search_files", path=folder, pattern="**/file1234?.txt").count(".txt") == 10),
        )
        bare = ["rg", "--line-number", "file 12345$", folder]
        searching = in_turns(
            runs,
            lambda: check(len(agent.ok("search_files", pattern="file 12345$")["matches"]) == 50),
            lambda: check(subprocess.run(bare, capture_output=True, check=True).stdout.count(b"\n") == 50),
        )
    yield Row(f"Find by name in {files:,} files", FILESYSTEM, *finding, 0.1)
    yield Row(f"Search the content of {files:,}", "ripgrep", *searching, 1.3)


def connect(size):
    if size > 1:
        return
    with scratch(shell=SHELL, browser={"allow": ["*"]}, desktop={"apps": ["any"]}) as desk:
        put(note := desk.work / "note.txt", "the end\n")

        def tools(opening, reader=None):
            with opening as pipe:
                listed = pipe.ask("tools/list").result(60)["tools"]
                check(listed and (not reader or "the end" in text_of(pipe, reader, path=str(note))))
                pipe.process.kill()  # How long each takes to leave is not the question.
            return len(json.dumps(listed, separators=(",", ":"))) / 1000

        def ours(reader=None):
            return tools(contextlib.closing(Pipe([desk.command, "mcp"], desk.environment)), reader)

        def stop():
            """Also a daemon that is still starting, which would take the peer's share of the processor."""
            desk.run("start")
            desk.run("stop")
            (desk.state / "stopped").unlink()

        warm = in_turns(15, ours, lambda: tools(peer(FILESYSTEM, desk)))
        _, theirs, cold = in_turns(7, stop, lambda: tools(peer(FILESYSTEM, desk)), ours)
        _, their_call, call = in_turns(
            7, stop, lambda: tools(peer(FILESYSTEM, desk), "read_text_file"), lambda: ours("read_file")
        )
        sizes = ours(), tools(peer(COMMANDER, desk)) + tools(peer(PLAYWRIGHT, desk))
    yield Row("Connect and list tools, daemon up", FILESYSTEM, *warm, 0.33)
    yield Row("The same from cold", FILESYSTEM, cold, theirs, 1)
    yield Row("From cold until a read is answered", FILESYSTEM, call, their_call, 2)
    yield Row("Core tool list", f"{COMMANDER} and {PLAYWRIGHT}", *sizes, 0.17, "KB")
