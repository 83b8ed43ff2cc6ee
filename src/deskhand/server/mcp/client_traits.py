"""How known clients show a reply to their model. A client's own name is trusted here, since it only narrows a reply."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Traits:
    reply_bytes: int | None = None
    """The most that its model gets to see."""
    shows_both: bool = False
    """Its model would get the text and the structured content, and so pay twice."""


# The name of the token that `deskhand connect` makes, the name in the handshake, and what such a client does.
KNOWN = (
    # Over 8,192 characters, the model gets a file in place of the reply, and can read 2,000 characters of each line.
    ("vscode", "visual.studio.code|code - oss|vscodium", Traits(8000)),
    # These two keep the first 20,000 bytes, or a little more. Grok adds the server's name to its own.
    ("grok", "grok-shell", Traits(19_500)),
    (None, "github-copilot-developer", Traits(19_500)),
    # Codex's model calls tools from JavaScript, and may print the whole result. That escapes the text once more, and
    # is cut at 40,000 bytes.
    ("codex", "codex", Traits(24_000, shows_both=True)),
    (None, "openai-mcp|chatgpt", Traits(shows_both=True)),
)
UNKNOWN = Traits()


def of(token_name: str, own_name: str) -> Traits:
    """The handshake comes first: Grok and others also start the entries of other clients."""
    by_token = next((traits for name, _, traits in KNOWN if name == token_name), UNKNOWN)
    return next((traits for _, pattern, traits in KNOWN if re.match(pattern, own_name.lower())), by_token)
