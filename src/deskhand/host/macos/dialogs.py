import os
from collections.abc import Callable, Sequence
from pathlib import Path

from deskhand.host.running import dialog


class ScriptDialogs:
    """One fixed script. Text reaches it only as arguments, after `--` so that none is read as an option."""

    def __init__(self, program: str = "/usr/bin/osascript") -> None:
        self._program = program

    def available(self) -> bool:
        return os.path.exists(self._program) and "SSH_CONNECTION" not in os.environ

    async def choose(self, title: str, text: str, choices: Sequence[str]) -> str | None:
        answer = await self._run("choose", title, text, *choices)
        return answer if answer in choices else None

    async def enter(self, title: str, text: str) -> str | None:
        return await self._run("enter", title, text)

    async def notify(self, title: str, text: str, sound: str, clicked: Callable[[], None] | None = None) -> bool:
        """A script's notification belongs to Script Editor, so no click comes back."""
        return await self._run("notify", title, text, sound) is not None

    async def close(self) -> None:
        pass

    async def _run(self, *arguments: str) -> str | None:
        script = Path(__file__).with_name("dialogs.applescript").read_text()
        # The script begins with a comment, which must not be taken for an option either.
        code, output = await dialog(self._program, "-e", "\n" + script, "--", *arguments)
        return output[1:] if code == 0 and output.startswith("=") else None
