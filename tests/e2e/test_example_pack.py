"""The pack in docs/adding-a-pack.md, added to a copy of the source by one folder and one line."""

import contextlib
import json
import re
import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

from playwright.sync_api import expect

from support.dashboard import dashboard, open_page
from support.disk import put
from support.installed import Installed

ROOT = Path(__file__).parents[2]


def command_with_the_example(folder):
    packs = shutil.copytree(ROOT / "src/deskhand", folder / "src/deskhand") / "packs"
    guide = (ROOT / "docs/adding-a-pack.md").read_text()
    for name, source in re.findall(r"(?ms)^`(diary/[\w/.]+)`.*?^```\w+\n(.*?)^```", guide):
        put(packs / name, source)
    (listing := packs / "__init__.py").write_text(listing.read_text().replace("NAMES = (\n", 'NAMES = (\n"diary",\n'))
    venv.create(environment := folder / "venv", symlinks=True)
    (libraries,) = environment.glob("lib/*/site-packages")
    put(libraries / "copy.pth", f"{folder / 'src'}\n{sysconfig.get_path('purelib')}\n")
    (
        command := put(environment / "bin/deskhand", f'#!/bin/sh\nexec {environment}/bin/python -m deskhand "$@"\n')
    ).chmod(0o755)
    return str(command)


def test_it_has_a_tool_a_setting_a_command_and_a_page(browser, home):
    with contextlib.closing(Installed(home, command_with_the_example(home / "copy"))) as installed:
        assert "Print the diary." in installed.run("--help")
        installed.run("start")
        assert installed.run("diary") == ""
        installed.run("config", "set", "diary.file", "days.md")
        (agent := installed.agent()).ok("diary_add", text="One")
        agent.ok("file_transaction_undo", transaction_id=agent.ok("diary_add", text="Two")["transaction_id"])
        assert (installed.work / "days.md").read_text() == installed.run("diary") == "One\n"
        with dashboard(browser, installed) as page:
            open_page(page, "Diary")
            agent.ok("diary_add", text="Three")
            expect(page.get_by_role("main").get_by_role("listitem")).to_have_text(["One", "Three"])
            open_page(page, "Settings")
            expect(page.get_by_text("The diary's file, in the first workspace.")).to_be_visible()
        installed.configure(profile="read_only")
        assert agent.refused("diary_add", text="Four")["code"] == "profile_denied"


def test_a_pack_that_cannot_be_imported_is_named_and_holds_back_no_other(home):
    with contextlib.closing(Installed(home, command_with_the_example(home / "copy"))) as installed:
        put(home / "copy/src/deskhand/packs/diary/pack.py", "import nonesuch\n")

        def failed_checks():
            done = subprocess.run(
                [installed.command, "doctor", "--json"], env=installed.environment, stdout=subprocess.PIPE, check=False
            )
            return {row["id"]: row["detail"] for row in json.loads(done.stdout)["checks"] if row["verdict"] == "fail"}

        assert "nonesuch" in failed_checks()["diary.loads"]
        agent = installed.configure().agent()
        assert "copy_file" in json.dumps(agent.ok("tool_discover", query="copy a file"))
        assert agent.refused("no_such_tool")["code"] == "unknown_tool"
        assert agent.refused("diary_add", text="One")["code"] == "pack_broken"
        assert "nonesuch" in failed_checks()["diary.loads"]
