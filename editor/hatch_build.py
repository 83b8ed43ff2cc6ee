"""Has each build of the package bundle the editor first."""

import runpy
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUNDLER = runpy.run_path(str(Path(__file__).with_name("bundle.py")))


class EditorHook(BuildHookInterface):
    def dependencies(self) -> list[str]:
        return BUNDLER["requirements"]()

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        BUNDLER["build"]()
