"""Why a configuration file that looks right does not parse: editors and web pages put in look-alike characters."""

import re

_KINDS = (
    ("[\u201c\u201d\u2018\u2019]", 'curly quotes. Type straight ones (")'),
    ("[\u00a0\u202f\u3000]", "a space that is not the ordinary one. Type the line again"),
    ("\r(?!$)", "a carriage return alone. Save the file with LF line endings"),
)


def explained(error: Exception, text: str) -> str:
    """A TOML or JSON parser's message, and what may be the cause on the line that it names."""
    named = re.search(r"line (\d+)", str(error))
    line = "".join(text.split("\n")[int(named[1]) - 1 :][:1]) if named else ""
    cause = next((cause for pattern, cause in _KINDS if re.search(pattern, line)), None)
    return f"{error}. That line has {cause}" if cause else str(error)
