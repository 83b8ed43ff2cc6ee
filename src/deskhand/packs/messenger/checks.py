import contextlib

from deskhand.base.database import Database
from deskhand.base.manifest import Facts
from deskhand.gate.checks import CheckContext, Finding, Verdict
from deskhand.packs.messenger import unsent
from deskhand.packs.messenger.access import View
from deskhand.packs.messenger.logins import Login, Logins
from deskhand.packs.messenger.pack import pack


@pack.check("Messenger")
def logins(context: CheckContext) -> Finding | list[Finding]:
    """It does not connect, and so cannot tell whether a login is still accepted."""
    saved = Logins(context.state)
    if not (found := saved.all()):
        return Finding(Verdict.OFF, "No account is logged in.", "Run `deskhand messenger login --help`.")
    return [*(_finding(context, login, saved.keys.place(login.key)) for login in found.values()), *_unsent(context)]


def _unsent(context: CheckContext) -> list[Finding]:
    if not context.state.database.exists():
        return []
    with contextlib.closing(Database(context.state.database)) as database:
        said = unsent(Facts(context.settings, context.state, database))
    return [Finding(Verdict.WARN, one, code="messages_unsent", title="Scheduled messages") for one in said]


def _finding(context: CheckContext, login: Login, place: str | None) -> Finding:
    view, title = View.of(context.settings, login.profile), f"Messenger ({login.profile})"
    if missing := login.kind.missing:
        return Finding(Verdict.FAIL, "Its library is not installed.", missing.message, "extra_missing", title)
    if place is None:
        fix = f"Run `deskhand messenger login {login.network}{view.option}`."
        return Finding(Verdict.FAIL, "Its secret is gone.", fix, "secret_missing", title)
    allowed = f"allows {', '.join(view.allow)}" if view.allow else "is read-only"
    return Finding(Verdict.OK, f"{login.kind.title}, with its secret in the {place}. It {allowed}.", title=title)
