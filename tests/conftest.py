import contextlib
import functools
import gc
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import hypothesis
import pytest

from deskhand import host
from deskhand.conformance import samples
from deskhand.host.macos.ax import Ax
from deskhand.host.macos.screen import MacScreen
from support import blocking
from support.browser import chromium, find_chromium
from support.desk import Desk
from support.installed import NPM_BIN, Installed
from support.mac import Mac
from support.site import Site

hypothesis.settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(hypothesis.HealthCheck)
)
hypothesis.settings.load_profile("seeded")
# Their modules are short. They run last, so that no worker is left alone with a long one.
BRIEF = ("tests/base/", "tests/gate/", "tests/outbound/", "tests/processes/", "tests/targeting/")

WITH_WINDOWS = {"chromium", *samples.TOOLKITS}


@functools.cache
def is_installed(program):
    if program == "chromium":
        return bool(find_chromium())
    if program == "sandbox":
        return host.MACOS or bool(shutil.which("bwrap"))
    if program in samples.TOOLKITS:
        return samples.is_installed(program)
    if program.startswith("npm:"):
        return (NPM_BIN.parent / program.removeprefix("npm:")).exists() and bool(shutil.which("node"))
    return bool(shutil.which(program))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Tests wait for a page or a disk much of the time. The slow tier's programs need the cores to themselves."""
    return None if os.environ.get("CI") == "true" else (os.cpu_count() or 1) + 2


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        needed = {program for marker in item.iter_markers("needs") for program in marker.args}
        is_property_test = getattr(item.function, "is_hypothesis_test", False) and not item.nodeid.startswith(BRIEF)
        if {"browser", "installed"} & set(item.fixturenames) or needed & WITH_WINDOWS or is_property_test:
            item.add_marker("slow")
    items.sort(key=lambda item: item.nodeid.startswith(BRIEF))
    if host.MACOS:  # What is about Linux alone is not a skip on a Mac: there is nothing there to install for it.
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("linux")])
        items[:] = [item for item in items if not item.get_closest_marker("linux")]


def pytest_collection_finish():
    gc.freeze()  # Or every full collection searches all the code that was loaded.


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    needed = [program for marker in item.iter_markers("needs") for program in marker.args]
    if missing := [program for program in needed if not is_installed(program)]:
        names = ", ".join(missing).replace("sandbox", "bubblewrap")
        pytest.skip(f"needs {names}; .ci/run installs what the tests need")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"Under CI=true a skip fails: {report.longrepr[2]}"
    return report


@pytest.fixture
def home(monkeypatch):
    """A scratch home, and an environment with nothing of the person's. Not in /tmp, which the sandbox replaces."""
    with tempfile.TemporaryDirectory(prefix="deskhand-test-", dir="/var/tmp") as folder:
        for name in set(os.environ) - {"PATH", "CI", "PYTEST_CURRENT_TEST"}:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HOME", str(home := Path(folder).resolve()))
        monkeypatch.setenv("SHELL", "/bin/bash")
        monkeypatch.setenv("LANG", "C.UTF-8")
        monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
        yield home


@pytest.fixture(scope="session")
def _watch_for_blocking():
    blocking.install()


@pytest.fixture(autouse=True)
def _nothing_blocks_the_loop(_watch_for_blocking):
    yield
    caught, blocking.caught[:] = sorted(set(blocking.caught)), []
    assert caught == [], "BLOCKED: " + " ;; ".join(caught)


@pytest.fixture
def desk(home):
    """The gate and every pack, in this process."""
    with contextlib.closing(Desk(home)) as desk:
        yield desk


@pytest.fixture
def installed(home):
    """The `deskhand` command, with a daemon of its own. A test that takes it is in the slow tier."""
    with contextlib.closing(Installed(home)) as installed:
        yield installed


@pytest.fixture
def site():
    with contextlib.closing(Site()) as site:
        yield site


@pytest.fixture(scope="module")
def browser():
    """To look at Deskhand's own pages with. A test that takes it is in the slow tier."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def display(home, monkeypatch):
    """A virtual screen, set as DISPLAY."""
    with subprocess.Popen(["Xvfb", "-displayfd", "1"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        monkeypatch.setenv("DISPLAY", name := f":{int(server.stdout.readline())}")
        yield name
        server.terminate()


@pytest.fixture
def mac(home, monkeypatch):
    """The macOS back end, on its stand-in."""
    mac = Mac(home)
    monkeypatch.setattr(host, "new_desktop", lambda: (ax := Ax(mac), MacScreen(mac, ax, str(mac.screencapture))))
    return mac
