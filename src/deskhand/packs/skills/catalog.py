"""The skills there are: Deskhand's own, those in the person's folders, and those that an agent registered."""

import hashlib
import math
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from deskhand.base import words
from deskhand.base.database import Database
from deskhand.base.errors import ToolError
from deskhand.base.settings import Settings
from deskhand.base.state import State
from deskhand.base.text import printable
from deskhand.packs.skills import skill
from deskhand.packs.skills.settings import SkillSettings
from deskhand.packs.skills.skill import FILE, Skill
from deskhand.workspace import protected
from deskhand.workspace.policy import PathPolicy

MIGRATIONS = ("CREATE TABLE skills (path BLOB PRIMARY KEY, digest TEXT NOT NULL)",)
OWN = Path(__file__).resolve().with_name("deskhand") / FILE
DEPTH = 4
# What a term counts for in the name, the description and the instructions.
WEIGHTS = (4, 2.5, 1)


class Origin(StrEnum):
    OWN = "deskhand"
    PERSON = "folder"
    REGISTERED = "registered"


@dataclass(frozen=True)
class Indexed:
    skill: Skill
    origin: Origin
    places: tuple[frozenset[str], ...]


@dataclass
class Survey:
    skills: dict[str, Indexed] = field(default_factory=dict)
    """By their names, made plain."""
    problems: dict[str, str] = field(default_factory=dict)
    """By path."""

    def search(self, question: str) -> list[Indexed]:
        holders = Counter(term for one in self.skills.values() for term in frozenset().union(*one.places))

        def spellings(term: str) -> list[str]:
            if term.endswith("*"):
                return [other for other in holders if other.startswith(term[:-1])]
            return [term] if term in holders else []

        terms = [
            form for term in words.wanted(question, lambda term: bool(spellings(term))) for form in spellings(term)
        ]

        def score(one: Indexed) -> float:
            return sum(
                weight * math.log(1 + len(self.skills) / holders[term])
                for weight, place in zip(WEIGHTS, one.places, strict=True)
                for term in place.intersection(terms)
            )

        return sorted(filter(score, self.skills.values()), key=score, reverse=True)


def digest(one: Skill) -> str:
    return hashlib.sha256(ascii((one.name, one.description, one.instructions, one.facts)).encode()).hexdigest()


def file_in(folder: str) -> str | None:
    names = sorted(name for name in os.listdir(folder) if name.lower() == FILE.lower())
    return os.path.join(folder, names[0]) if names else None


class SkillCatalog:
    """It reads a file again whenever that has changed, so it is never out of date. Its methods block."""

    def __init__(self, state: State, database: Database) -> None:
        database.migrate("skills", MIGRATIONS)
        self._database, self.folder = database, state.folder / "skills"
        self._read: dict[str, tuple[object, Indexed]] = {}

    def register(self, one: Skill) -> None:
        self._database.run("REPLACE INTO skills VALUES (?, ?)", os.fsencode(one.path), digest(one))

    def unregister(self, path: str) -> bool:
        return bool(self._database.run("DELETE FROM skills WHERE path = ?", os.fsencode(path)))

    def registered_in(self, folder_name: str) -> list[str]:
        """The registered skills in a folder so named, whether or not they can still be read."""
        return [path for path in self._registered() if words.plain(Path(path).parent.name) == words.plain(folder_name)]

    def start_afresh(self) -> int:
        """Forget what was read, and the registered skills that are gone. Gives how many those were."""
        self._read = {}
        return sum(self.unregister(path) for path in self._registered() if not os.path.lexists(path))

    def survey(self, settings: Settings, path_policy: PathPolicy) -> Survey:
        survey, registered = Survey(), self._registered()
        paths = {str(OWN): Origin.OWN}
        for folder in (str(self.folder), *map(os.path.expanduser, settings.of(SkillSettings).folders)):
            if folder != str(self.folder) or os.path.lexists(folder):
                paths = dict.fromkeys(_files_under(folder, DEPTH, survey, path_policy), Origin.PERSON) | paths
        ordered = sorted(paths.items(), key=lambda pair: (pair[1] is not Origin.OWN, pair[0]))
        ordered += [(path, Origin.REGISTERED) for path in registered if path not in paths]
        usable: list[Indexed] = []
        for path, origin in ordered:
            try:
                if origin is Origin.REGISTERED:
                    path_policy.require_inside(path)
                one = self._indexed(path, origin)
            except (ToolError, OSError) as error:
                survey.problems[printable(path)] = error.message if isinstance(error, ToolError) else _why(error)
                continue
            if origin is Origin.REGISTERED and digest(one.skill) != registered[path]:
                # Or a session that must ask before it registers a skill could rewrite one without asking.
                survey.problems[printable(path)] = "It has changed since it was registered. Run skill_register again."
            else:
                usable.append(one)
        for one in sorted(usable, key=_claim):
            if (first := survey.skills.setdefault(words.plain(one.skill.name), one)) is not one:
                survey.problems[printable(one.skill.path)] = (
                    f"The name {one.skill.name} is taken by {printable(first.skill.path)}."
                )
        self._read = {path: self._read[path] for path, _ in ordered if path in self._read}
        return survey

    def _registered(self) -> dict[str, str]:
        return {os.fsdecode(path): known for path, known in self._database.rows("SELECT * FROM skills ORDER BY rowid")}

    def _indexed(self, path: str, origin: Origin) -> Indexed:
        status = os.lstat(path)
        stamp = origin, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if (known := self._read.get(path)) is None or known[0] != stamp:
            one = skill.read(path)
            places = tuple(frozenset(words.terms(text)) for text in (one.name, one.description, one.instructions))
            self._read[path] = known = stamp, Indexed(one, origin, places)
        return known[1]


def _claim(one: Indexed) -> tuple[int, bool]:
    """Who keeps a name that two have. A copy of a folder must not displace the original."""
    return list(Origin).index(one.origin), os.path.basename(one.skill.folder) != one.skill.name


def _why(error: OSError) -> str:
    return f"It cannot be read: {error.strerror}."


def _files_under(folder: str, depth: int, survey: Survey, path_policy: PathPolicy) -> Iterator[str]:
    """Links are followed, since people keep skills in a repository and link to them."""
    try:
        if file := file_in(folder):
            links = [part for part in (Path(file), *Path(file).parents) if part.is_symlink()]
            if any(path_policy.workspace_of(os.path.realpath(link.parent)) for link in links):
                path_policy.require_inside(os.path.realpath(file))  # An agent could have made that link.
            yield os.path.realpath(file)
        elif depth:
            for entry in list(os.scandir(folder)):
                if not entry.name.startswith(".") and entry.name not in protected.REBUILDABLE and os.path.isdir(entry):
                    yield from _files_under(entry.path, depth - 1, survey, path_policy)
    except ToolError as error:
        survey.problems[printable(folder)] = error.message
    except OSError as error:
        survey.problems[printable(folder)] = _why(error)
