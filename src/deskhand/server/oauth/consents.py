"""Requests for access, from the browser's first visit until their code is spent. They live in memory.

The person types a request's short code, and is never shown a list to pick from. So a stranger who finds the public
address can put no question in front of them.
"""

import asyncio
import re
import secrets
import time
from dataclasses import dataclass, field

from deskhand.base.errors import NotFound
from deskhand.base.settings import Profile
from deskhand.gate.tokens import new_secret

SECONDS, KEPT = 600, 2000
# No vowels, so no words, and nothing that looks like a digit (RFC 8628).
LETTERS = "BCDFGHJKLMNPQRSTVWXZ"


def _short_code() -> str:
    return "-".join("".join(secrets.choice(LETTERS) for _ in range(4)) for _ in range(2))


@dataclass(eq=False)
class Consent:
    client_id: str
    client_name: str
    redirect_uri: str
    resource: str
    challenge: str
    state: str | None
    short_code: str = field(default_factory=_short_code)
    handle: str = field(default_factory=secrets.token_urlsafe)
    """Known only to the browser that asked. It, and not the short code, fetches the outcome."""
    code: str = field(default_factory=new_secret)
    expires_at: float = field(default_factory=lambda: time.time() + SECONDS)
    decided: asyncio.Event = field(default_factory=asyncio.Event)
    profile: Profile | None = None
    """What the person allowed, if they did."""
    grant: str | None = None
    """The name of the grant for which its code was spent."""

    def decide(self, profile: Profile | None) -> None:
        self.profile = profile
        self.decided.set()


class Consents:
    def __init__(self) -> None:
        self._held: list[Consent] = []

    def add(self, consent: Consent) -> None:
        self._held = [*self._live(), consent]
        if len(self._held) > KEPT:  # A flood of requests must not push out one that the person has answered.
            self._held.remove(next(other for other in self._held if not other.decided.is_set()))

    def typed(self, short_code: str) -> Consent:
        letters = re.sub(r"[\W_]", "", short_code).upper()
        for consent in self._live():
            if consent.short_code.replace("-", "") == letters and not consent.decided.is_set():
                return consent
        raise NotFound(
            "consent_not_found", "No client waits under that code. Check it, or connect again: a code lasts 10 minutes."
        )

    def with_handle(self, handle: str) -> Consent | None:
        return next((consent for consent in self._live() if _same(consent.handle, handle)), None)

    def with_code(self, code: str) -> Consent | None:
        return next((consent for consent in self._live() if consent.profile and _same(consent.code, code)), None)

    def _live(self) -> list[Consent]:
        now = time.time()
        return [consent for consent in self._held if consent.expires_at > now]


def _same(known: str, given: str) -> bool:
    return secrets.compare_digest(known.encode(), given.encode(errors="replace"))
