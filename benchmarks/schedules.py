"""What schedules cost while none is due, and how soon a file starts one."""

import time

import psutil

from support.disk import put, until
from timing import check, median_ms, report, scratch

IDLE_SECONDS = 60


def idle_percent(daemons):
    """Side by side, so that the machine's load is the same for all."""
    time.sleep(10)
    before = [sum(one.cpu_times()[:2]) for one in daemons]
    time.sleep(IDLE_SECONDS)
    return [(sum(one.cpu_times()[:2]) - spent) / IDLE_SECONDS * 100 for one, spent in zip(daemons, before, strict=True)]


def add(desk, name, **when):
    check(desk.control("POST", "schedules", name=name, command="true", **when).status_code == 200)


def main():
    with scratch() as bare, scratch() as timed, scratch(shell={"enabled": True}) as watching:
        daemons = [psutil.Process(desk.start()["pid"]) for desk in (bare, timed, watching)]
        for number in range(1000):
            add(timed, f"s{number}", cron=f"{number % 60} {number % 24} 29 2 *")
            (watching.work / f"in{number}").mkdir()
            add(watching, f"s{number}", on_file=f"in{number}/*.pdf")
        none, calendars, folders = idle_percent(daemons)
        report("Idle CPU with no schedule", none, "% of a core")
        report("With 1,000 calendars", calendars, "% of a core", none + 0.1)
        report("With 1,000 watched folders", folders, "% of a core", none + 0.1)
        report("Listing 1,000", median_ms(lambda: timed.control("GET", "schedules"), 3, 1), "ms")
        put(watching.work / "in500/a.pdf", "x")
        began = time.monotonic()
        until(lambda: watching.control("GET", "schedules/s500/runs").json())
        report("From a file's last write until its run starts", time.monotonic() - began, "s", 5)


if __name__ == "__main__":
    main()
