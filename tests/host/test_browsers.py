from pathlib import Path

import pytest

from deskhand import host
from deskhand.host import browsers
from deskhand.host.linux.entries import java_main
from support.disk import put

# How Ubuntu's package ends its script.
SCRIPT = '#!/bin/sh\nif ! [ -x /snap/bin/chromium ]; then exit 1; fi\nexec /snap/bin/chromium "$@"\n'


def test_a_snap_comes_last_and_keeps_its_profile_where_it_may(home):
    (home / "chromium").symlink_to(put(home / "snap-program/snap", ""))
    found = {"chromium": str(home / "chromium"), "chromium-browser": str(put(home / "chromium-browser", SCRIPT))}
    chrome = str(put(home / "google-chrome", '#!/bin/sh\nexec "$HERE/chrome" "$@"\n'))
    assert browsers.find_chromium((found | {"google-chrome": chrome}).get) == chrome
    assert browsers.find_chromium(found.get) == found["chromium"]
    folders = {browsers.snap_folder(program, home / ".deskhand") for program in found.values()}
    assert [folder.parent for folder in folders] == [Path.home() / "snap/chromium/common"]
    assert browsers.snap_folder(chrome, home / ".deskhand") is None


def test_on_a_mac_the_persons_usual_chrome_comes_last(monkeypatch):
    monkeypatch.setattr(host, "MACOS", True)
    chosen = browsers.find_chromium(
        lambda path: path if "/Google Chrome.app" in path or "/Chromium.app" in path else None
    )
    usual = browsers.find_chromium(lambda path: path if "/Google Chrome.app" in path else None)
    assert ("Chromium.app" in chosen, browsers.takes_links(chosen), browsers.takes_links(usual)) == (True, False, True)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("java -Xmx1g -jar /opt/ledger/ledger-2.4.jar notes.txt", "ledger"),
        ("java -cp lib/a.jar --add-opens a/b=c org.example.Ledger", "Ledger"),
        ("java --module-path mods -m books/org.example.ledger.Main", "ledger"),
    ],
)
def test_a_java_app_goes_by_its_archive_or_its_main_class(command, name):
    assert java_main(command.split())[0] == name
