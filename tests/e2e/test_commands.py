import json
import os
import select
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from deskhand.cli import demo
from support.disk import put, snapshot

ROOT = Path(__file__).parents[2]


def on_a_terminal(installed, words, answers):
    """Runs a command, typing the answer for the first phrase found in each question. Gives all that it printed."""
    master, slave = os.openpty()
    with subprocess.Popen(
        [installed.command, *words], stdin=slave, stdout=slave, stderr=slave, env=installed.environment
    ) as process:
        screen, answered = "", 0
        while process.poll() is None or select.select([master], [], [], 0)[0]:
            if select.select([master], [], [], 0.1)[0]:
                screen += os.read(master, 65536).decode()
            if screen[answered:].endswith(("): ", "n] ", "N] ")):
                question, answered = screen.rpartition("\n")[2], len(screen)
                os.write(master, next((text for asked, text in answers.items() if asked in question), "\n").encode())
    os.close(master)
    os.close(slave)
    return screen


def test_the_first_start_asks_until_it_has_been_answered_once(installed):
    (installed.state / "settings.toml").unlink()
    (folder := installed.home / "My Notes").mkdir()
    (installed.home / ".cursor").mkdir()
    answers = {"Which folder": f"'{folder}'\n", "Connect Cursor": "y\n", "Connect": "n\n"}
    assert "is running" not in on_a_terminal(installed, ["start", "--port", "0"], {"Which folder": "\x04"})
    screen = on_a_terminal(installed, ["start"], answers)
    assert "Cursor" in screen.partition("Quit and reopen")[2] and "Then ask it" in screen
    settings = installed.json("config")
    assert (settings["workspaces"], settings["shell"]["enabled"], settings["web"]["allow"]) == ([str(folder)], True, [])
    assert settings["browser"]["allow"] == [] and "The sandbox works." in screen and "Starting Deskhand" in screen
    assert "Cursor's own tools" in screen and "hook cursor" in (installed.home / ".cursor/hooks.json").read_text()
    assert "Welcome" not in on_a_terminal(installed, ["start"], {})


def test_set_up_offers_the_browser_and_then_the_dashboard(installed):
    opened = installed.home / "opened"
    (opener := put(installed.home / "opener", f'#!/bin/sh\necho "$1" > {opened}\n')).chmod(0o755)
    installed.environment |= {"BROWSER": str(opener), "DISPLAY": ":987"}
    screen = on_a_terminal(installed, ["setup"], {"fill in forms": "y\n", "Connect": "n\n"})
    settings = installed.json("config")
    assert (settings["browser"]["allow"], settings["web"]["allow"]) == (["*"], [])
    assert "deskhand browser setup" in screen and "The dashboard is open" in screen and opened.read_text().strip()


def test_with_no_terminal_the_first_start_opens_nothing_and_prints_the_commands(installed):
    (installed.state / "settings.toml").unlink()
    assert "config add workspaces DIR" in installed.run("start", "--port", "0")
    assert json.loads(installed.run("call", "list_directory", expect=2))["error"]["code"] == "no_workspace"


def test_a_change_is_listed_shown_and_taken_back_once_the_person_agrees(installed):
    file, agent = put(installed.work / "a.txt", "old\n"), installed.agent()
    change = agent.ok("write_file", path="a.txt", content="new\n")["transaction_id"]
    agent.ok("write_file", path="[red]\x1b[2J.txt", content="")
    listing = installed.run("history")
    assert change in listing and "[red]\\x1b[2J.txt" in listing
    assert installed.run("diff", change) == f"--- {file}\n+++ {file}\n@@ -1 +1 @@\n-old\n+new\n"
    session = installed.json("history")[0]["session"]
    assert "~/work/a.txt" in on_a_terminal(installed, ["undo", "--session", session], {"Undo?": "n\n"})
    file.write_text("own\n")
    assert "--force" in installed.run("undo", "--session", session, expect=1) and file.read_text() == "own\n"
    on_a_terminal(installed, ["undo", "--session", session, "--force"], {"Undo?": "y\n"})
    assert file.read_text() == "old\n" and set(snapshot(installed.work)) == {"a.txt"}


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("config set profil trusted", "Did you mean profile?"),
        ("config set port many", "port"),
        ("connect chatgpt", "connect-config"),
        ("config add workspaces /no/such", "does not exist. Name a folder that does, or run `mkdir -p /no/such`"),
        ("call read_file path=a", "Write one object, such as"),
        ("undo one two", "See `deskhand undo --help`"),
    ],
)
def test_a_mistake_is_named_and_exits_with_2(installed, words, named):
    assert named in installed.run(*words.split(), expect=2)


def test_a_script_gets_a_mistake_of_usage_as_json(installed):
    assert "--nope" in installed.json("status", "--nope", expect=2)["error"]["message"]


def test_a_list_that_was_split_at_commas_says_how_to_keep_it_whole(installed):
    said = installed.run("config", "set", "messenger.recipients", "Team, North")
    assert said.endswith("""2 entries, split at commas. For one, write '["Team, North"]'.\n""")
    assert "split" not in installed.run("config", "set", "messenger.recipients", '["Team, North", "South"]')


@pytest.mark.parametrize("command", ["connect", "doctor"])
def test_no_line_of_a_table_ends_in_a_space(installed, command):
    done = subprocess.run(
        [installed.command, command], env=installed.environment, capture_output=True, text=True, check=False
    )
    assert len(lines := done.stdout.splitlines()) > 10 and lines == list(map(str.rstrip, lines))


def test_the_demo_wipes_a_folder_brings_it_back_and_leaves_home_alone(installed):
    before = snapshot(installed.home)
    shown = installed.run("demo")
    assert "rm -rf" in shown and "Every byte is back, and your edit is still there." in shown
    assert "Passport, tickets" in shown and snapshot(installed.home) == before


@pytest.mark.needs("sandbox")
def test_the_demo_holds_as_on_a_mac_where_undo_compares_and_dialogs_are_always_at_hand(home, monkeypatch):
    class OnAMac(demo.Stage):
        def __init__(self, scratch):
            super().__init__(scratch)
            self._environment |= {"DISPLAY": ":987", "PATH": f"{home}/bin:{os.environ['PATH']}"}
            self.command("config", "set", "undo.method", "compare", quiet=True)

    put(home / "bin/zenity", f"#!/bin/sh\ntouch '{home}/shown'\n", 0o755)
    monkeypatch.setattr(demo, "Stage", OnAMac)
    assert demo.demo() == 0 and not (home / "shown").exists()


def test_a_clone_in_a_folder_that_icloud_syncs_needs_no_pth_file(home):
    """iCloud hides all that is in .venv, and Python passes over a hidden .pth file."""
    clone, venv = home / "Documents/deskhand", home / "Documents/deskhand/.venv"
    shutil.copy(ROOT / "scripts/environment", script := put(clone / "scripts/environment", "", 0o755))
    for name in ("editor/bundle.py", "src/deskhand/base/wheels.py", "src/deskhand/__init__.py"):
        put(clone / name, "")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    put(venv / ".place", str(clone))
    put(home / "bin/uname", "#!/bin/sh\necho Darwin\n", 0o755)
    for _ in range(2):
        subprocess.run([script], env={"HOME": str(home), "PATH": f"{home}/bin:{os.defpath}"}, check=True)
    subprocess.run([venv / "bin/python", "-I", "-c", "import deskhand"], check=True)
    assert not (clone / "src/deskhand/deskhand").exists()


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    source = {path for path in (ROOT / "src/deskhand").rglob("*") if path.is_file() and "__pycache__" not in path.parts}
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {str(path.relative_to(ROOT / "src")) for path in source} <= set(wheel.namelist())
        for name in ("codemirror.js", "mermaid.js", "LICENSES.txt"):
            assert f"deskhand/packs/documents/page/vendor/{name}" in wheel.namelist()
