"""The messenger's flags on `deskhand mcp`, `connect` and `grant set`, by which one client gets more than reading."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from deskhand.base.errors import Invalid
from deskhand.base.state import State

DEFAULT, PROFILE_FLAG, CONFIRM = "default", "--messenger-profile", "--confirm-send"
SEND, MARK_READ, DELETE, MODERATE = SWITCHES = (
    "--allow-send",
    "--allow-mark-read",
    "--allow-delete",
    "--allow-moderate",
)


def _switch(name: str, about: str) -> Parameter:
    return Parameter(name=f"--{name}", negative=f"--no-{name}", help=about)


@Parameter(name="*", group="Messenger")
@dataclass(frozen=True)
class Switches:
    allow_send: Annotated[
        bool | None, _switch("allow-send", "Send, edit, forward, pin, react and vote, as far as messenger.allow does.")
    ] = None
    allow_mark_read: Annotated[bool | None, _switch("allow-mark-read", "Mark chats as read. Needs `read`.")] = None
    allow_delete: Annotated[bool | None, _switch("allow-delete", "Delete for you alone. Needs `delete`.")] = None
    allow_moderate: Annotated[
        bool | None, _switch("allow-moderate", "Apply your moderation rules. Needs `delete` and `groups`.")
    ] = None
    confirm_send: Annotated[bool | None, _switch("confirm-send", "Ask you before each change.")] = None
    messenger_profile: Annotated[str | None, Parameter(help="The profile that this client has.")] = None

    def words(self, earlier: Sequence[Any] = ()) -> list[str]:
        """For a command line. Of the `earlier` words of a client's entry, what is not mentioned here stays."""
        given = {f"--{name.replace('_', '-')}": value for name, value in vars(self).items() if isinstance(value, bool)}
        flags = [flag for flag in (*SWITCHES, CONFIRM) if given.get(flag, flag in earlier)]
        named = re.search(rf"{PROFILE_FLAG}[= ]([\w-]+)", " ".join(map(str, earlier)))
        profile = profile_name(self.messenger_profile) if self.messenger_profile is not None else named and named[1]
        profile = profile or DEFAULT
        if given and flags == [CONFIRM] and not _allows_without_a_flag(profile):
            message = "--confirm-send allows nothing by itself, so there is nothing to confirm. Add --allow-send."
            raise Invalid("invalid_arguments", message)
        return [*flags, *([] if profile == DEFAULT else [PROFILE_FLAG, profile])]

    def options(self) -> dict[str, Any]:
        """What the relay tells the daemon."""
        flags = sorted(word for word in self.words() if word in (*SWITCHES, CONFIRM))
        return {"flags": flags, "messenger_profile": self.messenger_profile}


def profile_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,31}", name, re.ASCII):
        raise Invalid("invalid_name", "Name a profile with up to 32 letters, digits, _ or -.")
    return name


def _allows_without_a_flag(profile: str) -> bool:
    from deskhand.base.settings_file import BrokenSettings, SettingsFile, value_of

    key = "messenger.account_tools" if profile == DEFAULT else f"messenger.profiles.{profile}.account_tools"
    try:
        return bool(value_of(SettingsFile(State()).current(), key))
    except BrokenSettings:  # The daemon says what is wrong with the file.
        return True
