"""Admission from a long queue, and what Deskhand adds to a delegated task."""

import itertools
import statistics
import time

from deskhand.packs.agents.scheduling.scheduler import Capacity, Claim, Scheduler, Ticket
from support.agents import boss_of, do, install_scripted_agent, repository, sh
from timing import check, median_ms, populate, report, scratch

QUEUED, FILES = 1000, 1000


def admission():
    """One pass over the whole queue, which also gives each ticket that stays its reason."""
    scheduler, numbers, times = Scheduler(), itertools.count(), []
    for _ in range(200):
        for number in itertools.islice(numbers, QUEUED - len(scheduler.queue)):
            project = f"path:/home/me/projects/p{number % 300}"
            claims = (Claim(project, False), Claim(f"{project}/src/part{number % 7}/file{number}.py", number % 2 == 0))
            scheduler.enqueue(Ticket(str(number), "abc"[number % 3], claims, f"team{number // 10}", 4))
        began = time.perf_counter()
        check(scheduler.admit(Capacity(8, 4), 0))
        times.append((time.perf_counter() - began) * 1000)
        for name in list(scheduler.active):
            scheduler.release(name)
    report(f"Admitting from a queue of {QUEUED:,}, with two path claims each", statistics.median(times), "ms", 10)


def delegation():
    with scratch() as desk:
        populate(desk.work, 0, FILES)
        repository(desk.work, {})
        boss, numbers = boss_of(desk.configure(agents=install_scripted_agent(desk.home))), itertools.count()

        def delegate():
            done = boss.run(do(sh(f"echo > new{next(numbers)}")))
            check(desk.control("POST", f"agents/{done['agent_id']}/apply").json()["transaction_id"])

        report(f"Spawn, check out {FILES:,} files, one edit with no model, apply", median_ms(delegate, 10, 1), "ms")


if __name__ == "__main__":
    admission()
    delegation()
