"""File tools and the gate, over stdio, with the journal and the activity record on."""

import asyncio
import itertools
import time

from support.disk import put
from timing import check, median_ms, populate, report, scratch


def main():
    with scratch() as desk:
        put(desk.work / "small.txt", "a line of ordinary text.......\n" * 132)
        put(desk.work / "large.txt", "a line of ordinary text.......\n" * 3300 + "count=0;\n")
        agent, counts = desk.agent(), itertools.count()

        def edit():
            count = next(counts)
            check(
                agent.ok("edit_file", path="large.txt", old_string=f"count={count};", new_string=f"count={count + 1};")[
                    "undoable"
                ]
            )

        report(
            "Read 4 KB",
            median_ms(lambda: check(len(agent.ok("read_file", path="small.txt")["content"]) == 4092), 1000, 100),
            "ms",
            1.5,
        )
        report("Edit a 100 KB file", median_ms(edit, 200), "ms", 6)
        populate(desk.work, 0, 20_000)
        find = lambda: check(len(agent.ok("find_files", pattern="file1234?.txt")["entries"]) == 10)  # noqa: E731
        report("Find by name in 20,000 files", median_ms(find, 20), "ms", 100)
        search = lambda: check(len(agent.ok("search_files", pattern="file 12345")["matches"]) == 50)  # noqa: E731
        report("Search their content", median_ms(search, 20), "ms")
    report("What the gate adds to a call", asyncio.run(gate_overhead()), "ms")


async def gate_overhead():
    """A tool that does nothing, through every step of the gate and into the activity record."""
    from deskhand.base.state import State
    from deskhand.gate.arguments import Arguments, Result
    from deskhand.gate.call import Request
    from deskhand.gate.effect import Effect
    from deskhand.gate.gate import Gate
    from deskhand.gate.pack import Pack
    from deskhand.gate.services import Services
    from deskhand.gate.tokens import Caller, Client

    pack, calls = Pack("idle", ""), 5000

    @pack.tool(effect=Effect.READ)
    async def nothing(call, args: Arguments):
        return Result()

    with scratch() as desk:
        services = Services(State(desk.state))
        services.catalog.add(pack)
        gate, request, began = Gate(services), Request(Caller(Client("bench")), "nothing"), time.perf_counter()
        for _ in range(calls):
            await gate.call(request)
        services.activity.flush()
        spent = time.perf_counter() - began
        check(services.activity.usage(1)["tools"][0]["calls"] == calls)
        services.database.close()
    return spent * 1000 / calls


if __name__ == "__main__":
    main()
