"""kill -9 at 2,000 seeded moments and at every moment of an upgrade, and a disk that fills at 300.

A round that loses a byte ends the run.
"""

import subprocess
import sys

from support import fault_injection
from timing import scratch


def main():
    with scratch() as desk:
        program = [sys.executable, "-m", "support.fault_injection"]
        for command in (
            [*program, "kill", desk.work, "2000"],
            [sys.executable, "-m", "support.upgrades"],
            [*fault_injection.on_a_small_disk(desk.work), *program, "full", desk.work, "300"],
        ):
            done = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
            if done.returncode:
                sys.exit(done.stderr[done.stderr.rfind("Round ") :])


if __name__ == "__main__":
    main()
