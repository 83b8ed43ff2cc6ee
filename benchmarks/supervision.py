"""What supervision costs, and how long a lost daemon stays away."""

import time

import psutil

from deskhand.base.state import State
from deskhand.ops import health
from timing import median_ms, report, scratch


def seconds_until_back(state, lose):
    lost, began = psutil.Process(state.read("daemon")["pid"]), time.monotonic()
    lose(lost)
    while state.read("daemon")["pid"] == lost.pid or not health.answer(state):
        time.sleep(0.02)
    return time.monotonic() - began


def main():
    with scratch() as desk:
        daemon, state = psutil.Process(desk.start()["pid"]), State(desk.state)
        time.sleep(8)
        [watchdog] = daemon.children()
        report("The watchdog's memory, resident", watchdog.memory_info().rss / 1e6, "MB", 12)
        report("The same, less what it shares with the daemon", watchdog.memory_full_info().uss / 1e6, "MB", 5)
        report("deskhand doctor", median_ms(lambda: desk.run("doctor"), 5) / 1000, "s", 1)
        report("From a crash until it serves again", seconds_until_back(state, psutil.Process.kill), "s", 5)
        desk.run("restart")
        report("From a hang until it serves again", seconds_until_back(state, psutil.Process.suspend), "s", 60)


if __name__ == "__main__":
    main()
