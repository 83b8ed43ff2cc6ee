"""Everyday tasks on software that others wrote, each by one plain call, and each checked in the app's own data."""

import argparse
import json
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import on_components
import on_office
import on_servers

from timing import machine, scratch

BROWSER = {"allow_private": ["127.0.0.1"], "headless": True}
APPS = {app.__name__: app for module in (on_servers, on_components, on_office) for app in module.APPS}
SHARE = 0.95


def main():
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("apps", nargs="*", metavar="APP", help=", ".join(APPS))
    flags.add_argument("--verbose", action="store_true", help="show how the page stood after each task not done")
    chosen = flags.parse_args()
    if unknown := set(chosen.apps) - APPS.keys():
        flags.error(f"there is no app {unknown.pop()}")
    print(machine())
    verdicts = Counter()
    for name in chosen.apps or APPS:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home, scratch(browser=BROWSER) as desk:
            desk.configure(tools="full")
            agent = None
            for task in APPS[name](Path(home), desk):
                agent = agent or desk.agent()
                task.arguments |= {"return_state": "full"} if chosen.verbose and "actions" in task.arguments else {}
                began = time.monotonic()
                verdict, reply = task.attempt(agent)
                verdicts[verdict] += 1
                print(f"{name:12} {task.name:52} {time.monotonic() - began:5.1f} s  {verdict}", flush=True)
                if verdict != "done":
                    print("   ", json.dumps(reply, ensure_ascii=False)[:5000], flush=True)
    false = verdicts["FALSELY CONFIRMED"]
    print(f"\n{verdicts['done']} of {verdicts.total()} done, {false} falsely confirmed")
    return int(bool(false) or verdicts["done"] < SHARE * verdicts.total())


if __name__ == "__main__":
    sys.exit(main())
