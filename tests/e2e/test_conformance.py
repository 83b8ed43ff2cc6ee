import contextlib
import getpass
import json
import re
import signal
import socket
import subprocess

import pytest

from deskhand.conformance import browser, desktop, sandbox, undo
from support.disk import put, until
from support.screen import NEEDED, Screen

pytestmark = pytest.mark.linux


def results(report, area):
    return [row["result"] for row in report["checks"] if row["area"].startswith(area)]


@pytest.mark.needs("sandbox", "chromium", "GTK 3", *NEEDED)
def test_all_contracts_pass_and_the_persons_state_is_untouched(installed):
    with contextlib.closing(Screen()) as screen:
        command = [installed.command, "conformance", "--live", "--json"]
        done = subprocess.run(
            command, cwd=installed.work, env=installed.environment | screen.variables, capture_output=True, check=False
        )
    report = json.loads(done.stdout)
    assert results(report, "Browser") == ["pass"] * len(browser.CHECKS), report
    assert results(report, "Desktop") == ["pass"] * len(desktop.CHECKS), report
    assert done.returncode == 0 and results(report, "This machine")[:3] == ["pass"] * 3
    assert results(report, "Sandbox") == ["pass"] * len(sandbox.CHECKS), report
    assert results(report, "Undo") == ["pass"] * len(undo.CHECKS), report
    assert not [*installed.home.glob("deskhand-*"), *installed.home.glob(".cache/deskhand/*")]
    [written] = installed.work.glob("deskhand-conformance-*.json")
    assert len(json.loads(written.read_text())["checks"]) == len(report["checks"])
    assert not re.search(
        rf"/(tmp|home|var|usr)\b|Sample|\b({getpass.getuser()}|{socket.gethostname()})\b", written.read_text()
    )
    assert [path.name for path in installed.state.iterdir()] == ["settings.toml"]


def test_with_no_display_nothing_passes_and_the_table_says_why(installed):
    table = installed.run("conformance", "--only", "desktop", expect=1)
    assert "not run" in table and "no display" in table


def test_a_report_replaces_no_other_file(installed):
    (notes := installed.work / "notes.json").write_text("{}")
    assert "left as it is" in installed.run("conformance", "--report", notes, expect=2) and notes.read_text() == "{}"


def test_a_sandbox_that_is_there_and_does_not_work_fails_and_the_report_says_how(installed):
    broken = put(installed.home / "bin/bwrap", "#!/bin/sh\necho private words >&2; exit 1\n", 0o755)
    installed.environment["PATH"] = f"{broken.parent}:{installed.environment['PATH']}"
    installed.run("conformance", "--only", "undo", "--report", report := installed.work / "report.json", expect=1)
    assert '"does not start"' in report.read_text() and "private words" not in report.read_text()


@pytest.mark.needs("sandbox")
def test_closing_the_terminal_leaves_no_samples(installed):
    command = [installed.command, "conformance", "--only", "sandbox"]
    with subprocess.Popen(command, env=installed.environment, stdout=subprocess.DEVNULL) as process:
        until(lambda: list(installed.home.glob("deskhand-*/work/0")), 60)
        process.send_signal(signal.SIGHUP)
    assert not [*installed.home.glob("deskhand-*"), *installed.home.glob(".cache/deskhand/*")]
