"""What hooks, `deskhand run` and the gateway add to an agent's work."""

import itertools
import json
import resource
import subprocess
import sys

import psutil

from support import other_server
from support.disk import until
from support.installed import Pipe
from timing import median_ms, populate, report, scratch

FILES, SERVERS = 50_000, 20


def report_processor_time(work, runs, daemon):
    """Means, which other work on the machine disturbs less than it does the waiting."""

    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), sum(daemon.cpu_times()[:2])

    before = used()
    for _ in range(runs):
        work()
    for where, then, now in zip(("the programs that it starts", "the daemon"), before, used(), strict=True):
        if now > then:
            report(f"  Processor time in {where}", (now - then) * 1000 / runs, "ms")


def hooks():
    with scratch() as installed:
        populate(installed.work, 0, FILES)
        daemon = psutil.Process(installed.start()["pid"])
        installed.run("connect", "claude-code", "--hooks", "--force")
        settings = json.loads((installed.home / ".claude/settings.json").read_text())
        hook = settings["hooks"]["Stop"][0]["hooks"][0]["command"]
        numbers, file = itertools.count(), installed.work / "part0/module0/file0.txt"

        def send(name, **more):
            event = {"hook_event_name": name, "session_id": "s", "cwd": str(installed.work)} | more
            options = {"env": installed.environment, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            return subprocess.run(["sh", "-c", hook], input=json.dumps(event).encode(), check=True, **options).stdout

        def use(tool, changes=True, **given):
            call = {"tool_name": tool, "tool_use_id": (text := str(next(numbers)))}
            call["tool_input"] = given | ({"content": text} if tool == "Write" else {})
            said = send("PreToolUse", **call)
            if changes:
                file.write_text(text)
            return said + (b"" if tool == "Read" else send("PostToolUse", **call))

        send("UserPromptSubmit", prompt="Go")
        until(
            lambda: (
                not use("Bash", changes=False, command="ls") and not installed.json("status")["undo"].get("building")
            ),
            900,
        )
        bare = median_ms(lambda: subprocess.run([sys.executable, "-IS", "-c", ""], check=True), 40)
        report("Starting Python, which each event does", bare, "ms")
        for what, work in (
            ("A read, one event", lambda: use("Read", changes=False, file_path=str(file))),
            ("An edit, two events", lambda: use("Write", file_path=str(file))),
            ("A command that changes nothing, two events", lambda: use("Bash", changes=False, command="ls")),
            ("A command that changes a file, two events", lambda: use("Bash", command="./change")),
        ):
            report(f"Hooks in {FILES:,} files: {what}", median_ms(work, 40), "ms", 40)
            report_processor_time(work, 40, daemon)
        (turn,) = installed.json("history")
        installed.run("undo", turn["transaction_id"])
        assert file.read_text().startswith("line of file 0")
        command = [installed.command, "run", "--", "true"]
        starting = median_ms(
            lambda: subprocess.run(command, cwd=installed.work, env=installed.environment, check=True), 10
        )
        report("`deskhand run -- true`", starting, "ms")


def gateway():
    with scratch() as installed:
        daemon, agent = psutil.Process(installed.start()["pid"]), installed.agent()
        command = [sys.executable, other_server.__file__]

        def listed():
            fresh = installed.agent()
            return len(json.dumps(fresh.ask("tools/list").result(60))) + len(fresh.greeting["instructions"])

        def servers_running():
            return [one for one in daemon.children(recursive=True) if other_server.__file__ in " ".join(one.cmdline())]

        agent.ok("tool_discover")  # It loads every pack, which the instructions show.
        size = listed()
        for number in range(SERVERS):
            installed.control("POST", "gateway", name=f"server{number}", command=command).raise_for_status()
        until(lambda: not any(server["running"] for server in installed.control("GET", "gateway").json()))
        agent.ok("tool_discover", query="shred a paper")
        report(f"{SERVERS} servers: bytes added to the tool list and instructions", listed() - size, "B", 200)
        installed.run("restart")
        daemon, agent = psutil.Process(installed.start()["pid"]), installed.agent()
        before = len(daemon.children(recursive=True))
        assert agent.ok("tool_discover", query="shred a paper")["tools"][0]["name"].endswith("__shred")
        report(
            f"{SERVERS} servers: processes added",
            len(daemon.children(recursive=True)) - before + len(servers_running()),
            "",
            0,
        )
        direct = Pipe([*command, "--quiet"], installed.environment)
        alone = median_ms(lambda: direct.begin("echo", a=1).result(60), 1000)
        direct.close()
        through = median_ms(lambda: agent.ok("server0__echo", a=1), 1000)
        own = median_ms(lambda: agent.ok("history", limit=1), 1000)
        report("A call straight to a server", alone, "ms")
        report("A call of Deskhand's own `history`, for scale", own, "ms")
        report("What the gateway adds to the first", through - alone, "ms", 2)
        report_processor_time(lambda: agent.ok("server0__echo", a=1), 1000, daemon)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("hooks", "gateway"):
        globals()[part]()
