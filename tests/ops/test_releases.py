import contextlib
import dataclasses
import functools
import http.server
import io
import json
import re
import shutil
import subprocess
import sys
import tarfile
import threading

import pytest

from deskhand.base import extras, origin
from deskhand.base.errors import ToolError
from deskhand.ops import building, publishing, releases, updates
from deskhand.ops.installation import Version
from deskhand.ops.release_source import Source
from deskhand.ops.releases import MANIFEST, SIGNATURE, Entry, Manifest
from support.disk import put, snapshot
from support.releases import ROOT, Publisher

pytestmark = pytest.mark.needs("minisign")
FILES = {"src/a.py": (b"a = 1\n", False), "run": (b"#!/bin/sh\n", True)}


@pytest.fixture
def publisher(home):
    (publisher := Publisher(home / "publisher")).publish("1.9.0", FILES)
    return publisher


def fetched(publisher, place=None):
    source = Source(place or str(publisher.folder))
    return source.files(source.newest(publisher.key).manifest)


def refusal(work, *given):
    with pytest.raises(ToolError) as caught:
        work(*given)
    return caught.value.message


def signed_again(publisher, **changes):
    """A fault that the publisher's own key vouches for."""
    data = json.dumps(json.loads((publisher.folder / MANIFEST).read_bytes()) | changes).encode()
    put(publisher.folder / MANIFEST, data)
    put(publisher.folder / SIGNATURE, publishing.sign(data, publisher.secret, "again"))


def test_a_release_comes_whole_from_a_folder_and_from_an_address(publisher):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=publisher.folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/"
        with contextlib.ExitStack() as stack:
            stack.callback(server.shutdown)
            assert fetched(publisher, address) == fetched(publisher)
            assert fetched(publisher)["src/a.py"] == b"a = 1\n"
            assert "has no release.json" in refusal(fetched, publisher, address + "elsewhere")
            put(publisher.folder / "deskhand-1.9.0.tar.gz", bytes(1 << 20))
            assert "is longer than" in refusal(fetched, publisher, address)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        (MANIFEST, lambda data: data.replace(b"1.9.0", b"2.9.0"), "not signed with the pinned key"),
        (SIGNATURE, lambda data: data.replace(b"deskhand 1", b"deskhand 2"), "not signed with the pinned key"),
        (SIGNATURE, lambda data: b"", "not signed with the pinned key"),
        (SIGNATURE, lambda data: b"<html>\xff\n1\n2\n3\n", "not signed with the pinned key"),
        (SIGNATURE, None, "is not signed"),
        ("deskhand-1.9.0.tar.gz", lambda data: data[:-1] + bytes([data[-1] ^ 1]), "SHA-256 differs"),
        ("deskhand-1.9.0.tar.gz", None, "has no deskhand-1.9.0.tar.gz"),
    ],
)
def test_what_was_changed_after_signing_is_refused(publisher, name, change, cause):
    path = publisher.folder / name
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    assert cause in refusal(fetched, publisher)


def test_another_key_signs_nothing(publisher, home):
    for key in (Publisher(home / "other").key, "not a key", ""):
        assert "pinned key" in refusal(Source(str(publisher.folder)).newest, key)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"product": "a-widget-catalog"}, "not a Deskhand release"),
        ({"format": 2}, "format that this version knows"),
        ({"version": "../1"}, "three numbers"),
        ({"files": []}, "malformed"),
        ({"files": {"../out": {"sha256": "", "size": 0}}}, "not a plain path"),
        ({"files": {"/out": {"sha256": "", "size": 0}}}, "not a plain path"),
        ({"ancestors": {"1.10.0": ""}}, "not older"),
    ],
)
def test_a_signature_does_not_excuse_a_faulty_manifest(publisher, changes, cause):
    signed_again(publisher, **changes)
    assert cause in refusal(fetched, publisher)


def test_each_file_must_be_the_one_that_was_signed_and_nothing_else_may_be_there():
    entries = {name: Entry.of(data, executable=executable) for name, (data, executable) in FILES.items()}
    with tarfile.open(fileobj=(linked := io.BytesIO()), mode="w:gz") as tar:
        (link := tarfile.TarInfo("run")).type = tarfile.SYMTYPE
        tar.addfile(link)
    for archive, cause in (
        (publishing.packed(FILES | {"src/a.py": (b"a = 2\n", False)}), "src/a.py in"),
        (publishing.packed(FILES | {"src/a.py": (b"a = 1\n", True)}), "src/a.py in"),
        (publishing.packed(FILES | {"src/b.py": (b"", False)}), "not one of the files"),
        (publishing.packed({"run": FILES["run"]}), "lacks src/a.py"),
        (linked.getvalue(), "not one of the files"),
        (b"no archive", "not a sound archive"),
    ):
        assert cause in refusal(releases.contents, Manifest("1.0.0", "3.11", Entry.of(archive), entries, {}), archive)


def test_only_a_descendant_is_newer_however_many_releases_lie_between(publisher):
    line = [(publisher.folder / MANIFEST).read_bytes()]
    line += [publisher.publish(version, FILES).encoded() for version in ("1.10.0", "2.0.0")]
    assert [releases.is_newer(line[2], installed) for installed in line] == [True, True, False]
    assert "older than the installed 1.10.0" in refusal(releases.is_newer, line[0], line[1])
    for stranger in ({"version": "3.0.0", "ancestors": {"2.0.0": "0" * 64}}, {"version": "3.0.0"}, {"files": {}}):
        offered = dataclasses.replace(Manifest.parse(line[2]), **stranger).encoded()
        assert "does not descend" in refusal(releases.is_newer, offered, line[2])
    assert "already released" in refusal(publisher.publish, "2.0.0", FILES)


@pytest.mark.needs("git")
def test_a_commit_is_released_with_its_key_in_the_installer_and_minisign_agrees(home, capsys):
    clone, publisher = home / "clone", Publisher(home / "publisher")
    for name in ("src/deskhand/__init__.py", "pyproject.toml", "install.sh", "requirements.lock", "tests/conftest.py"):
        put(clone / name, (ROOT / name).read_bytes())
    bundle = f"{publishing.BUNDLE}/codemirror.js"
    stand_in = f"import os; os.makedirs({str((clone / bundle).parent)!r}); open({str(clone / bundle)!r}, 'w').close()"
    put(clone / publishing.BUNDLER, stand_in)
    git = ["git", "-C", clone, "-c", "user.name=Test", "-c", "user.email=test@localhost"]
    for words in (["init"], ["add", "."], ["commit", "-m", "All"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    put(clone / "src/untracked.py")
    put(clone / publishing.BUNDLE / "left-over.js")

    def release(*flags, key=publisher.secret):
        code = publishing.main([str(clone), str(publisher.folder), "--key", str(key), *flags])
        return code, capsys.readouterr().err

    assert "--first" in release()[1]
    assert "outside the repository" in release("--first", key=shutil.copy(publisher.secret, clone))[1]
    assert release("--first", "--address", "https://localhost/it's") == (0, "")
    assert set(fetched(publisher)) == {
        "src/deskhand/__init__.py",
        "pyproject.toml",
        "install.sh",
        "requirements.lock",
        bundle,
    }
    subprocess.run(["minisign", "-Vq", "-p", publisher.public, "-m", publisher.folder / MANIFEST], check=True)
    script = (publisher.folder / "install.sh").read_text()
    assert f"\nkey={publisher.key}\nsource='https://localhost/it'\"'\"'s'\n" in script
    put(clone / "install.sh", "changed")
    assert "Commit your changes" in release()[1]


@pytest.mark.parametrize(
    ("receipt", "command"),
    [
        ("uv-receipt.toml", "uv tool upgrade --reinstall-package deskhand deskhand"),
        ("pipx_metadata.json", "pipx upgrade deskhand"),
    ],
)
def test_a_copy_that_another_tool_installed_is_left_to_that_tool(home, monkeypatch, receipt, command):
    monkeypatch.setattr(sys, "prefix", str(put(home / "tools/deskhand" / receipt).parent))
    assert command in refusal(updates.check)
    assert (updates.status()["can_update"], origin.kind()) == (False, command.split()[0])


def test_an_extra_is_added_in_the_way_that_this_copy_was_installed(home, monkeypatch):
    assert extras.install_command("semantic").endswith("environment requirements.lock requirements-semantic.lock")
    monkeypatch.setattr(sys, "prefix", str(put(home / "pipx/pipx_metadata.json").parent))
    assert re.fullmatch(r"pipx inject deskhand( '[\w<>=.,-]+')+", extras.install_command("semantic"))
    monkeypatch.setattr(sys, "prefix", str(put(home / "installation.json").parent / "versions/1/venv"))
    assert "install.sh --repair --extra semantic" in extras.install_command("semantic")


@pytest.mark.parametrize(
    ("source", "address", "upgrade"),
    [
        ({"url": "file:///my%20clone", "dir_info": {}}, "file:///my%20clone", "uv tool upgrade --reinstall-package"),
        (
            {"url": "https://a.test/d", "vcs_info": {"vcs": "git", "requested_revision": "v"}},
            "git+https://a.test/d@v",
            "uv tool upgrade",
        ),
        (
            {"url": "file:///d-1.whl", "archive_info": {}},
            "file:///d-1.whl",
            "[ocr] @ PATH_OF_THE_NEW_WHEEL' --with 'six>=1'",
        ),
    ],
)
def test_under_uv_an_extra_goes_into_the_receipt_so_that_an_upgrade_keeps_it(
    home, monkeypatch, source, address, upgrade
):
    receipt = '[tool]\nrequirements = [{name = "deskhand", extras = ["ocr"]}, {name = "six", specifier = ">=1"}]'
    monkeypatch.setattr(sys, "prefix", str(put(home / "tools/deskhand/uv-receipt.toml", receipt).parent))
    monkeypatch.setattr(origin, "_direct_url", lambda: source)
    assert f"'deskhand[matrix,ocr] @ {address}' --with 'six>=1'" in extras.install_command("matrix")
    assert upgrade in origin.upgrade_command()


def test_a_clones_upgrade_keeps_its_extras(home, monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(put(home / ".venv/.requirements-matrix.lock").parent))
    assert "environment requirements.lock requirements-matrix.lock && " in origin.upgrade_command()


def test_with_no_key_pinned_the_command_says_so_and_changes_nothing(installed):
    before = snapshot(installed.home)
    assert "no pinned release key" in installed.run("update", expect=1)
    assert installed.json("update", "--check", expect=1)["error"]["code"] == "not_self_updating"
    assert snapshot(installed.home) == before


def test_extras_are_known_by_their_packages(home):
    listed = 'a = ["Some.Thing>=1", "other[x]"]\nb = ["other", "absent"]\nc = ["other", "mac; sys_platform == \'x\'"]'
    put(home / "source/pyproject.toml", f"[project.optional-dependencies]\n{listed}")
    for name in ("some_thing-1.2", "other-3"):
        (home / f"venv/lib/python3.11/site-packages/{name}.dist-info").mkdir(parents=True)
    assert building.extras_of(Version(home)) == ["a", "c"]


def test_homebrews_python_is_named_by_the_path_that_outlasts_an_upgrade(home, monkeypatch):
    name = "python{}.{}".format(*sys.version_info)
    put(lasting := home / "opt/python@3/bin" / name)
    monkeypatch.setattr(sys, "_base_executable", str(put(home / "Cellar/python@3/3.0.1_1/bin/python3")))
    assert building.base_python() == str(lasting)
