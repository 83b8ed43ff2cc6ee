import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from deskhand.base.settings import Section, setting

Permission = Literal[
    "send", "edit", "forward", "pin", "reaction", "poll", "read", "delete", "groups", "contacts", "profile"
]
AccountTools = Literal["contacts", "polls", "groups", "profile"]


def _profile_name(text: str) -> str:
    if text == "default" or not re.fullmatch(r"[A-Za-z0-9][\w-]{0,31}", text, re.ASCII):
        raise ValueError("name a profile with letters, digits, _ or -; the default one is [messenger] itself")
    return text


class MessengerProfile(Section):
    group = "Messenger and voice"
    allow: list[Permission] = setting([], "What messenger tools may do besides reading.")
    account_tools: list[AccountTools] = setting(
        [], "What agents may change in the account itself. No flag opens these, and `allow` must also have them."
    )
    recipients: list[Annotated[str, BeforeValidator(lambda given: str(given) if type(given) is int else given)]] = (
        setting([], "Chats that may be written to, by id or whole name. Empty means any.")
    )
    sends_per_hour: int = setting(30, "The most messages sent, changed or deleted in an hour.")


class MessengerSettings(MessengerProfile):
    key = "messenger"
    shapes_tools = True
    profiles: dict[Annotated[str, AfterValidator(_profile_name)], MessengerProfile] = Field({})
