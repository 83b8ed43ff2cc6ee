"""What one client may do: its profile's permissions, the flags of its relay, and what the network can do."""

from collections.abc import Iterable
from dataclasses import dataclass

from deskhand.base.errors import Refused, Retry, SuggestedSetting
from deskhand.base.settings import Settings
from deskhand.gate.limits import Limits
from deskhand.packs.messenger.logins import Login
from deskhand.packs.messenger.settings import AccountTools, MessengerProfile, MessengerSettings, Permission
from deskhand.packs.messenger.switches import DEFAULT, SWITCHES
from deskhand.workspace.policy import Narrowed


class View(MessengerProfile):
    """The messenger's settings as one client has them."""

    name: str
    flags: frozenset[str]
    is_person: bool

    @classmethod
    def of(cls, settings: Settings, name: str = DEFAULT) -> "View":
        """A client that has chosen nothing has the default profile and no flags."""
        section, chosen = (
            settings.of(MessengerSettings),
            dict(settings.options if isinstance(settings, Narrowed) else ()),
        )
        name, flags = str(chosen.get("messenger_profile", name)), frozenset(chosen.get("flags", ()))
        profile = section if name == DEFAULT else section.profiles.get(name, MessengerProfile())
        values = {key: getattr(profile, key) for key in MessengerProfile.model_fields}
        return cls.model_construct(name=name, flags=flags, is_person=chosen.get("person") is True, **values)

    def key_of(self, setting: str) -> str:
        return f"messenger.{setting}" if self.name == DEFAULT else f"messenger.profiles.{self.name}.{setting}"

    @property
    def option(self) -> str:
        """What a command needs so as to be about this profile."""
        return "" if self.name == DEFAULT else f" --profile {self.name}"


def limits_with(profile: str, flags: Iterable[str]) -> Limits:
    """Those of a client that the person started with flags. They reach no further than the settings."""
    return Limits(options=(("flags", tuple(flags)), ("messenger_profile", profile)))


def limits_of_person(profile: str) -> Limits:
    """For their own commands. A relay's options and a grant's are text, so neither can claim this."""
    return Limits(options=(*limits_with(profile, SWITCHES).options, ("person", True)))


@dataclass(frozen=True)
class Need:
    """What it takes for a tool to be on offer."""

    flag: str | None = None
    permissions: tuple[Permission, ...] = ()
    ability: str | None = None
    login: bool = True
    account_tools: AccountTools | None = None
    command: str | None = None
    """For what only the person does: their command for it."""

    def refusal(self, view: View, login: Login | None) -> Refused | None:
        if not self.login:
            return None
        if login is None:
            command = f"deskhand messenger login matrix|max|max-bot{view.option}"
            return Refused("not_logged_in", f"No messenger is logged in. The person can run `{command}` in a terminal.")
        if missing := login.kind.missing:
            return missing
        if self.ability and self.ability not in login.kind.can:
            return Refused("not_supported", f"{login.kind.title} cannot do that.", retry=Retry.NEVER_RETRY)
        if self.command and not view.is_person:
            message = f"Only the person does that, with `deskhand messenger {self.command}{view.option}`."
            return Refused("person_only", message, retry=Retry.NEVER_RETRY)
        if self.flag and self.flag not in view.flags:
            return Refused(
                "messenger_read_only",
                f"This client was not given {self.flag}, which it needs besides "
                f"{' and '.join(self.permissions)} in {view.key_of('allow')}. The person gives flags to "
                "`deskhand connect` or `deskhand mcp`, and for a remote client to `deskhand grant set`.",
                needs_flag=self.flag,
            )
        for permission in self.permissions:
            if permission not in view.allow:
                key = view.key_of("allow")
                suggestion = SuggestedSetting(
                    "messenger", key, permission, f"Let agents use `{permission}` in the messenger"
                )
                return Refused("permission_not_allowed", f"`{permission}` is not in {key}.", suggestion=suggestion)
        if (group := self.account_tools) and group not in view.account_tools and not view.is_person:
            key = view.key_of("account_tools")
            suggestion = SuggestedSetting("messenger", key, group, f"Let agents change your {group} in the messenger")
            return Refused("permission_not_allowed", f"`{group}` is not in {key}.", suggestion=suggestion)
        return None
