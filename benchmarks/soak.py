"""Twenty clients and 200,000 mixed calls. Memory, descriptors and disk must level off, and no process may stay."""

import contextlib
import itertools
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from support.disk import put, until
from support.installed import Pipe
from timing import SHELL, check, report, scratch

CLIENTS, ROUNDS = 20, 10
# Small enough to be reached in the first half, so that the second shows whether retention holds.
RETENTION = {"undo": {"keep_mb": 4, "promise_hours": 0}, "activity": {"keep_calls": 20_000}}


def work(desk, number, calls, seed):
    """Each round is a new connection, as when a client is restarted."""
    chance, folder = random.Random(f"{number} {seed}"), f"client{number}"
    with contextlib.closing(Pipe([desk.command, "mcp"], desk.environment)) as agent:

        def change():
            text = chance.randbytes(1000).hex()
            return agent.ok("write_file", path=f"{folder}/{chance.randrange(5)}.txt", content=text)

        def take_back():
            """It reads the file again: with so short a history, its own undo may be forgotten by its next write."""
            agent.ok("file_transaction_undo", transaction_id=(made := change())["transaction_id"], force=True)
            agent.ok("read_file", path=made["path"])

        def remember():
            kept = agent.ok("memory_add", content=f"Fact {chance.random()}")
            agent.ok("memory_delete", memory_id=kept["memory_id"], confirm=True)

        mix = (
            (50, 1, lambda: check(agent.ok("read_file", path="shared.txt")["content"] == "shared\n")),
            (10, 1, lambda: agent.ok("list_directory", path=folder)),
            (10, 1, lambda: check(agent.refused("read_file", path="../outside")["outcome"] == "not_executed")),
            (5, 1, lambda: agent.ok("tool_discover", query="move a file")),
            (5, 1, lambda: agent.ok("memory_search", query="fact")),
            (3, 1, lambda: agent.ok("find_files", pattern="*.txt", path=folder)),
            (10, 1, change),
            (2, 3, take_back),
            (1, 1, lambda: check(agent.ok("search_files", pattern="shared")["matches"])),
            (1, 1, lambda: check(agent.ok("run_command", command="echo hi")["stdout"] == "hi\n")),
            (0.2, 2, remember),
        )
        while calls > 0:
            [(_, count, call)] = chance.choices(mix, [weight for weight, _, _ in mix])
            call()
            calls -= count


def main(calls=200_000):
    with (
        scratch(shell=SHELL, memory={"model": ""}, **RETENTION) as desk,
        ThreadPoolExecutor(CLIENTS) as pool,
    ):
        put(desk.work / "shared.txt", "shared\n")
        for number, name in itertools.product(range(CLIENTS), range(5)):
            put(desk.work / f"client{number}/{name}.txt", "first")
        daemon, samples, began = psutil.Process(desk.start()["pid"]), [], time.monotonic()
        for seed in range(ROUNDS):
            share = itertools.repeat(int(calls) // CLIENTS // ROUNDS)
            list(pool.map(work, itertools.repeat(desk), range(CLIENTS), share, itertools.repeat(seed)))
            disk = sum(path.stat().st_size for path in desk.state.rglob("*") if path.is_file())
            samples.append((daemon.memory_info().rss / 1e6, daemon.num_fds(), disk / 1e6))
            print("  {:.0f} MB of memory, {} descriptors, {:.1f} MB of state".format(*samples[-1]), flush=True)
        report("Calls a second", int(calls) / (time.monotonic() - began), "")
        (memory, descriptors, disk), last = samples[ROUNDS // 2], samples[-1]
        report("Growth over the last 40% of the calls: memory", last[0] - memory, "MB", 5)
        report("  descriptors", last[1] - descriptors, "", 10)
        report("  the state folder", last[2] - disk, "MB", 5)
        desk.run("stop")
        home = str(desk.home)
        until(
            lambda: not [p for p in psutil.process_iter(["environ"]) if (p.info["environ"] or {}).get("HOME") == home]
        )
        print("No process is left after a stop.")


if __name__ == "__main__":
    main(*sys.argv[1:])
