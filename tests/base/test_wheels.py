import platform
import re
import runpy
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from deskhand.base import extras, wheels

ROOT = Path(__file__).parents[2]


def be_a_mac(monkeypatch, version, processor):
    monkeypatch.setattr(platform, "mac_ver", lambda: (version, ("", "", ""), processor))


@pytest.mark.parametrize(
    ("version", "processor", "missing"),
    [
        ("", "", ""),
        ("26.1", "arm64", ""),
        ("14.7.1", "arm64", "ocr"),
        ("13.7", "arm64", "ocr semantic tray voice"),
        ("15.7", "x86_64", "ocr semantic voice"),
        ("10.16", "x86_64", "ocr semantic voice"),
    ],
)
def test_an_extra_with_no_wheels_says_so_in_place_of_a_command_that_would_fail(
    monkeypatch, version, processor, missing
):
    be_a_mac(monkeypatch, version, processor)
    said = {extra: extras.remedy(extra) for extra in ("matrix", "max", "ocr", "semantic", "tray", "voice")}
    assert [extra for extra, words in said.items() if "no wheels" in words and "`" not in words] == missing.split()
    assert wheels.obstacle() is None


@pytest.mark.parametrize(("version", "words"), [("12.7", "Deskhand needs macOS 13"), ("15.7", "Apple silicon")])
def test_a_clone_is_told_before_pip_begins(monkeypatch, version, words):
    be_a_mac(monkeypatch, version, "x86_64")
    monkeypatch.setattr(sys, "argv", ["wheels.py", "requirements.lock", "requirements-voice.lock"])
    with pytest.raises(SystemExit, match=words):
        runpy.run_path(wheels.__file__, run_name="__main__")


def test_an_intel_mac_gets_the_last_cryptography_that_has_wheels_for_it():
    intel = {"sys_platform": "darwin", "platform_machine": "x86_64"}
    locked = map(Requirement, re.findall(r"(?m)^(cryptography==.*) \\$", (ROOT / "requirements.lock").read_text()))
    [wanted] = [str(one.specifier) for one in locked if not one.marker or one.marker.evaluate(intel)]
    assert wanted.startswith("==48.")
