"""Starting the daemon and the relay."""

import json
import statistics
import time

import psutil

from timing import SHELL, check, median_ms, report, scratch


def main():
    with scratch(shell=SHELL, browser={"allow": ["*"]}, desktop={"apps": ["any"]}) as desk:
        times = []
        for _ in range(7):
            desk.run("stop")
            times.append(median_ms(lambda: desk.run("start"), 1, 0) / 1000)
        report("deskhand start, until it serves", statistics.median(times), "s", 1.5)
        time.sleep(8)
        report("Daemon's memory, idle", psutil.Process(desk.start()["pid"]).memory_info().rss / 1e6, "MB", 70)
        report(
            "Relay start to tool list, daemon up",
            median_ms(lambda: check(desk.agent().ask("tools/list").result()["tools"]), 15),
            "ms",
            120,
        )
        listed = desk.agent().ask("tools/list").result()["tools"]
        report(f"Core tool list, {len(listed)} tools", len(json.dumps(listed, separators=(",", ":"))) / 1024, "KB", 13)


if __name__ == "__main__":
    main()
