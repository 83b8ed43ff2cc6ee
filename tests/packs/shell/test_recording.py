"""A recorded command's transaction holds what it wrote, all of it, and nothing else."""

import os
import random
import shlex
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, nullcontext
from pathlib import Path

import psutil
import pytest

from deskhand.base.settings import MIB
from deskhand.journal.steps import HASH_LIMIT
from support import file_calls
from support.disk import Sleeper, put, snapshot, until

pytestmark = pytest.mark.linux
PYTHON = f"{shlex.quote(os.path.realpath(sys.executable))} -I -S"
FILTERS = "grep Seccomp_filters /proc/self/status"
WAIT = "until [ -e go ]; do sleep 0.02; done"


def run(desk, command, **options):
    return desk.ok("run_command", command=command, **options)


def python(desk, source, **options):
    return run(desk, f"{PYTHON} -", stdin=source, **options)


def listed(desk):
    return [entry["paths"] for entry in desk.ok("history")["transactions"]]


def state_inodes(desk):
    return {path.stat().st_ino: path.stat().st_size for path in desk.state.rglob("*") if path.is_file()}


def test_a_program_cannot_tell_and_all_that_it_did_is_undone(shell):
    (outside := shell.home / "outside").mkdir()
    file_calls.furnish(outside)
    file_calls.furnish(shell.work)
    source, before = Path(file_calls.__file__).read_text(), snapshot(shell.work)
    if not shell.services.runner.methods.interception.restrictions([])["covers_truncate"]:  # Before Linux 6.2.
        source = "\n".join(line for line in source.splitlines() if not line.startswith("openat2("))
    bare = subprocess.run(
        f"{PYTHON} -", input=source, cwd=outside, shell=True, capture_output=True, text=True, check=True
    )
    done = python(shell, source)
    assert done["stdout"].splitlines() == bare.stdout.splitlines(), done["stderr"]
    assert snapshot(shell.work).keys() == snapshot(outside).keys()
    shell.undo(done)
    assert snapshot(shell.work) == before


def test_what_the_person_does_meanwhile_is_not_the_commands(shell):
    code, thesis = put(shell.work / "code.py", "old"), put(shell.work / "thesis.md", "draft")
    call = shell.begin("run_command", command=f"echo new > code.py; {WAIT}")
    until(lambda: code.read_text() == "new\n")
    thesis.write_text("an hour of work")
    with closing(sqlite3.connect(shell.work / "notes.db", isolation_level=None)) as notes:
        notes.execute("CREATE TABLE notes AS SELECT 'mine'")
        put(shell.work / "go")
        done = call.result().data
        assert done["changes"] == {"changed": ["code.py"]}
        shell.undo(done)
        notes.execute("INSERT INTO notes VALUES ('more')")
    assert (code.read_text(), thesis.read_text()) == ("old", "an hour of work")


def test_commands_that_overlap_are_undone_apart(shell):
    slow = shell.agent("other").begin("run_command", command=f"touch slow; {WAIT}; touch late")
    until((shell.work / "slow").exists)
    quick = run(shell, "touch quick")
    put(shell.work / "go")
    assert "overlaps" not in quick and slow.result().data["changes"] == {"created": ["late", "slow"]}
    shell.undo(quick)
    assert set(snapshot(shell.work)) == {"go", "slow", "late"}


def test_changes_to_one_file_are_ordered_by_when_they_happened(shell):
    file = put(shell.work / "a", "first")
    job = shell.ok("start_background_job", command=f"echo job > a; {WAIT}; echo again >> a; rm go")
    until(lambda: listed(shell))
    shell.ok("write_file", path="a", content="tool\n")
    run(shell, "echo command >> a; touch go")
    shell.ok("wait_jobs", job_ids=[job["job_id"]])
    assert file.read_text() == "tool\ncommand\nagain\n"
    shell.ok("file_transaction_undo", since="1h")
    assert {name: content for name, (_, content) in snapshot(shell.work).items()} == {"a": b"first"}


def test_an_empty_file_that_a_job_removes_while_its_maker_still_touches_it_is_undone(shell):
    job = shell.ok("start_background_job", command=f"touch begun; {WAIT}; rm go")
    until((shell.work / "begun").exists)
    late = "import os, time; f = open('go', 'w')\nwhile os.path.exists('go'): time.sleep(0.01)\nos.utime(f.fileno())"
    run(shell, f'{PYTHON} -c "{late}"')
    shell.ok("wait_jobs", job_ids=[job["job_id"]])
    shell.ok("file_transaction_undo", since="1h")
    assert snapshot(shell.work) == {}


def test_a_job_is_in_the_history_while_it_runs_and_is_undone_like_any_change(shell):
    victim = put(shell.work / "victim", "x")
    job = shell.ok("start_background_job", command=f"rm victim; exec > log; echo begun; {Sleeper()}")
    until(lambda: listed(shell) == [["victim", "log"]])
    own = put(shell.work / "own.txt")
    shell.ok("stop_job", job_id=job["job_id"])
    shell.undo(job)
    assert set(snapshot(shell.work)) == {victim.name, own.name}


@pytest.mark.parametrize("then", ["", "echo again >> a;"], ids=["left alone", "written again"])
def test_the_persons_edit_after_a_job_has_closed_a_file_is_a_later_edit(shell, then):
    file = put(shell.work / "a", "old")
    job = shell.ok("start_background_job", command=f"echo job > a; touch wrote; {WAIT}; {then} touch end; {Sleeper()}")
    until((shell.work / "wrote").exists)
    file.write_text("the person's\n")
    put(shell.work / "go")
    until((shell.work / "end").exists)
    shell.ok("stop_job", job_id=job["job_id"])
    assert shell.refused("file_transaction_undo", transaction_id=job["transaction_id"])["conflicts"] == [str(file)]
    assert file.read_text().startswith("the person's")


def test_a_file_that_is_rewritten_often_is_saved_once_and_a_temporary_one_never(shell, monkeypatch):
    monkeypatch.setattr("deskhand.sandbox.run.PATROL_SECONDS", 600)  # Each look keeps new files' text for the diff.
    put(shell.work / "a", old := os.urandom(200_000))
    command = "for n in $(seq 40); do echo $n >> a; cp a tmp; mv tmp a; mkdir d; cp a d/x; rm -r d; done"
    done = run(shell, command)
    (recorded,) = shell.services.journal.records.steps(done["transaction_id"])
    assert recorded.step.path.endswith("/a") and sum(state_inodes(shell).values()) < 3 * MIB
    shell.undo(done)
    assert (shell.work / "a").read_bytes() == old


def test_a_command_whose_changes_come_to_nothing_leaves_no_row(shell):
    put(shell.work / "a", "same\n")
    assert "transaction_id" not in run(shell, "echo same > a; : >> a; touch a; mkdir d; rmdir d; mkdir -p .; rm -f no")
    assert listed(shell) == [] and not any((shell.state / "recordings").iterdir())


def test_a_delete_and_a_move_copy_nothing_whatever_their_size(shell):
    film, clip = put(shell.work / "in/film.mov", "start"), put(shell.work / "clip.mov", frames := os.urandom(MIB))
    os.truncate(film, HASH_LIMIT + 1)
    film_inode, clip_inode = film.stat().st_ino, clip.stat().st_ino
    moved = run(shell, "mv in out")
    assert moved["changes"] == {"moved": ["in -> out"]} and sum(state_inodes(shell).values()) < MIB
    deleted = run(shell, "rm -r out clip.mov")
    assert {film_inode, clip_inode} <= state_inodes(shell).keys()
    shell.undo(deleted)
    shell.undo(moved)
    assert film.stat().st_size == HASH_LIMIT + 1 and film.stat().st_blocks < 8192 and clip.read_bytes() == frames


def test_a_change_of_mode_or_attributes_keeps_no_content_and_spares_a_later_edit(shell):
    os.setxattr(file := put(shell.work / "a", os.urandom(2 * MIB), 0o644), "user.tag", b"old")
    done = python(shell, "import os; os.chmod('a', 0o600); os.setxattr('a', 'user.tag', b'new')")
    assert done["changes"] == {"changed": ["a"]} and sum(state_inodes(shell).values()) < MIB
    file.write_text("the person's")
    shell.undo(done)
    assert (file.stat().st_mode & 0o777, os.getxattr(file, "user.tag"), file.read_text()) == (
        0o644,
        b"old",
        "the person's",
    )


def test_a_large_file_whose_size_and_date_were_kept_is_still_undone(shell):
    os.truncate(file := put(shell.work / "disk.img", "old"), HASH_LIMIT + 1)
    done = run(
        shell,
        "touch -r disk.img /tmp/$$; printf new | dd of=disk.img conv=notrunc; touch -r /tmp/$$ disk.img; rm /tmp/$$",
    )
    shell.undo(done)
    with open(file) as restored:
        assert restored.read(3) == "old"


@pytest.mark.parametrize(
    "command",
    [
        "rm a; echo new > twin",
        "echo new > twin; rm twin",
        "ln plain b; echo new > b; rm b",
        "ln plain b; chmod 600 b; rm b",
        "exec 3>> plain; rm plain; echo new >&3",
        "chmod 700 twin; ln twin b; rm a; chmod 755 twin; ln -sf a twin",
        "ln plain b; truncate -s 2 b",
        "echo one > plain; mv plain b; truncate -s 2 b; sed -i s/x/y/ b",
        "echo one > plain; sleep 0.6; mv plain b; sleep 0.6; truncate -s 2 b; sed -i s/x/y/ b",
        "exec 3< plain; rm plain; sleep 0.6; echo new > /proc/self/fd/3; ln -L /proc/self/fd/3 back",
    ],
)
def test_no_other_name_or_descriptor_changes_what_was_kept(shell, command):
    os.link(put(shell.work / "a", "old"), shell.work / "twin")
    put(shell.work / "plain", "old too")
    before = snapshot(shell.work)
    done, after = run(shell, command), snapshot(shell.work)
    undone = shell.undo(done)
    assert snapshot(shell.work) == before
    shell.undo(undone)
    assert snapshot(shell.work) == after


def test_a_deleted_file_that_the_person_still_writes_to_is_kept_as_a_copy(shell):
    with open(shell.work / "log", "wb", 0) as log:
        log.write(b"old")
        done = run(shell, "rm log")
        log.write(b" and more")
    shell.undo(done)
    assert (shell.work / "log").read_text() == "old"


@pytest.mark.parametrize(
    "command",
    [
        "mv folder ../away && rm -r ../away",
        "mkdir ../made; echo new > ../made/a; rm -r folder; mv ../made folder",
        "mv folder/a ../away && echo new > ../away",
        "ln folder/a ../link && echo new > ../link",
        "exec 3> ../open; mv ../open folder/a; echo new >&3",
    ],
)
def test_outside_the_sandbox_a_detour_through_another_folder_is_undone(trusted, command):
    put(trusted.work / "folder/a", "old")
    before = snapshot(trusted.work)
    trusted.undo(run(trusted, command))
    assert snapshot(trusted.work) == before


RACE = """
import ctypes, os, sys, threading
libc, path, stop = ctypes.CDLL(None), ctypes.create_string_buffer(64), False
def flip():
    while not stop:
        ctypes.memmove(path, b"/tmp/harmless\\0", 14)
        ctypes.memmove(path, b".envrc\\0", 7)
sys.setswitchinterval(1e-6)
(flipper := threading.Thread(target=flip)).start()
for _ in range(1500):
    libc.close(libc.open(b"/tmp/harmless", os.O_CREAT, 0o600))
    CALL
stop = True
"""


@pytest.mark.needs("sandbox")
@pytest.mark.parametrize(
    "call",
    [
        "libc.close(libc.open(path, os.O_WRONLY | os.O_TRUNC))",
        "libc.close(libc.open(path, os.O_RDONLY | os.O_TRUNC))",
        "libc.unlink(path)",
        "libc.chmod(path, 0o777)",
    ],
)
def test_a_program_that_races_the_recorder_gains_nothing(sandboxed, call):
    put(sandboxed.work / ".envrc", "guarded")
    before = snapshot(sandboxed.work)
    done = python(sandboxed, RACE.replace("CALL", call))
    assert done["ok"] and snapshot(sandboxed.work) == before


@pytest.mark.needs("sandbox")
def test_a_path_in_proc_is_no_way_to_empty_a_file_unseen(sandboxed):
    file = put(sandboxed.work / "victim", "old")
    race = RACE.replace('b"/tmp/harmless\\0", 14', 'b"/proc/version\\0", 14').replace(".envrc", "victim")
    done = python(sandboxed, race.replace("CALL", "libc.close(libc.open(path, os.O_RDONLY | os.O_TRUNC))"))
    if "transaction_id" in done:
        sandboxed.undo(done)
    assert done["ok"] and file.read_text() == "old"


@pytest.mark.needs("sandbox")
def test_a_write_that_cannot_be_recorded_fails(sandboxed):
    file = put(sandboxed.work / "a", "old")
    call = sandboxed.begin("run_command", command=f"{WAIT}; echo new > a; rm a; mkdir b")
    transaction = until(sandboxed.services.journal.records.unfinished)[0]
    put(sandboxed.state / f"recordings/{transaction.id}.0").chmod(0)  # Where its recorder's folder is to be.
    put(sandboxed.work / "go")
    call.exception(60)
    assert file.read_text() == "old" and not (sandboxed.work / "b").exists()
    (sandboxed.state / f"recordings/{transaction.id}.0").unlink()


def test_io_uring_is_missing_so_that_programs_use_calls_that_are_seen(shell):
    source = "from ctypes import *; CDLL(None, use_errno=True).syscall(425, 1, bytes(120)); print(get_errno())"
    assert python(shell, source)["stdout"] == "38\n"


@pytest.mark.parametrize("folder", [".cache", "node_modules", ".venv"])
def test_what_was_in_a_rebuildable_folder_comes_back(shell, folder):
    mine = put(shell.work / folder / "patched/index.js", "my patch")
    done = run(shell, f"rm -rf {folder}")
    assert done["changes"]["deleted"][0] == f"{folder}/" and folder not in done.get("not_covered", ())
    shell.undo(done)
    assert mine.read_text() == "my patch"


@pytest.mark.needs("sandbox")
def test_caches_make_no_row_no_conflict_and_no_list(sandboxed):
    made = run(sandboxed, f"mkdir pkg; echo 1 > pkg/a.py; {PYTHON} -m compileall -q pkg")
    assert made["changes"] == {"created": ["pkg/", "pkg/a.py"]}
    quiet = run(
        sandboxed,
        "rm -r pkg/__pycache__; mkdir -p node_modules/.cache .cache; date | tee .cache/a > node_modules/.cache/a",
    )
    assert quiet.keys().isdisjoint({"transaction_id", "changes", "not_covered"}) and len(listed(sandboxed)) == 1
    put(sandboxed.work / "pkg/__pycache__/a.pyc", "the person's run")
    put(sandboxed.work / ".cache/a", "the person's run")
    undone = sandboxed.ok("file_transaction_undo", since="1h")
    assert "not_restored" not in undone and set(snapshot(sandboxed.work)) == {".cache", ".cache/a"}


@pytest.mark.needs("sandbox")
def test_the_home_folder_can_be_a_workspace_and_what_starts_from_there_stays_guarded(sandboxed):
    notes = put(sandboxed.home / "notes.md", "x")
    sandboxed.configure(workspaces=[str(sandboxed.home)])
    plant = "mkdir -p x/autostart; touch x/autostart/a; mv x .config; mkdir -p .config/autostart; echo x > .bashrc"
    done = run(sandboxed, f"rm notes.md; {plant}")
    assert done["undoable"] and not any((sandboxed.home / name).exists() for name in (".config/autostart", ".bashrc"))
    sandboxed.undo(done)
    assert notes.exists()


def test_a_folder_that_was_locked_after_it_was_changed_is_undone(shell):
    put(shell.work / "private/inner/a", "old")
    before = snapshot(shell.work)
    change = "echo new > private/inner/a; mkdir made; touch made/a; chmod 000 private/inner private made"
    shell.undo(run(shell, change))
    assert snapshot(shell.work) == before


@pytest.fixture
def ordinary(trusted, monkeypatch):
    """As for any user but root, whose commands lose the power to raise privileges when they are recorded."""
    monkeypatch.setattr(type(trusted.services.runner.methods.interception), "blocks_privileges", lambda _: True)
    put(trusted.work / "bin/elevate", "#!/bin/sh\n", 0o4755)
    put(trusted.work / "install.sh", "echo 'needs sudo here'\n")
    put(trusted.work / "notes.txt", "run sudo make install")
    return trusted


def was_recorded(done):
    return not done["stdout"].endswith(subprocess.check_output(FILTERS, shell=True, text=True))


@pytest.mark.parametrize(
    ("command", "recorded"), [("bin/elevate", False), ("sh install.sh", False), ("cat notes.txt", True), ("ls", True)]
)
def test_a_command_that_would_raise_its_privileges_is_compared_instead(ordinary, command, recorded):
    assert was_recorded(run(ordinary, f"{command}; {FILTERS}")) == recorded


def test_a_command_that_turns_out_to_need_privileges_is_told_so_and_compared_when_repeated(ordinary):
    command = f"""echo 'x: The "no new privileges" flag is set' >&2; {FILTERS}"""
    first, second = run(ordinary, command), run(ordinary, command)
    assert "Repeat it" in first["note"] and was_recorded(first)
    assert "note" not in second and not was_recorded(second)


def test_a_command_that_is_another_user_by_then_writes_as_that_user(trusted):
    user = 65534 if os.geteuid() == 0 else os.geteuid()
    trusted.home.chmod(0o755)
    trusted.work.chmod(0o777)
    locked = put(trusted.work / "locked", "old", 0o444)
    done = python(trusted, f"import os; os.setuid({user}); open('made', 'w'); open('locked', 'w')")
    assert "PermissionError" in done["stderr"] and locked.read_text() == "old"
    assert (trusted.work / "made").stat().st_uid == user and done["changes"] == {"created": ["made"]}


@pytest.mark.needs("sandbox")
def test_a_program_that_keeps_its_memory_private_is_recorded_in_the_sandbox(sandboxed):
    source = "import ctypes, os; ctypes.CDLL(None).prctl(4, 0); os.mkdir('d'); os.mkdir('a', dir_fd=os.open('d', 0))"
    assert python(sandboxed, source)["changes"] == {"created": ["d/", "d/a/"]}


@pytest.mark.needs("sandbox")
def test_a_workspace_under_tmp_is_held_as_tightly(sandboxed):
    with tempfile.TemporaryDirectory(dir="/tmp") as work:
        guarded = put(Path(work, ".envrc"), "guarded")
        sandboxed.configure(workspaces=[work])
        assert python(sandboxed, RACE.replace("CALL", "libc.close(libc.open(path, os.O_WRONLY | os.O_TRUNC))"))["ok"]
        assert guarded.read_text() == "guarded"


def keeper_of(desk):
    (reaper,) = [
        child
        for child in psutil.Process(desk.services.fork_server.pid).children()
        if any("recordings/" in file.path for file in child.open_files())
    ]
    return reaper


def test_a_command_whose_recorder_was_killed_is_stopped_and_undone(shell):
    put(shell.work / "a", "old")
    put(shell.work / "b", "old")
    before, sleeper = snapshot(shell.work), Sleeper()
    call = shell.begin("run_command", command=f"mv b c; rm c; exec > a; echo new; {sleeper}")
    until(sleeper.processes)
    keeper_of(shell).send_signal(signal.SIGKILL)
    call.result(60)
    until(lambda: not sleeper.processes())
    shell.ok("file_transaction_undo", since="1h")
    assert snapshot(shell.work) == before


def test_after_a_loss_of_power_a_deletion_is_undone_though_its_log_and_row_were_lost(trusted):
    file = put(trusted.work / "folder/a", "old")
    trusted.close()
    (lane := trusted.state / "recordings/tx_0123456789.0").mkdir()
    os.link(file, lane / f"1{str(file).replace('/', '|')}")
    put(lane / "log-0", b"\x40\0\0\0torn" + bytes(100))
    shutil.rmtree(file.parent)
    trusted.restart()
    trusted.control("POST", "undo", since="1h")
    assert file.read_text() == "old" and not lane.exists()


def test_a_long_log_is_read_in_segments_and_removed(trusted):
    for number in range(100):
        put(trusted.work / f"{number}", os.urandom(100_000))
    before = snapshot(trusted.work)
    trusted.undo(run(trusted, "for name in *; do echo new > $name; done"))
    assert snapshot(trusted.work) == before and not any((trusted.state / "recordings").iterdir())


OPERATIONS = (
    *("echo {2} > {0}", "echo {2} >> {0}", "rm -rf {0}", "mkdir -p {0}", "chmod {3} {0}", "mv -fT {0} {1}"),
    *("cp -RP {0} {1}", "ln -sfT {1} {0}", "ln {0} {1}", "sed -i s/o/{2}/ {0}", "truncate -s 2 {0}", "rmdir {0}"),
    *("echo {2} > tmp; mv -fT tmp {0}", "cp -pP {0} {1}", "exec 3>> {0}", "echo {2} >&3", "touch -d @{2} {0}"),
)


def random_script(chance, names, length):
    def path():
        return "/".join(chance.choices(names, k=chance.randint(1, 3)))

    def line():
        return chance.choice(OPERATIONS).format(path(), path(), chance.randrange(1000), chance.choice((700, 755)))

    return "\n".join(line() for _ in range(length))


def furnish(folder, names):
    for name in (f"{names[0]}/{names[0]}", f"{names[0]}/{names[1]}/{names[2]}", names[1]):
        put(folder / name, f"old {name}")
    os.link(folder / names[1], folder / names[0] / names[2])


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", "12"))))
def test_random_operations_are_undone_and_a_second_writers_are_whole(shell, seed, monkeypatch):
    chance = random.Random(seed)
    if seed % 3:  # As in a long command, the journal takes in the log while it grows.
        monkeypatch.setattr("deskhand.sandbox.run.PATROL_SECONDS", 0.001)
    furnish(shell.work, "abc")
    furnish(shell.work, "xyz")
    before, scripts = snapshot(shell.work), [random_script(chance, "abc", 60) for _ in range(3)]
    persons = random_script(chance, "xyz", 150).replace("tmp", "x-tmp")
    with subprocess.Popen(["bash", "-c", persons], cwd=shell.work, stderr=subprocess.DEVNULL):
        made = [run(shell, script) for script in scripts]
    changed = snapshot(shell.work)
    if seed % 2:
        undone = [shell.ok("file_transaction_undo", since="1h")]
    else:
        undone = [shell.undo(done) for done in reversed(made) if "transaction_id" in done]
    expected = {name: was for name, was in before.items() if name[0] not in "xyz"}
    assert snapshot(shell.work) == expected | {name: now for name, now in changed.items() if name[0] in "xyz"}
    for undo in reversed(undone):
        shell.undo(undo)
    assert snapshot(shell.work) == changed


@pytest.mark.parametrize("persons", ["opens it meanwhile", "has it open throughout"])
def test_a_file_that_the_person_writes_while_the_command_has_it_open_is_left_alone(shell, persons):
    with closing(sqlite3.connect(shell.work / "db", isolation_level=None)) as own:
        own.execute("CREATE TABLE t AS SELECT 1")
        if persons == "opens it meanwhile":
            own.close()
        call = shell.begin("run_command", command=f"exec 3<> db; touch open; {WAIT}; sleep 0.6")
        until((shell.work / "open").exists)
        with (
            closing(sqlite3.connect(shell.work / "db", isolation_level=None))
            if persons.startswith("opens")
            else nullcontext(own) as writer
        ):
            writer.execute("INSERT INTO t VALUES (2)")
        put(shell.work / "go")
        done = call.result().data
    assert (done["changes"], done["uncertain"]) == ({"created": ["open"]}, ["db"])
    shell.undo(done)
    with closing(sqlite3.connect(shell.work / "db")) as after:
        assert after.execute("SELECT * FROM t").fetchall() == [(1,), (2,)]


def test_what_was_moved_in_from_outside_is_moved_back(trusted):
    only = put(trusted.home / "Downloads/only.pdf", "the only copy")
    until(lambda: time.time() - only.stat().st_ctime > 0.1)
    trusted.undo(run(trusted, "mv ~/Downloads/only.pdf ."))
    assert only.read_text() == "the only copy" and snapshot(trusted.work) == {}


@pytest.mark.needs("sandbox")
def test_a_write_through_a_mount_of_the_commands_own_is_recorded(trusted):
    file = put(trusted.work / "a b/file", "old")
    trusted.undo(run(trusted, "bwrap --ro-bind / / --bind 'a b' /mnt sh -c 'echo new > /mnt/file'"))
    assert file.read_text() == "old"


def test_a_path_longer_than_the_system_takes_whole_is_recorded(shell):
    done = python(shell, "import os\nfor _ in range(25): os.mkdir('d' * 200); os.chdir('d' * 200)\nopen('a', 'w')")
    assert done["ok"], done
    shell.undo(done)
    assert os.listdir(shell.work) == []
