"""One skill: a folder whose SKILL.md begins with YAML that names and describes it, as Agent Skills specifies."""

import os
import re
from dataclasses import dataclass
from typing import Any

from deskhand.base.errors import Invalid
from deskhand.base.settings import MIB
from deskhand.base.text import Encoding, printable, shorten
from deskhand.workspace.descriptors import open_file

FILE = "SKILL.md"
FILE_LIMIT, HEAD_LIMIT = MIB, 32_000
NAME_LIMIT, DESCRIPTION_LIMIT = 64, 1024
_HEAD = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_OPTIONAL = ("license", "compatibility", "allowed-tools")


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    path: str
    instructions: str
    facts: dict[str, str]
    """The optional fields, and the entries of `metadata`."""
    warnings: tuple[str, ...]
    """Where it departs from the format and can still be used."""

    @property
    def folder(self) -> str:
        return os.path.dirname(self.path)


def _broken(why: str) -> Invalid:
    return Invalid("invalid_skill", why)


def _fields(head: str, first_line: int) -> dict[str, Any]:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        fields = YAML(typ="base", pure=True).load(head)  # Every value stays text: `1.10` and `no` too.
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = shorten(_flat(str(getattr(error, "problem", None) or error).partition("\n")[0]), 200)
        where = f" on line {mark.line + first_line}" if mark else ""
        raise _broken(f"Its YAML has a fault{where}: {problem}.") from None
    except (RecursionError, TypeError):
        raise _broken("Its YAML is nested too deeply, or has a key that is not text.") from None
    except Exception:  # The parser lets others through, as for the escape \UFFFFFFFF or the directive %YAML 1.9.
        raise _broken("Its YAML cannot be read. Check its backslash escapes and its directives.") from None
    if not isinstance(fields, dict):
        raise _broken("The YAML at its top must have `name` and `description`.")
    return fields


def _quoted(head: str) -> str:
    """People write `description: Use when: ...`, which is not YAML, and which other readers of skills accept."""
    return re.sub(
        r"(?m)^(description):[ \t]+([^\s\"'|>\[{].*?:(?: .*)?)$(?!\n[ \t]+\S)",
        lambda found: f"{found[1]}: '" + found[2].replace("'", "''") + "'",
        head,
    )


def _flat(value: Any) -> str:
    parts = value if isinstance(value, list) else [value]
    text = " ".join(" ".join(part for part in parts if isinstance(part, str)).split())
    # JSON writers escape an emoji as two surrogates, which YAML leaves apart and no reply could carry.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def read(path: str) -> Skill:
    """`path` has its links resolved. Raises Invalid, which says what to mend, or OSError."""
    with open_file(path) as file:
        data = file.read(FILE_LIMIT + 1)
    if len(data) > FILE_LIMIT:
        raise _broken(f"It is over {FILE_LIMIT // MIB} MiB. Move details into other files of its folder.")
    try:
        text = re.sub(r"\r\n?", "\n", printable(Encoding.of(data).decode(data)))
    except UnicodeError:
        raise _broken("It is not text. Save it as UTF-8.") from None
    if not (head := _HEAD.match(text[:HEAD_LIMIT])):
        raise _broken("It must begin with `name` and `description` in YAML, between two lines of ---.")
    fields = _fields(_quoted(head[1].replace("\u00a0", " ")), text.count("\n", 0, head.start(1)) + 1)
    name, description = _flat(fields.get("name")), _flat(fields.get("description"))
    if not description:
        raise _broken("It has no `description`, which is how an agent knows when to use it.")
    folder = printable(os.path.basename(os.path.dirname(path)))
    regular = re.fullmatch(r"[^\W_]+(-[^\W_]+)*", name) and name == name.lower() and len(name) <= NAME_LIMIT
    warnings = (
        not name and "It has no `name`, so its folder's is used.",
        name and not regular and f"A `name` has up to {NAME_LIMIT} small letters, digits and single hyphens.",
        name and name != folder and "Its `name` differs from its folder's.",
        len(description) > DESCRIPTION_LIMIT and f"Its `description` is cut at {DESCRIPTION_LIMIT} characters.",
    )
    metadata = fields["metadata"] if isinstance(fields.get("metadata"), dict) else {}
    facts = {
        _flat(key): _flat(value) for key, value in (metadata | {key: fields.get(key) for key in _OPTIONAL}).items()
    }
    return Skill(
        shorten(name or folder, 2 * NAME_LIMIT),
        shorten(description, DESCRIPTION_LIMIT),
        path,
        text[head.end() :].strip(),
        {key: shorten(value, 500) for key, value in facts.items() if value},
        tuple(warning for warning in warnings if warning),
    )
