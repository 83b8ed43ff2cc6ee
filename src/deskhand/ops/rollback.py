"""What a rollback puts right in clients' files, where they rely on the version or the database that it leaves."""

import contextlib
import shutil
import tempfile
from pathlib import Path

from deskhand.base.errors import ToolError
from deskhand.base.state import State
from deskhand.ops import backups, client_apps, client_hooks, uninstall
from deskhand.ops.installation import Version


def give_back(state: State, backup: str) -> list[str]:
    """Servers imported since the backup are in neither it nor their client. Gives a sentence for each."""
    if not (steps := uninstall.of_packs(state)):
        return []
    with tempfile.TemporaryDirectory(dir=state.folder / backups.FOLDER / backup) as folder:
        # Reading a database migrates it, so this reads a copy.
        if (saved := Path(folder).with_name(state.database.name)).exists():
            shutil.copy(saved, folder)
        still_known = {step.text for step in uninstall.of_packs(State(folder))}
    steps = [step for step in steps if step.text not in still_known]
    for step in steps:
        step.run()
    return [f"Done: {step.text}." for step in steps]


def remove_dead_hooks(state: State, version: Version) -> list[str]:
    """With a version that has no hooks, they would fail at each prompt, and it could not take them out."""
    if (version.source / client_hooks.RELAY).exists():
        return []
    said = []
    for name in client_hooks.CLIENTS:
        with contextlib.suppress(ToolError, OSError):
            if client_hooks.lead_to(state, name) and client_hooks.remove(name):
                said.append(f"That version has no hooks, so they were taken out of {client_apps.named(name).title}.")
    return said
