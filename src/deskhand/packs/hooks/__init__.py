"""Clients' hooks: undo and limits for an agent's own tools, with nothing to wrap."""

from deskhand.base.manifest import Manifest

manifest = Manifest(
    __name__,
    "Keep what other agents' own tools do, through their hooks.",
    modules=("checks",),
    settings=(".settings:HookSettings",),
    commands={"hook": "Pass on one event of a client's. Its hooks run this; see `connect --hooks`."},
    is_on=lambda _: False,
)
