import asyncio
import sys

import pytest
import uvloop

from deskhand.base.errors import Unavailable
from deskhand.host import running
from support.disk import Sleeper, put, until


@pytest.mark.parametrize("given", [b"", b"input"])
def test_a_program_that_ends_before_it_is_given_its_input_still_answers(monkeypatch, given):
    start = asyncio.create_subprocess_exec

    async def already_ended(*command, **options):
        process = await start(*command, **options)
        await process.wait()
        return process

    monkeypatch.setattr(asyncio, "create_subprocess_exec", already_ended)
    assert uvloop.run(running.finish(["echo", "said"], 10, given)) == running.Finished(0, "said\n", "")
    uvloop.run(running.start_detached(["true"], {"PATH": "/usr/bin:/bin"}, given))


def test_input_larger_than_a_pipe_arrives_whole():
    count = [sys.executable, "-c", "import sys; print(len(sys.stdin.buffer.read()))"]
    assert uvloop.run(running.finish(count, 10, b"x" * 3_000_000)).output == "3000000\n"


@pytest.mark.linux
@pytest.mark.parametrize(
    "ask",
    [lambda it: it.clipboard(), lambda it: it.viewer("image/png"), lambda it: it.search("a", [])],
    ids=["clipboard", "viewer", "search"],
)
def test_a_helper_that_never_answers_is_a_failure_and_no_empty_answer(tmp_path, monkeypatch, ask):
    from deskhand.host.linux.machine import FreeDesktop

    monkeypatch.setenv("DISPLAY", "none")
    monkeypatch.setattr(running, "HELPER_SECONDS", 0.05)
    frozen = put(tmp_path / "frozen", "#!/bin/sh\nexec sleep 20\n", 0o755)
    with pytest.raises(Unavailable, match="no answer"):
        asyncio.run(ask(FreeDesktop(lambda _: str(frozen), {})))


@pytest.mark.parametrize("turns", [1, 2, 3, None], ids=str)
def test_cancelling_a_helper_ends_what_it_started_and_does_not_wait_for_that(turns):
    sleeper = Sleeper()

    async def cancelled():
        task = asyncio.create_task(running.finish(["sh", "-c", f"{sleeper} & wait"], None))
        for _ in range(turns or 0):  # While it is being started.
            await asyncio.sleep(0)
        if turns is None:
            await asyncio.to_thread(until, sleeper.processes)
        task.cancel()
        await asyncio.wait([task], timeout=60)
        return task.cancelled()

    assert asyncio.run(cancelled())
    until(lambda: not sleeper.processes())
