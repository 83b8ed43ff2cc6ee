"""The tutorial's commands are run, and must print what it shows."""

import re
import subprocess
from pathlib import Path

import pytest

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"
ID = r"\b(?:tx|ap|s)_[0-9a-f]+"


def comparable(text):
    text = re.sub(rf"{ID}|\b[0-9a-f]{{16}}\b|\d{{4}}-[-+:T\d]+|\d\d:\d\d", "…", text)
    return [line.rstrip() for line in text.strip().splitlines()]


@pytest.mark.needs("sandbox")
def test_each_command_prints_what_the_tutorial_shows(installed):
    installed.configure(workspaces=["~/trip"], shell={"enabled": True}).start()
    environment = installed.environment | {"PATH": f"{Path(installed.command).parent}:{installed.environment['PATH']}"}
    blocks = "".join(re.findall(r"(?s)```console\n(.*?)```", TUTORIAL.read_text()))
    steps, real_ids = [step.split("\n", 1) for step in re.split(r"(?m)^\$ ", blocks)[1:]], {}
    assert len(steps) > 10
    for command, shown in steps:
        typed = re.sub(ID, lambda found, ids=real_ids: ids[found[0]], command)
        done = subprocess.run(["bash", "-c", typed], env=environment, capture_output=True, text=True, check=False)
        printed = (done.stdout + done.stderr).replace(str(installed.home), "~")
        assert comparable(printed) == comparable(shown), command
        real_ids |= zip(re.findall(ID, shown), re.findall(ID, printed), strict=True)
