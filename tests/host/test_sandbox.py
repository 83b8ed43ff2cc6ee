"""What each sandbox lets a command do. Away from a Mac, Seatbelt's profile is read as others have measured it to
work: the rules that name an operation go before those with a wildcard, and among each the last match wins.
"""

import asyncio
import itertools
import os
import re
import subprocess
from dataclasses import replace

import pytest

from deskhand import host
from deskhand.base.paths import within
from deskhand.base.settings_file import SettingsFile
from deskhand.base.state import State
from deskhand.cli import welcome
from deskhand.host import programs
from deskhand.host.macos.sandbox import SHIMS, Seatbelt
from deskhand.host.sandbox import Confinement
from deskhand.sandbox import trial
from support.disk import put

ODD = 'odd ") (allow default) $(name'


def really(confinement, operation, path):
    script = 'cat "$1"' if operation == "read" else 'echo more >> "$1"'
    sandbox = host.new_sandbox(lambda name: programs.find(name, ()))
    command = sandbox.wrap(confinement, ["/bin/sh", "-c", script, "sh", path])
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def by_profile(confinement, operation, path):
    _, _, profile, *rest = Seatbelt("/bin/sh").wrap(confinement, ["true"])
    assert confinement.cwd not in profile
    parameters = dict(value.split("=", 1) for flag, value in itertools.pairwise(rest) if flag == "-D")
    matching = []
    for verb, operations, kind, name in re.findall(r'\((allow|deny) ([\w* -]+) \((\w+) \(param "(P\d+)"', profile):
        tests = {"subpath": within, "literal": str.__eq__, "regex": lambda path, pattern: re.search(pattern, path)}
        matching += [(verb, operations.split())] if kind in tests and tests[kind](path, parameters[name]) else []
    for wanted in (f"file-{operation}-data", f"file-{operation}*"):
        if verbs := [verb for verb, operations in matching if wanted in operations]:
            return verbs[-1] == "allow"
    return operation == "read"


@pytest.mark.parametrize("judge", [pytest.param(really, marks=pytest.mark.needs("sandbox")), by_profile])
@pytest.mark.parametrize(
    ("name", "allowed"),
    [
        (f"{ODD}/file", "read write"),
        (f"{ODD}/.envrc", "read"),
        (f"{ODD}/.env", ""),
        (".profile", "read"),
        ("diary", ""),
    ],
)
def test_the_most_specific_rule_for_a_path_holds(home, judge, name, allowed):
    for other in (f"{ODD}/.envrc", f"{ODD}/.env", ".profile", "temp/file", name):
        put(home / other, "text")
    work = str(home / ODD)
    confinement = Confinement(
        cwd=work,
        temp=str(home / "temp"),
        closed=(str(home),),
        readable=(str(home / ".profile"), f"{work}/.envrc"),
        writable=(work,),
        masked=(f"{work}/.env",),
    )
    path = os.path.join(home, name)
    assert [operation for operation in ("read", "write") if judge(confinement, operation, path)] == allowed.split()


@pytest.mark.parametrize(
    ("name", "is_read"),
    [
        ("a/.ENV", False),
        ("b.pem", False),
        ("keys/deep/a", False),
        ("a.env", True),
        ("bxpem", True),
        ("a/b.pem.txt", True),
    ],
)
def test_seatbelt_hides_by_name_what_is_not_there_yet(name, is_read):
    globs = tuple(f"/Users/a b/**/{glob}" for glob in (".env", "*.{pem,key}", "keys/**"))
    confinement = Confinement(cwd="/Users/a b", temp="/Users/temp", writable=("/Users/a b",), masked_globs=globs)
    assert by_profile(confinement, "read", f"/Users/a b/{name}") == is_read


@pytest.mark.parametrize("options", [[], ["-d"], ["-d", "-t", "name"]])
def test_the_mktemp_of_macos_is_given_the_private_folder(home, options):
    made = subprocess.check_output([f"{SHIMS}/mktemp", *options], env={"TMPDIR": str(home)}, text=True).strip()
    assert os.path.dirname(made) == str(home) and os.path.isdir(made) == ("-d" in options)


class Faulty:
    """The real sandbox, with some of its rules changed."""

    warm_up = None

    def __init__(self, change):
        self._real, self._change = host.new_sandbox(lambda name: programs.find(name, ())), change

    def wrap(self, confinement, command):
        return self._real.wrap(changed, command) if (changed := self._change(confinement)) else command


@pytest.mark.needs("sandbox")
@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rules: rules, None),
        (lambda rules: replace(rules, masked=(f"{rules.cwd}/note", *rules.masked)), "cannot read a workspace."),
        (
            lambda rules: replace(rules, readable=(*rules.readable, rules.cwd), writable=()),
            "cannot write in a workspace.",
        ),
        (lambda rules: replace(rules, masked=()), "can read a secret."),
        (lambda _: None, "can write outside the workspaces and can reach this computer's ports."),
    ],
)
def test_the_trial_finds_each_way_in_which_a_sandbox_can_fail(home, change, words):
    fault = asyncio.run(trial.fault_of(Faulty(change), str(home)))
    assert fault is None if words is None else fault.endswith(words)


@pytest.mark.linux
def test_a_first_start_under_ubuntus_apparmor_prints_the_commands_that_mend_it(home, monkeypatch, capsys):
    put(home / "bin/bwrap", "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n", 0o755)
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
    monkeypatch.setattr("deskhand.host.linux.sandbox.APPARMOR_SWITCH", put(home / "switch", "1\n"))
    welcome._try_the_sandbox(SettingsFile(state := State(home / "state")).current(), state)
    said = " ".join(capsys.readouterr().out.split())
    assert "Commands are refused" in said and "uid map" in said and "sudo apparmor_parser -r" in said
