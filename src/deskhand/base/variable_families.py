"""Mac MCP's environment variables that share a prefix, as values of settings."""

import re
from collections.abc import Mapping

from deskhand.base.settings import MIB
from deskhand.base.times import DAY

PROVIDER, JOURNAL = "MAC_MCP_AGENT_PROVIDER_LIMIT_", "MAC_MCP_FILE_JOURNAL_"
# Its manual gives the journal's limits and the prefix, and not the whole names. So each is known by its words.
_JOURNAL = (
    (r".*DAYS", "undo.keep_days", 1),
    (r".*(_S|SECONDS)", "undo.keep_days", int(DAY)),
    (r".*(SNAPSHOT|PREIMAGE|TRANSACTION).*BYTES.*", "undo.change_mb", MIB),
    (r".*BYTES", "undo.keep_mb", MIB),
)


def overrides(environment: Mapping[str, str]) -> dict[str, tuple[str, str]]:
    """By setting: the variables that set it, and its value as text. Days and MiB are rounded up."""
    given = {name: environment[name].strip() for name in sorted(environment) if name.startswith((PROVIDER, JOURNAL))}
    found = {}
    if providers := [name for name, text in given.items() if text and name.startswith(PROVIDER)]:
        limits = (f"{name.removeprefix(PROVIDER).lower()}={given[name]}" for name in providers)
        found["agents.provider_limits"] = ", ".join(providers), ",".join(limits)
    for name, text in given.items():
        meant = (row for row in _JOURNAL if text and re.fullmatch(JOURNAL + row[0], name))
        if row := next(meant, None):
            found[row[1]] = name, str(-(-int(text) // row[2])) if re.fullmatch(r"\d{1,100}", text) else text
    return found
