"""Links whose text spells their target. When that text is edited, the target follows."""

import copy
import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from deskhand.packs.files.converters.package import Package, attribute, child, name_of, target_id

_FIELD = re.compile(r'HYPERLINK\s+"([^"]+)"')
_SCHEME = re.compile(r"^(mailto:|tel:|https?://)?(www\.)?", re.I)
_MAIL, _SITE = re.compile(r'[^\s@":]+@[\w-]+(\.[\w-]+)+'), re.compile(r'(https?://)?[\w-]+(\.[\w-]+)+([/?#:][^\s"]*)?')


class Link(NamedTuple):
    part: str
    holders: list[Any]
    """The elements that name the target."""
    target: str
    text: str


def _text(*elements: Any) -> str:
    return "".join(text for one in elements for text in one.itertext("{*}t", with_tail=False)).strip()


def _bare(address: str) -> str:
    return _SCHEME.sub("", re.sub(r"(?i)^(mailto:[^?]*).*", r"\1", address)).rstrip("/").casefold()


def _fields(part: str, root: Any) -> Iterator[tuple[Any, Link]]:
    for code in root.iter("{*}instrText", "{*}fldSimple"):
        if found := _FIELD.search(attribute(code, "instr") or code.text or ""):
            later = code.getparent().itersiblings()
            runs = itertools.takewhile(lambda run: attribute(child(run, "fldChar"), "fldCharType") != "end", later)
            yield code, Link(part, [code], found[1], _text(code) if name_of(code) == "fldSimple" else _text(*runs))


def found_in(package: Package, parts: list[str]) -> dict[Any, Link]:
    """By a key that an edit of their text leaves as it is."""
    links: dict[Any, Link] = {}
    for part in parts:
        links.update(_fields(part, root := package.xml(part)))
        for holder in root.iter("{*}hyperlink", "{*}hlinkClick"):
            if relation := package.relations(part).get(target_id(holder)):
                is_word = name_of(holder) == "hyperlink"
                shown = holder if is_word else holder.getparent().getparent()  # On a slide, each run names it.
                key = holder if is_word else (shown.getparent(), target_id(holder))
                link = links.get(key, Link(part, [], relation.target, ""))
                links[key] = link._replace(holders=[*link.holders, holder], text=link.text + _text(shown))
    return links


def _target_for(text: str, old: str) -> str | None:
    if old.lower().startswith("mailto:") and _MAIL.fullmatch(text):
        return "mailto:" + text + "".join(old.partition("?")[1:])
    if old.lower().startswith("http") and (site := _SITE.fullmatch(text)):
        return text if site[1] else f"{old.partition(':')[0]}://{text}"
    return None


def _point(package: Package, link: Link, target: str) -> None:
    if name_of(first := link.holders[0]) == "instrText":
        first.text = first.text.replace(link.target, target)
    elif name_of(first) == "fldSimple":
        first.attrib.update({key: held.replace(link.target, target) for key, held in first.items()})
    else:
        listed, key = package.xml(name := package.relations_part(link.part)), target_id(first)
        relation = next(one for one in listed if one.get("Id") == key)
        if sum(target_id(one) == key for one in package.xml(link.part).iter(first.tag)) > len(link.holders):
            taken = {one.get("Id") for one in listed}  # Another link shares it, and keeps it.
            listed.append(relation := copy.deepcopy(relation))
            relation.set("Id", next(free for at in itertools.count(1) if (free := f"rId{at}") not in taken))
            for holder in link.holders:
                holder.set(next(one for one in holder.attrib if one.endswith("}id")), relation.get("Id"))
        relation.set("Target", target)
        package.keep(name)


def follow(package: Package, before: dict[Any, Link], after: dict[Any, Link], *, tracked: bool) -> Iterator[str]:
    """Gives what the caller should know. A target cannot be tracked, so a tracked edit leaves it."""
    for key, link in after.items():
        spelled = key in before and _bare(before[key].text) == _bare(link.target)
        if not spelled or _bare(link.text) in ("", _bare(link.target)):
            continue
        if not tracked and (target := _target_for(link.text, link.target)):
            _point(package, link, target)
            yield f"The link now leads to {target}."
        else:
            yield f"The link {link.text!r} still leads to {link.target}. The person can change that."
