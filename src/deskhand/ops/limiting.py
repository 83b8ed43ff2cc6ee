"""Holding a client to a profile, some packs and some workspaces: checking what the person asks for, and saying it."""

import os
from collections.abc import Collection, Sequence

from deskhand.base.errors import Invalid
from deskhand.base.manifest import manifests
from deskhand.base.paths import within
from deskhand.base.settings import Profile, Settings
from deskhand.gate.client_limits import Held
from deskhand.workspace.policy import real_workspaces


def pack_names() -> list[str]:
    return [one.name for one in manifests() if (one.tools or one.name == "gateway") and one.name != "discovery"]


def checked(
    settings: Settings,
    profile: Profile | None,
    packs: Sequence[str] | None,
    workspaces: Sequence[str] | None,
    other_sets: Collection[str],
) -> Held:
    """`other_sets` are the widgets and the other servers, each of which can be named as a pack."""
    if unknown := [name for name in packs or () if name not in (*pack_names(), *other_sets)]:
        names = ", ".join([*pack_names(), *sorted(other_sets)[:30]])
        raise Invalid("unknown_pack", f"There is no pack {unknown[0]!r}. They are: {names}.")
    folders = [os.path.realpath(os.path.expanduser(folder)) for folder in workspaces or ()]
    for folder in folders:
        if not os.path.isdir(folder):
            raise Invalid("not_a_folder", f"{folder} is not a folder.")
        if settings.profile is not Profile.TRUSTED and not any(
            within(folder, top) for top in real_workspaces(settings)[0]
        ):
            raise Invalid("outside_workspace", f"{folder} is in no workspace, and a limit opens nothing. Add it first.")
    return Held(profile, tuple(dict.fromkeys(packs)) if packs else None, tuple(dict.fromkeys(folders)) or None)


def in_words(held: Held) -> str:
    parts = [
        held.profile and f"the {held.profile} profile",
        held.packs and f"the packs {', '.join(held.packs)}",
        held.workspaces and ", ".join(held.workspaces),
    ]
    return "; ".join(str(part) for part in parts if part)
