"""`deskhand hook`. A client's own call of it does not come this way: `__main__` goes straight to the relay."""

from typing import Literal

from cyclopts import App

from deskhand import hook_relay
from deskhand.packs.hooks import manifest

hook = App("hook", manifest.commands["hook"])


@hook.default
def pass_on(client: Literal["claude-code", "codex", "cursor", "gemini", "opencode"], /) -> int:
    return hook_relay.run(client)
