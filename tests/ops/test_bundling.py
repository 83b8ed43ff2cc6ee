import hashlib
import json
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from deskhand.ops import bundling
from support.installed import NPM_BIN, Pipe


@pytest.mark.slow
@pytest.mark.needs("npm:@anthropic-ai/mcpb")
def test_the_bundle_is_valid_to_its_own_tool_and_opens_the_chosen_folders_only_at_first(installed):
    bundle = bundling.build(Path(__file__).parents[2], installed.home / "out", "owner/deskhand")
    (package,) = json.loads(bundle.with_name("server.json").read_text())["packages"]
    assert package["fileSha256"] == hashlib.sha256(bundle.read_bytes()).hexdigest()
    with zipfile.ZipFile(bundle) as archive:
        archive.extractall(folder := installed.home / "extension")
    subprocess.run([NPM_BIN / "mcpb", "validate", folder / "manifest.json"], check=True, capture_output=True)
    uv = tomllib.loads((folder / "pyproject.toml").read_text())["tool"]["uv"]
    assert (folder / uv["sources"]["deskhand"]["path"]).exists()
    assert any(pin.startswith("mcp==") for pin in uv["constraint-dependencies"])
    installed.configure(workspaces=[])
    for chosen in (installed.work, folder):
        agent = Pipe([sys.executable, folder / "server.py", chosen], installed.environment, "2025-11-25", None)
        agent.ok("write_file", path=f"{chosen.name}.txt", content="text")
        agent.close()
    assert installed.json("config", "get", "workspaces") == [str(installed.work)]
    assert sorted(path.name for path in installed.work.iterdir()) == ["extension.txt", "work.txt"]
