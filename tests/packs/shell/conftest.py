import sys

import pytest


@pytest.fixture
def trusted(desk):
    return desk.configure(profile="trusted", shell={"enabled": True})


@pytest.fixture
def sandboxed(desk):
    return desk.configure(shell={"enabled": True})


@pytest.fixture(params=["trusted", pytest.param("sandboxed", marks=pytest.mark.needs("sandbox"))])
def shell(request):
    """For what must hold both in the sandbox and out of it."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def comparing(desk):
    return desk.configure(undo={"method": "compare"})


@pytest.fixture(params=[pytest.param("auto", marks=pytest.mark.linux), "compare"])
def method(desk, request):
    """For what must hold however a command's changes are found."""
    desk.configure(undo={"method": request.param})
    return request.param


@pytest.fixture
def with_python(sandboxed):
    """The interpreter may live in the real home folder, which the sandbox closes. It is guarded, and so read-only.
    The system's own is left out: Deskhand runs no program from a workspace, and /usr holds the sandbox's.
    """
    own = [folder for folder in (sys.prefix, sys.base_prefix) if folder != "/usr"]
    return sandboxed.configure(workspaces=[str(sandboxed.work), *own], undo={"baseline_files": 500})
