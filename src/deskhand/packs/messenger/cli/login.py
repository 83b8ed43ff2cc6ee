"""Logging a messenger profile in and out. It happens in this process, so no password or code reaches the daemon."""

import contextlib
import getpass
import sys
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, Parameter

from deskhand import terminal
from deskhand.base.errors import Invalid
from deskhand.ops.control_client import Unreachable
from deskhand.packs.messenger.switches import profile_name
from deskhand.terminal import Json, say

if TYPE_CHECKING:
    from deskhand.packs.messenger.network import Admission

NEW_DEVICE = (
    "Encrypted chats can be read from now on. `deskhand messenger import-keys` opens their history, and "
    "`deskhand messenger verify` has your app vouch for this device."
)
BORROWED = (
    "That token is another app's. It may expire, encrypted chats stay closed, and that app may miss keys while "
    "Deskhand uses it. Log in with --sso instead."
)
UNOFFICIAL = "This logs in through an unofficial client. MAX may ban an account for that."


@Parameter(name="*")
@dataclass(frozen=True)
class Common:
    profile: Annotated[str, Parameter(help="A named profile, in place of the default one.")] = "default"
    as_json: Json = False

    @property
    def name(self) -> str:
        return profile_name(self.profile)


PLAIN = Common()


def commands() -> App:
    app = App("login", "Log a profile in to Matrix, a MAX account or a MAX bot.")
    for command in (matrix, max_, max_bot):
        app.command(command)
    return app


def typed(what: str, *, piped: bool) -> str:
    """Never from an argument, which any program on the computer could read."""
    if not piped and not sys.stdin.isatty():
        raise Invalid("no_terminal", f"There is no terminal to ask for the {what} in. See --help for piping it in.")
    given = (
        sys.stdin.readline().rstrip("\r\n").removeprefix("\ufeff") if piped else getpass.getpass(f"{what.title()}: ")
    )
    if not given:
        raise Invalid("login_failed", f"No {what} was given.")
    return given


def matrix(
    *,
    server: Annotated[str, Parameter(help="Such as https://matrix.org.")],
    user: Annotated[str, Parameter(help="Your user name, or your whole id.")] = "",
    password_stdin: Annotated[bool, Parameter(help="Read the password from standard input.")] = False,
    sso: Annotated[bool, Parameter(help="Sign on in your browser, in place of a password.")] = False,
    token_stdin: Annotated[
        bool, Parameter(help="Read an access token instead. One from another app may expire.")
    ] = False,
    common: Common = PLAIN,
) -> None:
    """Log in to Matrix, as a new device."""

    def browse(address: str) -> None:
        import webbrowser

        terminal.aside(f"Sign on in your browser. If no page opens, go to {address}")
        webbrowser.open(address)

    async def log_in() -> "Admission":
        from deskhand.packs.messenger.logins import Login
        from deskhand.packs.messenger.networks import matrix_login

        token = typed("token", piped=True).strip() if token_stdin else None
        password = None if token_stdin or sso else typed("password", piped=password_stdin)
        admission = await matrix_login.log_in(server, user.strip(), password, token, browse=browse if sso else None)
        prefix = Login.of(common.name, "matrix", admission).files(terminal.state())
        admission, has_keys = await matrix_login.publish_keys(admission, prefix)
        terminal.aside(NEW_DEVICE if has_keys else BORROWED)
        return admission

    if password_stdin + token_stdin + sso > 1 or not (user or token_stdin or sso):
        raise Invalid("invalid_arguments", "Give --user, with or without --password-stdin, or --sso, or --token-stdin.")
    _log_in("matrix", log_in, common)


def max_(
    *,
    phone: Annotated[str | None, Parameter(help="With + and its country code.")] = None,
    server: Annotated[str | None, Parameter(help="Another address than MAX's own.")] = None,
    common: Common = PLAIN,
) -> None:
    """Log in to your MAX account, with the code that it sends you. The client is unofficial, and risks a ban."""
    piped = not sys.stdin.isatty()

    def log_in() -> "Coroutine[Any, Any, Admission]":
        import asyncio

        from deskhand.packs.messenger.networks import max_session

        # In a thread, so that the connection is kept alive while the person looks for the code.
        class Asking(max_session.Asking):
            async def get_code(self, phone: str) -> str:
                return "".join((await asyncio.to_thread(typed, "code", piped=piped)).split())

            async def get_password(self, hint: str | None = None) -> str:
                return await asyncio.to_thread(typed, "password", piped=piped)

        print(UNOFFICIAL, file=sys.stderr)
        return max_session.log_in(
            server, phone or (typed("phone", piped=True) if piped else input("Phone: ")), Asking()
        )

    _log_in("max", log_in, common)


def max_bot(
    *,
    token_stdin: Annotated[bool, Parameter(help="Read the token from standard input.")] = False,
    server: Annotated[str | None, Parameter(help="Another address than MAX's own.")] = None,
    common: Common = PLAIN,
) -> None:
    """Log in as a MAX bot, with its token."""

    def log_in() -> "Coroutine[Any, Any, Admission]":
        from deskhand.packs.messenger.networks import max_bot

        return max_bot.log_in(server, typed("token", piped=token_stdin).strip())

    _log_in("max-bot", log_in, common)


def _log_in(network: str, log_in: "Callable[[], Coroutine[Any, Any, Admission]]", common: Common) -> None:
    import asyncio

    from deskhand.packs.messenger.logins import Logins
    from deskhand.packs.messenger.network import KINDS, LoggedOut

    profile, logins = common.name, Logins(terminal.state())
    if missing := KINDS[network].missing:
        raise missing
    try:
        admission = asyncio.run(log_in())
    except LoggedOut:
        raise Invalid("login_failed", "The server did not accept that.") from None
    replaced = logins.get(profile)
    old_secret = replaced and logins.keys.get(replaced.key)
    login = logins.save(profile, network, admission)
    with contextlib.suppress(Unreachable):
        terminal.control().send("POST", "messenger", "logins")
    if replaced and old_secret and old_secret != admission.secret and replaced.network == network == "matrix":
        from deskhand.packs.messenger.networks import matrix_login

        asyncio.run(matrix_login.retire(replaced.server, replaced.account, old_secret))
    place = logins.keys.place(login.key)
    if common.as_json:
        terminal.emit({"ok": True, "profile": profile, "network": network, "account": login.account, "secretIn": place})
        return
    kept = "the keychain" if place == "keychain" else "a file that only you can read, as there is no keychain"
    say((f"Logged in as {login.name}", "bold green"), f" ({login.account}). The secret is in {kept}.")
    say("Agents can now read your chats. `deskhand connect --help` shows how to let one write.")


def logout(*, common: Common = PLAIN) -> None:
    """Log a profile out, and delete its secret, its keys, its local copy and the messages that it has scheduled."""
    done = terminal.control_once_started().send("POST", "messenger", "logout", profile=common.name)
    if common.as_json:
        terminal.emit(done)
    else:
        print("Logged out." + " The server did not revoke the login: do that in its own app." * (not done["revoked"]))
