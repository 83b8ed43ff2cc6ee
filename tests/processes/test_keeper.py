import sys

from support.disk import put

# As in conda's Python, which is built for systems that lack the flag.
WITHOUT_SETSID = """
import os
def refuse(*arguments, **options):
    raise NotImplementedError("posix_spawn: setsid unavailable on this platform")
os.posix_spawn = refuse
"""
LEADS = "import os; print(os.getsid(0) == os.getpid())"


def test_a_command_gets_its_own_session_where_posix_spawn_cannot_give_one(desk, home, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(put(home / "python/sitecustomize.py", WITHOUT_SETSID).parent))
    desk.restart()
    desk.configure(profile="trusted", shell={"enabled": True})
    done = desk.ok("run_command", command=f"cat; exec {sys.executable} -c '{LEADS}'", stdin="Leads: ")
    assert (done["stdout"], done["exit_code"]) == ("Leads: True\n", 0)
