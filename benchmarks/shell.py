"""Commands, and what undo and the sandbox add to them. Each ratio is of two things measured in turns."""

import os
import shlex
import shutil
import statistics
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import psutil

from support.disk import put
from timing import SHELL, check, median_ms, populate, report, scratch

PYTHON = f"{shlex.quote(os.path.realpath(sys.executable))} -I"
COMMIT = "git add -A && git -c user.name=a -c user.email=a@example.com commit -qm all"
WRITES = {
    "create": "with open(name, 'w') as file: file.write(name)",
    "overwrite": "with open(name, 'w') as file: file.write('new ' + name)",
    "rename": "os.rename(name, name + '.moved')",
    "delete": "os.unlink(name + '.moved')",
}
SUITE = """
import hashlib, json, pathlib, tempfile, unittest
class Case(unittest.TestCase):
    def check(self):
        with tempfile.TemporaryDirectory(dir=".") as folder:
            (path := pathlib.Path(folder, "data.json")).write_text(json.dumps([[n, str(n)] for n in range(8000)]))
            self.assertEqual(len(json.loads(path.read_text())), 8000)
for number in range(20):
    setattr(Case, f"test_{number}", Case.check)
"""


def run(agent, command):
    """To its end, however long the baseline or the command takes."""
    while "baseline_pending" in str(reply := agent.begin("run_command", command=command, wait_s=3600).result()):
        pass
    done = reply["structuredContent"]
    check(done["ok"] and done["undoable"])
    return done


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def bare(desk, command):
    subprocess.run(
        ["bash", "-c", command], cwd=desk.work, env={"PATH": os.environ["PATH"]}, check=True, capture_output=True
    )


def first_command(files):
    with scratch(shell=SHELL) as desk:
        populate(desk.work, 0, files)
        times = []
        for _ in range(5):
            desk.start()
            (agent := desk.agent()).ok("list_directory")
            times.append(seconds(lambda agent=agent: run(agent, "echo hi")))
            desk.run("stop")
        return statistics.median(times) * 1000


def later_commands(method):
    with scratch(shell=SHELL, undo={"method": method}) as small, scratch(shell=SHELL, undo={"method": method}) as large:
        populate(small.work, 0, 1)
        populate(large.work, 0, 50_000)
        agents, times = (small.agent(), large.agent()), ([], [])
        first = [seconds(lambda agent=agent: run(agent, "true")) for agent in agents][1]
        for _ in range(100):
            for agent, taken in zip(agents, times, strict=True):
                taken.append(seconds(lambda agent=agent: run(agent, "date +%N > part0/note")))
        return first, *(statistics.median(taken) * 1000 for taken in times)


def sizes():
    report("The first command, in one file", small := first_command(1), "ms")
    report("  in 50,000 files, as a ratio", first_command(50_000) / small, "x", 2)
    for method, words, target in (("auto", "", 1.3), ("compare", " when comparing", 3)):
        first, small, large = later_commands(method)
        report(f"A later command that writes a file{words}, in one file", small, "ms")
        report("  in 50,000 files, as a ratio", large / small, "x", target)
    report("Building the baseline of 50,000 files", first, "s")


def against_bare(desk, agent, what, command, reset, target):
    times = ([], [])
    for _ in range(5):
        for work, taken in zip((lambda: bare(desk, command), lambda: run(agent, command)), times, strict=True):
            reset()
            os.sync()
            taken.append(seconds(work))
    outside, recorded = map(statistics.median, times)
    report(f"{what}, bare", outside, "s")
    report("  recorded in the sandbox, as a ratio", recorded / outside, "x", target)


def copy_real_source(folder, count):
    """The first so many Python files of the packages that are installed here."""
    packages = Path(sysconfig.get_path("purelib"))
    for path in sorted(packages.rglob("*.py"))[:count]:
        put(folder / path.relative_to(packages), path.read_bytes())


def real_work():
    with scratch(shell=SHELL) as desk:
        copy_real_source(desk.work, 2600)
        run(agent := desk.agent(), "true")

        def new_repository():
            shutil.rmtree(desk.work / ".git", ignore_errors=True)
            bare(desk, "git init -q")

        against_bare(desk, agent, "git add and commit of 2,600 files", COMMIT, new_repository, 2)
        for number in range(30):
            put(desk.work / f"suite/test_{number}.py", SUITE)
        suite = f"cd suite && {PYTHON} -m unittest discover"
        against_bare(desk, agent, "600 tests that each write a file", suite, lambda: None, 1.1)


def writes():
    for count in (2000, 20_000, 200_000):
        with scratch(shell=SHELL) as desk:
            run(agent := desk.agent(), "true")
            for folder in ("bare", "recorded"):
                for part in range(count // 100):
                    Path(desk.work, folder, str(part)).mkdir(parents=True)
            for kind, statement in WRITES.items():
                script = f"import os\nfor n in range({count}):\n name = f'{{n // 100}}/{{n}}'\n {statement}"
                command = f"{PYTHON} -c {shlex.quote(script)}"
                os.sync()
                outside = seconds(lambda command=command: bare(desk, f"cd bare; {command}"))
                os.sync()
                recorded = seconds(lambda command=command: check(run(agent, f"cd recorded; {command}")["changes"]))
                report(
                    f"Recording adds to each of {count:,} writes: {kind}",
                    (recorded - outside) / count * 1000,
                    "ms",
                    0.3,
                )


def echo():
    with scratch(shell=SHELL) as desk:
        populate(desk.work, 0, 20)
        agent, daemon = desk.agent(), psutil.Process(desk.start()["pid"])
        report("echo hi, sandboxed", median_ms(lambda: check(run(agent, "echo hi")["stdout"] == "hi\n"), 100), "ms")
        desk.configure(profile="trusted")
        report("echo hi, unconfined", median_ms(lambda: check(run(agent, "echo hi")["stdout"] == "hi\n"), 100), "ms")
        before = peak = daemon.memory_info().rss
        flood = agent.begin("run_command", command="yes 'a line of output' | head -c 100000000")
        while not flood.done():
            peak = max(peak, daemon.memory_info().rss)
            time.sleep(0.002)
        check(flood.result()["structuredContent"]["next_offset"] == 100_000_000)
        report("Memory added by 100 MB of output", (peak - before) / 1e6, "MB", 30)


if __name__ == "__main__":
    for part in (echo, sizes, real_work, writes):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
