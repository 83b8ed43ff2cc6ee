"""What each sandbox lets a command do. Away from a Mac, Seatbelt's profile is read: the last match wins."""

import itertools
import os
import re
import subprocess

import pytest

from deskhand import host
from deskhand.base.paths import within
from deskhand.host import programs
from deskhand.host.macos.sandbox import Seatbelt
from deskhand.host.sandbox import Confinement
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
    allowed = operation == "read"
    for verb, operations, name in re.findall(r'\((allow|deny) ([\w* -]+) \(subpath \(param "(P\d+)"', profile):
        if f"file-{operation}" in operations and within(path, parameters[name]):
            allowed = verb == "allow"
    return allowed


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
