"""Why a turn ended early, and whether trying again could help."""

import re

from deskhand.base.text import shorten
from deskhand.packs.agents.records import Status

RATE_LIMITED, LOGGED_OUT = "rate_limited", "provider_logged_out"
TRANSIENT = (RATE_LIMITED, "provider_overloaded", "connection_failed", "timeout", "stalled")
# The first that matches wins. A spent quota also arrives as a 429, and does not mend by waiting a minute. A rate limit
# may name the key that met it, or the billing page where it can be raised.
_KINDS = (
    (RATE_LIMITED, r"^(?!.*(quota|usage limit|credit balance)).*rate[ _-]?limit.{0,20}(reached|exceeded|error)"),
    ("quota_exhausted", r"quota|usage limit|credit balance|billing|payment required|\b402\b"),
    (LOGGED_OUT, r"\b401\b|unauthori[sz]ed|authenticat|not logged in|/login|sign in again|api[ _-]?key|refresh token"),
    ("provider_refused", r"\b403\b|forbidden|permission"),
    (RATE_LIMITED, r"\b429\b|rate[ _-]?limit|too many requests"),
    (
        "invalid_request",
        r"\b40[04]\b|\b413\b|invalid[ _]request|model.{0,40}not (found|exist|supported)|context.length",
    ),
    ("provider_overloaded", r"\b(50[0234]|529)\b|overloaded|high demand|at capacity|server.error|unavailable"),
    ("connection_failed", r"disconnected|connection|econn|timed out|network|socket|sending request|unable to connect"),
)


class Fault(Exception):
    def __init__(self, code: str, message: str, status: Status = Status.FAILED) -> None:
        super().__init__(message)
        self.code, self.message, self.status = code, message, status

    @classmethod
    def reported(cls, text: str) -> "Fault":
        """From a provider's own words. What is not recognised is not retried."""
        text = shorten(" ".join(text.split()), 600) or "The provider gave no reason."
        return cls(next((code for code, signs in _KINDS if re.search(signs, text, re.I)), "provider_failed"), text)
